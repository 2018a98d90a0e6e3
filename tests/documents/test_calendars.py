"""Calendar files as Google, Outlook and Apple write them, and as the app does."""

from datetime import date
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.documents import calendars, readers
from desktop_agent.documents.making.calendar import add_events
from desktop_agent.documents.making.specs import CalendarEvent, Source
from desktop_agent.documents.readers.calendar import agenda_text


def calendar(*events, head=""):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\n{head}{body}END:VCALENDAR\n".replace("\n", "\r\n").encode()


def outlook_zone(offset):
    standard = f"DTSTART:16010101T000000\nTZOFFSETFROM:{offset}\nTZOFFSETTO:{offset}"
    zone = f"TZID:Customized Time Zone\nBEGIN:STANDARD\n{standard}\nEND:STANDARD"
    return f"BEGIN:VTIMEZONE\n{zone}\nEND:VTIMEZONE\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (path := tmp_path / "a.ics").write_bytes(data)
        return readers.finished(readers.read(readers.File(str(path), "a.ics", ".ics")))

    return read


def agenda(data, first, last, zone="UTC"):
    days = map(date.fromisoformat, (first, last))
    return agenda_text(calendars.parse(data, "a.ics"), *days, ZoneInfo(zone)).split("\n")


INVITATION = calendar(
    r"""DTSTART;TZID=W. Europe Standard Time:20310106T090000
DURATION:PT90M
SUMMARY;LANGUAGE=de:Grüße\, Planung
LOCATION:Raum 1\; hinten
DESCRIPTION:One\nTwo
ORGANIZER;CN="Lee, Ann":mailto:ann@example.org
ATTENDEE;PARTSTAT=DECLINED:MAILTO:bo@example.org
ATTACH;ENCODING=BASE64;VALUE=BINARY;X-FILENAME=plan.pdf:AAAA
BEGIN:VALARM
TRIGGER:-PT15M
END:VALARM""",
    "SUMMARY:Away\nDTSTART;VALUE=DATE:20310101\nDTEND;VALUE=DATE:20310104",
    head="METHOD:REQUEST\n",
)


@pytest.mark.parametrize(
    "data",
    [
        INVITATION,
        INVITATION.replace(b"\xc3\xbc", b"\xc3\r\n \xbc"),
        INVITATION.replace(b"\r\n", b"\n"),
        INVITATION.replace(b"\r\n", b"\r"),
        INVITATION.replace(b"\r\n", b" \r\n"),
        INVITATION.decode().replace("Raum 1", "Raum \r\n 1").encode("utf-16"),
        b"\xef\xbb\xbf\r\n" + INVITATION,
    ],
    ids=["plain", "folded in a letter", "unix", "old mac", "padded", "utf-16", "marked"],
)
def test_an_invitation_reads_as_a_calendar_shows_it(read, data):
    assert read(data).text.split("\n") == [
        "This is an invitation.",
        "",
        "Event: Away",
        "When: Wed 2031-01-01 to Fri 2031-01-03, all day",
        "",
        "Event: Grüße, Planung",
        "When: Mon 2031-01-06 09:00 to 10:30 Europe/Berlin",
        "Where: Raum 1; hinten",
        "Organiser: Lee, Ann <ann@example.org>",
        "Attendee: bo@example.org (declined)",
        "Attachment: [unread: plan.pdf]",
        "Notes: One",
        "Two",
        "Reminder: 15 min before the start",
        "",
    ]


def test_what_cannot_be_read_is_named(read):
    odd = ("SUMMARY:A\nDTSTART:soon", "SUMMARY:B\nDTSTART;TZID=Mars:20310101T090000")
    content = read(calendar(*odd))
    assert "[unread: DTSTART is malformed]" in content.text and "Mars, is not known" in content.text
    assert content.unread == "Part of 2 events is unread."
    for data, cause in (
        (b"", "empty"),
        (b"Hello", "not a calendar"),
        (INVITATION[:-40], "cut short"),
    ):
        with pytest.raises(Problem, match=cause):
            read(data)


def test_each_file_has_its_own_zones():
    event = "SUMMARY:A\nDTSTART;TZID=Customized Time Zone:20310101T120000"
    for offset, hour in (("+0300", "09"), ("-0500", "17")):
        (line,) = agenda(calendar(event, head=outlook_zone(offset)), "2031-01-01", "2031-01-01")
        assert line == f"Wed 2031-01-01 {hour}:00 UTC | A"


def test_a_series_keeps_its_hour_in_summer_and_honours_its_exceptions():
    berlin = ";TZID=Europe/Berlin:2031"
    data = calendar(
        f"UID:1\nSUMMARY:Choir\nDTSTART{berlin}0310T190000\nDTEND{berlin}0310T200000\n"
        f"RRULE:FREQ=WEEKLY;UNTIL=20310407T170000Z\nEXDATE:20310317T180000Z",
        f"UID:1\nSUMMARY:Moved\nRECURRENCE-ID{berlin}0324T190000\nDTSTART{berlin}0325T080000",
        "UID:2\nSUMMARY:Birthday\nDTSTART;VALUE=DATE:19900401\nRRULE:FREQ=YEARLY",
        "UID:3\nSUMMARY:Trip\nDTSTART;VALUE=DATE:20310305\nDTEND;VALUE=DATE:20310311",
        "UID:4\nSUMMARY:Over\nDTSTART;VALUE=DATE:20310305\nDTEND;VALUE=DATE:20310310",
        "UID:5\nSUMMARY:Flood\nDTSTART:20000101T000000Z\nRRULE:FREQ=SECONDLY",
    )
    assert agenda(data, "2031-03-10", "2031-04-30") == [
        "Wed 2031-03-05 to Mon 2031-03-10, all day | Trip",
        "Mon 2031-03-10 18:00 to 19:00 UTC | Choir",
        "Tue 2031-03-25 07:00 UTC | Moved",
        "Mon 2031-03-31 17:00 to 18:00 UTC | Choir",
        "Tue 2031-04-01, all day | Birthday",
        "Mon 2031-04-07 17:00 to 18:00 UTC | Choir",
        "[unread: Flood: its repeats cannot be worked out]",
    ]


def test_the_habits_of_real_programs():
    weekly = "DTSTART;VALUE=DATE:20310401\nRRULE:FREQ=WEEKLY;COUNT=-1;UNTIL=20310415"
    data = calendar(
        f"UID:1\nSUMMARY:Outdated\n{weekly}",
        f"UID:1\nSUMMARY:Bins\nSEQUENCE:2\n{weekly}\nEXDATE;VALUE=DATE:20310415",
        "UID:1\nSUMMARY:Deleted\nRECURRENCE-ID;VALUE=DATE:20310415\nDTSTART;VALUE=DATE:20310416",
        "UID:1\nSUMMARY:Late\nRECURRENCE-ID;TZID=GMT Standard Time:20310408T000000\n"
        "DTSTART;VALUE=DATE:20310409",
        *["UID:2\nSUMMARY:Once\nDTSTART:20310410T120000\nRRULE:"] * 2,
        head="X-WR-TIMEZONE:Europe/Berlin\n",
    )
    assert agenda(data, "2031-04-01", "2031-04-30") == [
        "Tue 2031-04-01, all day | Bins",
        "Wed 2031-04-09, all day | Late",
        "Thu 2031-04-10 10:00 UTC | Once",
    ]


def written(existing=None, **event):
    event = {"title": "A", "time_zone": "America/New_York"} | event
    return add_events(existing and Source("a.ics", existing), [CalendarEvent(**event)]).files[0]


def test_a_written_series_ends_on_its_last_day_and_keeps_its_hour():
    data = written(start="2031-03-03T21:00", repeat="FREQ=WEEKLY;UNTIL=20310310")
    assert b"UNTIL=20310311T035959Z" in data and data.count(b"BEGIN:VTIMEZONE") == 1
    assert agenda(data, "2031-01-01", "2031-12-31") == [
        "Tue 2031-03-04 02:00 to 03:00 UTC | A",
        "Tue 2031-03-11 01:00 to 02:00 UTC | A",
    ]
    assert written(data, start="2031-05-01T10:00").count(b"BEGIN:VTIMEZONE") == 1
    assert b"DTSTART:20311102T063000Z" in written(start="2031-11-02T01:30-05:00")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TH;COUNT=6", "every 2 weeks, on Mon and Thu, 6 times"),
        ("FREQ=DAILY;UNTIL=20310310", "every day, until Mon 2031-03-10 23:59 America/New_York"),
        ("FREQ=MONTHLY;BYDAY=1MO", "FREQ=MONTHLY;BYDAY=1MO"),
    ],
)
def test_a_usual_rule_is_put_into_words(read, rule, words):
    assert f"Repeats: {words}\n" in read(written(start="2031-03-03T21:00", repeat=rule)).text


def test_adding_leaves_every_byte_that_was_there():
    data = written(INVITATION, start="2031-02-01", end="2031-02-02")
    assert data.startswith(INVITATION.removesuffix(b"END:VCALENDAR\r\n"))
    assert agenda(data, "2031-02-02", "2031-02-09") == [
        "Sat 2031-02-01 to Sun 2031-02-02, all day | A"
    ]
    with pytest.raises(Problem, match="not in UTF-8"):
        written(INVITATION.decode().encode("cp1252"), start="2031-02-01")


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"start": "tomorrow"}, "not a day or a time"),
        ({"start": "2031-03-09T02:30"}, "clocks go forward"),
        ({"start": "2031-03-09", "end": "2031-03-08"}, "ends before"),
        ({"start": "2031-03-09", "end": "2031-03-10T10:00"}, "two days, or two times"),
        ({"start": "2031-03-09", "time_zone": "../Mars"}, "not a time zone"),
        ({"start": "2031-03-09", "repeat": "weekly"}, "not a rule"),
        ({"start": "2031-03-09", "repeat": "FREQ=DAILY\nSUMMARY:B"}, "not a rule"),
        ({"start": "2031-03-09", "repeat": "FREQ=WEEKLY;BYDAY=MO"}, "Sunday 2031-03-09, must be"),
    ],
)
def test_a_wrong_event_is_refused(event, cause):
    with pytest.raises(Problem, match=cause):
        written(**event)


@example(r"C:\Notes\new")
@settings(max_examples=60, derandomize=True)
@given(st.lists(st.sampled_from([*'\n\\,;:"nNé😀 a', "END:VEVENT", "%2C", "語" * 30])).map("".join))
def test_text_stays_text(notes):
    data = written(start="2031-01-01", notes=f"<{notes}>")
    (entry,) = calendars.entries(*calendars.parse(data, "a.ics"))
    assert entry.part["DESCRIPTION"] == f"<{notes}>"
    assert max(map(len, data.split(b"\r\n"))) <= 75
