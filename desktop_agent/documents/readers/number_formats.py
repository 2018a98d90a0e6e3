"""Formats a spreadsheet's value by its number format.

Dates are always year-month-day: the order that a person sees depends on their computer.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[Ee][+-]|General|.', re.DOTALL)
_DIGITS = frozenset("0#?")
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_DATE_PART = re.compile(r"[dmyhs]|\[(h+|m+|s+)\]", re.IGNORECASE)
_LAST_DAY = 2_957_000  # in the year 9995


def format_stored(stored: str | float, code: str, *, from_1904: bool = False) -> str:
    """Format a number as a file stores it, which for a date is a count of days.

    Where the format rounds or scales it, the true value follows: `1,235 (=1234567)`.
    """
    try:
        value = float(stored)
    except ValueError:
        return str(stored)
    if code == "General":
        return str(stored) if str(stored).isdecimal() else plain_number(value)
    if (kind := _time_kind(code)) and 0 <= value < _LAST_DAY:
        if kind == "duration":
            return format_value(timedelta(days=value), code)
        # Excel counts a 29 February 1900.
        start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30 + (value < 60))
        moment = start + timedelta(milliseconds=round(value * 86_400_000))
        exact = moment.isoformat(" ", "milliseconds").removesuffix(".000").removesuffix(":00")
        if value < 1:
            return exact.partition(" ")[2]
        shown = format_value(moment, code)
        return shown if exact in (shown, f"{shown} 00:00") else f"{shown} (={exact})"
    return with_true_value(_number(value, "General" if kind else code), value)


def with_true_value(shown: str, value: float) -> str:
    """Add a number's value to how it is shown, if that does not give it."""
    plain = plain_number(value)
    if shown == plain:
        return shown
    digits = "".join(filter(str.isdigit, shown)).strip("0")
    exact = digits == plain.partition("e")[0].replace(".", "").strip("-0")
    scaled = sum(map(str.isdigit, shown)) < len(plain.lstrip("-").partition(".")[0])
    return shown if exact and not scaled else f"{shown} (={plain})".strip()


def plain_number(value: float) -> str:
    """The 15 digits that a spreadsheet keeps, or all of a longer whole number, such as an id."""
    return str(int(value)) if abs(value) <= 2**53 and value == int(value) else f"{value:.15g}"


@lru_cache(512)
def _time_kind(code: str) -> str:
    """Tell a format for a "duration" from one for a "moment". Empty for any other."""
    parts = [token for token in _TOKEN.findall(code) if _DATE_PART.fullmatch(token)]
    return "" if not parts else "duration" if any(len(part) > 1 for part in parts) else "moment"


def format_value(value: object, code: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, code)
        case datetime():
            value = (value + timedelta(milliseconds=500)).replace(microsecond=0)
            if "h" not in re.sub(r'"[^"]*"|\[[^\]]*\]', "", code.lower()):
                return value.date().isoformat()
            return value.isoformat(" ", "seconds" if value.second else "minutes")
        case date():
            return value.isoformat()
        case time():
            return value.isoformat("seconds" if value.second else "minutes")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@lru_cache(512)
def _sections(code: str) -> list[list[str]]:
    """Split a format into its tokens for positive numbers, negative ones and zero.

    The list is empty where the plain number is clearer: a fraction, an exponent or a condition.
    """
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token.upper() in ("/", "@", "E+", "E-") and len(sections) < 4:
            return []
        if token.startswith(("[<", "[>", "[=")):
            return []
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections[:3]


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, then its locale
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # a colour, or padding
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _number(value: float, code: str) -> str:
    plain = plain_number(value)
    if code == "General" or not (sections := _sections(code)):
        return plain
    own = 1 if value < 0 else 2 * (value == 0)
    tokens = sections[own] if own < len(sections) else sections[0]
    places = [n for n, token in enumerate(tokens) if token in _DIGITS]
    if not places or (value == 0 and "0" not in tokens):
        words = "".join(plain if token == "General" else _literal(token) for token in tokens)
        return words.strip() if any(map(str.isalnum, words)) and "?" not in tokens else plain
    start, end = places[0], places[-1] + 1
    start -= tokens[start - 1 : start] == ["."]
    number = abs(Decimal(plain)).scaleb(2 * tokens.count("%"))
    after = tokens[end:]
    while after[:1] == [","]:  # in thousands
        number, after = number.scaleb(-3), after[1:]
    before = "".join(map(_literal, tokens[:start]))
    # Red alone may mark a negative number, and text has no colour.
    marked = own == 1 < len(sections) and any(c in "(-−" for c in "".join(map(_literal, tokens)))
    sign = "-" * (value < 0 and not marked)
    digits = _digits(number, tokens[start:end])
    return f"{sign}{before}{digits}{''.join(map(_literal, after))}".strip()


def _digits(number: Decimal, tokens: list[str]) -> str:
    point = tokens.index(".") if "." in tokens else len(tokens)
    head, tail = tokens[:point], [token for token in tokens[point:] if token in _DIGITS]
    rounded = number.quantize(Decimal(1).scaleb(-len(tail)), context=_EXACT)
    whole, _, fraction = f"{rounded:{',' * (',' in head)}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(tail.count("0"), "0")
    if "," not in head:
        # Digits fill their places from the right, around the dashes of a phone number.
        rest, whole = whole.zfill(head.count("0")), ""
        for token in reversed(head):
            whole = (rest[-1:] if token in _DIGITS else _literal(token)) + whole
            rest = rest[:-1] if token in _DIGITS else rest
        whole = rest + whole
    return f"{whole}.{fraction}" if fraction else whole
