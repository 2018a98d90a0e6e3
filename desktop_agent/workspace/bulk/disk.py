"""What a plan needs to know of the disk. All of it blocks."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from desktop_agent.workspace.bulk.kinds import is_folder, is_link
from desktop_agent.workspace.planned import PlannedFiles

_ON_DISK = PlannedFiles()


class Stamp(NamedTuple):
    """What tells a file from another, and from itself after a change."""

    form: str  # "file", "folder", "link" or "special"
    inode: int
    size: int = 0
    mtime: int = 0


Tree = tuple[tuple[str, Stamp], ...]  # all below a folder, each folder before what it holds


def stamp_of(status: os.stat_result) -> Stamp:
    if is_folder(status):
        return Stamp("folder", status.st_ino)
    form = "link" if is_link(status) else "file" if stat.S_ISREG(status.st_mode) else "special"
    return Stamp(form, status.st_ino, status.st_size, status.st_mtime_ns)


def stamp_at(path: str, files: PlannedFiles = _ON_DISK) -> Stamp | None:
    try:
        return stamp_of(files.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def below(folder: str, files: PlannedFiles = _ON_DISK) -> Iterator[tuple[str, Stamp]]:
    """The entries of a `Tree`, by their paths from the folder. No link is followed."""
    waiting = [""]
    while waiting:
        inner = waiting.pop()
        for name in sorted(files.listdir(os.path.join(folder, inner))):
            path = os.path.join(inner, name)
            if stamp := stamp_at(os.path.join(folder, path), files):
                yield path, stamp
                waiting += [path] * (stamp.form == "folder")


def parents(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


class Names:
    """Tells which paths are the same to their drive, which may ignore case."""

    def __init__(self) -> None:
        self._folders: dict[str, tuple[str, bool]] = {}  # its key, and whether it ignores case
        self._stored: dict[str, dict[str, str]] = {}

    def key(self, path: str) -> str:
        """The same text for all spellings of one path."""
        folder, name = os.path.split(path)
        if not name:
            return os.path.normcase(path)
        if folder not in self._folders:
            self._folders[folder] = self.key(folder), ignores_case(folder)
        start, folds = self._folders[folder]
        return os.path.join(start, _folded(name) if folds else name)

    def as_stored(self, path: str) -> str:
        """An existing path, with its name spelled as the drive has it."""
        folder, key = os.path.dirname(path), self.key(path)
        if not self._folders[folder][1]:
            return path
        if folder not in self._stored:
            paths = (os.path.join(folder, name) for name in os.listdir(folder))
            self._stored[folder] = {self.key(each): each for each in paths}
        return self._stored[folder].get(key, path)


def ignores_case(folder: str) -> bool:
    """Found out without writing, by asking for something that is there in its other case."""
    for each in (folder, *parents(folder)):
        with suppress(OSError), os.scandir(each) as entries:
            for entry in islice(entries, 50):
                if entry.name.isascii() and (other := entry.name.swapcase()) != entry.name:
                    return os.path.lexists(os.path.join(each, other)) and (
                        other not in os.listdir(each)
                    )
        if os.path.ismount(each):
            break
    return True  # an empty drive does not tell, and to refuse too much loses nothing


def _folded(name: str) -> str:
    return normalize("NFC", name).lower()
