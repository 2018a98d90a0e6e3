"""Writing the app's own files, and opening the very file that a check was made on."""

import errno
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

_HELD = "/proc/self/fd/"


class Listed(NamedTuple):
    path: str
    name: str
    is_folder: bool


@contextmanager
def pinned(path: Path, *, create: bool = False) -> Iterator[Path]:
    """A name for a resolved path, whose folders cannot be swapped for links meanwhile (Linux).

    A confined job could otherwise lead the app, which has all the person's rights, elsewhere.
    """
    if sys.platform != "linux":
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        return
    try:
        folder = _open_folder(str(path.parent), create=create)
        try:
            yield Path(f"{_HELD}{folder}", path.name)
        finally:
            os.close(folder)
    except OSError as error:
        error.filename = error.filename and str(path)
        raise


class Holder:
    """Like `pinned`, for many paths in turn. A name is good until its holder has given 32 more.

    Elsewhere than on Linux, a folder is only checked, once.
    """

    def __init__(self) -> None:
        self._folders: dict[str, int] = {}
        self._checked: set[str] = set()

    def __call__(self, path: str) -> str:
        folder, name = os.path.split(path)
        if sys.platform != "linux":
            if folder not in self._checked and os.path.realpath(folder) != folder:
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
            self._checked.add(folder)
            return path
        held = self._folders.pop(folder, None)
        self._folders[folder] = held = _open_folder(folder) if held is None else held
        if len(self._folders) > 33:
            os.close(self._folders.pop(next(iter(self._folders))))
        return f"{_HELD}{held}/{name}"

    def __del__(self) -> None:
        for folder in self._folders.values():
            os.close(folder)


def shown(name: object) -> str:
    """For a message: the name in an error, less the part that held it."""
    return os.path.basename(str(name)) if str(name).startswith(_HELD) else str(name)


def set_mode(path: str, mode: int) -> None:
    """Never of what a link leads to, even one that has just come."""
    if sys.platform != "linux":
        os.chmod(path, stat.S_IMODE(mode))
        return
    file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        os.chmod(f"{_HELD}{file}", stat.S_IMODE(mode))
    finally:
        os.close(file)


@contextmanager
def steady(path: str | Path) -> Iterator[str]:
    """A name for the plain file that is at a resolved path now, whatever comes there later."""
    if sys.platform != "linux":
        yield str(path)
        return
    with pinned(Path(path)) as place:
        file = os.open(place, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISREG(os.fstat(file).st_mode):
                raise OSError(errno.ELOOP, "It is no longer a plain file", path)
            yield f"{_HELD}{file}"
        finally:
            os.close(file)


@contextmanager
def scanned(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """The entries of the very folder at a resolved path. Their `path` is of no use."""
    with ExitStack() as afterwards:
        place: int | str = folder
        if sys.platform == "linux":
            afterwards.callback(os.close, held := _open_folder(folder))
            afterwards.callback(os.close, place := os.open(".", os.O_RDONLY, dir_fd=held))
        yield afterwards.enter_context(os.scandir(place))


def listing(folder: str, most: int) -> list[Listed]:
    """The first plain files and folders that `scanned` gives."""
    start = os.path.join(folder, "")
    with scanned(folder) as entries:
        return [
            Listed(start + entry.name, entry.name, is_folder)
            for entry in islice(entries, most)
            if (is_folder := entry.is_dir(follow_symlinks=False))
            or entry.is_file(follow_symlinks=False)
        ]


def write_atomically(path: Path, data: bytes) -> None:
    """All of the data or none of it, in a file that only this user can read."""
    path = path.resolve()
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def _open_folder(path: str, *, create: bool = False) -> int:
    """A step at a time, following no link."""
    assert sys.platform == "linux"
    folder = os.open("/", os.O_PATH)
    for name in filter(None, path.split("/")):
        try:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
        finally:
            os.close(folder)
        folder = inner
    return folder
