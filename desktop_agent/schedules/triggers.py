"""What sets a schedule off, and when that next happens. Times are seconds since 1970."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from cronsim import CronSim

CORRECTION = 3 * 3600  # seconds; a clock that goes back further was wrong before


@dataclass(frozen=True, slots=True)
class Once:
    at: float


@dataclass(frozen=True, slots=True)
class Interval:
    """Every so many seconds that really pass, whatever the clock on the wall says."""

    seconds: int
    anchor: float


@dataclass(frozen=True, slots=True)
class Cron:
    expression: str  # of five fields

    @property
    def has_fixed_times(self) -> bool:
        """Whether it names times of day, which come once even when the clocks change."""
        return not any(field.startswith("*") for field in self.expression.split()[:2])


@dataclass(frozen=True, slots=True)
class EveryDays:
    """Every so many days, at one time on the wall clock."""

    days: int
    first: str  # a date and time with no zone, in ISO 8601


@dataclass(frozen=True, slots=True)
class Arrival:
    """A new file directly in a folder."""

    folder: str
    patterns: tuple[str, ...]  # for its name, in lower case


Trigger = Once | Interval | Cron | EveryDays | Arrival


def computer_zone() -> tzinfo:
    """The computer's time zone as it is now, which may differ from that at the app's start."""
    if hasattr(time, "tzset"):
        time.tzset()
    try:
        return tzlocal.reload_localzone()
    except (LookupError, ValueError, OSError):  # it has no name, as with TZ=CET-1
        zone = datetime.now().astimezone().tzinfo
        assert zone
        return zone


def named_zone(name: str) -> ZoneInfo | None:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name)
    return None


def zone_of_process() -> str:
    """The zone that TZ names. Other processes would not share it, so a schedule has to keep it."""
    name = os.environ.get("TZ", "").removeprefix(":")
    return name if named_zone(name) else ""


def times_after(trigger: Trigger, since: float, zone: tzinfo) -> Iterator[float]:
    """The times at which it is due, from the first that is later than `since`."""
    match trigger:
        case Once(at) if at > since:
            yield at
        case Interval(seconds, anchor):
            count = (since - anchor) // seconds
            while True:
                count += 1
                if (at := anchor + count * seconds) > since:  # which rounding could deny
                    yield at
        case Cron(expression) if not trigger.has_fixed_times:
            while following := _next_on_the_wall(expression, since, zone):
                yield (since := following)
        case Cron(expression):
            # In the hour that comes twice, the library can give a time of its first pass.
            for moment in CronSim(expression, datetime.fromtimestamp(since, zone)):
                if moment.timestamp() > since:
                    yield (since := moment.timestamp())
        case EveryDays(days, first):
            start, step = datetime.fromisoformat(first).replace(tzinfo=zone), timedelta(days)
            moment = (
                start + max((datetime.fromtimestamp(since, zone) - start) // step - 1, 0) * step
            )
            while True:
                if moment.timestamp() > since:
                    yield moment.timestamp()
                moment += step


def _next_on_the_wall(expression: str, since: float, zone: tzinfo) -> float | None:
    """When the clock next shows a match: not in an hour that is skipped, twice in one that repeats.

    The library gets no zone here, since it goes astray where the clocks change by half an hour.
    """
    now = datetime.fromtimestamp(since, zone)
    repeating = timedelta(seconds=now.replace(fold=1).timestamp() - since)
    soonest = math.inf
    for wall in CronSim(expression, now.replace(tzinfo=None, fold=0) - repeating):
        first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        if first <= second and second > since:
            soonest = min(soonest, first if first > since else second)
            if first > since or now.fold:
                return soonest
    return None


@lru_cache(2048)
def next_time(trigger: Trigger, since: float, zone: tzinfo) -> float | None:
    return (
        trigger.at if isinstance(trigger, Once) else next(times_after(trigger, since, zone), None)
    )


def was_ahead(trigger: Trigger, since: float, now: float, zone: tzinfo) -> bool:
    """Whether the clock has gone back so far from `since` that the schedule should start afresh.

    After a smaller step it waits, so that nothing runs twice.
    """
    if since <= now or isinstance(trigger, Once | Arrival):
        return False
    times = times_after(trigger, since, zone)
    first, second = next(times, since), next(times, since + CORRECTION)
    return since - now > min(second - first, CORRECTION)


def after_travel(trigger: Trigger, since: float, zone_then: str, zone: tzinfo) -> float:
    """`since`, moved on so that a time of day does not come again in a zone further west."""
    daily = isinstance(trigger, EveryDays) or (
        isinstance(trigger, Cron) and trigger.has_fixed_times
    )
    if not daily or zone_then == str(zone) or not (then := named_zone(zone_then)):
        return since
    return max(since, datetime.fromtimestamp(since, then).replace(tzinfo=zone).timestamp())
