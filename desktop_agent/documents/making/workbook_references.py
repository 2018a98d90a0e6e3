"""How references change when rows or a column are inserted into a sheet.

Rows and columns are both "lines" here. A line's cells are numbered along it.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from openpyxl.utils import column_index_from_string, get_column_letter

from desktop_agent.core.errors import Problem

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384

_COLUMN, _ROW = r"\$?[A-Z]{1,3}", r"\$?\d+"
_AREA = rf"{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW}"
_TOKEN = re.compile(
    rf"""(?P<prefix>(?:'(?:[^']|'')+'|(?:\[\d+\])?[\w.]+(?::[^\W\d][\w.]*)?)!)?
    (?P<area>{_AREA})(?![\w.(\[!])(?P<index>,\s*\d+(?=\s*[,)]))?
    | (?P<function>[\w.]*)\( | \) | "[^"]*" | '(?:[^']|'')+' | [\w.]+
    | \[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*\])*\]""",
    re.VERBOSE,
)
_TAKE_MANY_RANGES = ("SUM", "AVERAGE", "MIN", "MAX", "MEDIAN", "COUNT", "COUNTA", "SUBTOTAL")

Totals = Literal["join", "skip", "unasked"]  # what ranges beside or around the new lines do


@dataclass
class Shift:
    """`count` new lines, the first of which is line `first` of this sheet."""

    sheet: str
    of_rows: bool
    first: int
    count: int
    totals: Totals
    # If a range ends just before the new lines, one that starts after them must not count them too.
    taken: bool = False
    renamed: dict[str, tuple[str, str]] = field(default_factory=dict)  # table: neighbour, new name

    @property
    def last(self) -> int:
        return self.first + self.count - 1

    def moved(self, line: int) -> int:
        return line + self.count if line >= self.first else line

    def bounds(self, area: str) -> tuple[int, int]:
        """The first and last line of a range. Zeros if it runs along all of them."""
        lines = [self._number(found[0]) for found in self._marks(area)]
        return min(lines, default=0), max(lines, default=0)

    def cells(self, areas: str, grow: bool = False) -> str:
        """Ranges of the sheet itself. With `grow`, one that ends at the new lines takes them in."""

        def one(area: str) -> str:
            low, high = self.bounds(area)
            return self._spanning(area, self.moved(low), self.moved(high + grow) - grow)

        return " ".join(map(one, areas.split()))

    def formula(self, text: str, home: str = "", line: int = 0) -> str:
        """`home` and `line` say where the formula stands, if it does in a sheet."""
        functions = [""]

        def token(found: re.Match[str]) -> str:
            if found["function"] is not None:
                functions.append(found["function"].upper())
            elif found[0] == ")" and len(functions) > 1:
                functions.pop()
            elif found["area"] and self._is_ours(found["prefix"], home):
                return self._reference(found, functions[-1], line if home == self.sheet else 0)
            elif self.totals == "join" and found[0].startswith("["):
                table = re.split(r"[^\w.]", text[: found.start()])[-1]
                if names := self.renamed.get(table):
                    return found[0].replace(f":[{names[0]}]", f":[{names[1]}]")
            return found[0]

        return _TOKEN.sub(token, text)

    def following(self, text: str) -> str:
        """A formula of the line after the new ones, if it were to refer to them, not past them."""

        def token(found: re.Match[str]) -> str:
            area = found["area"] or ":"
            if found["prefix"] or ":" in area or self.bounds(area)[0] != self.first - 1:
                return found[0]
            moved = area if self._is_fixed(area) else self._spanning(area, self.last, self.last)
            return moved + (found["index"] or "")

        return _TOKEN.sub(token, text)

    def _is_ours(self, prefix: str | None, home: str) -> bool:
        name = prefix[:-1].removeprefix("'").removesuffix("'") if prefix else home
        return name.replace("''", "'").casefold() == self.sheet.casefold()

    def _reference(self, found: re.Match[str], function: str, line: int) -> str:
        prefix, area, index = found["prefix"] or "", found["area"], found["index"] or ""
        low, high = self.bounds(area)
        start, end = self.moved(low), self.moved(high)
        running = low <= line <= high and not self._is_fixed(area)  # it moves with its formula
        if function == ("HLOOKUP" if self.of_rows else "VLOOKUP"):  # which counts lines
            if index:
                index = f",{self.moved(low + int(index[1:]) - 1) - start + 1}"
        elif self.totals == "skip" and low < self.first <= high:
            around = found.string[found.start() - 1] + found.string[found.end("area") :][:1]
            if function in _TAKE_MANY_RANGES and not around.strip("(,) "):
                halves = ((start, self.first - 1), (self.last + 1, end))
                return ",".join(prefix + self._spanning(area, *half) for half in halves) + index
        elif self.totals == "join" and low < high and not running:
            if high == self.first - 1:
                end, self.taken = self.last, True
            elif low == self.first and not self.taken:
                start = low
        return prefix + self._spanning(area, start, end) + index

    def _marks(self, area: str) -> list[re.Match[str]]:
        return list(re.finditer(r"\d+" if self.of_rows else "[A-Z]+", area))

    def _is_fixed(self, area: str) -> bool:
        return all(area[: mark.start()].endswith("$") for mark in self._marks(area))

    def _number(self, mark: str) -> int:
        return int(mark) if self.of_rows else column_index_from_string(mark)

    def _spanning(self, area: str, start: int, end: int) -> str:
        """The same range, on other lines."""
        edge = LAST_ROW if self.of_rows else LAST_COLUMN
        if start > edge:
            raise Problem("That would push cells beyond the edge of the sheet.")
        if not start:
            return area
        area = area if start == end or ":" in area else f"{area}:{area}"
        for mark, line in reversed(list(zip(self._marks(area), (start, end), strict=False))):
            name = str(min(line, edge)) if self.of_rows else get_column_letter(min(line, edge))
            area = area[: mark.start()] + name + area[mark.end() :]
        return area
