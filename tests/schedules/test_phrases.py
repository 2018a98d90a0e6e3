from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.schedules.book import reminder_in
from desktop_agent.schedules.phrases import read_when
from desktop_agent.schedules.triggers import Arrival, times_after
from tests.support.systems import set_home

PARIS = ZoneInfo("Europe/Paris")
NOW = datetime(2027, 3, 24, 10, 30, tzinfo=PARIS).timestamp()  # a Wednesday; summer time from 28th


def coming(words, folder):
    trigger, zone = read_when(f"{words} Europe/Paris", NOW, folder)
    times = islice(times_after(trigger, NOW - 1e-3 * (words == "now"), ZoneInfo(zone)), 2)
    return ", ".join(f"{datetime.fromtimestamp(at, PARIS):%m-%d %H:%M}" for at in times)


@pytest.mark.parametrize(
    ("words", "times"),
    [
        ("now", "03-24 10:30"),
        ("at 3", "03-24 15:00"),
        ("at 3:30", "03-24 15:30"),
        ("03:30", "03-25 03:30"),
        ("at 9", "03-24 21:00"),
        ("at 11", "03-24 11:00"),
        ("9am", "03-25 09:00"),
        ("12 a.m.", "03-25 00:00"),
        ("at noon", "03-24 12:00"),
        ("tonight at 8", "03-24 20:00"),
        ("tonight at midnight", "03-25 00:00"),
        ("tomorrow", "03-25 09:00"),
        ("tomorrow morning at 6", "03-25 06:00"),
        ("Friday at 5:15pm", "03-26 17:15"),
        ("wednesday at 9", "03-31 09:00"),
        ("next Wednesday at 15:00", "03-31 15:00"),
        ("in 20 minutes", "03-24 10:50"),
        ("in half an hour", "03-24 11:00"),
        ("in 1h 15m", "03-24 11:45"),
        ("in an hour and two minutes", "03-24 11:32"),
        ("in a week", "03-31 10:30"),
        ("in 168 hours", "03-31 11:30"),
        ("in 3 days at 9", "03-27 09:00"),
        ("5 May at 14:00", "05-05 14:00"),
        ("5 May 9:30", "05-05 09:30"),
        ("May 5th, 2027 at 2pm", "05-05 14:00"),
        ("1 January", "01-01 09:00"),
        ("2027-04-01 08:15", "04-01 08:15"),
        ("2027-04-01T08:15:00Z", "04-01 10:15"),
        ("Every Monday at 9", "03-29 09:00, 04-05 09:00"),
        ("mondays and thursdays at 7pm", "03-25 19:00, 03-29 19:00"),
        ("every weekday at 8:30", "03-25 08:30, 03-26 08:30"),
        ("every Fri-Sun at 10", "03-26 10:00, 03-27 10:00"),
        ("daily at 9 and 17", "03-24 17:00, 03-25 09:00"),
        ("every day at 2:30", "03-25 02:30, 03-26 02:30"),
        ("every night at 2", "03-25 02:00, 03-26 02:00"),
        ("every evening", "03-24 19:00, 03-25 19:00"),
        ("weekly", "03-31 09:00, 04-07 09:00"),
        ("every other week on Friday at 16:00", "03-26 16:00, 04-09 16:00"),
        ("every other Friday at 4", "03-26 16:00, 04-09 16:00"),
        ("every 3 days at 7am", "03-25 07:00, 03-28 07:00"),
        ("every 45 minutes", "03-24 11:15, 03-24 12:00"),
        ("hourly", "03-24 11:30, 03-24 12:30"),
        ("every month on the 1st and 15th", "04-01 09:00, 04-15 09:00"),
        ("on the last day of every month at 6pm", "03-31 18:00, 04-30 18:00"),
        ("the first Monday of each month", "04-05 09:00, 05-03 09:00"),
        ("every month on the last Sunday", "03-28 09:00, 04-25 09:00"),
        ("every year on 3 June", "06-03 09:00, 06-03 09:00"),
        ("*/20 * * * *", "03-24 10:40, 03-24 11:00"),
        ("0 9 * * MON-FRI", "03-25 09:00, 03-26 09:00"),
        ("@daily", "03-25 00:00, 03-26 00:00"),
    ],
)
def test_words_give_these_times(words, times, folder):
    assert coming(words, folder) == times


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "not a time"),
        ("soon", "not a time"),
        ("in 3", "not a time"),
        ("every month on 15", "not a time"),
        ("every day at 9 on 15", "not a time"),
        ("at 25", "not a time"),
        ("at 13pm", "not a time"),
        ("31 February", "not a time"),
        ("every Monday except holidays", "not a time"),
        ("every 2 hours on weekdays", "not a time"),
        ("every 2 months", "not a time"),
        ("in 99999999999 years", "not a time"),
        ("in 9999999999999 days", "not a time"),
        ("2020-01-01 09:00", "has already passed"),
        ("every 5 seconds", "once a minute"),
        ("every 0 minutes", "once a minute"),
        ("every day at 9:15 and 17:30", "a schedule each"),
        ("every month on the 31st", "Some months lack"),
        ("* * * * * *", "five fields"),
        ("61 * * * *", "bad minute"),
        ("0 0 30 2 *", "ever comes"),
        ("at 9 Mars/Olympus", "not a time zone"),
        ("when a PDF lands in nowhere", "no folder nowhere"),
        ("when an invoice lands in .", "by their names"),
        ("x" * 2000, "1,000 characters"),
    ],
)
def test_what_is_not_understood_is_refused_with_its_cause(words, cause, folder):
    with pytest.raises(Problem, match=cause):
        read_when(words, NOW, folder)


WORDS = "every at in on 0 1 9 31 99 2027 5th am pm 9:30 day week month year may monday last * , -"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=6).map(" ".join))
def test_any_words_give_a_time_to_come_or_a_problem(tmp_path_factory, words):
    try:
        trigger, _ = read_when(words, NOW, tmp_path_factory.getbasetemp())
    except Problem:
        return
    assert next(times_after(trigger, NOW - 61, PARIS)) > NOW - 61


@pytest.mark.parametrize(
    ("what", "patterns"),
    [
        ("a PDF", ("*.pdf",)),
        ("a new file", ("*",)),
        ("Invoice*.pdf", ("invoice*.pdf",)),
        ("a CSV or an Excel file", ("*.csv", "*.xls", "*.xlsx")),
    ],
)
def test_a_watcher_finds_its_folder_in_the_home(what, patterns, folder, tmp_path, monkeypatch):
    set_home(monkeypatch, folder)
    (folder / "My Scans").mkdir()
    trigger, _ = read_when(f"When {what} lands in My Scans", NOW, tmp_path)
    assert trigger == Arrival(str(folder / "My Scans"), patterns)


def test_a_zone_that_only_this_process_has_is_kept(folder, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert read_when("every day at 9", NOW, folder)[1] == "Asia/Tokyo"


def test_only_a_plain_reminder_does_without_a_model():
    assert reminder_in("Remind me to call Sam") == "Call Sam"
    assert reminder_in("remind me about the bins") == "The bins"
    assert not reminder_in("Remind me what is due in tasks.txt")
