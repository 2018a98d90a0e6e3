"""The state of the real files that a preview rests on."""

import os
import stat
from contextlib import suppress


class Basis:
    """Each real path that a trial looked at, and each folder that it listed, as they then were."""

    def __init__(self) -> None:
        self._states: dict[str, int | None] = {}
        self._listings: dict[str, int] = {}

    def saw(self, path: str, found: os.stat_result | None) -> None:
        if path not in self._states:
            self._states[path] = _state(found)

    def listed(self, folder: str, names: list[str]) -> None:
        self._listings.setdefault(folder, hash(frozenset(names)))

    def has_changed(self) -> bool:
        """Whether a trial might now go otherwise. Blocking; it reads no file's content."""
        return any(_state(status(path)) != was for path, was in self._states.items()) or any(
            hash(frozenset(names_in(folder))) != was for folder, was in self._listings.items()
        )


def status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def names_in(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


def _state(found: os.stat_result | None) -> int | None:
    if found is None:
        return None
    # A folder's time moves with names that the trial never asked for.
    content = () if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)
    return hash((found.st_ino, found.st_mode, found.st_uid, found.st_gid, content))
