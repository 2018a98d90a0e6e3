"""One state of a file, folder, link or pipe, and how two states compare."""

import hashlib
import os
import stat
from typing import NamedTuple

from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import git

SMALL = 256_000  # bytes, up to which a file is hashed, and kept inside its step's log
_READ = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)


class Version(NamedTuple):
    mode: int
    size: int
    mtime: int  # nanoseconds
    ctime: int
    inode: int  # with the device above its 64 bits
    owner: int
    group: int
    links: int
    digest: str = ""  # of a small file's bytes; or a symlink's target
    attributes: dict[str, str] | None = None  # extended ones, each byte as a character
    kept: str = ""  # where its step has the bytes: "@OFFSET" in the log, or a file's name

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def device(self) -> int:
        return self.inode >> 64


def look(path: str) -> Version | None:
    """What is at a path, without reading it. Sockets and devices count as nothing."""
    try:
        found = host.files.status(path)
        kind = stat.S_IFMT(found.st_mode)
        target = os.readlink(path) if kind == stat.S_IFLNK else ""
    except OSError:
        return None
    if kind not in _KINDS:
        return None
    size = found.st_size if kind in (stat.S_IFREG, stat.S_IFLNK) else 0
    times, inode = (found.st_mtime_ns, found.st_ctime_ns), found.st_dev << 64 | found.st_ino
    mode = found.st_mode & host.files.mode_bits
    return Version(mode, size, *times, inode, found.st_uid, found.st_gid, found.st_nlink, target)


def examine(place: str, path: str, *, read: bool = True) -> tuple[Version | None, bool | None]:
    """The version of `path`, which is reached at `place`, and whether it is open for writing.

    It has its attributes, and with `read` its digest.
    """
    if not (found := look(place)):
        return None, False
    if not found.is_file:
        return completed(found, place), False
    if is_in_the_cloud(place):
        return found, False
    try:
        file = open_plain(place)
    except OSError:
        return found, None
    try:
        hashed = read and (found.size <= SMALL or git.is_index(path))
        data = os.read(file, found.size + 1) if hashed else None
        return completed(found, file, path, data), host.files.has_writer(file)
    finally:
        os.close(file)


def is_in_the_cloud(place: str) -> bool:
    """Whether opening the file would download it."""
    try:
        return host.files.is_placeholder(os.lstat(place))
    except OSError:
        return False


def completed(
    version: Version, file: str | int, path: str = "", data: bytes | None = None
) -> Version:
    """The version with the attributes of `file`, and the digest of `data`."""
    found = host.files.attributes(file)
    attributes = {name: value.decode("latin-1") for name, value in found.items()} if found else None
    return Version(*version[:8], version.digest if data is None else digest(path, data), attributes)


def digest(path: str, data: bytes) -> str:
    return hashlib.sha256(git.staged(data) if git.is_index(path) else data).hexdigest()


def open_plain(path: str) -> int:
    """Open a file for reading; never what a link leads to, and never waiting for a pipe."""
    return os.open(path, _READ)


def same_content(a: Version, b: Version) -> bool:
    """By digest where both have one, and otherwise by size and time."""
    if stat.S_IFMT(a.mode) != stat.S_IFMT(b.mode):
        return False
    if a.digest and b.digest:
        return a.digest == b.digest
    return not a.is_file or (a.size, a.mtime) == (b.size, b.mtime)


def same_attributes(a: Version, b: Version) -> bool:
    return a.mode == b.mode and (a.attributes == b.attributes or _compared(a) == _compared(b))


def _compared(version: Version) -> dict[str, str]:
    found = (version.attributes or {}).items()
    return {name: value for name, value in found if name not in host.files.shifting_attributes}


def alike(a: Version | None, b: Version | None) -> bool:
    """Whether a person would call them the same. A time alone is no difference."""
    return same_attributes(a, b) and same_content(a, b) if a and b else a is b


def untouched(a: Version | None, b: Version | None) -> bool:
    """Whether they are one file that nothing has happened to, as far as `lstat` tells."""
    return a[:7] == b[:7] if a and b else a is b
