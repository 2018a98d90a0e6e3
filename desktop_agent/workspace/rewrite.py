"""Swaps a file's bytes in one step, and keeps everything else about it."""

import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.system.platform import host

LARGEST = 32 << 20  # bytes


def current_bytes(path: Path, to_edit: bool = True) -> bytes | None:
    """The content of a file that may be edited, or else only read; None if there is no file yet."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise Problem(f"{path.name} is a folder, not a file.")
        if not stat.S_ISREG(status.st_mode):
            raise Problem(f"{path.name} is a pipe, socket or device, not a file.")
        if status.st_size > LARGEST:
            raise Problem(f"{path.name} is over {LARGEST >> 20} MiB, too big to edit.")
        if to_edit and not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise Problem(f"{path.name} is read-only.")
        with host.files.stable_file(path) as name:
            return Path(name).read_bytes()
    except FileNotFoundError:
        return None
    except ValueError:
        raise Problem("That file name holds a character that no file name can.") from None
    except OSError as error:
        raise as_problem(error) from None


def tag(name: str) -> str:
    """A short digest of a file name, for use within another name."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def draft_of(path: Path) -> Path:
    """The temporary file for an edit. It is always the same, so a crash's can be found."""
    return path.parent / f".edit-{tag(path.name)}"


def rewrite(path: Path, data: bytes, check: Callable[[], None] = lambda: None) -> None:
    """Replace a file's bytes. `path` is resolved; no link that enters it later is followed.

    A file with hard links is written in place, so that all its names get the new bytes. `check` is
    called at the last moment, and may raise to leave the file as it is.
    """
    try:
        with host.files.stable_path(path, create=True) as place:
            if place.is_file() and place.lstat().st_nlink > 1:
                _overwrite(path, data, check)
            else:
                _replace_with_draft(place, data, check)
    except OSError as error:
        raise Problem(f"{path.name} could not be saved: {error.strerror}.") from None


def _overwrite(path: Path, data: bytes, check: Callable[[], None]) -> None:
    with host.files.stable_file(path) as name, open(name, "r+b", buffering=0) as file:
        before = file.readall()
        check()
        try:
            # The part that needs more room comes first, so a full disk costs no old byte.
            _write_at(file, len(before), data[len(before) :])
            _write_at(file, 0, data[: len(before)])
        except OSError:
            with suppress(OSError):
                file.truncate(len(before))
                _write_at(file, 0, before)
            raise
        file.truncate(len(data))
        os.fsync(file.fileno())


def _write_at(file: FileIO, offset: int, data: bytes) -> None:
    file.seek(offset)
    while data:
        data = data[file.write(data) :]


def _replace_with_draft(path: Path, data: bytes, check: Callable[[], None]) -> None:
    draft, exists = draft_of(path), path.exists()
    mode = 0o600 if exists else 0o666  # a private file's text is never open to others
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if exists:
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode):
                    raise Problem(f"{path.name} has been replaced by a link.")
                host.files.copy_attributes(path, status, draft, file.fileno())
        check()
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
