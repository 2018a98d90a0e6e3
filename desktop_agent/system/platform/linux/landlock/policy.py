"""What the guard lets a command read and change.

Guarded files are known by their inodes, so they stay guarded wherever their folder is moved.
"""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from desktop_agent.system.platform.linux.landlock.places import Place, process_of
from desktop_agent.system.platform.linux.landlock.processes import is_below
from desktop_agent.system.platform.linux.seccomp.native import error

assert sys.platform == "linux"

DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "ptmx"))
_NAMELESS = ("pipe:", "/memfd:")
_DELETED = " (deleted)"  # ends the path of an open file that has lost its name


class Guarded:
    """Files and folders, each with all that is below it."""

    def __init__(self, paths: Iterable[str], holders: Iterable[str] = ()) -> None:
        """A holder is "INODE:NAME", for a name in a folder that may have moved since."""
        self._files: set[tuple[int, int]] = set()
        # The person may save a new version, which is another file under the same name.
        # Names are in lower case, since some drives take one case for another.
        pairs = (holder.lower().split(":", 1) for holder in holders)
        self._names = {(int(inode), name) for inode, name in pairs}
        for path in paths:
            with suppress(FileNotFoundError):
                found, (parent, name) = os.stat(path), os.path.split(os.path.realpath(path))
                self._files.add((found.st_dev, found.st_ino))
                self._names.add((os.stat(parent).st_ino, name.lower()))
        self._last_parts = {name for _, name in self._names}

    def holds(self, place: Place) -> bool:
        if place.found and (place.found.st_dev, place.found.st_ino) in self._files:
            return True
        parts = place.path.removesuffix(_DELETED).lower().split("/")
        if self._last_parts.isdisjoint(parts):
            return False
        if place.folder is None:  # it may be an old version
            return True
        # The folder of a path that ends in a dot is not its parent.
        start, way = (place.file, "..") if place.name in (".", "..") else (place.folder, ".")
        for name in reversed(parts[1:]):
            if (
                name in self._last_parts
                and (os.stat(way, dir_fd=start).st_ino, name) in self._names
            ):
                return True
            way += "/.."
        return False


class Policy:
    """Each check raises what a sandbox of mounts would answer."""

    def __init__(self, options: Mapping[str, Sequence[str]]) -> None:
        self._read = _prefixes((*options["read"], *options["write"], "/proc"))
        self._write = _prefixes(options["write"])
        self._reveal = _prefixes(options["reveal"])
        self._hidden = Guarded(options["hide"], options["holder"])
        self._protected = Guarded(options["protect"])
        self._immovable = set(options["immovable"])
        self._shared = options["shared"]  # folders in which it can have new files of its own
        self.temporary: set[str] = set()  # those files

    def check_reading(self, place: Place) -> None:
        path = f"{place.path}/"
        if path.startswith(self._reveal) or self._is_stream(place):
            return
        if not (path.startswith(self._read) or self._is_temporary(place)):
            raise error(errno.ENXIO if place.path == "/dev/tty" else errno.ENOENT)
        if (process := process_of(path)) and not is_below(process, os.getpid()):
            raise error(errno.ENOENT)
        if self._hidden.holds(place) or _is_device(place):
            raise error(errno.EACCES)

    def check_writing(self, place: Place) -> None:
        """For a file's content, or a new file."""
        if not self._is_stream(place):
            self.check_changing(place)

    def check_changing(self, place: Place) -> None:
        """For its attributes, or a new name."""
        if place.path.startswith("/memfd:") and place.folder is None:
            return
        if not (f"{place.path}/".startswith(self._write) or self._is_temporary(place)):
            if place.found or not self.is_new_temporary(place):
                raise error(errno.EROFS)
        elif self._hidden.holds(place) or _is_device(place):
            raise error(errno.EACCES)
        elif self._protected.holds(place):
            raise error(errno.EROFS)

    def check_removing(self, place: Place) -> None:
        """For a name that goes, or is replaced."""
        self.check_changing(place)
        if place.path in self._immovable or f"{place.path}/" in self._write:
            raise error(errno.EBUSY)

    def check_together(self, one: Place, other: Place) -> None:
        """For a move or a link. Out of the workspace, either would escape the journal."""
        if len({f"{place.path}/".startswith(self._write) for place in (one, other)}) > 1:
            raise error(errno.EXDEV)

    def is_new_temporary(self, place: Place) -> bool:
        """Whether this is a free name in a folder that the whole computer shares."""
        outside = not f"{place.path}/".startswith(self._read)
        return not place.found and outside and os.path.dirname(place.path) in self._shared

    def _is_temporary(self, place: Place) -> bool:
        return not self.temporary.isdisjoint(_tops(place.path.removesuffix(_DELETED)))

    def _is_stream(self, place: Place) -> bool:
        return place.path in DEVICES or (place.folder is None and place.path.startswith(_NAMELESS))


def _prefixes(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{os.path.realpath(path)}/" for path in paths)


def _tops(path: str) -> Iterator[str]:
    """The start of a path, as far as a name in /tmp or in /dev/shm."""
    parts = path.split("/", 4)
    return ("/".join(parts[:length]) for length in (3, 4))


def _is_device(place: Place) -> bool:
    return bool(place.found and stat.S_IFMT(place.found.st_mode) in (stat.S_IFCHR, stat.S_IFBLK))
