"""Tells which files in a watched folder are new, and which of those are whole."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from typing import NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.schedules.triggers import Arrival
from desktop_agent.system.platform import host

QUIET = 3.0  # seconds for which a file must have stayed as it is
MOST_ENTRIES = 100_000  # in a watched folder
REMEMBERED = 5000  # files that have left

# What browsers and download tools add to a name while they are at work.
_PARTIAL = (
    ".part",
    ".partial",
    ".crdownload",
    ".download",
    ".opdownload",
    ".tmp",
    ".aria2",
    ".!qb",
)


class File(NamedTuple):
    name: str
    inode: int
    size: int
    modified: int  # nanoseconds


@dataclass(frozen=True, slots=True)
class Seen:
    """The files that a watcher has dealt with. Those that left count too: an Undo returns them."""

    present: tuple[File, ...] = ()
    gone: tuple[File, ...] = ()  # oldest first

    def new_among(self, files: Iterable[File]) -> list[File]:
        """Leaves out what was only edited in place, renamed or put back."""
        places = {(file.name, file.inode) for file in self.present}
        known = (*self.present, *self.gone)
        contents = {(key, f.size, f.modified) for f in known for key in (f.name, f.inode)}
        return [
            file
            for file in files
            if (file.name, file.inode) not in places
            and contents.isdisjoint((key, file.size, file.modified) for key in file[:2])
        ]

    def updated(self, files: Collection[File], taken: Collection[File]) -> "Seen":
        """With the folder as it is now, and with these of its new files dealt with."""
        present = {*files} - ({*self.new_among(files)} - {*taken})
        gone = [file for file in (*self.gone, *self.present) if file not in present]
        return Seen(tuple(sorted(present)), tuple(gone[-REMEMBERED:]))


def listing(watch: Arrival) -> list[File]:
    """The plain files that match, less the hidden and those of a download that is under way."""
    matches = re.compile("|".join(map(translate, watch.patterns))).match
    files, unfinished = [], set()
    with os.scandir(watch.folder) as entries:
        for count, entry in enumerate(entries):
            if count == MOST_ENTRIES:
                raise Problem(f"{watch.folder} has over {MOST_ENTRIES:,} files, too many to watch.")
            if (name := entry.name.lower()).endswith(_PARTIAL):
                unfinished.add(name.rpartition(".")[0])
            elif matches(name) and not name.startswith((".", "~$")):
                with suppress(OSError):  # it has just gone
                    if entry.is_file(follow_symlinks=False):
                        found = entry.stat(follow_symlinks=False)
                        files.append(
                            File(entry.name, entry.inode(), found.st_size, found.st_mtime_ns)
                        )
    return [file for file in files if file.name.lower() not in unfinished]


def whole_since(path: str, file: File, now: float) -> float | None:
    """When a file with content last changed. None if it may still be written to."""
    try:
        status = os.lstat(path)
        if (status.st_size, status.st_mtime_ns) != (file.size, file.modified):
            return None
        if any(abs(now - changed) < QUIET for changed in (status.st_mtime, status.st_ctime)):
            return None
        with suppress(PermissionError):  # the run will say that it cannot be read
            opened = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
            try:
                if host.files.has_writer(opened):  # a download that has stalled
                    return None
            finally:
                os.close(opened)
    except OSError:
        return None
    return min(status.st_ctime, now)
