"""A copy of the real files, made piece by piece as a trial asks for them.

The trial runs while the mirror grows, and could swap a folder for a link. So the mirror is reached
only by descriptors, one name at a time, and no link in it is ever followed by the kernel. Its
file system must never use an inode's number twice.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from desktop_agent.system.paths import is_secret
from desktop_agent.system.platform import host
from desktop_agent.workspace.preview.basis import Basis, names_in, status
from desktop_agent.workspace.preview.visibility import Visibility

reopened = host.files.held_path
_RIGHTS = ((os.R_OK, stat.S_IRUSR), (os.W_OK, stat.S_IWUSR), (os.X_OK, stat.S_IXUSR))


@dataclass(slots=True)
class Entry:
    """What a file, folder or link in the mirror stands for, wherever the trial moves it."""

    path: str
    real: os.stat_result | None  # None for a workspace folder that is yet to be made
    mode: int  # as it was made
    blank: bool = True  # a file that has only its size so far
    written: bool = False
    read: bool = False
    copied: int = 0  # its ctime, if it was filled before the trial
    known: set[str] = field(default_factory=set)  # names for which a folder is now the authority
    withheld: list[str] | None = None  # once a folder has all its names: those that it lacks

    @property
    def is_secret(self) -> bool:
        return is_secret(Path(self.path))

    def mode_of(self, found: os.stat_result) -> int:
        """The mode that the real file would have by now."""
        return self.real.st_mode if self.real and found.st_mode == self.mode else found.st_mode


class Mirror:
    """Fills the file systems, or the folder, that a trial has in place of the real files."""

    def __init__(
        self,
        root: int,
        devices: Collection[int],
        visibility: Visibility,
        *,
        relink: Callable[[str], str] = str,
        clones: bool = False,
    ) -> None:
        """`relink` gives a link's text in the mirror.

        `clones` are made by path, so only while nothing runs in it.
        """
        self._relink = relink
        self._clones = clones
        self.root = root
        self.devices = devices
        self.visibility = visibility
        self.basis = Basis()
        self._entries: dict[tuple[int, int], Entry] = {}
        self._successors: dict[tuple[int, int], str] = {}  # new files, by the real path of the old
        self._user = os.getuid()
        self.tops: dict[str, int] = {}
        self.graft(root, "/")

    def graft(self, folder: int, path: str) -> None:
        """Mirror a real folder to which no way leads through the mirror."""
        self.tops[path] = folder
        self._adopt(folder, path)

    def entry(self, found: os.stat_result) -> Entry | None:
        return self._entries.get((found.st_dev, found.st_ino))

    def read_files(self) -> list[str]:
        """The real files that the trial opened to read."""
        return [entry.path for entry in self._entries.values() if entry.read]

    def origin(self, found: os.stat_result) -> str:
        """The real path of this file, or of the one that it has replaced, as after `sed -i`."""
        entry = self.entry(found)
        return entry.path if entry else self._successors.get((found.st_dev, found.st_ino), "")

    def note_replacement(self, old: os.stat_result, new: os.stat_result) -> None:
        if stat.S_ISREG(old.st_mode) and not self.origin(new):
            self._successors[new.st_dev, new.st_ino] = self.origin(old)

    def fetch(self, folder: int, entry: Entry, name: str) -> bool:
        """Bring one name into a folder. False if something is there that the trial may not see."""
        if name in entry.known:
            return True
        with _editing(folder):
            return self._fetch(folder, entry, name)

    def fetch_all(self, folder: int, entry: Entry, in_time: Callable[[], bool]) -> list[str]:
        """Bring all of a folder's names, and return those that the trial may not see."""
        if entry.withheld is not None:
            return entry.withheld
        names, entry.withheld = names_in(entry.path), []
        self.basis.listed(entry.path, names)
        with _editing(folder):
            for name in reversed(names):  # most kernels list the newest first
                if not in_time():
                    return entry.withheld
                if name in entry.known:
                    _renew(folder, name)
                elif not self._fetch(folder, entry, name):
                    entry.withheld.append(name)
            # A script that numbers files, or keeps the first of two, depends on their order.
            real = set(names)
            order = [name for name in os.listdir(reopened(folder)) if name in real]
            present = set(order)
            if len(order) > 1 and order[::-1] == [name for name in names if name in present]:
                for name in names:
                    _renew(folder, name)
        return entry.withheld

    def fill(self, file: int, entry: Entry) -> None:
        """Give a blank the real file's content."""
        assert not entry.is_secret
        source = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(source, "rb", 0), _editing(file) as found, open(reopened(file), "r+b") as copy:
            left = found.st_size
            while left and (data := os.read(source, min(left, 1 << 20))):
                left -= copy.write(data)
        entry.blank = False

    def _fetch(self, folder: int, entry: Entry, name: str) -> bool:
        path = os.path.join(entry.path, name)
        try:
            made = host.files.hold(name, folder)
        except FileNotFoundError:
            real = _real(path)
            if real and self.visibility.hides(path):
                return False
            if real:
                self._create(folder, name, path, real)
            else:
                self.basis.saw(path, None)
        else:  # by the sandbox, as one of its mounts or on the way to one
            try:
                found = os.fstat(made)
                if not stat.S_ISDIR(found.st_mode):
                    return not self.visibility.hides(path)
                if found.st_dev in self.devices:
                    self._adopt(made, path)
            finally:
                os.close(made)
        entry.known.add(name)
        return True

    def _create(self, folder: int, name: str, path: str, real: os.stat_result) -> None:
        kind, cloned = stat.S_IFMT(real.st_mode), False
        if kind == stat.S_IFLNK:
            os.symlink(self._relink(os.readlink(path)), name, dir_fd=folder)
            times = (real.st_atime_ns, real.st_mtime_ns)
            os.utime(name, ns=times, dir_fd=folder, follow_symlinks=False)
        elif kind == stat.S_IFDIR:
            os.mkdir(name, dir_fd=folder)
        elif kind == stat.S_IFIFO:
            os.mkfifo(name, 0o600, dir_fd=folder)
        elif kind != stat.S_IFREG:
            os.mknod(name, stat.S_IFSOCK | 0o600, dir_fd=folder)
        elif not (cloned := self._clone(folder, name, path, real)):
            self._create_blank(folder, name, path, real)
            return
        made = host.files.hold(name, folder)
        try:
            self._register(made, reopened(made), path, real).blank = not cloned
        finally:
            os.close(made)

    def _create_blank(self, folder: int, name: str, path: str, real: os.stat_result) -> None:
        made = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            os.ftruncate(made, real.st_size)
            self._register(made, made, path, real)
        finally:
            os.close(made)

    def _clone(self, folder: int, name: str, path: str, real: os.stat_result) -> bool:
        if self._clones and real.st_dev in self.devices and not host.files.is_placeholder(real):
            with suppress(OSError):
                return not is_secret(Path(path)) and host.files.clone(
                    path, f"{reopened(folder)}/{name}"
                )
        return False

    def _adopt(self, folder: int, path: str) -> None:
        real = status(path)
        is_folder = real and stat.S_ISDIR(real.st_mode)
        self._register(folder, reopened(folder), path, real if is_folder else None)

    def _register(
        self, made: int, place: int | str, path: str, real: os.stat_result | None
    ) -> Entry:
        if real and not stat.S_ISLNK(real.st_mode):
            os.chmod(place, self._mode(path, real))
            os.utime(place, ns=(real.st_atime_ns, real.st_mtime_ns))
        found = os.fstat(made)
        entry = self._entries[found.st_dev, found.st_ino] = Entry(path, real, found.st_mode)
        return entry

    def _mode(self, path: str, real: os.stat_result) -> int:
        """All of the mirror is ours, so the owner's bits hold the rights that we really have."""
        mode = stat.S_IMODE(real.st_mode)
        if self._user in (0, real.st_uid):
            return mode
        return mode & ~stat.S_IRWXU | sum(bit for right, bit in _RIGHTS if os.access(path, right))


def _real(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _renew(folder: int, name: str) -> None:
    """Make a name the newest in its folder."""
    with suppress(OSError):  # it is gone, or a mount
        os.rename(name, aside := uuid4().hex, src_dir_fd=folder, dst_dir_fd=folder)
        os.rename(aside, name, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def _editing(descriptor: int) -> Iterator[os.stat_result]:
    """Let us write to a file or folder, and leave its mode and times as the trial knows them."""
    found, place = os.fstat(descriptor), reopened(descriptor)
    needed = 0o700 if stat.S_ISDIR(found.st_mode) else 0o600
    if locked := found.st_mode & needed != needed:
        os.chmod(place, found.st_mode | needed)
    try:
        yield found
    finally:
        os.utime(place, ns=(found.st_atime_ns, found.st_mtime_ns))
        if locked:
            os.chmod(place, found.st_mode)
