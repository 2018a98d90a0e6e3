"""Adds rows or a column to a sheet, in the style and with the formulas of their neighbours."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import get_column_letter

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.specs import Cell, Formula, Made, Source
from desktop_agent.documents.making.workbook import Book, area, width_for
from desktop_agent.documents.making.workbook_references import Shift, Totals
from desktop_agent.documents.making.workbook_shift import with_room

Lines = Sequence[Sequence[Cell]]

_CHAIN = re.compile(r"=[A-Z]+\d+(\+[A-Z]+\d+)+")
_COLUMN_TOTAL = re.compile(
    r"=(?:SUM\(|SUBTOTAL\(\d+,)(?:\$?([A-Z]+)\$?\d+:\$?\1\$?\d+|\w*\[[^\[]+)\)"
)


def add_rows(source: Source, name: str, rows: Lines, before: int, in_totals: bool) -> Made:
    sheet = Book(source).sheet(name)
    first = area(f"A{before}").min_row if before else _after_items(sheet)
    shift = Shift(sheet.title, True, first, len(rows), _totals(rows, in_totals))
    return _Insertion(source, sheet, shift, rows, 1).make()


def add_column(source: Source, name: str, at: str, cells: Sequence[Cell], in_totals: bool) -> Made:
    sheet, corner = Book(source).sheet(name), area(at)
    shift = Shift(sheet.title, False, corner.min_col, 1, _totals([cells], in_totals))
    return _Insertion(source, sheet, shift, [cells], corner.min_row).make()


def _totals(lines: Lines, in_totals: bool) -> Totals:
    numbers = any(_is_number(value) for line in lines for value in line)
    return "join" if in_totals else "skip" if numbers else "unasked"


def _is_number(value: Cell) -> bool:
    return isinstance(value, int | float | Formula)


def _end(sheet: Any, axis: int) -> int:
    """The last row (0) or column (1) that holds anything."""
    return max((at[axis] for at, cell in sheet._cells.items() if cell.value is not None), default=0)


def _after_items(sheet: Any) -> int:
    """The first free row, or else the last row, if it has the totals."""
    if not (last := _end(sheet, 0)):
        return 1
    cells = [cell for cell in sheet[last] if _has_formula(cell)]
    sums = any(_COLUMN_TOTAL.fullmatch(cell.value) for cell in cells)
    amounts = any(cell.data_type == "n" and cell.value is not None for cell in sheet[last])
    return last if sums and not amounts else last + 1


def _has_formula(cell: Any) -> bool:
    return bool(cell.data_type == "f" and isinstance(cell.value, str))


def _copied(cell: Any, target: Any) -> str:
    """A cell's formula as it would be in another, or ""."""
    try:
        formula = Translator(cell.value, cell.coordinate) if _has_formula(cell) else None
        return formula.translate_formula(target.coordinate) if formula else ""
    except TranslatorError:
        return ""


class _Insertion:
    """`start` is where along each new line its values begin."""

    def __init__(self, source: Source, old: Any, shift: Shift, lines: Lines, start: int) -> None:
        if not any(lines):
            raise Problem("There is nothing to add.")
        if old.protection.sheet:
            raise Problem(f"The sheet {old.title} is protected.")
        self.shift, self.lines = shift, [dict(enumerate(line, start)) for line in lines]
        self.book = Book(Source(source.name, with_room(source.data, shift, self.lines[0])))
        self.sheet = self.book.sheet(old.title)
        self.length = max(_end(old, shift.of_rows), *(max(line, default=0) for line in self.lines))

    def make(self) -> Made:
        shift, model = self.shift, self._model()
        for along in range(1, self.length + 1):
            like = self._cell(model, along)
            pattern = self._continued(along) or like
            for line, values in enumerate(self.lines, shift.first):
                self._fill(self._cell(line, along), like, pattern, values.get(along))
        for line in range(shift.first, shift.last + 1):
            self._size(line, model)
        if shift.totals == "join":
            self.book.formulas += self._lengthen_chains()
        after = (self._cell(shift.last + 1, along + 1) for along in range(self.length))
        self.book.formulas += filter(_has_formula, after)
        place = shift.first if shift.of_rows else get_column_letter(shift.first)
        self.book.notes.append(f"It is at {'row' if shift.of_rows else 'column'} {place}.")
        return self.book.finish()

    def _cell(self, line: int, along: int) -> Any:
        return self.sheet.cell(*((line, along) if self.shift.of_rows else (along, line)))

    def _model(self) -> int:
        """The line that the new ones should be like: the one before, unless that has headings."""
        numbers = [along for along, value in self.lines[0].items() if _is_number(value)]

        def has_numbers(line: int) -> bool:
            cells = (self._cell(line, along) for along in numbers)
            return any(cell.data_type in "nfd" and cell.value is not None for cell in cells)

        before, after = self.shift.first - 1, self.shift.last + 1
        return after if not before or (not has_numbers(before) and has_numbers(after)) else before

    def _continued(self, along: int) -> Any:
        """In a running balance, make the cell after the new lines go on from them, and give it."""
        shift = self.shift
        cell = self._cell(shift.last + 1, along)
        if shift.totals != "join" or not _has_formula(cell):
            return None
        formula = shift.following(cell.value)
        others = (self._cell(line, along) for line in (shift.first - 1, shift.last + 2) if line)
        if formula == cell.value or all(_copied(other, cell) != formula for other in others):
            return None
        cell.value = formula
        return cell

    def _fill(self, cell: Any, like: Any, pattern: Any, value: Cell) -> None:
        if type(cell).__name__ == "MergedCell" and value is None:
            return
        if like.has_style and type(like).__name__ != "MergedCell":
            cell._style = copy(like._style)
        inherits = value is None and (self.shift.of_rows or self.shift.totals == "join")
        if inherits and (formula := _copied(pattern, cell)):
            for old, new in self.shift.renamed.values():
                formula = formula.replace(f"[{old}]", f"[{new}]")
            value = Formula(formula)
        if value is not None:
            self.book.put(self.sheet, cell.row, cell.column, value)

    def _size(self, line: int, model: int) -> None:
        if self.shift.of_rows:
            if height := self.sheet.row_dimensions[model].height:
                self.sheet.row_dimensions[line].height = height
            return
        sizes = self.sheet.column_dimensions
        spans = [(each.min or 0, each.max or 0, each.width) for each in sizes.values()]
        if not any(low <= line <= high for low, high, _ in spans):
            like = [width for low, high, width in spans if low <= model <= high]
            cells = next(self.sheet.iter_cols(line, line))
            sizes[get_column_letter(line)].width = max([*like, width_for(cells)])

    def _lengthen_chains(self) -> Iterator[Any]:
        """Totals like B2+C2+D2, of neighbours that the new lines border on or lie among."""
        new = range(self.shift.first, self.shift.last + 1)
        for cell in filter(_has_formula, list(self.sheet._cells.values())):
            if not _CHAIN.fullmatch(cell.value):
                continue
            places = [self._place(self.sheet[name]) for name in cell.value[1:].split("+")]
            lines, alongs = {line for line, _ in places}, {along for _, along in places}
            whole = lines.union(new)
            if len(alongs) > 1 or len(whole) != max(whole) - min(whole) + 1:
                continue
            if lines.isdisjoint(new) and self._place(cell)[0] not in whole:
                cell.value += "".join(f"+{self._cell(at, min(alongs)).coordinate}" for at in new)
                yield cell

    def _place(self, cell: Any) -> tuple[int, int]:
        return (cell.row, cell.column) if self.shift.of_rows else (cell.column, cell.row)
