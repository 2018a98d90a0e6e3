"""The operations on schedules and their runs, which any process may call. Every call blocks."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.text import headline, well_formed
from desktop_agent.schedules.arrivals import Seen, listing
from desktop_agent.schedules.phrases import read_when
from desktop_agent.schedules.records import Run, RunState, Schedule
from desktop_agent.schedules.store import Store, Tables
from desktop_agent.schedules.triggers import Arrival, computer_zone

STEPS = 20  # of a run, unless the person says otherwise
MOST_STEPS = 1000
MOST_SCHEDULES = 1000
LONGEST_TEXT = 10_000  # characters
MOST_FAILURES = 3  # in a row
BY_HAND = "You paused it."

_REMINDER = re.compile(r"remind me(?: to|:|(?= about| that| of))\s+(.+)", re.IGNORECASE | re.DOTALL)


def reminder_in(text: str) -> str:
    """What "remind me to…" is to remind of; nothing for a text that needs a model."""
    found = _REMINDER.fullmatch(text.strip())
    words = re.sub(r"\A(?:about|that|of)\s+", "", found[1]) if found else ""
    return words[:1].upper() + words[1:]


class Book:
    """All the schedules of one home. `checked_folder` refuses what cannot be a workspace."""

    def __init__(self, home: Path, checked_folder: Callable[[Path], Path]) -> None:
        self.store = Store(home / "schedules.db")
        self._checked_folder = checked_folder

    # Making one. A draft is checked and can be shown, but is not stored.

    def draft_reminder(self, when: str | Schedule, text: str, base: Path) -> Schedule:
        """`when` is words, or a schedule whose times are kept. It may name a folder in `base`."""
        if not 0 < len(text := well_formed(text).strip()) <= LONGEST_TEXT:
            raise Problem(f"The text of a schedule has 1 to {LONGEST_TEXT:,} characters.")
        if isinstance(when, Schedule):
            return _from_now(Schedule(when.when, when.trigger, text, when.zone))
        trigger, zone = read_when(when, time.time(), base)
        if isinstance(trigger, Arrival):
            self._checked_folder(Path(trigger.folder))
        return _from_now(Schedule(well_formed(when).strip(), trigger, text, zone))

    def draft_work(
        self,
        when: str | Schedule,
        text: str,
        base: Path,
        *,
        model: str,
        folders: Sequence[Path],
        steps: int,
        cost_cap: float,
    ) -> Schedule:
        """A watched folder is one of its folders. With no other, it works in `base`."""
        if not model:
            raise Problem("No model is chosen yet, and only a reminder needs none.", fix=Fix.MODEL)
        if not 0 <= steps <= MOST_STEPS:
            raise Problem(f"A run can have 0 to {MOST_STEPS:,} steps.")
        if not (math.isfinite(cost_cap) and cost_cap >= 0):
            raise Problem("The cost cap is an amount of dollars, or 0 for none.")
        draft = self.draft_reminder(when, text, base)
        given = [self._checked_folder(folder) for folder in folders]
        if isinstance(watch := draft.trigger, Arrival):
            given += [Path(watch.folder)] * (not any(map(Path(watch.folder).is_relative_to, given)))
        names = tuple(dict.fromkeys(map(str, given or [self._checked_folder(base)])))
        return replace(draft, model=model, folders=names, steps=steps, cost_cap=cost_cap)

    def add(self, schedule: Schedule) -> Schedule:
        """Store a draft. If its id is taken, it replaces that schedule."""
        watch = schedule.trigger
        there = listing(watch) if isinstance(watch, Arrival) else []
        with self.store.writing() as tables:
            before = tables.schedule(schedule.id)
            if not before and tables.count() >= MOST_SCHEDULES:
                raise Problem(f"There are {MOST_SCHEDULES:,} schedules already. Remove one first.")
            if before and before.paused == BY_HAND:
                schedule = replace(schedule, paused=BY_HAND)
            if before and before.trigger == schedule.trigger and not before.paused:
                schedule = replace(schedule, since=before.since, zone_then=before.zone_then)
            else:
                schedule = _from_now(schedule)
            if not before or before.trigger != schedule.trigger:
                tables.put_seen(schedule.id, Seen().updated(there, there))
            tables.put_schedule(schedule)
        return schedule

    # What the person does with one

    def schedules(self) -> list[Schedule]:
        with self.store.reading() as tables:
            return tables.schedules()

    def find(self, id: str) -> Schedule:
        with self.store.reading() as tables:
            return _found(tables, id)

    def remove(self, id: str) -> None:
        """Its unfinished runs end too. Their conversations stay, and so does their Undo."""
        with self.store.writing() as tables:
            tables.delete_schedule(_found(tables, id).id)
            for run in tables.runs_of(id):
                tables.delete_run(run.id)

    def pause(self, id: str) -> None:
        with self.store.writing() as tables:
            tables.put_schedule(replace(_found(tables, id), paused=BY_HAND))

    def resume(self, id: str) -> None:
        """Go on from now. Files that came meanwhile count only if failures had paused it."""
        with self.store.writing() as tables:
            if not (schedule := _found(tables, id)).paused:
                return
            if schedule.paused == BY_HAND and isinstance(schedule.trigger, Arrival):
                there = listing(schedule.trigger)
                tables.put_seen(id, tables.seen(id).updated(there, there))
            tables.put_schedule(_from_now(replace(schedule, paused="", failures=0)))

    def run_now(self, id: str) -> None:
        """Add a run, and leave the schedule's times as they are."""
        with self.store.writing() as tables:
            if isinstance((schedule := _found(tables, id)).trigger, Arrival):
                raise Problem("It runs when a file arrives. To try it, put one into its folder.")
            if any(run.state == "running" for run in tables.runs_of(id)):
                raise Problem("It is running already.")
            begin(tables, Run(schedule, time.time()), time.time())

    # Runs

    def runs_of(self, schedule: str) -> list[Run]:
        """Newest first."""
        with self.store.reading() as tables:
            return tables.runs_of(schedule)[::-1]

    def open_runs(self) -> list[Run]:
        with self.store.reading() as tables:
            return tables.open_runs()

    def run(self, id: str) -> Run | None:
        with self.store.reading() as tables:
            return tables.run(id)

    def change_run(self, id: str, **fields: Any) -> Run | None:
        """None if it has been removed or dismissed, which no late change may take back."""
        with self.store.writing() as tables:
            if not ((run := tables.run(id)) and run.unfinished):
                return None
            tables.put_run(run := replace(run, **fields))
            return run

    def end_run(self, id: str, state: RunState, note: str, seen: bool = False) -> Run | None:
        """Record how it ended, which is news unless the person has `seen` it.

        Too many failures in a row pause its schedule.
        """
        with self.store.writing() as tables:
            if not (run := tables.run(id)):
                return None
            if (schedule := tables.schedule(run.schedule.id)) and state != "stopped":
                failures = schedule.failures + 1 if state == "failed" else 0
                schedule = replace(schedule, failures=failures)
                if failures >= MOST_FAILURES and not schedule.paused:
                    why = f"Paused after {failures} failures in a row."
                    schedule, note = replace(schedule, paused=f"{why} {note}"), f"{why} {note}"
                tables.put_schedule(schedule)
            run = replace(run, state=state, note=note, unread=not (seen or state == "stopped"))
            _put_newest(tables, run)
            return run

    def dismiss(self, id: str) -> None:
        """Take a run out of the inbox. One that waits is given up."""
        with self.store.writing() as tables:
            if (run := tables.run(id)) and run.state == "waiting":
                tables.put_run(replace(run, state="stopped", note="You dismissed it."))
            elif run:
                tables.put_run(replace(run, unread=False))

    def attend(self, conversation: str, process: str) -> None:
        """Note that the person has a run's conversation before them in this process."""
        with self.store.writing() as tables:
            if run := tables.run_in(conversation):
                tables.put_run(replace(run, attendant=process, unread=False))

    def leave(self, conversation: str, process: str) -> None:
        with self.store.writing() as tables:
            if (run := tables.run_in(conversation)) and run.attendant == process:
                tables.put_run(replace(run, attendant=""))

    def forget(self, conversation: str) -> None:
        """Drop the run of a conversation that has been deleted."""
        with self.store.writing() as tables:
            if run := tables.run_in(conversation):
                tables.delete_run(run.id)

    def take_news(self, front_end: str) -> list[Run]:
        """What is in the inbox that this front end has not announced. It gets each once."""
        with self.store.writing() as tables:
            news = [run for run in tables.open_runs() if is_news(run, front_end)]
            for run in news:
                tables.put_run(replace(run, told=run.told | {front_end: _standing(run)}))
            return news

    def pass_over(self, paths: Collection[str]) -> None:
        """Have every watcher ignore these files, which a run has made."""
        folders = set(map(os.path.dirname, paths))
        for schedule in self.schedules() if paths else ():
            if isinstance(watch := schedule.trigger, Arrival) and watch.folder in folders:
                with suppress(OSError, Problem), self.store.writing() as tables:
                    there = listing(watch)
                    made = [f for f in there if os.path.join(watch.folder, f.name) in paths]
                    tables.put_seen(schedule.id, tables.seen(schedule.id).updated(there, made))


def begin(tables: Tables, run: Run, now: float) -> Run:
    """Store a new run. That of a reminder is done with this."""
    if run.schedule.is_reminder:
        run = replace(run, state="done", started=now, unread=True)
    _put_newest(tables, run)
    return run


def is_news(run: Run, front_end: str) -> bool:
    return run.in_inbox and run.told.get(front_end) != _standing(run)


def _standing(run: Run) -> str:
    return f"{run.state}: {run.note}"


def _put_newest(tables: Tables, run: Run) -> None:
    """Store a run, which in the inbox takes the place of its schedule's last with that outcome."""
    for other in tables.runs_of(run.schedule.id) if run.unread else ():
        lost_files = other.files and other.state == "failed"
        if other.unread and other.state == run.state and other.id != run.id and not lost_files:
            tables.put_run(replace(other, unread=False))
    tables.put_run(run)


def _from_now(schedule: Schedule) -> Schedule:
    zone = schedule.zone_in_use(computer_zone())
    return replace(schedule, since=time.time(), zone_then=str(zone))


def _found(tables: Tables, id: str) -> Schedule:
    if not (schedule := tables.schedule(well_formed(id))):
        raise Problem(f"There is no schedule with the id “{headline(id)}”.")
    return schedule
