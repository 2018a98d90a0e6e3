"""Writes events as an iCalendar file, or adds them to one and leaves the rest as it is."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo

import icalendar
from dateutil.rrule import rrulestr
from tzlocal import get_localzone

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import inert
from desktop_agent.documents import calendars
from desktop_agent.documents.making.specs import CalendarEvent, Made, Source

MOST_EVENTS = 1000
_EMPTY = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//Desktop Agent//EN\r\nEND:VCALENDAR\r\n"


def add_events(existing: Source | None, events: Sequence[CalendarEvent]) -> Made:
    """Its notes are the events, as a reader finds them."""
    if not 0 < len(events) <= MOST_EVENTS:
        raise Problem(f"Give from 1 to {MOST_EVENTS:,} events.")
    data, name = (existing.data, existing.name) if existing and existing.data else (_EMPTY, "")
    defined = {zone.tz_name for zone in calendars.parse(data, name)[-1].timezones}
    at = data.upper().rfind(b"END:VCALENDAR")
    if at < 0 or data.decode(errors="replace").encode() != data:
        raise Problem(f"{name} is not in UTF-8, so nothing was added. Write a new file.")
    made = list(map(_event, events))
    zones = {event["DTSTART"].params.get("TZID") for event in made} - defined - {None}
    since = date(max(min(event.start.year for event in made) - 1, 1), 1, 1)
    # From long before, since a later call may add an earlier event.
    parts = [
        icalendar.Timezone.from_tzid(z, first_date=min(since, date(2020, 1, 1)))
        for z in sorted(zones)
    ]
    added = b"".join(part.to_ical() for part in (*parts, *made))
    added = added if b"\r\n" in data else added.replace(b"\r\n", b"\n")
    notes = tuple(f"\n\n{calendars.Entry(event).text()}" for event in made)
    return Made((data[:at] + added + data[at:],), notes)


def _event(given: CalendarEvent) -> Any:
    try:
        zone = ZoneInfo(given.time_zone) if given.time_zone else get_localzone()
    except (KeyError, ValueError, OSError):
        raise Problem(
            f"{given.time_zone!r} is not a time zone's name, like Europe/Paris."
        ) from None
    start = _when(given.start, zone)
    timed = isinstance(start, datetime)
    end = _when(given.end, zone) if given.end else start + timedelta(hours=timed)
    if isinstance(end, datetime) != timed:
        raise Problem(f"The start and end of {given.title!r} must be two days, or two times.")
    if calendars.moment(end, zone).timestamp() < calendars.moment(start, zone).timestamp():
        raise Problem(f"{given.title!r} ends before it starts.")
    event = icalendar.Event()
    values = {
        "UID": str(uuid4()),
        "DTSTAMP": datetime.now(UTC),
        "DTSTART": start,
        "DTEND": end if timed else end + timedelta(1),
        "SUMMARY": _text(" ".join(given.title.split())),
        "LOCATION": _text(given.location),
        "DESCRIPTION": _text(given.notes),
        "RRULE": given.repeat and _rule(given.repeat, start, zone),
    }
    for name, value in values.items():
        if value:
            event.add(name, value)
    if given.remind_minutes is not None:
        event.add_component(alarm := icalendar.Alarm())
        alarm.add("ACTION", "DISPLAY")
        alarm.add("DESCRIPTION", values["SUMMARY"])
        alarm.add("TRIGGER", timedelta(minutes=-given.remind_minutes))
    return event


class _Text(icalendar.vText):
    """Text that is written as it is. The library's own makes a line break of the \\N in a path."""

    def to_ical(self) -> bytes:
        return re.sub(r"([\\;,])", r"\\\1", self).replace("\n", "\\n").encode()


def _text(text: str) -> _Text:
    return _Text(inert(text.replace("\r\n", "\n")).strip())


def _when(text: str, zone: tzinfo) -> date:
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text := text.strip()):
            return date.fromisoformat(text)
        given = datetime.fromisoformat(text).replace(microsecond=0)
    except ValueError:
        raise Problem(f"{text!r} is not a day or a time, like 2031-12-24T18:30.") from None
    exact = calendars.moment(given, zone).astimezone(UTC)
    local = exact.astimezone(zone)
    if not given.tzinfo and local.replace(tzinfo=None) != given:
        raise Problem(f"There is no {text} in {zone}: the clocks go forward then.")
    # The format cannot name the second of an hour that comes twice, nor a zone without a name.
    return exact if local.fold or getattr(zone, "key", "local") == "local" else local


def _rule(text: str, start: date, zone: tzinfo) -> Any:
    """A checked rule, whose end has the type that the format wants."""
    begin = calendars.moment(start, zone).replace(tzinfo=None)
    try:
        rule = icalendar.vRecur.from_ical(text.strip().upper().removeprefix("RRULE:"))
        last = rule.pop("UNTIL", None)
        if not set(rule.get("FREQ", [""])) <= {"DAILY", "WEEKLY", "MONTHLY", "YEARLY"}:
            raise ValueError
        if 0 in rule.get("INTERVAL", ()) or (last and "COUNT" in rule):
            raise ValueError
        first = next(iter(rrulestr(rule.to_ical().decode(), dtstart=begin)), None)
    except (ValueError, TypeError):
        raise Problem(f"{text!r} is not a rule like FREQ=WEEKLY;BYDAY=MO;COUNT=10.") from None
    if first != begin:  # calendars differ on whether such a start counts
        raise Problem(f"The start, {start:%A %Y-%m-%d}, must be one of the days of {text}.")
    if last:
        until = last[0]
        if not isinstance(until, datetime):
            until = datetime(until.year, until.month, until.day, 23, 59, 59)
        exact = calendars.moment(until, zone).astimezone(UTC)
        rule["UNTIL"] = [exact if isinstance(start, datetime) else until.date()]
    return rule
