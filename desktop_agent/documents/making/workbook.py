"""Opens and saves a workbook, and sets its cells. Only a `Formula` ever becomes a formula."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import formualizer
import openpyxl
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted
from desktop_agent.documents.making import style
from desktop_agent.documents.making.inputs import open_package
from desktop_agent.documents.making.patches.formulas import stored
from desktop_agent.documents.making.patches.packages import saved
from desktop_agent.documents.making.specs import Cell, Formula, Made, Source
from desktop_agent.documents.making.workbook_references import LAST_COLUMN, LAST_ROW

LONGEST_TEXT = 32_767
_TOLD = 12  # results of formulas that the model hears
_DATE = re.compile(r"(19|2\d)\d\d-\d\d-\d\d")


class Book:
    """A workbook that is being edited, and what there is to say about that."""

    def __init__(self, source: Source | None) -> None:
        self.notes: list[str] = []
        self.formulas: list[Any] = []  # the cells that were given one
        self._lookalikes = 0
        self.file: Any = _load(source) if source else openpyxl.Workbook()
        if not source:
            self.file.remove(self.file.worksheets[0])
            self.file.properties.creator = None

    def sheet(self, name: str, create: bool = False) -> Any:
        """With no name, the only sheet."""
        sheets = {each.title.casefold(): each for each in self.file.worksheets}
        shown = [each for each in sheets.values() if each.sheet_state == "visible"]
        if name.casefold() in sheets:
            return sheets[name.casefold()]
        if not name and len(shown) == 1:
            return shown[0]
        if not create or (sheets and not name):
            raise Problem(f"Name one of the sheets: {', '.join(each.title for each in shown)}.")
        if len(name) > 31 or re.search(r"[\\/*?:\[\]]|^'|'$", name):
            raise Problem("A sheet's name has 31 characters at most, and none of \\ / * ? : [ ].")
        return self.file.create_sheet(style.clean(name) or "Sheet1")

    def put(self, sheet: Any, row: int, column: int, value: Cell) -> None:
        if row > LAST_ROW or column > LAST_COLUMN:
            raise Problem("That is beyond the edge of a sheet.")
        cell = sheet.cell(row, column)
        place = f"{sheet.title}!{cell.coordinate}"
        if type(cell).__name__ == "MergedCell":
            if value is None:
                return
            raise Problem(f"{place} is merged with others. Only their top left cell has a value.")
        if sheet.protection.sheet and cell.protection.locked:
            raise Problem(f"{place} is locked, since its sheet is protected.")
        if isinstance(value, Formula):
            cell.value = _checked(value, cell, place)
            self.formulas.append(cell)
        elif isinstance(value, float) and not math.isfinite(value):
            raise Problem(f"{place} cannot hold {value}.")
        elif isinstance(value, int) and abs(value) >= 10**15:  # Excel would drop digits
            cell.value = str(value)
        elif not isinstance(value, str):
            cell.value = value
        elif len(value) > LONGEST_TEXT:
            raise Problem(f"The text for {place} is over {LONGEST_TEXT:,} characters.")
        else:
            self._put_text(cell, style.clean(value))

    def _put_text(self, cell: Any, text: str) -> None:
        if _DATE.fullmatch(text):
            with suppress(ValueError):
                cell.value = date.fromisoformat(text)
                return
        cell.value = text or None
        if cell.data_type in ("f", "e"):
            self._lookalikes += cell.data_type == "f"
            cell.data_type, cell.quotePrefix = "s", True

    def finish(self) -> Made:
        data = saved(self.file.save)
        if self._lookalikes:
            texts = counted(self._lookalikes, "text")
            self.notes.append(f'{texts} with "=" stayed text. A formula is {{"formula": "A1*2"}}.')
        if self.formulas:
            values = _load(Source("The workbook", data), data_only=True, preserve=False)
            last = ((c, values[c.parent.title][c.coordinate].value) for c in self.formulas[-_TOLD:])
            if told := [f"{c.coordinate} = {_short(v)}" for c, v in last if v is not None]:
                self.notes.append(f"Results: {', '.join(told)}.")
        return Made((data,), tuple(self.notes))


def _load(source: Source, **options: Any) -> Any:
    return open_package(source, "workbook", lambda file: openpyxl.load_workbook(file, **options))


def _checked(formula: Formula, cell: Any, place: str) -> str:
    """Excel would have to repair a file with a formula that it cannot parse."""
    text = stored("=" + style.clean(formula.formula).strip().removeprefix("="), cell)
    try:
        formualizer.parse(text)
    except (formualizer.ParserError, formualizer.TokenizerError):
        raise Problem(
            f"Nothing was changed: {text[:200]} for {place} is no formula. Check its brackets, and "
            "write English names with commas between arguments."
        ) from None
    return text


def _short(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)[:60]


def area(text: str) -> CellRange:
    try:
        return CellRange(text.replace("$", "").upper())
    except (ValueError, TypeError):
        raise Problem(f"“{text}” is no cell or range, like B2 or B2:D9.") from None


def set_cells(
    source: Source | None,
    name: str,
    at: str,
    rows: Sequence[Sequence[Cell]],
    formats: Mapping[str, str],
) -> Made:
    if not any(rows) and not formats and not name:
        raise Problem("There are no cells to set.")
    book, corner = Book(source), area(at)
    sheet = book.sheet(name, create=True)
    fresh = not sheet._cells
    for row, values in enumerate(rows, corner.min_row):
        for column, value in enumerate(values, corner.min_col):
            book.put(sheet, row, column, value)
    for cells, code in formats.items():
        wanted = area(cells)
        wanted.max_row = max(min(wanted.max_row, sheet.max_row), wanted.min_row)
        wanted.max_col = max(min(wanted.max_col, sheet.max_column), wanted.min_col)
        for row, column in wanted.cells:
            sheet.cell(row, column).number_format = code
    if fresh and len(rows) > 1 and all(isinstance(value, str) for value in rows[0]):
        _dress_table(sheet, list(sheet.iter_rows(corner.min_row, min_col=corner.min_col)))
    return book.finish()


def width_for(cells: Iterable[Any]) -> float:
    """The width at which a column shows these cells whole."""

    def length(cell: Any) -> int:
        if isinstance(cell.value, int | float):
            return len(f"{cell.value:,.2f}") + 2
        text = str(cell.value or "")
        return 13 if cell.data_type == "f" else style.width_of(text)

    return min(max(map(length, cells), default=8) + 3, 55)


def _dress_table(sheet: Any, rows: Sequence[Sequence[Any]]) -> None:
    """Give a new sheet's table headings, widths and a line over its totals."""
    for column in zip(*rows, strict=True):
        heading, *cells = column
        filled = [cell for cell in cells if cell.value is not None]
        figures = bool(filled) and filled[0].data_type in ("n", "f", "d")
        heading.font = Font(name=style.OFFICE_FONT, size=11, bold=True, color="FFFFFF")
        heading.fill = PatternFill("solid", fgColor=style.ACCENT)
        heading.alignment = Alignment("right" if figures else "left", "center")
        sheet.column_dimensions[get_column_letter(heading.column)].width = width_for(column)
    sheet.row_dimensions[rows[0][0].row].height = 22
    sheet.freeze_panes = f"A{rows[0][0].row + 1}"
    ends = zip(rows[-1], rows[-2], strict=True)
    if len(rows) > 2 and any(a.data_type == "f" and b.data_type != "f" for a, b in ends):
        for cell in rows[-1]:
            cell.font = Font(name=style.OFFICE_FONT, size=11, bold=True)
            cell.border = Border(top=Side("thin", color=style.ACCENT))
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
