"""Reads when a schedule is to run, from cron or from plain English."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path

from cronsim import CronSim, CronSimError

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.schedules.triggers import (
    Arrival,
    Cron,
    EveryDays,
    Interval,
    Once,
    Trigger,
    computer_zone,
    named_zone,
    zone_of_process,
)

EXAMPLES = (
    "“in 20 minutes”, “tomorrow at 15:00”, “every Monday at 9”, “every 2 hours”, cron such as "
    "“0 9 * * 1-5”, or “when a PDF lands in ~/Downloads”"
)
LONGEST = 1000  # characters
USUAL_HOUR = 9  # for a day that is given no time
GRACE = 60  # seconds by which a time may have passed
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|(?:s|nes|rs|ur)?day(s)?)?"
_UNIT = r"(s(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SYNONYMS = {
    "half an hour|half hour": "30 minutes",
    "hourly": "every hour",
    "daily|everyday": "every day",
    "nightly": "every night",
    "weekly": "every week",
    "fortnightly|every fortnight": "every 2 weeks",
    "monthly": "every month",
    "yearly|annually": "every year",
    "each": "every",
    "other": "2",
    "noon|midday": "12:00",
    "midnight": "00:00",
    "tonight": "today night",
    **{word: str(number) for number, word in enumerate((*_NUMBERS, "eleven", "twelve"), 1)},
}
_PARTS_OF_DAY = {"morning": 9, "afternoon": 15, "evening": 19, "night": 22}
_PLACES = {"first": "#1", "second": "#2", "third": "#3", "fourth": "#4", "last": "L"}
_FILLERS = {"at", "on", "in", "the", "and", "of", "this", "next", "o'clock", "every"}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON = re.compile(r"[\d*,/-]+ [\d*,/-]+ [\d*Ll]\S*( \S+)*")
_ARRIVAL = re.compile(
    r"when(?:ever)? (?:an? |any )?(?:new )?(.+?) (?:lands?|arrives?|appears?|is (?:saved|added)) "
    r"(?:in|into|to) (.+)",
    re.IGNORECASE,
)
_PICTURES = ("jpg", "jpeg", "png", "gif", "webp", "heic")
_KINDS = {
    **dict.fromkeys(("picture", "photo", "image", "screenshot"), _PICTURES),
    **dict.fromkeys(("jpg", "jpeg"), _PICTURES[:2]),
    "document": ("pdf", "doc", "docx", "odt", "rtf", "txt", "md"),
    "spreadsheet": ("xls", "xlsx", "ods", "csv"),
    "recording": ("mp3", "m4a", "wav", "ogg", "opus", "flac"),
    "video": ("mp4", "mov", "mkv", "webm"),
    "text": ("txt",),
    "word": ("doc", "docx"),
    "excel": ("xls", "xlsx"),
}


def read_when(text: str, now: float, base: Path) -> tuple[Trigger, str]:
    """The trigger, and its time zone if that is not to follow the computer's. It blocks.

    A folder is looked for in `base`, and then in the person's home.
    """
    if len(text) > LONGEST:
        raise Problem(f"When it runs can be said in {LONGEST:,} characters at most.")
    if arrival := _ARRIVAL.fullmatch(text.strip()):
        return Arrival(_folder(arrival[2], base), _patterns(arrival[1])), ""
    words, name = text.split(), zone_of_process()
    ends_in_zone = words and re.fullmatch(r"[A-Za-z]{2,}/\D\S*|UTC|GMT", words[-1])
    if ends_in_zone and not named_zone(name := words.pop()):
        raise Problem(f"{name} is not a time zone. One looks like Europe/Paris.")
    zone = named_zone(name) or computer_zone()
    try:
        trigger = _trigger(" ".join(words), datetime.fromtimestamp(now, zone), zone)
    except (ValueError, OverflowError):
        raise Problem(f"“{headline(text)}” is not a time that I know. Try {EXAMPLES}.") from None
    if isinstance(trigger, Once) and trigger.at < now - GRACE:
        raise Problem(f"“{headline(text)}” has already passed.")
    return trigger, name


def _trigger(text: str, now: datetime, zone: tzinfo) -> Trigger:
    if _CRON.fullmatch(expression := _NICKNAMES.get(text.lower(), text)):
        return _cron(expression, now)
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return Once(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    phrase = _Phrase(text)
    if phrase.take("now"):
        return phrase.ending(Once(now.timestamp()))
    if phrase.take(rf"in(?= (\d+ ?|an? ){_UNIT}\b)"):
        return phrase.ending(_after_delay(phrase, now))
    if every := phrase.take(rf"every (\d+)? ?{_UNIT}"):
        seconds = int(every[1] or 1) * _SECONDS[every[2][0]]
        if not 60 <= seconds <= 366 * _SECONDS["d"]:
            raise Problem("A schedule can repeat from once a minute to once a year.")
        if every[2][0] in "smh":
            return phrase.ending(Interval(seconds, now.timestamp()))
        return phrase.ending(_every_days(phrase, seconds // _SECONDS["d"], now))
    if phrase.take("every|weekdays|weekends|[a-z]+days", keep=True):
        return phrase.ending(_recurring(phrase, now))
    return phrase.ending(_once(phrase, now))


class _Phrase:
    """Words, from which each part is taken as it is understood. None may be left over."""

    def __init__(self, text: str) -> None:
        self._left = re.sub(r"\b([ap])\.m\.?", r"\1m", text.lower().replace(",", " ")).rstrip(".")
        for words, meaning in _SYNONYMS.items():
            self._left = re.sub(rf"\b(?:{words})\b", meaning, self._left)
        self._left = " ".join(self._left.split())
        self._left = re.sub(rf"every (\d+)(?= {_DAY}\b)", r"every \1 weeks", self._left)

    def take(self, pattern: str, *, keep: bool = False) -> re.Match[str] | None:
        found = re.search(rf"(?<!\S)(?:{pattern})(?!\S)", self._left)
        if found and not keep:
            self._left = f"{self._left[: found.start()]} {self._left[found.end() :]}"
        return found

    def take_all(self, pattern: str) -> list[re.Match[str]]:
        return list(iter(lambda: self.take(pattern), None))

    def ending(self, trigger: Trigger) -> Trigger:
        if set(self._left.split()) - _FILLERS:
            raise ValueError(self._left)
        return trigger


@dataclass(frozen=True, slots=True)
class _Clock:
    """A time of day as it was written. With `either`, it could be before or after noon."""

    time: time
    either: bool = False


def _clocks(phrase: _Phrase) -> list[_Clock]:
    part = phrase.take(f"({'|'.join(_PARTS_OF_DAY)})s?")
    clocks = []
    for found in phrase.take_all(r"(\d\d?)(?:[:.](\d\d))? ?(am|pm)?"):
        hour, half = int(found[1]), found[3]
        after_at = re.search(r"\bat( |and)*\Z", found.string[: found.start()])
        if not (found[2] or half or after_at):  # a bare number could be a day, or a count
            raise ValueError(hour)
        if half and not 1 <= hour <= 12:
            raise ValueError(hour)
        either = not (half or part or found[1].startswith("0")) and hour < 12
        if not half and part and 1 <= hour <= 12:
            small_hours = part[1] == "night" and hour % 12 < 6
            half = "am" if part[1] == "morning" or small_hours else "pm"
        elif either and hour <= 6 and not found[2]:  # nobody means the night by "at 3"
            half = "pm"
        hour = hour % 12 + 12 * (half == "pm") if half else hour
        clocks.append(_Clock(time(hour, int(found[2] or 0)), either and not half))
    return clocks or ([_Clock(time(_PARTS_OF_DAY[part[1]]))] if part else [])


def _one_clock(phrase: _Phrase) -> _Clock | None:
    first, *more = (*_clocks(phrase), None)
    if len(more) > 1:
        raise ValueError(more)
    return first


def _weekdays(phrase: _Phrase) -> list[int]:
    """The days that it names, from 0 for Monday."""
    short, days = [day[:3] for day in DAYS], set[int]()
    for span in phrase.take_all(rf"(?:from )?{_DAY} ?(?:-|to|through) ?{_DAY}"):
        first, last = short.index(span[1]), short.index(span[3])
        days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    days |= {short.index(found[1]) for found in phrase.take_all(_DAY)}
    days |= {*range(5)} if phrase.take("weekdays?|workdays?") else set()
    days |= {5, 6} if phrase.take("weekends?") else set()
    return sorted(days)


def _date(phrase: _Phrase) -> tuple[int, int, int] | None:
    """The year (0 if none is named), month and day."""
    number, year = r"(\d\d?)(?:st|nd|rd|th)?", r"(?: (\d{4}))?"
    if found := phrase.take(r"(\d{4})-(\d\d)-(\d\d)"):
        return int(found[1]), int(found[2]), int(found[3])
    if found := phrase.take(f"{_MONTH} {number}{year}(?! [ap]m)"):
        return int(found[3] or 0), _MONTHS.index(found[1][:3]) + 1, int(found[2])
    if found := phrase.take(f"{number} (?:of )?{_MONTH}{year}"):
        return int(found[3] or 0), _MONTHS.index(found[2][:3]) + 1, int(found[1])
    return None


def _after_delay(phrase: _Phrase, now: datetime) -> Once:
    days = seconds = 0
    for found in phrase.take_all(rf"(?:(\d+) ?|an? ){_UNIT}"):
        length = int(found[1] or 1) * _SECONDS[found[2][0]]
        if found[2][0] in "dw":  # which keep the time of day when the clocks change
            days += length // _SECONDS["d"]
        else:
            seconds += length
    moment = now + timedelta(days) if days else now
    if days and (clock := _one_clock(phrase)):
        moment = datetime.combine(moment.date(), clock.time, now.tzinfo)
    return Once(datetime.fromtimestamp(moment.timestamp() + seconds).timestamp())


def _once(phrase: _Phrase, now: datetime) -> Once:
    today, named, weekdays = now.date(), _date(phrase), _weekdays(phrase)
    night = bool(phrase.take("night", keep=True))
    relative, clock = phrase.take("today|tomorrow"), _one_clock(phrase)
    if named:
        years = [named[0]] if named[0] else [today.year + (named[1:] < (today.month, today.day))]
        days = [date(year, *named[1:]) for year in years]
    elif relative:
        past_midnight = night and clock is not None and clock.time.hour < 6
        days = [today + timedelta((relative[0] == "tomorrow") + past_midnight)]
    elif weekdays:
        coming = (today + timedelta(ahead) for ahead in range(bool(phrase.take("next")), 8))
        days = [day for day in coming if day.weekday() in weekdays]
    elif clock:
        days = [today, today + timedelta(1)]
    else:
        raise ValueError("no time")
    if len(weekdays) > 1 or (weekdays and days[0].weekday() not in weekdays):
        raise ValueError("two days")
    times = [clock.time if clock else time(USUAL_HOUR)]
    if clock and clock.either and not (named or weekdays) and days[0] == today:
        times.append(clock.time.replace(hour=clock.time.hour + 12))
    moments = [datetime.combine(day, at, now.tzinfo).timestamp() for day in days for at in times]
    return Once(next((moment for moment in moments if moment > now.timestamp()), moments[-1]))


def _every_days(phrase: _Phrase, days: int, now: datetime) -> Trigger:
    if days == 1:
        return _recurring(phrase, now, [*range(7)])
    if days == 7:
        return _recurring(phrase, now, [now.weekday()])
    weekdays, clock = _weekdays(phrase), _one_clock(phrase)
    if len(weekdays) > (days % 7 == 0):
        raise ValueError(weekdays)
    first = datetime.combine(now.date(), clock.time if clock else time(USUAL_HOUR))
    while first <= now.replace(tzinfo=None) or (weekdays and first.weekday() not in weekdays):
        first += timedelta(1)
    return EveryDays(days, first.isoformat())


def _recurring(phrase: _Phrase, now: datetime, usual_days: list[int] | None = None) -> Cron:
    day = month = weekday = "*"
    monthly, yearly = phrase.take("month"), phrase.take("year")
    if named := _date(phrase):
        month, day = str(named[1]), str(named[2])
    elif yearly:
        month, day = str(now.month), str(now.day)
    elif monthly and (place := phrase.take(f"({'|'.join(_PLACES)}) {_DAY}")):
        number = [name[:3] for name in DAYS].index(place[2]) + 1
        weekday = f"{number}{_PLACES[place[1]]}"
    elif monthly:
        dates = [found[1] for found in phrase.take_all(r"(\d\d?)(?:st|nd|rd|th)")]
        dates += ["1"] * bool(phrase.take("first(?: day)?")) + ["L"] * bool(phrase.take("last day"))
        if {"29", "30", "31"} & {*dates}:
            raise Problem("Some months lack that day. Say “every month on the last day”.")
        day = ",".join(dates) or (str(now.day) if now.day <= 28 else "L")
    elif len(days := _weekdays(phrase) or usual_days or []) % 7:
        weekday = ",".join(str(number + 1) for number in days)
    elif not days and not phrase.take(f"({'|'.join(_PARTS_OF_DAY)})s?", keep=True):
        raise ValueError("no days")
    times = sorted({clock.time for clock in _clocks(phrase)}) or [time(USUAL_HOUR)]
    if len({at.minute for at in times}) > 1:
        raise Problem("Times with different minutes need a schedule each.")
    hours = ",".join(str(at.hour) for at in times)
    return _cron(f"{times[0].minute} {hours} {day} {month} {weekday}", now)


def _cron(expression: str, now: datetime) -> Cron:
    if len(expression.split()) != 5:
        raise Problem("Cron has five fields: minute, hour, day, month and day of the week.")
    try:
        next(CronSim(expression, now))
    except CronSimError as error:
        raise Problem(f"That is no time that ever comes: {str(error).lower()}.") from None
    except StopIteration:
        raise Problem("That is no time that ever comes.") from None
    return Cron(expression)


def _patterns(words: str) -> tuple[str, ...]:
    patterns: list[str] = []
    for part in re.split(r",? or |, ?", words.lower()):
        word = re.sub(r"\Aan? | files?\Z", "", part).strip("\"'“”")
        if word in ("file", "files", "anything", "something", "download"):
            patterns.append("*")
        elif kinds := _KINDS.get(word.removesuffix("s")):
            patterns += (f"*.{suffix}" for suffix in kinds)
        elif re.fullmatch(r"\.\w+|[a-z0-9]{2,4}", word):
            plural = len(word) == 4 and word.endswith("s") and word[0] != "."
            patterns.append(f"*.{word.lstrip('.')[: -1 if plural else None]}")
        elif re.search(r"[*?.]", word) and "/" not in word:
            patterns.append(word)
        else:
            raise Problem(
                f"Files are told apart by their names, and “{headline(word)}” is none. "
                "Say “a PDF”, “a picture”, “a file”, or a pattern such as invoice*.pdf."
            )
    return tuple(dict.fromkeys(patterns))


def _folder(name: str, base: Path) -> str:
    name = name.strip("\"'“”")
    for spelling in (name, re.sub(r"(?i)\A(?:my|the) | folder\Z", "", name)):
        for parent in (base, Path.home()):
            with suppress(OSError, ValueError, RuntimeError):
                if (folder := parent / Path(spelling).expanduser()).is_dir():
                    return str(folder.resolve())
    raise Problem(f"There is no folder {name} to watch.")
