"""Writing the app's own files, and opening the very file that a check was made on."""

import errno
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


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
