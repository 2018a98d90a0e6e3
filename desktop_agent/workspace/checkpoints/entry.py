"""What a checkpoint knows about one file, folder or link."""

import json
import os
import stat
import time
from typing import NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host

_TICK = 30_000_000  # nanoseconds; clocks that stamp files advance in steps shorter than this
_COARSE_TICK = 2_000_000_000  # FAT, and others that keep whole seconds
_JUNCTION = 0xA0000003
_encode, _decode = json.JSONEncoder(separators=(",", ":")).encode, json.JSONDecoder().raw_decode


class Entry(NamedTuple):
    mode: int
    size: int
    mtime: int
    ctime: int  # 0 while a write could still come without changing it
    inode: int
    owner: int
    group: int
    content: str = ""  # a file's key in `Contents`, or a link's target

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_sampled(self) -> bool:
        """Whether the content is known by size, time and a sample, and not by a full hash."""
        return self.is_file and "@" in self.content

    def settled(self) -> "Entry":
        """Call before reading the content: a recent time stamp vouches for nothing."""
        tick = _TICK if self.mtime % 1_000_000_000 else _COARSE_TICK
        now = time.time_ns()
        recent = abs(now - self.ctime) < tick or abs(now - self.mtime) < tick
        return self._replace(ctime=0) if recent else self


# An entry without its content, as a plain tuple, which the garbage collector need not visit.
Stamp = tuple[int, int, int, int, int, int, int]


def stamp(found: os.stat_result) -> Stamp | None:
    """None for what checkpoints leave out: sockets, pipes, devices and Windows junctions."""
    mode = found.st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        size, ctime = found.st_size, found.st_ctime_ns
    elif stat.S_ISDIR(mode) and getattr(found, "st_reparse_tag", 0) != _JUNCTION:
        size, ctime = 0, 1
    else:
        return None
    return (mode, size, found.st_mtime_ns, ctime, found.st_ino, found.st_uid, found.st_gid)


class Glance:
    """Looks at paths at one moment. Nothing is at a path whose way leads through a link."""

    def __init__(self) -> None:
        self.held = host.files.stable_paths()
        self._missing: set[str] = set()  # folders

    def at(self, path: str) -> Entry | None:
        if (parent := os.path.dirname(path)) in self._missing:
            return None
        place = None
        try:
            found = stamp(os.lstat(place := self.held(path)))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            if not place:
                self._missing.add(parent)
            return None
        return Entry(*found) if found else None

    def nearest_folder(self, path: str) -> str:
        while not ((found := self.at(path)) and found.is_folder):
            if path == os.path.dirname(path):
                raise Problem(f"The drive {path} is not there.")
            path = os.path.dirname(path)
        return path


def same_content(a: Entry, b: Entry) -> bool:
    if stat.S_IFMT(a.mode) != stat.S_IFMT(b.mode):
        return False
    if a.is_sampled != b.is_sampled:
        return (a.size, a.mtime) == (b.size, b.mtime)
    if a.is_sampled:
        return a.content.partition("@")[0] == b.content.partition("@")[0]
    return a.content == b.content


def alike(a: Entry | None, b: Entry | None) -> bool:
    """Whether a person would call them unchanged."""
    return a.mode == b.mode and same_content(a, b) if a and b else a is b


def identical(a: Entry | None, b: Entry | None) -> bool:
    return alike(a, b) and (a and a.mtime) == (b and b.mtime)


def dump(entry: Entry | None) -> str | None:
    return _encode(entry) if entry else None


def load(text: str | None) -> Entry | None:
    return Entry._make(_decode(text)[0]) if text else None
