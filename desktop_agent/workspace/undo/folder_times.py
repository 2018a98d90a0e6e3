"""The modification times of the folders that a step works in, which Undo gives back."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.by_folder import ByFolder, parents
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import look

Times = dict[str, int | None]  # by folder; None where there is none


class FolderTimes:
    """Notes each folder's time before a step first works in it, and follows it if it moves."""

    def __init__(self) -> None:
        self._before: Times = {}  # under the names that they had before the step
        self._worked_in = ByFolder[None]()  # under their present names
        self._came_from = ByFolder[str]()

    def note(self, folder: str) -> None:
        if folder not in self._worked_in:
            self._worked_in.put(folder, None)
            self._before.setdefault(self._first_name(folder), _time(folder))

    def moved(self, source: str, target: str) -> None:
        self._came_from.put(source, self._first_name(source))
        self._came_from.move(source, target)
        self._worked_in.move(source, target)

    def pairs(self) -> dict[str, list[int | None]]:
        """Each folder's time before the step, and now."""
        now = read(self._worked_in)
        return {
            folder: [self._before.get(folder), now.get(folder)] for folder in self._before | now
        }

    def _first_name(self, folder: str) -> str:
        for above in (folder, *parents(folder)) if self._came_from else ():
            if above in self._came_from:
                return self._came_from[above] + folder[len(above) :]
        return folder


def read(folders: Iterable[str]) -> Times:
    return {folder: _time(folder) for folder in folders}


def restore(logs: Sequence[StepLog], times: Times) -> None:
    """Give folders their times back, after these steps were flipped in this order.

    `times` are those from before the flips. A folder that others have worked in keeps its own.
    """
    wanted: Times = {}
    for log in logs:
        for folder, (saved, live) in log.times.items():
            if folder in times and (None in (live, times[folder]) or times[folder] == live):
                times[folder] = wanted[folder] = saved
            else:
                times.pop(folder, None)
                wanted.pop(folder, None)
        if log.times:
            log.write(("times", {folder: pair[::-1] for folder, pair in log.times.items()}))
    place = host.files.stable_paths()
    for folder, time in wanted.items():
        with suppress(OSError):
            if time is not None and _time(place(folder)) is not None:
                os.utime(place(folder), ns=(os.lstat(place(folder)).st_atime_ns, time))


def _time(folder: str) -> int | None:
    return found.mtime if (found := look(folder)) and found.is_folder else None
