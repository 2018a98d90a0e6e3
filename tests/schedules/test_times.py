"""Schedules against the clock: time zones, both changes of daylight saving, sleep and jumps."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from threading import Event
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.schedules import due, wording
from desktop_agent.schedules.book import Book
from desktop_agent.schedules.due import DueChecker
from desktop_agent.schedules.records import Schedule
from desktop_agent.schedules.triggers import Cron, EveryDays, Interval, Once, next_time, times_after

HOUR, DAY = 3600, 86400
# They change at 02:00, at 01:00 UTC, at midnight, by half an hour, and by two hours.
CHANGES = [
    (ZoneInfo(zone), datetime.fromisoformat(day))
    for zone, days in {
        "America/New_York": ("2027-03-14", "2027-11-07"),
        "Europe/Paris": ("2027-03-28", "2027-10-31"),
        "America/Havana": ("2027-03-14", "2027-11-07"),
        "America/Santiago": ("2027-04-04", "2027-09-05"),
        "Australia/Lord_Howe": ("2027-04-04", "2027-10-03"),
        "Antarctica/Troll": ("2027-03-28", "2027-10-31"),
    }.items()
    for day in days
]
START = datetime(2027, 6, 7, 8, 0, tzinfo=UTC).timestamp()
changes = st.sampled_from(CHANGES)
hours, minutes = st.sampled_from((0, 1, 2, 3, 9, 23)), st.sampled_from((0, 15, 30, 59))


def around(zone, day):
    start = (day - timedelta(2)).replace(hour=12, tzinfo=zone).timestamp()
    return start, (day + timedelta(2)).replace(hour=12, tzinfo=zone).timestamp()


def between(trigger, zone, start, end):
    return list(takewhile(lambda at: at <= end, times_after(trigger, start, zone)))


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_the_clocks_do_change_then(zone, day):
    start, end = around(zone, day)
    assert end - start != 4 * DAY


@settings(max_examples=300)
@given(changes, hours, minutes, st.booleans())
def test_a_time_of_day_comes_once_a_day(change, hour, minute, by_cron):
    zone, day = change
    daily = EveryDays(1, f"2027-01-01T{hour:02}:{minute:02}")
    times = between(Cron(f"{minute} {hour} * * *") if by_cron else daily, zone, *around(zone, day))
    assert len(times) == 4
    for at in times:
        wall = datetime.fromtimestamp(at, zone)
        meant = wall.replace(hour=hour, minute=minute)
        skipped = datetime.fromtimestamp(meant.timestamp(), zone).time() != meant.time()
        assert wall.time() == meant.time() or (skipped and 0 < (wall - meant).seconds <= 2 * HOUR)
        assert not wall.fold


@settings(max_examples=200)
@given(changes, hours, minutes, st.integers(-4 * 60, 6 * 60), st.sampled_from((0, 0.5, 59)))
def test_the_next_time_is_the_same_from_any_moment_before_it(change, hour, minute, shift, seconds):
    zone, day = change
    moment = day.replace(tzinfo=zone).timestamp() + shift * 60 + seconds
    for expression in (f"{minute} {hour} * * *", f"{minute} * * * *", f"*/20 {hour} * * *"):
        times = between(Cron(expression), zone, *around(zone, day))
        assert next_time(Cron(expression), moment, zone) == min(t for t in times if t > moment)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize(
    ("minute", "hour"), [("*/15", "*"), ("0", "*"), ("*/30", "0"), ("*/30", "2")]
)
def test_a_wildcard_follows_the_clock_on_the_wall(zone, day, minute, hour):
    start, end = around(zone, day)
    walls = (datetime.fromtimestamp(at, zone) for at in range(int(start) + 900, int(end) + 1, 900))
    step = 60 if minute == "0" else int(minute[2:])
    wanted = [w.timestamp() for w in walls if not w.minute % step and hour in ("*", str(w.hour))]
    assert between(Cron(f"{minute} {hour} * * *"), zone, start, end) == wanted


@pytest.mark.parametrize(("zone", "day"), CHANGES[:2])
def test_an_interval_ignores_the_change(zone, day):
    times = between(Interval(2 * HOUR, 7.25), zone, *around(zone, day))
    assert {later - earlier for earlier, later in pairwise(times)} == {2 * HOUR}


@given(st.integers(60, 10**6), st.floats(1.7e9, 1.9e9), st.integers(0, 10**4))
def test_an_interval_never_gives_the_time_that_it_starts_from(seconds, anchor, count):
    since = anchor + count * seconds
    assert next_time(Interval(seconds, anchor), since, UTC) == pytest.approx(since + seconds, abs=1)


class Machine:
    """A home with one reminder, and a clock that the test sets."""

    def __init__(self, home, trigger, zone="UTC", **more):
        self.book, self.now = Book(home, lambda path: path), START
        self.schedule = Schedule("", trigger, "Stretch", zone, since=START, zone_then=zone, **more)
        with self.book.store.writing() as tables:
            tables.put_schedule(self.schedule)
        self.checker = self.process()

    def process(self):
        return DueChecker(self.book.store, lambda: self.now)

    def at(self, now):
        self.now = now
        self.checker.check()
        return self.checker.begun


def test_after_downtime_it_runs_once_and_says_that_it_is_late(home):
    machine = Machine(home, Cron("0 9 * * *"))
    assert not machine.at(START + HOUR - 1)
    (prompt,) = machine.at(START + HOUR + 1)
    (missed,) = machine.at(START + 10 * DAY)
    assert not prompt.late
    assert missed.late
    assert "Late: it was due" in wording.news(missed)[1]
    assert not machine.at(START + 10 * DAY + 5)
    assert len(machine.at(START + 10 * DAY + HOUR)) == 1
    assert len(machine.checker.outlook.inbox) == 1


def test_a_single_time_runs_once_whatever_the_clock_does(home):
    machine = Machine(home, Once(START + HOUR))
    ran = [len(machine.at(START + by)) for by in (-400 * DAY, 0, DAY, 0, HOUR, DAY)]
    assert ran == [0, 0, 1, 0, 0, 0]
    assert not machine.book.schedules()


def test_a_clock_that_was_years_ahead_does_not_silence_it(home):
    machine = Machine(home, Cron("0 9 * * *"))
    assert [len(machine.at(START + by)) for by in (9000 * DAY, 60, HOUR)] == [1, 0, 1]


@settings(max_examples=25)
@given(st.lists(st.integers(-2 * HOUR, 3 * DAY) | st.integers(-600, 2 * HOUR), max_size=12))
def test_jumps_of_the_clock_repeat_nothing_and_lose_nothing(tmp_path_factory, jumps):
    """It goes forward by any amount, and back by up to two hours from the latest that it showed."""
    machine, latest = Machine(tmp_path_factory.mktemp("home"), Cron("0 9 * * *")), START
    for jump in jumps:
        now = latest + jump
        passed = (now - START - HOUR) // DAY > (latest - START - HOUR) // DAY
        machine.checker = machine.process() if jump % 2 else machine.checker  # a restart
        assert len(machine.at(now)) == passed
        latest = max(latest, now)


def test_it_follows_the_computer_to_another_zone_without_repeating_a_day(home, monkeypatch):
    paris, new_york = ZoneInfo("Europe/Paris"), ZoneInfo("America/New_York")
    machine = Machine(home, Cron("0 11 * * *"), zone="")
    monkeypatch.setattr(due, "computer_zone", lambda: paris)
    assert machine.at(START + HOUR)
    monkeypatch.setattr(due, "computer_zone", lambda: new_york)
    ran = [at for at in range(int(START) + 2 * HOUR, int(START) + 2 * DAY, HOUR) if machine.at(at)]
    assert [f"{datetime.fromtimestamp(at, new_york):%d %H}" for at in ran] == ["08 11"]


def test_of_many_checkers_exactly_one_gets_each_run(home):
    machine = Machine(home, Interval(60, START))
    with machine.book.store.writing() as tables:
        for number in range(9):
            tables.put_schedule(replace(machine.schedule, id=str(number)))
    machine.now += 61

    def check(checker):
        checker.check()
        return [run.schedule.id for run in checker.begun]

    with ThreadPoolExecutor(6) as pool:
        taken = Counter(
            id for ids in pool.map(check, [machine.process() for _ in range(6)]) for id in ids
        )
    assert list(taken.values()) == [1] * 10


@pytest.mark.parametrize("jump", [2 * HOUR, -DAY])
def test_waiting_ends_when_the_clock_jumps(home, jump):
    machine = Machine(home, Cron("0 9 * * *"))
    machine.at(START)
    readings = iter((START, START + jump))
    machine.checker._clock = lambda: next(readings)
    machine.checker.wait(Event(), 10 * DAY)
    assert next(readings, None) is None


def test_a_damaged_or_newer_file_is_named_and_left_alone(home):
    book = Book(home, lambda path: path)
    assert book.schedules() == []
    assert not book.store.path.exists()
    book.store.path.write_bytes(b"not a database" * 100)
    with pytest.raises(Problem, match=r"schedules\.db is damaged"):
        book.add(book.draft_reminder("tomorrow", "x", home))
    assert book.store.path.read_bytes() == b"not a database" * 100
