"""Follows a path through the mirror as the kernel is about to, fetching each name on the way."""

import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.workspace.preview.calls import CURRENT_FOLDER, Target
from desktop_agent.workspace.preview.mirror import Entry, Mirror, reopened

_MOST_LINKS = 40
_OWN_LINK = re.compile(r"(?:self|thread-self)/(cwd|root|fd/\d+)(?:/(.*))?", re.DOTALL)


@dataclass(slots=True)
class Place:
    """Where a path led. The caller closes the descriptor."""

    descriptor: int
    found: os.stat_result
    entry: Entry | None
    parent: Entry | None = None
    missing: str = ""  # the rest of the path, if it led only to a folder on the way
    withheld: bool = False  # the first name of that rest is there, and may not be seen

    @property
    def path(self) -> str:
        """The real path that was meant."""
        start = self.entry.path if self.entry else os.readlink(reopened(self.descriptor))
        return f"{start.rstrip('/')}/{self.missing}" if self.missing else start


class Lookup:
    def __init__(
        self, mirror: Mirror, root: int, shared: Sequence[Path], covered: Sequence[Path]
    ) -> None:
        """The trial sees the real `shared` folders, read-only, but for the `covered` paths."""
        self._mirror = mirror
        self._top = root  # where the trial's absolute paths start
        self._root = os.fstat(root)
        self._shared = tuple(f"{folder}/" for folder in shared)
        self._covered = tuple(f"{path}/" for path in covered)
        self._plain_folders: dict[str, bool] = {}

    def is_shared(self, name: str) -> bool:
        """Whether a path plainly stays in the shared folders, as most do. Saves following it."""
        if not name.startswith(self._shared) or name.endswith("..") or os.path.islink(name):
            return False
        folder = name.rpartition("/")[0]
        if folder not in self._plain_folders:
            real = f"{os.path.realpath(folder)}/"
            plain = real.startswith(self._shared) and not real.startswith(self._covered)
            self._plain_folders[folder] = plain
        return self._plain_folders[folder] and not f"{name}/".startswith(self._covered)

    def follow(self, pid: int, target: Target) -> Place:
        if target.name.startswith("/"):
            start = os.dup(self._top)
        else:
            link = "cwd" if target.at == CURRENT_FOLDER else f"fd/{target.at}"
            start = os.open(f"/proc/{pid}/{link}", os.O_PATH)
        found = os.fstat(start)
        place = Place(start, found, self._mirror.entry(found))
        try:
            self._walk(pid, place, _names(target.name), target.follows or target.name[-1:] == "/")
        except BaseException:
            os.close(place.descriptor)
            raise
        return place

    def _walk(self, pid: int, place: Place, pending: list[str], follows: bool) -> None:
        links = 0
        while pending and stat.S_ISDIR(place.found.st_mode) and links <= _MOST_LINKS:
            name = pending.pop()
            at_root = os.path.samestat(place.found, self._root)
            if at_root and name == "..":
                continue
            if at_root and name == "proc" and pending:  # where "self" would mean this process
                own = _OWN_LINK.fullmatch("/".join(reversed(pending)))
                if not own or not (follows or own[2]):
                    pending.append(name)
                    break
                self._enter(place, os.open(f"/proc/{pid}/{own[1]}", os.O_PATH))
                pending, links = _names(own[2] or ""), links + 1
                continue
            inner = self._open(place, name)
            if inner is None:
                pending.append(name)
                break
            found = os.fstat(inner)
            if (entry := self._mirror.entry(found)) is not None:
                self._mirror.basis.saw(entry.path, entry.real)
            if stat.S_ISLNK(found.st_mode) and (pending or follows):
                text = os.readlink("", dir_fd=inner)
                os.close(inner)
                pending, links = pending + _names(text), links + 1
                if text.startswith("/"):
                    self._enter(place, os.dup(self._top))
            else:
                os.close(place.descriptor)
                place.parent = place.entry
                place.descriptor, place.found, place.entry = inner, found, entry
        place.missing = "/".join(reversed(pending))

    def _open(self, place: Place, name: str) -> int | None:
        if place.entry and name != ".." and name not in place.entry.known:
            try:
                place.withheld = not self._mirror.fetch(place.descriptor, place.entry, name)
            except PermissionError:  # right, unless the trial has given itself the right
                place.withheld = os.access(reopened(place.descriptor), os.X_OK)
            if place.withheld:
                return None
        with suppress(FileNotFoundError, PermissionError):
            return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=place.descriptor)
        return None

    def _enter(self, place: Place, descriptor: int) -> None:
        os.close(place.descriptor)
        place.descriptor, place.found = descriptor, os.fstat(descriptor)
        place.entry, place.parent = self._mirror.entry(place.found), None


def _names(path: str) -> list[str]:
    """A path's parts, the first last."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]
