"""The entries of an iCalendar file: what they say, and when they take place."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
from dateutil.rrule import rrulestr

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.documents.notation import unread
from desktop_agent.system.text import decode

KINDS = {"VEVENT": "Event", "VTODO": "To-do", "VJOURNAL": "Journal", "VFREEBUSY": "Free or busy"}
_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_DAYS = {day[:2].upper(): day for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")}
_LABELS = {
    "RECURRENCE-ID": "Replaces the one on",
    "RRULE": "Repeats",
    "RDATE": "Also on",
    "EXDATE": "Not on",
    "EXRULE": "Not on",
    "DUE": "Due",
    "COMPLETED": "Completed",
    "FREEBUSY": "Period",
    "STATUS": "Status",
    "PRIORITY": "Priority",
    "LOCATION": "Where",
    "GEO": "Coordinates",
    "ORGANIZER": "Organiser",
    "ATTENDEE": "Attendee",
    "CONTACT": "Contact",
    "CATEGORIES": "Categories",
    "RESOURCES": "Resources",
    "URL": "Link",
    "CONFERENCE": "Link",
    "X-GOOGLE-CONFERENCE": "Link",
    "X-MICROSOFT-SKYPETEAMSMEETINGURL": "Link",
    "ATTACH": "Attachment",
    "COMMENT": "Comment",
    "DESCRIPTION": "Notes",
}


def parse(data: bytes, name: str, charset: str | None = None) -> list[Any]:
    """The calendars in a file's bytes."""
    unfolded = re.sub(rb"\r?\n[ \t]", b"", data)  # first, since a fold may split a character
    lines = re.split(r"\r\n?|\n", decode(unfolded, name, charset).text)
    joined = re.sub(r"\n[ \t]", "", "\n".join(lines))  # folds in UTF-16, or after a lone CR
    text = "\n".join(line.rstrip(" \t") for line in joined.split("\n")).strip()
    if not re.search(r"(?im)^BEGIN:VCALENDAR", text):
        raise Problem(f"{name} is not a calendar file." if text else f"{name} is empty.")
    if not re.search(r"(?i)END:VCALENDAR(?![\s\S]*\nBEGIN:)", text[-2000:]):
        raise Problem(f"{name} is cut short: it does not end with END:VCALENDAR.")
    icalendar.use_zoneinfo()  # which forgets another file's zones of the same name
    try:
        return list(icalendar.Calendar.from_ical(text.encode(), multiple=True))
    except ValueError as error:
        raise Problem(f"{name} is damaged: {str(error)[:200].rstrip('.')}.") from None


def entries(calendar: Any) -> list["Entry"]:
    zone = None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(str(calendar["X-WR-TIMEZONE"]))
    return [Entry(part, zone) for part in calendar.walk() if part.name in KINDS]


def moment(when: date, zone: tzinfo) -> datetime:
    """A day's start, or a time. One that has no zone is taken to be in `zone`."""
    exact = when if isinstance(when, datetime) else datetime.combine(when, time())
    return exact if exact.tzinfo else exact.replace(tzinfo=zone)


def span_text(start: date, end: date | None = None) -> str:
    """Such as "Mon 2031-12-22 09:00 to 10:30 Europe/Berlin". An end date is the day after."""
    if not isinstance(start, datetime):
        last = end - timedelta(1) if end and not isinstance(end, datetime) else start
        return f"{start:%a %Y-%m-%d}{f' to {last:%a %Y-%m-%d}' * (last > start)}, all day"
    text = f"{start:%a %Y-%m-%d %H:%M}"
    if isinstance(end, datetime) and end != start:
        text += f" {_zone_text(start)}" * (_zone_text(start) != _zone_text(end))
        day = f"{end:%a %Y-%m-%d} " * (end.date() != start.date())
        return f"{text} to {day}{end:%H:%M} {_zone_text(end)}".strip()
    return f"{text} {_zone_text(start)}".strip()


@dataclass(frozen=True)
class Entry:
    """An event, a to-do or the like. `zone` is its calendar's, for times in UTC or no zone."""

    part: Any
    zone: tzinfo | None = None

    @property
    def title(self) -> str:
        return " ".join(" ".join(map(str, self.values("SUMMARY"))).split()) or "(no title)"

    @cached_property
    def start(self) -> date | None:
        return next(self.dates("DTSTART"), None)

    @cached_property
    def end(self) -> date | None:
        lasts = [getattr(value, "dt", None) for value in self._sound("DURATION")]
        if self.start and lasts and isinstance(lasts[0], timedelta):
            return next(self.dates("DTEND"), None) or _after(self.start, lasts[0])
        return next(self.dates("DTEND"), None)

    @cached_property
    def replaces(self) -> date | None:
        """The start of the occurrence of its series that it stands in for."""
        return next(self.dates("RECURRENCE-ID"), None)

    @property
    def sequence(self) -> int:
        number = self.part.get("SEQUENCE")
        return number if isinstance(number, int) else 0

    @property
    def faults(self) -> list[str]:
        """What cannot be read of it."""
        faults = [f"{name or 'a line'} is malformed" for name, _ in self.part.errors]
        for value in self._sound("DTSTART"):
            zone = value.params.get("TZID")
            if zone and isinstance(value.dt, datetime) and not value.dt.tzinfo:
                faults.append(f"its time zone, {zone}, is not known")
        return list(dict.fromkeys(faults))

    def values(self, name: str) -> list[Any]:
        found = self.part.get(name, [])
        return found if type(found) is list else [found]

    def dates(self, name: str) -> Iterator[date]:
        for value in self._sound(name):
            for each in getattr(value, "dts", [value]):
                when = getattr(each, "dt", None)
                if isinstance(when := when[0] if isinstance(when, tuple) else when, date):
                    yield self._zoned(when)

    def text(self) -> str:
        lines = [f"{KINDS[self.part.name]}: {self.title}"]
        lines += [f"When: {span_text(self.start, self.end)}"] if self.start else []
        for name, label in _LABELS.items():
            texts = (self._value_text(name, value) for value in self._sound(name))
            lines += (f"{label}: {text}" for text in texts if text)
        if "DESCRIPTION" not in self.part:
            lines += (f"Notes: {html}" for html in self.values("X-ALT-DESC"))
        for alarm in self.part.walk("VALARM"):
            lines += (f"Reminder: {_reminder(each)}" for each in Entry(alarm)._sound("TRIGGER"))
        return "\n".join(dict.fromkeys((*lines, *map(unread, self.faults))))

    def occurrences(self, until: datetime) -> Iterator[tuple[date, date | None]]:
        """Each start and end, up to a time. Raises `ValueError` for a rule that cannot be used."""
        if not (first := self.start or next(self.dates("DUE"), None)):
            return
        assert until.tzinfo
        zone = moment(first, until.tzinfo).tzinfo or UTC
        never = set(self.dates("EXDATE"))
        never |= {moment(each, zone) for each in never if isinstance(each, datetime)}
        lasts = moment(self.end, zone) - moment(first, zone) if self.end else None
        periods = {
            period[0]: period[1] if isinstance(period[1], date) else period[0] + period[1]
            for value in self._sound("RDATE")
            for each in value.dts
            if isinstance(period := each.dt, tuple)
        }
        starts = [first, *self.dates("RDATE")]
        if not self.replaces:
            for rule in filter(None, self._sound("RRULE")):
                starts += _repeats(rule, first, zone, until)
            for rule in self._sound("EXRULE"):
                never.update(moment(each, zone) for each in _repeats(rule, first, zone, until))
        for start in dict.fromkeys(starts):
            exact = moment(start, zone)
            if exact not in never and exact.date() not in never:
                yield start, periods.get(start) or (start + lasts if lasts else None)

    def _sound(self, name: str) -> list[Any]:
        return [each for each in self.values(name) if not isinstance(each, icalendar.vBroken)]

    def _zoned(self, when: date) -> date:
        if self.zone and isinstance(when, datetime) and when.tzname() in ("UTC", None):
            return moment(when, self.zone).astimezone(self.zone)
        return when

    def _value_text(self, name: str, value: Any) -> str:
        given = getattr(value, "params", {})
        if name in ("ORGANIZER", "ATTENDEE"):
            address = re.sub(r"(?i)\Amailto:", "", str(value))
            who = f"{given['CN']} <{address}>" if given.get("CN", address) != address else address
            return f"{who} ({str(given['PARTSTAT']).lower()})" if "PARTSTAT" in given else who
        if name == "ATTACH" and (given.get("ENCODING") or isinstance(value, icalendar.vBinary)):
            return unread(given.get("X-FILENAME") or given.get("FILENAME") or "an attached file")
        if name == "RRULE" and (words := self._rule_text(value)):
            return words
        if name == "CATEGORIES":
            return ", ".join(map(str, getattr(value, "cats", [value])))
        if hasattr(value, "dts") or hasattr(value, "dt"):
            spans = (each.dt for each in getattr(value, "dts", [value]))
            said = "; ".join(map(self._date_text, spans))
            return " ".join(filter(None, (said, given.get("RANGE"), given.get("FBTYPE"))))
        stored = value if isinstance(value, str) else value.to_ical()
        return (stored.decode() if isinstance(stored, bytes) else str(stored)).strip()

    def _rule_text(self, rule: Any) -> str:
        """A usual rule in words, or "" for any other."""
        unit, days = _UNITS.get(str(rule.get("FREQ", [""])[0])), rule.get("BYDAY", ())
        usual = rule.keys() <= {"FREQ", "INTERVAL", "BYDAY", "COUNT", "UNTIL", "WKST"}
        if not (unit and usual and all(str(day) in _DAYS for day in days)):
            return ""
        words = [f"every {n} {unit}s" for n in rule.get("INTERVAL", ()) if n != 1] or [
            f"every {unit}"
        ]
        words += [f"on {' and '.join(_DAYS[str(day)] for day in days)}"] if days else ()
        words += (counted(count, "time") for count in rule.get("COUNT", ()) if count > 0)
        zone = getattr(self.start, "tzinfo", None) or UTC
        for last in rule.get("UNTIL", ()):
            local = last.astimezone(zone) if getattr(last, "tzinfo", None) else last
            words.append(f"until {self._date_text(local)}")
        return ", ".join(words)

    def _date_text(self, when: Any) -> str:
        if isinstance(when, tuple):
            start, end = when
            end = end if isinstance(end, date) else start + end
            return span_text(self._zoned(start), self._zoned(end))
        if isinstance(when, date):
            return span_text(self._zoned(when)).removesuffix(", all day")
        return str(when)


def _repeats(rule: Any, first: date, zone: tzinfo, until: datetime) -> Iterator[date]:
    """A rule's starts. It counts on the wall clock, so they keep their hour in summer."""
    if set(rule.get("FREQ", ["SECONDLY"])) & {"SECONDLY", "MINUTELY"} or 0 in rule.get(
        "INTERVAL", ()
    ):
        raise ValueError
    for last in rule.get("UNTIL", ()):
        whole_day = last if isinstance(last, datetime) else datetime.combine(last, time.max)
        exact = moment(whole_day, zone)
        until = min(until, exact if isinstance(first, datetime) else exact.replace(tzinfo=zone))
    kept = {key: value for key, value in rule.items() if key != "UNTIL" and key[:2] != "X-"}
    if min(kept.get("COUNT", [1])) < 1:  # some programs' way to say "no limit"
        del kept["COUNT"]
    begin = moment(first, zone).replace(tzinfo=None)
    for wall in rrulestr(icalendar.vRecur(kept).to_ical().decode(), dtstart=begin):
        if wall.replace(tzinfo=zone) > until:
            return
        yield wall.replace(tzinfo=first.tzinfo) if isinstance(first, datetime) else wall.date()


def _after(start: date, lasts: timedelta) -> date:
    """Days go by the wall clock and hours do not, as the format has it."""
    if not (isinstance(start, datetime) and start.tzinfo):
        return start + lasts
    day = start + timedelta(lasts.days)
    return (day.astimezone(UTC) + timedelta(seconds=lasts.seconds)).astimezone(start.tzinfo)


def _zone_text(when: datetime) -> str:
    if not when.tzinfo:
        return ""
    return getattr(when.tzinfo, "key", None) or f"UTC{when:%z}".removesuffix("+0000")


def _reminder(trigger: Any) -> str:
    if not isinstance(gap := trigger.dt, timedelta):
        return span_text(gap) if isinstance(gap, date) else str(gap)
    minutes = round(gap.total_seconds() / 60)
    edge = "end" if trigger.params.get("RELATED") == "END" else "start"
    return f"{abs(minutes)} min {'after' if minutes > 0 else 'before'} the {edge}"
