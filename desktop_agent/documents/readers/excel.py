"""Reads XLSX and XLS, with each value as the person sees it."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import cache
from itertools import pairwise
from typing import Any
from zipfile import ZipFile

from desktop_agent.core.errors import Problem
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.markup import (
    parse,
    strikethrough,
    superscript,
)
from desktop_agent.documents.readers.number_formats import format_value
from desktop_agent.documents.readers.sheets import Rows, Sheet, SheetReading, tabulate

_LAST_DAY = 2_957_000  # in the year 9995


def read_xlsx(file: File) -> SheetReading:
    from openpyxl import load_workbook

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # on styles it cannot keep

        def book(results: bool) -> Any:
            stream = stack.enter_context(open(file.path, "rb"))  # a path needs the right suffix
            opened = load_workbook(
                stream, read_only=True, data_only=results, keep_links=False, rich_text=True
            )
            return stack.enter_context(closing(opened))

        results = cache(lambda: book(True))
        package = stack.enter_context(ZipFile(file.path))
        sheets = (
            Sheet(
                sheet.title,
                sheet.sheet_state != "visible",
                _xlsx_rows(sheet, results),
                _xlsx_remarks(package, sheet._worksheet_path),
            )
            for sheet in book(False).worksheets
        )
        return (yield from tabulate(file, sheets))


def _xlsx_rows(sheet: Any, results: Callable[[], Any]) -> Rows:
    """Yield the rows. One with formulas is read twice: openpyxl gives them or their results."""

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
        yield number, list(map(_xlsx_text, cells, values))


def _xlsx_text(cell: Any, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, list):  # runs of text, some with a font of their own
        return "".join(_styled(str(run), getattr(run, "font", None)) for run in value)
    return _styled(format_value(value, cell.number_format or "General"), cell.font)


def _styled(text: str, font: Any) -> str:
    text = superscript(text) if font and font.vertAlign == "superscript" else text
    return strikethrough(text) if font and font.strike else text


def _xlsx_remarks(package: ZipFile, sheet: str) -> Iterator[tuple[str, str]]:
    """Yield comments and text boxes, which openpyxl leaves out when it reads row by row."""
    from openpyxl.packaging.relationship import get_dependents

    parts, path = set(package.namelist()), "{}/_rels/{}.rels".format(*sheet.rsplit("/", 1))
    links = get_dependents(package, path) if path in parts else ()
    for link in links:
        if link.Type.endswith(("/comments", "/drawing")) and link.target in parts:
            for found in parse(package.read(link.target)).iter("{*}comment", "{*}txBody"):
                blocks = found.iter("{*}p", "{*}text")
                text = " ".join("".join(block.itertext("{*}t")) for block in blocks)
                yield f"Comment on {cell}" if (cell := found.get("ref")) else "Text box", text


def _result(cell: Any, computed: Any) -> object:
    """Return a cell's value, or its formula if a script wrote it and nothing has computed it."""
    if cell.data_type == "f" and computed.value is None and computed.data_type != "str":
        return f"{getattr(cell.value, 'text', cell.value)} (not computed)"
    return computed.value


def read_xls(file: File) -> SheetReading:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=file.data(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.biffh.XLRDError as error:
        if "encrypted" in str(error):
            raise Problem(f"{file.name} is locked with a password.") from None
        raise

    def styled(text: str, font: int) -> str:
        if font >= len(book.font_list):
            return text
        text = superscript(text) if book.font_list[font].escapement == 1 else text
        return strikethrough(text) if book.font_list[font].struck_out else text

    def text(cell: Any, runs: list[tuple[int, int]] | None) -> str:
        look = book.xf_list[cell.xf_index]
        if runs:  # where each font begins
            spans = pairwise([(0, look.font_index), *runs, (len(cell.value), 0)])
            return "".join(styled(cell.value[start:end], font) for (start, font), (end, _) in spans)
        style = book.format_map.get(look.format_key)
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
        return styled(format_value(value, code), look.font_index)

    def rows(sheet: Any) -> Rows:
        runs = sheet.rich_text_runlist_map
        for y, cells in enumerate(sheet.get_rows()):
            yield y + 1, [text(cell, runs.get((y, x))) for x, cell in enumerate(cells)]

    def remarks(sheet: Any) -> Iterator[tuple[str, str]]:
        for place, note in sheet.cell_note_map.items():
            yield f"Comment on {xlrd.cellname(*place)}", note.text

    sheets = (Sheet(s.name, bool(s.visibility), rows(s), remarks(s)) for s in book.sheets())
    return (yield from tabulate(file, sheets))
