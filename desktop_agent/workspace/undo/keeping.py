"""Keeps the bytes of a file that is about to change, without crowding the disk."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import git
from desktop_agent.workspace.undo.steplog import LINKED, StepLog
from desktop_agent.workspace.undo.versions import SMALL, Version, completed, open_plain

SPARE = 1_000_000_000  # bytes
FULL = 2_000_000  # bytes; a disk with less to spare than this is full
_UNCHECKED = 4_000_000  # bytes that may be kept between two looks at the disk
_CHUNK = 1 << 20


def spare(total: int) -> int:
    """The bytes that are left free on a disk of this size."""
    return min(SPARE, total // 20)


class Room:
    """The space that one step may take. `make_room` drops what is no longer promised."""

    def __init__(self, folder: Path, make_room: Callable[[], None]) -> None:
        self._folder = folder
        self._make_room = make_room
        self._credit = 0
        self._spare: int | None = None

    def take(self, size: int) -> None:
        """Raise `OSError` if keeping this many more bytes would crowd the disk."""
        if size > self._credit:
            if self._available() < size:
                self._make_room()
            if (available := self._available()) < size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._credit = min(available, size + _UNCHECKED)
        self._credit -= size

    def is_crowded(self) -> bool:
        disk = shutil.disk_usage(self._folder)
        return disk.free < spare(disk.total)

    def _available(self) -> int:
        disk = shutil.disk_usage(self._folder)
        if self._spare is None:  # on a disk that is crowded already, small changes still fit
            self._spare = min(spare(disk.total), disk.free * 9 // 10)
        return disk.free - self._spare


class Kept(NamedTuple):
    """A version that is kept; None if the file has just vanished."""

    version: Version | None
    data: bytes | None  # of a small file, which go into the log
    has_writer: bool | None


def keep(log: StepLog, room: Room, place: str, path: str, found: Version, *, going: bool) -> Kept:
    """Keep `found`, the version of `path` that is reached at `place`. Raises `OSError`.

    A large file that is `going` away is kept by a hard link, unless another name or an open
    descriptor could still change it. All else is cloned or copied.
    """
    if not found.is_file:
        return Kept(completed(found, place), None, False)
    try:
        file = open_plain(place)
    except PermissionError:
        if going and found.links == 1 and (name := _link(log, place)):
            return Kept(found._replace(kept=name), None, None)
        raise
    try:
        if place == path and not host.files.is_at(file, path):
            raise OSError(errno.ELOOP, "A folder on its way has just been replaced by a link")
        has_writer = host.files.has_writer(file)
        data = os.read(file, found.size + 1) if found.size <= SMALL or git.is_index(path) else None
        version = completed(found, file, path, data)
        if data is not None:
            room.take(len(data))
            return Kept(version, data, has_writer)
        name = _link(log, place) if going and found.links == 1 and not has_writer else ""
        if not name:
            name, version = _duplicate(log, room, place, file, version)
        return Kept(version._replace(kept=name), None, has_writer)
    finally:
        os.close(file)


def copy(source: int, target: BinaryIO) -> None:
    """Copy an open file to an empty one. Holes stay holes, and are not read."""
    size = os.fstat(source).st_size
    for start, end in _stretches_of_data(source, size):
        os.lseek(source, target.seek(start), os.SEEK_SET)
        while chunk := os.read(source, min(end - target.tell(), _CHUNK)):
            target.write(chunk)
    target.truncate(size)


def new_file(path: str) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _stretches_of_data(file: int, size: int) -> Iterator[tuple[int, int]]:
    end = 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = min(os.lseek(file, start, os.SEEK_HOLE), size)
        except (AttributeError, OSError) as error:
            if getattr(error, "errno", 0) == errno.ENXIO:  # only a hole is left
                return
            start, end = end, size  # a system that does not tell
        if start < end:
            yield start, end


def _link(log: StepLog, place: str) -> str:
    target = log.new_file(LINKED)
    try:
        os.link(place, target)
    except OSError:  # another drive, one without hard links, or someone else's file
        return ""
    return os.path.basename(target)


def clone_or_copy(
    place: str, file: int, version: Version, target: str, take_room: Callable[[int], None]
) -> None:
    """Make `target` a copy of an open file, or leave nothing there. A clone takes no room."""
    try:
        if not host.files.clone(place, target):
            blocks = getattr(os.fstat(file), "st_blocks", version.size)
            take_room(min(version.size, blocks * 512))
            with new_file(target) as duplicate:
                copy(file, duplicate)
        os.utime(target, ns=(version.mtime, version.mtime))  # by which damage shows
    except BaseException:
        with suppress(OSError):
            os.unlink(target)
        raise


def _duplicate(
    log: StepLog, room: Room, place: str, file: int, version: Version
) -> tuple[str, Version]:
    target = log.new_file()
    clone_or_copy(place, file, version, target, room.take)
    copied = os.stat(target)  # a writer may have added to it meanwhile
    return os.path.basename(target), version._replace(size=copied.st_size)
