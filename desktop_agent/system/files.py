"""Listing a folder, and writing the app's own files."""

import os
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from desktop_agent.system.platform import host


class FolderEntry(NamedTuple):
    path: str
    name: str
    is_folder: bool


def plain_entries(folder: str, most: int) -> list[FolderEntry]:
    """The first plain files and folders in a folder, which is reached through no link."""
    start = os.path.join(folder, "")
    with host.files.scan(folder) as entries:
        return [
            FolderEntry(start + entry.name, entry.name, is_folder)
            for entry in islice(entries, most)
            if (is_folder := _is_plain_folder(entry)) or entry.is_file(follow_symlinks=False)
        ]


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    """A junction of Windows passes for a folder, and is a link."""
    with suppress(OSError):
        is_folder = entry.is_dir(follow_symlinks=False)
        return is_folder and not host.files.is_link(entry.stat(follow_symlinks=False))
    return False


def write_atomically(path: Path, data: bytes) -> None:
    """Write all of the data or none of it, to a file that only this user can read."""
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


def stamp(path: Path) -> tuple[int, ...]:
    """What differs whenever the file has changed; empty if it is not there."""
    try:
        status = host.files.status(path, follow=True)
    except OSError:
        return ()
    in_cloud = host.files.is_placeholder(status)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, in_cloud
