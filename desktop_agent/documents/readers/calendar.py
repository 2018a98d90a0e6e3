"""Reads iCalendar files: all their entries, or what takes place between two days."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.core.text import clip, counted, headline
from desktop_agent.documents import calendars, readers
from desktop_agent.documents.calendars import Entry, moment
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File
from desktop_agent.system.platform import host

MAX_BYTES = 20_000_000
MAX_LISTED = 300
_HEAD = {"X-WR-CALNAME": "Calendar", "NAME": "Calendar", "X-WR-CALDESC": "About"}
_METHODS = {
    "REQUEST": "This is an invitation.",
    "CANCEL": "This cancels the following.",
    "REPLY": "This is a reply to an invitation.",
    "COUNTER": "This proposes a change to an invitation.",
}


def read(file: File) -> Content:
    parts, faulty = [], 0
    for calendar in _parsed(file):
        head = [f"{label}: {calendar[name]}" for name, label in _HEAD.items() if name in calendar]
        head.append(_METHODS.get(str(calendar.get("METHOD")).upper(), ""))
        entries = calendars.entries(calendar)
        entries.sort(key=lambda entry: moment(entry.start or date.max, UTC))
        parts += ["\n".join(dict.fromkeys(head)).strip(), *(entry.text() for entry in entries)]
        known = {*calendars.KINDS, "VTIMEZONE"}
        parts += (unread(part.name) for part in calendar.subcomponents if part.name not in known)
        faulty += sum(bool(entry.faults) for entry in entries)
    text = "\n\n".join(filter(None, parts)) or "The calendar has no entries."
    note = f"Part of {counted(faulty, 'event')} is unread." if faulty else ""
    return Content([Section(f"{text}\n")], note)


def agenda_text(parsed: list[Any], first: date, last: date, zone: tzinfo) -> str:
    begin, end = moment(first, zone), moment(last, zone) + timedelta(1)
    found, doubts = [], list[str]()
    for entry, start, stop in _occurrences(parsed, end, doubts):
        starts, stops = moment(start, zone), moment(stop or start, zone)
        if not isinstance(start, datetime):
            stops = max(stops, starts + timedelta(1))
        if starts < end and (stops > begin or starts >= begin):
            local = (_local(start, zone), stop and _local(stop, zone))
            found.append((starts, _line(entry, calendars.span_text(*local))))
    lines = [line for _, line in sorted(found)]
    if len(lines) > MAX_LISTED:
        lines[MAX_LISTED:] = [unread(f"{len(lines) - MAX_LISTED:,} more; ask for fewer days")]
    lines = lines or [f"Nothing from {first} to {last}."]
    return "\n".join(lines) + clip("".join(f"\n{unread(each)}" for each in doubts), 2000)


def agenda(file: File, first: date, last: date) -> Generator[Progress, None, str]:
    """A line for each time that something takes place on these days, in this computer's zone."""
    from tzlocal import get_localzone

    yield Progress(f"Reading {file.name}")
    with host.files.stable_file(file.path) as path:
        parsed = _parsed(replace(file, path=path))
    try:
        return agenda_text(parsed, first, last, get_localzone())
    except OverflowError:
        raise Problem("Those days are out of range.") from None


def _parsed(file: File) -> list[Any]:
    if len(data := file.data()) > MAX_BYTES:
        raise readers.too_large(file, MAX_BYTES)
    return calendars.parse(data, file.name, file.charset)


def _occurrences(
    parsed: list[Any], until: datetime, doubts: list[str]
) -> Iterator[tuple[Entry, date, date | None]]:
    """With the changed occurrences of a series in place of its own."""
    by_id: defaultdict[object, list[Entry]] = defaultdict(list)
    for entry in (entry for calendar in parsed for entry in calendars.entries(calendar)):
        by_id[str(entry.part.get("UID", id(entry)))].append(entry)
    for versions in by_id.values():
        current = _current(versions)
        changed = {entry.replaces for entry in current if entry.replaces}
        # Exchange names an occurrence of whole days by its midnight.
        changed_days = {_day(when) for when in changed}
        for entry in current:
            doubts += (f"{entry.title}: {fault}" for fault in entry.faults)
            if any("RANGE" in each.params for each in entry.values("RECURRENCE-ID")):
                doubts.append(f"{entry.title}: its change also holds for the later ones")
            try:
                for start, end in entry.occurrences(until):
                    if entry.replaces or not (
                        start in changed or start in changed_days or _day(start) in changed
                    ):
                        yield entry, start, end
            except (ValueError, TypeError):
                doubts.append(f"{entry.title}: its repeats cannot be worked out")


def _current(versions: list[Entry]) -> list[Entry]:
    """The entries of one id, less those that a later version has replaced or deleted."""
    newest: dict[date | None, int] = {}
    for entry in versions:
        for when in (entry.replaces, *(() if entry.replaces else entry.dates("EXDATE"))):
            newest[when] = max(newest.get(when, entry.sequence), entry.sequence)
    # Some programs give all their events one id, so only true copies go.
    distinct = {
        (e.part.name, e.replaces, e.start, e.title): e
        for e in versions
        if e.sequence == newest[e.replaces]
    }
    return list(distinct.values())


def _day(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when


def _local(when: date, zone: tzinfo) -> date:
    return when.astimezone(zone) if isinstance(when, datetime) and when.tzinfo else when


def _line(entry: Entry, when: str) -> str:
    kind = calendars.KINDS[entry.part.name]
    status = [str(s).lower() for s in entry.values("STATUS") if str(s).upper() != "CONFIRMED"]
    more = (
        headline(str(v), 160) for name in ("LOCATION", "DESCRIPTION") for v in entry.values(name)
    )
    return " | ".join(filter(None, (when, kind * (kind != "Event"), entry.title, *status, *more)))
