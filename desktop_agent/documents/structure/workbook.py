"""A workbook whose rows are found by their offsets, and parsed only when they are wanted."""

import re
from functools import cached_property

from desktop_agent.core.documents import Cell
from desktop_agent.documents.notation import column_number
from desktop_agent.documents.readers.markup import Element, attribute, child, parse, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.xlsx_cells import Cells, formula_of

_ROW = re.compile(rb'<(?:\w+:)?row\b(?:[^>]*?\sr="(\d+)")?')
_END = re.compile(rb"</(?:\w+:)?sheetData>")
_PREFIXES = re.compile(rb"""xmlns(?::\w+)?=["'][^"']*["']""")
REFERENCE = re.compile(r"(?<![\w.])(\$?)([A-Z]{1,3})(\$?)(\d+)(?![\w(])")


Row = dict[int, Cell]  # by column, from 0


class Workbook:
    def __init__(self, part: Part) -> None:
        self.part = part
        self.cells = Cells(part)
        self.looks: dict[str, tuple[bool, str, str]] = {}
        for styles in part.related("styles"):
            fonts, fills = (styles.root.findall(f"{{*}}{tag}/*") for tag in ("fonts", "fills"))
            for number, look in enumerate(styles.root.iterfind("{*}cellXfs/*")):
                font = dict(enumerate(fonts)).get(int(look.get("fontId", 0)))
                fill = dict(enumerate(fills)).get(int(look.get("fillId", 0)))
                bold = child(font, "b") is not None and setting(font, "b") not in ("0", "false")
                colors = child(font, "color"), child(fill, "patternFill", "fgColor")
                solid = attribute(child(fill, "patternFill"), "patternType") == "solid"
                ink, paper = _color(colors[0]), _color(colors[1]) * solid
                # Ink that was meant for a fill which is not drawn could not be read.
                self.looks[str(number)] = bold, ink * (bool(paper) or not solid), paper
        self.sheets = {
            str(entry.get("name")): Sheet(self, sheet, entry.get("state", "visible") != "visible")
            for entry in part.root.iterfind("{*}sheets/*")
            if (sheet := part.follow(attribute(entry, "id")))
        }

    def values(self, reference: str, most: int) -> list[Cell]:
        """The first cells of a range such as 'My sheet'!$A$2:$A$9."""
        name, _, area = reference.rpartition("!")
        sheet = self.sheets.get(name.strip("'").replace("''", "'"))
        if not sheet or not (ends := REFERENCE.findall(area)):
            return []
        (_, left, _, top), (_, right, _, bottom) = ends[0], ends[-1]
        columns = range(column_number(left), column_number(right) + 1)[:most]
        rows = map(sheet.row, range(int(top), int(bottom) + 1)[:most])
        return [row.get(x, Cell("")) for row in rows for x in columns][:most]


class Sheet:
    def __init__(self, book: Workbook, part: Part, hidden: bool) -> None:
        self.part = part
        self.hidden = hidden
        self._book = book

    @cached_property
    def data(self) -> bytes:
        return self.part.data

    @cached_property
    def spans(self) -> dict[int, tuple[int, int]]:
        """Where each row's markup is, by its number."""
        numbers, starts = [0], []
        for found in _ROW.finditer(self.data):
            numbers.append(int(found[1] or numbers[-1] + 1))
            starts.append(found.start())
        if not starts or not (end := _END.search(self.data, starts[-1])):
            return {}
        return dict(
            zip(numbers[1:], zip(starts, [*starts[1:], end.start()], strict=True), strict=True)
        )

    @cached_property
    def frame(self) -> Element:
        """The sheet's markup without its rows."""
        spans = list(self.spans.values()) or [(0, 0)]
        return parse(self.data[: spans[0][0]] + self.data[spans[-1][1] :])

    @property
    def height(self) -> int:
        return max(self.spans, default=0)

    @property
    def stated_width(self) -> int:
        ends = REFERENCE.findall(attribute(child(self.frame, "dimension"), "ref"))
        return column_number(ends[-1][1]) + 1 if ends else 0

    @property
    def charts(self) -> list[Part]:
        return [c for drawing in self.part.related("drawing") for c in drawing.related("chart")]

    def markup(self, number: int) -> bytes:
        return self.data[slice(*self.spans.get(number, (0, 0)))]

    def row(self, number: int) -> Row:
        row, x = Row(), -1
        for cell in self._parsed(self.markup(number)).iter("{*}c"):
            x = column_number(cell.get("r").rstrip("0123456789")) if cell.get("r") else x + 1
            text, value = self._book.cells.shown(cell)
            written = child(cell, "f")
            formula = "" if written is None else formula_of(cell, written, self._shared)
            if text or formula:
                number_like = cell.get("t", "n") == "n"
                look = self._book.looks.get(cell.get("s", "0"), (False, "", ""))
                row[x] = Cell(text, value, formula, number_like, *look)
        return row

    @cached_property
    def _shared(self) -> dict[str, tuple[str, str]]:
        """The formulas that were filled down, each with its first cell."""
        shared = {}
        for found in re.finditer(rb'<f [^>]*\bref="(\w+)[^>]*>[^<]+</f>', self.data):
            formula = self._parsed(found[0])[0]
            shared[formula.get("si")] = formula.text, found[1].decode()
        return shared

    @cached_property
    def _prefixes(self) -> bytes:
        declared = {
            found.partition(b"=")[0]: found for found in _PREFIXES.findall(self.data[:4000])
        }
        return b" ".join(declared.values())

    def _parsed(self, markup: bytes) -> Element:
        return parse(b"<rows %s>%s</rows>" % (self._prefixes, markup))


def _color(element: Element) -> str:
    return (
        f"#{rgb[-6:]}" if re.fullmatch("[0-9A-Fa-f]{6,8}", rgb := attribute(element, "rgb")) else ""
    )
