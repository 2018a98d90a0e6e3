"""XLSX, XLS and ODS: every sheet, with each value as the person sees it."""

import io
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import cache
from typing import Any
from zipfile import ZipFile

from desktop_agent.core.errors import Problem
from desktop_agent.core.ports import Progress
from desktop_agent.memory.content import Content, Section
from desktop_agent.memory.readers import MAX_TEXT_BYTES, File, too_large
from desktop_agent.memory.readers.cells import shown
from desktop_agent.memory.readers.markup import Element, attribute, local, parse, row
from desktop_agent.memory.readers.text import header_of

MAX_CELLS = 10_000_000
_MAX_COLUMNS = 16_384
_LAST_DAY = 2_957_000  # in the year 9995
Rows = Iterable[tuple[int, list[str]]]  # each with its number
Reading = Generator[Progress, None, Content]


def _content(file: File, sheets: Iterable[tuple[str, bool, Rows]]) -> Reading:
    sections = []
    size = count = 0
    for name, hidden, rows in sheets:
        lines = []
        for seen, (number, cells) in enumerate(rows):
            if seen % 1000 == 0:
                yield Progress(f"Sheet {name}, row {number:,}")
            if (count := count + len(cells)) > MAX_CELLS:
                raise Problem(f"{file.name} has more than {MAX_CELLS:,} cells, too many to read.")
            if (size := size + sum(map(len, cells))) > MAX_TEXT_BYTES:
                raise too_large(file, MAX_TEXT_BYTES)
            if line := row(cells):
                lines.append(f"{number}: {line}")
        label = f"{'hidden ' * hidden}sheet {name}"
        sections.append(Section("\n".join(lines), label, header=header_of(lines)))
    return Content(sections)


def read_xlsx(file: File) -> Reading:
    from openpyxl import load_workbook

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # on styles it cannot keep

        def book(results: bool) -> Any:
            stream = stack.enter_context(open(file.path, "rb"))  # a path needs the right suffix
            opened = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
            return stack.enter_context(closing(opened))

        results = cache(lambda: book(True))
        sheets = (
            (sheet.title, sheet.sheet_state != "visible", _xlsx_rows(sheet, results))
            for sheet in book(False).worksheets
        )
        return (yield from _content(file, sheets))


def _xlsx_rows(sheet: Any, results: Callable[[], Any]) -> Rows:
    """openpyxl gives formulas or their results, so a sheet that has formulas is read twice."""

    def rows_of(source: Any) -> Iterator[tuple[int, Any]]:
        source.reset_dimensions()  # some programs state a wrong size
        return enumerate(source.iter_rows(), 1)

    second = None
    for number, cells in rows_of(sheet):
        values = [cell.value for cell in cells]
        if any(cell.data_type == "f" for cell in cells):
            second = second or rows_of(results()[sheet.title])
            computed = next(found for n, found in second if n == number)
            values = list(map(_result, cells, computed))
        formats = (cell.number_format or "General" for cell in cells)
        yield number, list(map(shown, values, formats))


def _result(cell: Any, computed: Any) -> object:
    """A file that a script wrote holds formulas that nothing has computed yet."""
    if cell.data_type == "f" and computed.value is None and computed.data_type != "str":
        return f"{getattr(cell.value, 'text', cell.value)} (not computed)"
    return computed.value


def read_xls(file: File) -> Reading:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=file.data(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.biffh.XLRDError as error:
        if "encrypted" in str(error):
            raise Problem(f"{file.name} is locked with a password.") from None
        raise

    def text(cell: Any) -> str:
        style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        code = (style and style.format_str) or "General"
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code[value]
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_DATE and "[h" in code.lower():
            value = timedelta(days=value)
        elif cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < _LAST_DAY:
            moment = xlrd.xldate_as_datetime(value, book.datemode)
            value = moment.time() if value < 1 else moment
        return shown(value, code)

    def rows(sheet: Any) -> Rows:
        return enumerate((list(map(text, cells)) for cells in sheet.get_rows()), 1)

    sheets = ((sheet.name, bool(sheet.visibility), rows(sheet)) for sheet in book.sheets())
    return (yield from _content(file, sheets))


def read_ods(file: File) -> Reading:
    with ZipFile(file.path) as package:
        tables = parse(package.read("content.xml")).find("{*}body/{*}spreadsheet")
    sheets = ((attribute(t, "name"), False, _ods_rows(t)) for t in tables.iterfind("{*}table"))
    return (yield from _content(file, sheets))


def _ods_rows(table: Element) -> Rows:
    number = 1
    for element in table.iter("{*}table-row"):
        cells: list[str] = []
        gap = 0  # empty cells are repeated to the edge of the sheet
        for cell in element:
            times = int(attribute(cell, "number-columns-repeated") or 1)
            if text := _ods_value(cell):
                if len(cells) + gap + times > _MAX_COLUMNS:
                    raise ValueError("wider than any sheet")
                cells += [""] * gap + [text] * times
            gap = 0 if text else gap + times
        times = int(attribute(element, "number-rows-repeated") or 1)
        if cells:
            yield from ((n, cells) for n in range(number, number + times))
        number += times


def _ods_value(cell: Element) -> str:
    """The file holds what is shown, beside the value."""
    if moment := attribute(cell, "date-value"):
        return moment.replace("T", " ").removesuffix(" 00:00:00")
    for space in cell.iter("{*}s", "{*}tab", "{*}line-break"):
        space.text = " "
    text = " ".join("".join(part.itertext()) for part in cell if local(part) == "p")
    return text or attribute(cell, "value")
