"""Reads a workbook's values without their formatting, many times faster than with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError

from desktop_agent.core.errors import Problem
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.number_formats import format_value, plain_number
from desktop_agent.documents.readers.sheets import MAX_CELLS, Rows

_AS_TEXT: dict[type, Callable[[Any], str]] = {
    float: plain_number,
    date: date.isoformat,
    datetime: lambda moment: format_value(moment, "h"),
    CellError: lambda error: error.value,
}


@contextmanager
def opened(file: File) -> Iterator[CalamineWorkbook]:
    # Given a path, calamine would go by its suffix.
    with open(file.path, "rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        yield book


def values(file: File, book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A sheet's rows from its first cell on. An empty cell is an empty string."""
    too_many = Problem(f"{file.name} spans more than {MAX_CELLS:,} cells, too many to read.")
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise (too_many if "limit" in str(error) else error) from None
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise too_many
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def as_text(value: object) -> str:
    write = _AS_TEXT.get(type(value))
    return write(value) if write else format_value(value, "General")


def rows(file: File, book: CalamineWorkbook, name: str) -> Rows:
    for number, cells in enumerate(values(file, book, name), 1):
        yield number, [cell if type(cell) is str else as_text(cell) for cell in cells]
