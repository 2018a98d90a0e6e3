"""Telling, before each request, whether a folder has changed. Everything here blocks."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers, sources
from desktop_agent.memory import folders
from desktop_agent.system.platform import host

MAX_FOLDER_BYTES = 1_000_000_000


@dataclass(frozen=True, slots=True)
class Scan:
    """A folder as it is on disk, shallow files first."""

    stamps: dict[str, str]  # by path; empty for a file that is only listed
    folders: list[str]  # the root too
    excess: int  # files left out for lack of room
    in_cloud: int = 0  # and those that reading would download


@dataclass(frozen=True, slots=True)
class _Layout:
    files: dict[str, bool]  # whether each is in a format that is read
    fingerprints: dict[str, object]  # of the root and each folder in it
    above: list[object]


class Scanner:
    """Scans a folder. It is walked again only if names or ignore rules have changed.

    Notifications would be cheaper still, but they come late, and not at all from network drives.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._layout: _Layout | None = None

    def scan(self) -> Scan:
        layout = self._layout
        if not (layout and self._is_unchanged(layout)):
            layout = self._layout = self._walk()
        stamps, room, excess, in_cloud = {}, MAX_FOLDER_BYTES, 0, 0
        for path, is_read in layout.files.items():
            try:
                status = host.files.status(path) if is_read else None
            except OSError:  # it has just been deleted
                continue
            if status and host.files.is_placeholder(status):
                stamps[path] = ""
                in_cloud += 1
            elif status and status.st_size <= room:
                stamps[path] = sources.stamp_of(status)
                room -= status.st_size
            else:
                stamps[path] = ""
                excess += is_read
        return Scan(stamps, list(layout.fingerprints), excess, in_cloud)

    def _is_unchanged(self, layout: _Layout) -> bool:
        fingerprints = layout.fingerprints.items()
        return layout.above == self._above() and all(
            _fingerprint(path) == old for path, old in fingerprints
        )

    def _walk(self) -> _Layout:
        # A fingerprint is taken before the listing, so a change in between shows next time.
        layout = _Layout({}, {self._root: _fingerprint(self._root)}, self._above())
        for seen, entry in enumerate(folders.walk(Path(self._root))):
            if seen == folders.MAX_FILES:
                name = sources.name_of(self._root)
                raise Problem(f"{name} holds more than {seen:,} files: choose a folder inside it.")
            if entry.is_folder:
                layout.fingerprints[entry.path] = _fingerprint(entry.path)
            else:
                layout.files[entry.path] = readers.is_searched(sources.suffix_of(entry.name))
        return layout

    def _above(self) -> list[object]:
        parents = Path(self._root).parents
        return [(_stamp(f"{p}/.gitignore"), os.path.exists(f"{p}/.git")) for p in parents]


def _fingerprint(folder: str) -> object:
    """Return what tells that a folder has changed.

    The names are part of it, since some file systems date a folder coarsely, or not at all.
    """
    with suppress(OSError):
        return _stamp(folder), _stamp(f"{folder}/.gitignore"), hash(tuple(os.listdir(folder)))
    return None


def _stamp(path: str) -> str:
    try:
        return sources.stamp_of(os.lstat(path))
    except OSError:
        return ""
