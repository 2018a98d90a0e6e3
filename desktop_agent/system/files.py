"""Writing the app's own files, and opening the very file that a check was made on."""

import errno
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple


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
    folder = os.open("/", os.O_PATH)
    try:
        for name in path.parent.parts[1:]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield Path(f"/proc/self/fd/{folder}", path.name)
    except OSError as error:
        error.filename = error.filename and str(path)
        raise
    finally:
        os.close(folder)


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
            yield f"/proc/self/fd/{file}"
        finally:
            os.close(file)


def listing(folder: str, most: int) -> list[Listed]:
    """The first plain files and folders in the very folder at a resolved path."""
    start = os.path.join(folder, "")
    with pinned(Path(folder, "any")) as place, os.scandir(place.parent) as entries:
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
