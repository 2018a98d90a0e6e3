"""Adds rows or a column to a sheet, and makes its totals, tables and charts take them in.

Rows and columns are both "lines" here. A line's cells are numbered along it.
"""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from openpyxl.formula import Tokenizer
from openpyxl.formula.translate import Translator
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.specs import Cell, Formula, Made, Source
from desktop_agent.documents.making.workbook import Book, area, width_for

_CELL = r"(\$?)([A-Z]{1,3})(\$?)(\d+)"
_RANGE = re.compile(rf"(?:(.+)!)?{_CELL}(?::{_CELL})?")
_CHAIN = re.compile(r"=[A-Z]+\d+(\+[A-Z]+\d+)+")


def add_rows(
    source: Source, name: str, rows: Sequence[Sequence[Cell]], before: int, in_totals: bool
) -> Made:
    book = Book(source)
    sheet = book.sheet(name)
    at = area(f"A{before}").min_row if before else _end(sheet, 0) + 1
    return _Insertion(book, sheet, True, at, len(rows)).make(rows, 1, in_totals)


def add_column(source: Source, name: str, at: str, cells: Sequence[Cell], in_totals: bool) -> Made:
    book, corner = Book(source), area(at)
    insertion = _Insertion(book, book.sheet(name), False, corner.min_col, 1)
    return insertion.make([cells], corner.min_row, in_totals)


def _end(sheet: Any, axis: int) -> int:
    """The last row (0) or column (1) that holds anything."""
    return max((at[axis] for at, cell in sheet._cells.items() if cell.value is not None), default=0)


def _has_formula(cell: Any) -> bool:
    return bool(cell.data_type == "f" and isinstance(cell.value, str))


@dataclass
class _Insertion:
    book: Book
    sheet: Any
    of_rows: bool
    first: int
    count: int

    @property
    def last(self) -> int:
        return self.first + self.count - 1

    def make(self, lines: Sequence[Sequence[Cell]], start: int, in_totals: bool) -> Made:
        if not any(lines):
            raise Problem("There is nothing to add.")
        if self.sheet.protection.sheet:
            raise Problem(f"The sheet {self.sheet.title} is protected.")
        if self.first <= _end(self.sheet, 0 if self.of_rows else 1):
            insert = self.sheet.insert_rows if self.of_rows else self.sheet.insert_cols
            insert(self.first, self.count)
        length, model = _end(self.sheet, 1 if self.of_rows else 0), self._model(lines[0], start)
        widened = list(self._widen_formulas()) if in_totals else []
        for line, values in enumerate(lines, self.first):
            given = dict(enumerate(values, start))
            for along in range(1, max([length, *given]) + 1):
                self._fill(self._cell(line, along), model, along, given.get(along), in_totals)
            self._size(line, model)
        if in_totals:
            self._widen_charts()
        self._widen_tables()
        if widened:
            told = ", ".join(f"{c.parent.title}!{c.coordinate} {c.value}" for c in widened[-6:])
            self.book.notes.append(f"Formulas that now take it in ({len(widened)}): {told}.")
            self.book.formulas += widened
        return self.book.finish()

    def _cell(self, line: int, along: int) -> Any:
        return self.sheet.cell(*((line, along) if self.of_rows else (along, line)))

    def _model(self, values: Sequence[Cell], start: int) -> int:
        """The line that the new ones should be like: the one before, unless that has headings."""
        numbers = [at for at, v in enumerate(values, start) if isinstance(v, int | float | Formula)]

        def likeness(line: int) -> int:
            return sum(self._cell(line, along).data_type in "nfd" for along in numbers)

        before, after = self.first - 1, self.last + 1
        return after if not before or (not likeness(before) and likeness(after)) else before

    def _fill(self, cell: Any, model: int, along: int, value: Cell, in_totals: bool) -> None:
        like = self._cell(model, along)
        if type(cell).__name__ != "MergedCell" and like.has_style:
            cell._style = copy(like._style)
        if value is None and _has_formula(like) and (in_totals or self.of_rows):
            value = Formula(
                Translator(like.value, like.coordinate).translate_formula(cell.coordinate)
            )
        if value is not None:
            self.book.put(self.sheet, cell.row, cell.column, value)

    def _size(self, line: int, model: int) -> None:
        if self.of_rows:
            if height := self.sheet.row_dimensions[model].height:
                self.sheet.row_dimensions[line].height = height
            return
        sizes = self.sheet.column_dimensions
        spans = [(each.min or 0, each.max or 0, each.width) for each in sizes.values()]
        if not any(low <= line <= high for low, high, _ in spans):
            like = [width for low, high, width in spans if low <= model <= high]
            cells = next(self.sheet.iter_cols(line, line))
            sizes[get_column_letter(line)].width = max([*like, width_for(cells)])

    def _bounds(self, cells: CellRange) -> tuple[int, int]:
        return (cells.min_row, cells.max_row) if self.of_rows else (cells.min_col, cells.max_col)

    def _widened(self, reference: str, home: Any, line: int = 0) -> str:
        """A range that the new lines border on, with them. `line` is that of its formula."""
        if not (found := _RANGE.fullmatch(reference)) or not found[7]:
            return reference
        title = found[1].strip("'").replace("''", "'") if found[1] else home.title
        low, high = self._bounds(area(reference.rpartition("!")[2]))
        if title.casefold() != self.sheet.title.casefold() or low == high:
            return reference
        if home is self.sheet and low <= line <= high:  # such as a running total, or a rank
            return reference
        if high == self.first - 1:
            group, line = 9 if self.of_rows else 7, self.last
        elif low == self.last + 1:
            group, line = 5 if self.of_rows else 3, self.first
        else:
            return reference
        name = str(line) if self.of_rows else get_column_letter(line)
        return reference[: found.start(group)] + name + reference[found.end(group) :]

    def _widen_formulas(self) -> Iterator[Any]:
        for home in self.book.file.worksheets:
            for cell in filter(_has_formula, list(home._cells.values())):
                line, tokens = (
                    cell.row if self.of_rows else cell.column,
                    Tokenizer(cell.value).items,
                )
                before = [token.value for token in tokens]
                after = [
                    self._widened(t.value, home, line) if t.subtype == t.RANGE else t.value
                    for t in tokens
                ]
                if home is self.sheet and _CHAIN.fullmatch(cell.value):
                    after += self._further_terms(cell.value[1:].split("+"))
                if after != before:
                    cell.value = "=" + "".join(after)
                    yield cell
        for name in self.book.file.defined_names.values():
            if "!" in name.value:
                name.value = self._widened(name.value, None)

    def _further_terms(self, names: Sequence[str]) -> list[str]:
        """For a total like B2+C2+D2, of neighbours that the new lines border on or lie among."""
        cells = [self.sheet[name] for name in names]
        places = [(c.row, c.column) if self.of_rows else (c.column, c.row) for c in cells]
        new, alongs = range(self.first, self.last + 1), {along for _, along in places}
        lines = {line for line, _ in places}.union(new)
        if len(alongs) > 1 or len(lines) != max(lines) - min(lines) + 1:
            return []
        return [f"+{self._cell(line, min(alongs)).coordinate}" for line in new]

    def _widen_charts(self) -> None:
        sheets = self.book.file.worksheets
        for series in (each for home in sheets for chart in home._charts for each in chart.series):
            for data in filter(None, (series.cat, series.val, series.xVal, series.yVal)):
                for cells in filter(None, (data.numRef, getattr(data, "strRef", None))):
                    if "!" in (cells.f or ""):
                        cells.f = self._widened(cells.f, None)

    def _widen_tables(self) -> None:
        """A table that ends just before the new lines grows, as when a person types there."""
        for table in self.sheet.tables.values():
            cells = area(table.ref)
            if self._bounds(cells)[1] != self.first - 1:
                continue
            heading = self.sheet.cell(cells.min_row, self.first).value
            if self.of_rows and not table.totalsRowCount:
                growth = {"down": self.count}
            elif (
                not self.of_rows and isinstance(heading, str) and heading not in table.column_names
            ):
                number = max(column.id for column in table.tableColumns) + 1
                table.tableColumns.append(TableColumn(id=number, name=heading))
                growth = {"right": 1}
            else:
                continue
            for holder in filter(None, (table, table.autoFilter)):
                (grown := area(holder.ref)).expand(**growth)
                holder.ref = grown.coord
