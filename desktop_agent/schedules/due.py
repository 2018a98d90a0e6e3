"""Turns what has come due into runs, and waits cheaply for the next thing to do."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.schedules import arrivals
from desktop_agent.schedules.book import begin
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.store import Store
from desktop_agent.schedules.triggers import Arrival, Once, computer_zone, was_ahead
from desktop_agent.system.files import stamp

LOOK_EVERY = 1.0  # seconds between looks at the clock and at the stamps of files
CHECK_EVERY = 60.0  # seconds between full checks, which notice a new time zone
COARSEST_STAMP = 2.0  # seconds within which a second change may leave a file's stamp as it was
MOST_WAITING = 3  # runs of one schedule that wait for the person; the next is held back
MOST_FILES = 50  # of one run; further ones go to the next

Stamp = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Outlook:
    """The schedules and the open runs at one moment."""

    schedules: tuple[Schedule, ...] = ()
    runs: tuple[Run, ...] = ()  # unfinished or unread, oldest first
    troubles: dict[str, str] = field(default_factory=dict)  # why a watcher cannot look, by its id

    @property
    def has_work(self) -> bool:
        """Whether something would fail to happen if the app ended."""
        running = any(run.state == "running" for run in self.runs)
        return running or not all(schedule.paused for schedule in self.schedules)

    @property
    def inbox(self) -> list[Run]:
        """What waits for an answer, and then what is unread; the newest first."""
        runs = (run for run in reversed(self.runs) if run.in_inbox)
        return sorted(runs, key=lambda run: run.state != "waiting")


class DueChecker:
    """One process's view of the store. Its calls block, and one thread at a time may make them."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.outlook = Outlook()
        self.begun: list[Run] = []  # by the last check
        self.settling = False  # a file has arrived, but may not be whole yet
        self._store = store
        self._clock = clock
        self._until = math.inf
        self._next = math.inf  # on the wall clock
        self._stamps: dict[Path, Stamp] = {}  # of what it has read, and must notice a change in
        self._trusted: dict[Path, Stamp] = {}  # those that no change can be hidden behind
        self._quiet: dict[str, tuple[Arrival, Stamp]] = {}  # watchers with nothing new, by id

    def check(self, until: float = math.inf) -> Outlook:
        """Make a run of each schedule that is due, unless it became so after `until`.

        However many processes check, a schedule gets one run.
        """
        self._until = until
        self.begun, self.settling, self._next, self._stamps = [], False, math.inf, {}
        self._read(self._clock())
        troubles, before, now = {}, self.outlook, self._clock()
        zone = computer_zone() if before.schedules else None
        for schedule in before.schedules:
            if schedule.paused or not zone:
                continue
            if not isinstance(schedule.trigger, Arrival):
                self._check_time(schedule, now, zone)
                continue
            try:
                self._check_folder(schedule, schedule.trigger, now)
            except (OSError, Problem) as error:
                troubles[schedule.id] = f"Its folder cannot be watched. {as_problem(error)}"
        self.outlook = replace(self.outlook, troubles=troubles)
        if self.begun:
            self._next = now
            self._read(now)
        return self.outlook

    def wait(self, woken: threading.Event, longest: float = CHECK_EVERY) -> None:
        """Until a check could find something. The wall clock decides, so sleep is no matter."""
        began = self._clock()
        until = min(self._next, began + longest)
        while began <= (now := self._clock()) < until:
            if woken.wait(min(LOOK_EVERY, until - now)):
                return
            if any(stamp(path) != known for path, known in self._stamps.items()):
                return

    def _follow(self, path: Path, now: float) -> tuple[Stamp, bool]:
        """A path's stamp, and whether any later change is sure to alter it."""
        self._stamps[path] = found = stamp(path)
        if found and abs(now - found[-1] / 1e9) < COARSEST_STAMP:
            self._next = min(self._next, now + COARSEST_STAMP)
            return found, False
        return found, True

    def _read(self, now: float) -> None:
        found, sure = self._follow(path := self._store.path, now)
        if found and self._trusted.get(path) != found:
            with self._store.reading() as tables:
                schedules, runs = tuple(tables.schedules()), tuple(tables.open_runs())
            self.outlook = replace(self.outlook, schedules=schedules, runs=runs)
        elif not found:
            self.outlook = Outlook()
        self._trusted = {path: found} if sure else {}

    def _check_time(self, schedule: Schedule, now: float, computer: tzinfo) -> None:
        zone = schedule.zone_in_use(computer)
        afresh = was_ahead(schedule.trigger, schedule.since, now, zone)
        due = None if afresh else schedule.next_time(computer)
        if not afresh and (due is None or due > now):
            self._next = min(self._next, due or math.inf)
            return
        if due is not None and (due > self._until or is_held(schedule, self.outlook.runs)):
            return
        with self._store.writing() as tables:
            if tables.schedule(schedule.id) != schedule:  # another process was first
                return
            if due is not None and is_held(schedule, tables.open_runs()):
                return
            if isinstance(schedule.trigger, Once):
                tables.delete_schedule(schedule.id)
            else:  # however many times were missed, this is the one run for them
                tables.put_schedule(replace(schedule, since=now, zone_then=str(zone)))
            if due is not None:
                self.begun.append(begin(tables, Run(schedule, due), now))

    def _check_folder(self, schedule: Schedule, watch: Arrival, now: float) -> None:
        found, sure = self._follow(Path(watch.folder), now)
        if self._quiet.get(schedule.id) == (watch, found):
            return
        self._quiet.pop(schedule.id, None)
        if is_held(schedule, self.outlook.runs):
            return
        there = arrivals.listing(watch)
        with self._store.reading() as tables:
            seen = tables.seen(schedule.id)
        new = seen.new_among(there)
        if sure and not new:
            self._quiet[schedule.id] = watch, found
        whole = self._whole(watch, new, now)
        if not whole and seen.updated(there, ()) == seen:
            return
        with self._store.writing() as tables:
            if tables.schedule(schedule.id) != schedule or is_held(schedule, tables.open_runs()):
                self._quiet.pop(schedule.id, None)
                return
            seen = tables.seen(schedule.id)
            taken = sorted(seen.new_among(whole), key=whole.__getitem__)[:MOST_FILES]
            tables.put_seen(schedule.id, seen.updated(there, taken))
            if taken:
                paths = tuple(os.path.join(watch.folder, file.name) for file in taken)
                self.begun.append(begin(tables, Run(schedule, whole[taken[0]], paths), now))

    def _whole(
        self, watch: Arrival, new: Sequence[arrivals.File], now: float
    ) -> dict[arrivals.File, float]:
        """Those of the new files that are whole, each with the time that it came."""
        whole = {}
        for file in new:
            path = os.path.join(watch.folder, file.name)
            if not file.size:  # a browser holds the name with an empty file
                self._stamps[Path(path)] = found = stamp(Path(path))
                if found[1:2] != (0,):
                    self._next = now
            elif (since := arrivals.whole_since(path, file, now)) is None:
                self.settling, self._next = True, min(self._next, now + arrivals.QUIET / 2)
            elif since <= self._until:
                whole[file] = since
        return whole


def is_held(schedule: Schedule, runs: Sequence[Run]) -> bool:
    """Whether it must wait for other runs.

    A watcher waits for any that could write to its folder, so as to learn which files they made.
    """
    own = [run.state for run in runs if run.schedule.id == schedule.id]
    if "running" in own or own.count("waiting") >= MOST_WAITING:
        return True
    folders = (name for run in runs if run.state == "running" for name in run.schedule.folders)
    watch = schedule.trigger
    return isinstance(watch, Arrival) and any(map(Path(watch.folder).is_relative_to, folders))
