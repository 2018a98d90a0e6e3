"""The words for schedules and their runs. Every front end takes them from here."""

import os
import re
import time
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from cronsim import CronSim

from desktop_agent.core.text import counted, headline, listed, visible
from desktop_agent.schedules.due import Outlook, is_held
from desktop_agent.schedules.phrases import DAYS
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import (
    Arrival,
    Cron,
    EveryDays,
    Interval,
    Once,
    computer_zone,
    times_after,
)

NEXT_TIMES = 3
NEEDS_THE_APP = (
    "Schedules run while Desktop Agent is open or in the tray. "
    "One that was missed runs once when it next opens."
)
WAITING = "It waits until you answer. What it wants to do is checked afresh when you open it."
EMPTY = (
    "Nothing is scheduled",
    "Ask in a conversation, or choose New. Try “Remind me at 3 to call Sam”, “Every Monday at 9, "
    "summarise what is new in Inbox” or “When a PDF lands in Downloads, file it”.",
)
WHEN_HINT = "Such as “tomorrow at 15:00”, “every Monday at 9” or “when a PDF lands in Downloads”."
ABOUT_RUNS = "A run works only in its folders, can be undone, and waits for you if it needs more."
KINDS = {"work": "Work for the agent", "reminder": "A reminder"}
REMOVING = (
    "Remove this schedule?",
    "It will not run again. What its runs did stays, and can still be undone.",
)

_LOOKS = {
    "running": ("loader", "accent"),
    "waiting": ("circle-help", "warning"),
    "done": ("circle-check", "success"),
    "failed": ("circle-x", "danger"),
    "stopped": ("circle-stop", "muted"),
}
_STATES = {
    "running": "Running",
    "waiting": "Needs you",
    "done": "Finished",
    "failed": "Failed",
    "stopped": "Stopped",
}
_UNITS = (("hour", 3600), ("minute", 60), ("second", 1))
_NAMED_DAYS = {"1,2,3,4,5": "weekday", "1-5": "weekday", "*": "day"}


def title(schedule: Schedule) -> str:
    return visible(headline(schedule.text))


def moment(at: float, zone: tzinfo | None = None) -> str:
    """Such as "today at 15:00", or "Mon 4 Jan at 09:00"."""
    then, now = datetime.fromtimestamp(at, zone), datetime.now(zone)
    year = f" {then.year}" if then.year != now.year else ""
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((then.date() - now.date()).days)
    return f"{near or f'{then:%a} {then.day} {then:%b}{year}'} at {then:%H:%M}"


def folder(path: str) -> str:
    home = Path.home()
    inside = Path(path).is_relative_to(home)
    return visible(str("~" / Path(path).relative_to(home)) if inside else path)


def when(schedule: Schedule, computer: tzinfo) -> str:
    zone = schedule.zone_in_use(computer)
    elsewhere = f" ({zone} time)" if str(zone) != str(computer) else ""
    match schedule.trigger:
        case Once(at):
            return f"Once, {moment(at, zone)}{elsewhere}"
        case Interval(seconds):
            unit, size = next((unit, size) for unit, size in _UNITS if not seconds % size)
            return f"Every {counted(seconds // size, unit).removeprefix('1 ')}"
        case EveryDays(days, first):
            start = datetime.fromisoformat(first)
            often = f"{days} days" if days % 7 else f"{days // 7} weeks on {start:%A}"
            return f"Every {often} at {start:%H:%M}{elsewhere}"
        case Cron(expression):
            return _cron(expression) + elsewhere
        case Arrival(watched, patterns):
            named = "" if "*" in patterns else f" named {' or '.join(patterns)}"
            return f"When a file{visible(named)} lands in {folder(watched)}"


def terms(schedule: Schedule) -> list[tuple[str, str]]:
    """All that making it approves, besides its text: a name and a value for each."""
    computer = computer_zone()
    rows, zone = [("When", when(schedule, computer))], schedule.zone_in_use(computer)
    if not isinstance(schedule.trigger, Once | Arrival) and not schedule.paused:
        times = islice(times_after(schedule.trigger, time.time(), zone), NEXT_TIMES)
        rows.append(("Next", ", ".join(moment(at, zone) for at in times)))
    if schedule.is_reminder:
        return rows
    steps = f"Up to {schedule.steps:,} a run without asking, only in those folders"
    return [
        *rows,
        ("Folders", ", ".join(map(folder, schedule.folders))),
        ("Model", visible(schedule.model)),
        ("Steps", steps if schedule.steps else "None: it asks before every change"),
        ("Cost", f"Up to ${schedule.cost_cap:,.2f} a run" if schedule.cost_cap else "No cap"),
    ]


def described(schedule: Schedule) -> str:
    """Its terms and its text, a line each, so that no text can pose as a term."""
    rows = (*terms(schedule), ("Reminder" if schedule.is_reminder else "Task", schedule.text))
    return "\n".join(f"{name}: {visible(' '.join(value.split()))}" for name, value in rows)


def trouble(schedule: Schedule, outlook: Outlook) -> str:
    """Why it does not run, if it does not."""
    waiting = [run for run in outlook.runs if run.state == "waiting"]
    held = "Held back until you answer its earlier runs." if is_held(schedule, waiting) else ""
    return visible(schedule.paused or outlook.troubles.get(schedule.id, "") or held)


def status(schedule: Schedule, outlook: Outlook, computer: tzinfo) -> str:
    """What it is doing, or will do next."""
    if any(run.schedule.id == schedule.id and run.state == "running" for run in outlook.runs):
        return "Running"
    if why := trouble(schedule, outlook):
        return why
    if (at := schedule.next_time(computer)) is None:
        return "Watching"
    return f"{'Next:' if at > time.time() else 'Due since'} {moment(at, computer)}"


def state(run: Run) -> str:
    return "Reminder" if run.schedule.is_reminder else _STATES[run.state]


def icon(schedule: Schedule) -> str:
    if schedule.paused:
        return "pause"
    watches = isinstance(schedule.trigger, Arrival)
    return "bell" if schedule.is_reminder else "folder" if watches else "calendar-clock"


def look_of(run: Run) -> tuple[str, str]:
    """An icon and its colour."""
    return ("bell", "accent") if run.schedule.is_reminder else _LOOKS[run.state]


def past_run(run: Run) -> str:
    """Its line among a schedule's recent runs."""
    return f"{state(run)} · {moment(run.started or run.due)}{' (late)' * run.late}"


def verb(run: Run) -> str:
    """The button that goes to its conversation."""
    return "Review" if run.state == "waiting" else "Open"


def dismissal(run: Run) -> str:
    """The button that takes it out of the inbox."""
    return "Give it up" if run.state == "waiting" else "Dismiss"


def is_pressing(run: Run) -> bool:
    """Whether it is worth a banner, which work that simply got done is not."""
    return run.state != "done" or run.schedule.is_reminder


def lateness(run: Run) -> str:
    return f"Late: it was due {moment(run.due)}." if run.late else ""


def run_title(run: Run) -> str:
    """The title of its conversation."""
    names = listed([os.path.basename(path) for path in run.files], 1)
    return f"{title(run.schedule)} · {visible(headline(names, 40)) or _day(run)}"


def news(run: Run) -> tuple[str, str]:
    """A heading and a text, for the inbox or a notification."""
    if run.schedule.is_reminder:
        files = listed([os.path.basename(path) for path in run.files], 3)
        text = f"{run.schedule.text} ({files})" if files else run.schedule.text
        return "Reminder", visible(f"{text}\n{lateness(run)}".strip())
    return f"{state(run)}: {title(run.schedule)}", visible(f"{run.note}\n{lateness(run)}".strip())


def _day(run: Run) -> str:
    due = datetime.fromtimestamp(run.due)
    return f"{due.day} {due:%b %H:%M}"


def _cron(expression: str) -> str:
    minute, hours, _, _, weekdays = expression.split()
    if not re.fullmatch(r"\d+ [\d,]+ \* \* (\*|1-5|[0-7](,[0-7])*)", expression):
        return CronSim(expression, datetime.now()).explain()
    names = [DAYS[int(n) - 1].capitalize() for n in weekdays.split(",") if n.isdigit()]
    times = listed([f"{int(hour):02}:{int(minute):02}" for hour in hours.split(",")])
    return f"Every {_NAMED_DAYS.get(weekdays) or listed(names)} at {times}"
