"""Packs and unpacks ZIP and tar archives, into new files only. All of it blocks."""

import os
import shutil
import stat
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.core.journal import Observer
from desktop_agent.system.platform import host
from desktop_agent.workspace.bulk.rules import MOST_FILES
from desktop_agent.workspace.rewrite import draft_of

_TAR_MODES: dict[str, Literal["w", "w:gz", "w:bz2", "w:xz"]] = {
    ".tar": "w",
    ".tar.gz": "w:gz",
    ".tgz": "w:gz",
    ".tar.bz2": "w:bz2",
    ".tar.xz": "w:xz",
}
SUFFIXES = (".zip", *_TAR_MODES)
_CHUNK = 4 << 20  # bytes between two looks at the Stop button


class Member(NamedTuple):
    name: str  # a safe relative path
    size: int
    folder: bool
    runs: bool  # it is marked as a program
    open: Callable[[], IO[bytes] | None]


class NewFiles:
    """Makes files and folders that are not there yet, and tells Undo's observer of each first."""

    def __init__(self, observer: Observer, stopped: threading.Event) -> None:
        self._observer = observer
        self._stopped = stopped

    def folder(self, path: Path) -> None:
        for missing in reversed([each for each in (path, *path.parents) if not each.is_dir()]):
            with self._announced(missing) as place:
                place.mkdir()

    @contextmanager
    def file(self, path: Path, *, runs: bool = False) -> Iterator[IO[bytes]]:
        """The file appears only when it is whole."""
        self.folder(path.parent)
        with self._announced(path) as place:
            draft = draft_of(place)
            opener = partial(os.open, mode=0o777 if runs else 0o666)
            try:
                with open(draft, "xb", opener=opener) as file:
                    yield file
                host.files.rename_new(str(draft), str(place))
            finally:
                with suppress(OSError):
                    draft.unlink()

    def check_not_stopped(self) -> None:
        if self._stopped.is_set():
            raise Problem("It was stopped.")

    def copy(self, source: IO[bytes], target: IO[bytes]) -> None:
        while chunk := source.read(_CHUNK):
            self.check_not_stopped()
            target.write(chunk)

    @contextmanager
    def _announced(self, path: Path) -> Iterator[Path]:
        self.check_not_stopped()
        call = _Call()
        try:
            self._observer.create(str(path), call)
            with host.files.stable_path(path) as place:
                yield place
        finally:
            call.over = True


class _Call:
    over = False

    def is_over(self) -> bool:
        return self.over


def pack(files: Mapping[str, str], target: Path, new: NewFiles) -> None:
    """Write an archive of the kind that its name says. `files` has each real path, by its name."""
    mode = next((m for end, m in _TAR_MODES.items() if target.name.lower().endswith(end)), None)
    with new.file(target) as file:
        if mode:
            with tarfile.open(target.name, mode, file) as tar:
                for name, path in files.items():
                    new.check_not_stopped()
                    tar.add(path, name, recursive=False)
            return
        with zipfile.ZipFile(file, "w") as archive:
            for name, path in files.items():
                info = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
                if info.is_dir():
                    archive.writestr(info, b"")
                    continue
                info.compress_type = zipfile.ZIP_DEFLATED
                with (
                    host.files.stable_file(path) as held,
                    open(held, "rb") as source,
                    archive.open(info, "w") as member,
                ):
                    new.copy(source, member)


@contextmanager
def members(archive: Path) -> Iterator[tuple[list[Member], int]]:
    """An archive's files and folders, and how many links and devices it has beside them."""
    try:
        with host.files.stable_file(archive) as held:
            if zipfile.is_zipfile(held) and not archive.name.lower().endswith(tuple(_TAR_MODES)):
                with zipfile.ZipFile(held) as zipped:
                    yield _checked(_of_zip(zipped), archive)
            else:
                with tarfile.open(held) as tar:
                    yield _checked(_of_tar(tar), archive)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise Problem(f"{archive.name} is damaged, or is no ZIP or tar archive.") from None


def unpack(listed: list[Member], folder: Path, new: NewFiles, *, downloaded: bool = False) -> None:
    """What comes out of a `downloaded` archive is marked as downloaded too."""
    new.folder(folder)
    if sum(member.size for member in listed) > shutil.disk_usage(folder).free:
        raise Problem("There is not enough room on the disk to unpack it.")
    for member in listed:
        if member.folder:
            new.folder(folder / member.name)
        elif source := member.open():
            with source, new.file(folder / member.name, runs=member.runs) as file:
                new.copy(source, file)
            if downloaded:
                host.files.mark_as_downloaded(folder / member.name)


def _of_zip(archive: zipfile.ZipFile) -> Iterator[Member | None]:
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise Problem("The archive has a password, so it needs an archive program.")
        name, mode = info.filename, info.external_attr >> 16
        if not info.flag_bits & 0x800:  # a Mac writes UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if not name.startswith("__MACOSX/"):
            opener = partial(archive.open, info)
            member = Member(name, info.file_size, info.is_dir(), bool(mode & 0o100), opener)
            yield None if stat.S_ISLNK(mode) else member


def _of_tar(archive: tarfile.TarFile) -> Iterator[Member | None]:
    for info in archive:
        opener = partial(archive.extractfile, info)
        member = Member(info.name, info.size, info.isdir(), bool(info.mode & 0o100), opener)
        yield member if info.isfile() or info.isdir() else None


def _checked(listed: Iterator[Member | None], archive: Path) -> tuple[list[Member], int]:
    found, others = {}, 0
    for at, member in enumerate(listed):
        if at >= MOST_FILES:
            raise Problem(f"{archive.name} holds over {MOST_FILES:,} files.")
        if not member:
            others += 1
        elif parts := PurePosixPath(member.name.replace("\\", "/").lstrip("/")).parts:
            if ".." in parts or not all(map(host.files.is_valid_name, parts)):
                raise Problem(f"{archive.name} holds a name that is not safe: {member.name!r}.")
            found[parts] = member._replace(name="/".join(parts))
    return list(found.values()), others
