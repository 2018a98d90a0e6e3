"""A page's table as a spreadsheet holds it: figures as numbers, and no text as a formula."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import zip_longest

Rows = Sequence[Sequence[str]]
Value = str | float | None

# What a spreadsheet would take for a formula. A signed number, with any unit, is none.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?!$|[$€£¥]?\s?[\d.,\s]+\s?[^\W\d_]{0,3}[%$€£¥]?$)")
_FIGURE = re.compile(r"([-−]?)([$€£¥]?) ?(\d[\d., ]{0,16}?) ?([%$€£¥]?)")
# By decimal mark. A number that starts with a zero is a code.
_NUMBERS = {
    ".": re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([, ]\d{3})+)(\.\d+)?"),
    ",": re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?"),
}


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([f"'{c}" if _FORMULA.match(c) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")  # Excel needs the mark


def typed(rows: Rows) -> tuple[list[list[Value]], dict[int, str]]:
    """The rows with numbers for each column of figures, and those columns' number formats.

    A column stays text unless all of it, below its heading, can be read in only one way.
    """
    columns: list[Sequence[Value]] = []
    formats = {}
    for at, (heading, *cells) in enumerate(zip_longest(*rows, fillvalue="")):
        if figures := _figures(cells):
            formats[at] = figures[1]
        columns.append([heading, *(figures[0] if figures else cells)])
    return [list(row) for row in zip(*columns, strict=True)], formats


def _figures(cells: Sequence[str]) -> tuple[list[Value], str] | None:
    found = {cell: match for cell in cells if (match := _FIGURE.fullmatch(cell))}
    units = {(match[2], match[4]) for match in found.values()}
    if len(units) != 1 or any(cell and cell not in found for cell in cells):
        return None
    readings = {
        tuple(re.sub(f"[^\\d{mark}]", "", m[3]).replace(",", ".") for m in found.values())
        for mark, pattern in _NUMBERS.items()
        if all(pattern.fullmatch(match[3]) for match in found.values())
    }
    if len(readings) != 1 or any(len(each) > 15 for reading in readings for each in reading):
        return None
    (before, after), plain = units.pop(), dict(zip(found, readings.pop(), strict=True))
    sign = {cell: "-" * bool(match[1]) for cell, match in found.items()}
    scale = "e-2" * (after == "%")
    values: list[Value] = [float(sign[c] + plain[c] + scale) if c else None for c in cells]
    decimals = max(len(each.partition(".")[2]) for each in plain.values())
    grouped = any(len(found[cell][3]) > len(each) for cell, each in plain.items())
    digits = "#,##" * grouped + "0" + f".{'0' * decimals}" * bool(decimals)
    unit = after if after in ("", "%") else f' "{after}"'
    return values, f'"{before}"' * bool(before) + digits + unit
