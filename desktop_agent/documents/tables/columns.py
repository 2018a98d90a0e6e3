"""Gives a table's columns their types. Where text could be read two ways, it stays text."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from desktop_agent.documents.readers.stored_values import as_text

_MISSING = {"", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan"}
_UNIT = r"[$€£¥₹]|[A-Z]{3}(?= )|(?<= )[A-Z]{3}"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-−+])?(?P<unit>{_UNIT})?\s?(?P<late>[-−])?"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d\d?)?)\s?(?P<after>%|{_UNIT})?(?P<end>-|\))?"
)
# The digits, by their decimal mark. Thousands come in threes, or in India in twos before them.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}'’\s]\d{{2,3}})*[{other}'’\s]\d{{3}})(\{mark}\d+)?([eE].+)?"
    )
    for mark, other in (".,", ",.")
}
_CODE = re.compile(r"0\d+|\d{16,}|\+\d{7,}")  # a postcode, a card's or a phone's number
_DATES = [f"%Y{s}%m{s}%d" for s in "-/."]
_DATES += [f"{a}{s}{b}{s}%{y}" for a, b in (("%d", "%m"), ("%m", "%d")) for s in "/-" for y in "Yy"]
_DATES += ["%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y"]
_DATES += ["%B %d, %Y"]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0xFFE5: ord("¥")}
_SAMPLE = 2000


class Column(NamedTuple):
    kind: Literal["number", "date", "text"]
    values: Sequence[Any]
    note: str = ""  # what whoever asks must know about it


def is_number(value: object) -> bool:
    return type(value) in (int, float) or bool(isinstance(value, str) and _NUMBER.fullmatch(value))


def decimal_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that these cells prove: 3,5 does, and 3,500 does not."""
    found = (_NUMBER.fullmatch(cell.strip()) for cell in cells if isinstance(cell, str))
    fitting = ([m for m in _DIGITS if _DIGITS[m].fullmatch(n["digits"])] for n in found if n)
    return {marks[0] for marks in fitting if len(marks) == 1}


def typed(cells: Sequence[Any], usual_mark: str) -> Column:
    """Convert a column. `usual_mark` is the table's decimal mark, if that is known."""
    cells = [cell if type(cell) in (int, float) else as_text(cell).strip() for cell in cells]
    cells = [
        _narrowed(cell) if type(cell) is str and not cell.isascii() else cell for cell in cells
    ]
    texts = [c for c in dict.fromkeys(cells) if type(c) is str and c.lower() not in _MISSING]
    filled = [
        cell for cell in cells[:: len(cells) // _SAMPLE + 1] if str(cell).lower() not in _MISSING
    ]
    if (
        filled
        and sum(map(is_number, filled)) >= 0.8 * len(filled)
        and not any(map(_CODE.fullmatch, texts))
    ):
        return _numbers(cells, texts, usual_mark)
    if texts and all(map(_ISO.match, texts)):
        return Column("date", [cell or None for cell in cells])
    readings = _date_readings(texts)
    if len(readings) == 1:
        return Column("date", [readings[0].get(cell) for cell in cells])
    note = readings and f"is left as text: {min(texts)} could have its day or its month first"
    return Column(
        "text", [as_text(c) if type(c) is not str else c or None for c in cells], note or ""
    )


def _narrowed(text: str) -> str:
    """A number that was typed in full-width characters, in the usual ones."""
    narrow = text.translate(_FULL_WIDTH)
    return narrow if _NUMBER.fullmatch(narrow) else text


def _numbers(cells: list[Any], texts: list[str], usual_mark: str) -> Column:
    found = {text: match for text in texts if (match := _NUMBER.fullmatch(text))}
    fits = {m: {t for t, n in found.items() if _DIGITS[m].fullmatch(n["digits"])} for m in _DIGITS}
    marked = next((text for text in found if "." in text or "," in text), "")
    units = {unit for match in found.values() if (unit := match["unit"] or match["after"])}
    doubt = ""
    if fits["."] == fits[","] and marked and fits["."] and not usual_mark:
        doubt = f"{marked} could have a decimal or a thousands mark"
    elif fits["."] - fits[","] and fits[","] - fits["."]:
        doubt = "it has both points and commas as decimal marks"
    elif len(units) > 1:
        doubt = f"it mixes {' and '.join(sorted(units))}"
    mark = max(_DIGITS, key=lambda m: (len(fits[m]), m == usual_mark))
    if doubt or len(fits[mark]) < len(found) / 2:  # such as dates with points
        readings = _date_readings(texts)
        if len(readings) == 1:
            return Column("date", [readings[0].get(cell) for cell in cells])
        as_written = [as_text(cell) or None for cell in cells]
        return Column("text", as_written, doubt and f"is left as text, since {doubt}")
    numbers = {text: _value(found[text], mark) for text in fits[mark]}
    strays = sorted(text for text in texts if text not in numbers)
    note = strays and f"has NULL for what is not a number: {', '.join(map(repr, strays[:5]))}"
    return Column("number", [numbers.get(c) if type(c) is str else c for c in cells], note or "")


def _value(number: re.Match[str], mark: str) -> float:
    digits = re.sub(rf"[^\deE+\-{mark}]", "", number["digits"]).replace(",", ".")
    value = float(digits) / (100 if number["after"] == "%" else 1)
    negative = number["sign"] in ("-", "−") or number["late"] or number["end"]
    return -value if negative else value


def _date_readings(texts: list[str]) -> list[dict[str, str]]:
    """Each different way in which all the texts read as dates, in ISO form."""
    readings: list[dict[str, str]] = []
    if texts and any(map(str.isdigit, texts[0])):
        for day in _DATES:
            for time in _TIMES:
                with suppress(ValueError):
                    form = "%Y-%m-%d" + " %H:%M:%S" * bool(time)
                    reading = {t: datetime.strptime(t, day + time).strftime(form) for t in texts}
                    readings += [reading] * (reading not in readings)
    return readings
