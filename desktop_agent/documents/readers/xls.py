"""Reads XLS, with each value as the person sees it."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import xlrd

from desktop_agent.core.text import counted
from desktop_agent.documents.notation import link, strikethrough, superscript, unread
from desktop_agent.documents.readers import File, Reading
from desktop_agent.documents.readers.number_formats import format_stored
from desktop_agent.documents.readers.sheets import Rows, Sheet, printed, tabulate

# Kinds of record, and of drawn object.
_BEGIN, _END, _OBJECT = 0x809, 0x0A, 0x5D
_MARGINS = {0x14: "header", 0x15: "footer"}
_OBJECTS = {5: "chart", 8: "picture", 25: ""}  # the last is a comment, which xlrd reads


def read(file: File) -> Reading:
    book = xlrd.open_workbook(
        file_contents=file.data(),
        formatting_info=True,
        ragged_rows=True,
        on_demand=True,  # which keeps its records at hand
        logfile=io.StringIO(),
    )
    note = unread("formulas, in this old format") if file.details else ""
    sheets = (
        Sheet(s.name, bool(s.visibility), _rows(book, s), _remarks(book, s), note)
        for s in map(book.sheet_by_index, range(book.nsheets))
    )
    return tabulate(file, sheets)


def _rows(book: Any, sheet: Any) -> Rows:
    for y, cells in enumerate(sheet.get_rows()):
        runs = sheet.rich_text_runlist_map
        texts = [_text(book, cell, runs.get((y, x))) for x, cell in enumerate(cells)]
        for x, text in enumerate(texts if sheet.hyperlink_map else ()):
            if (found := sheet.hyperlink_map.get((y, x))) and found.type == "url":
                texts[x] = link(text, found.url_or_path)
        yield y + 1, texts


def _text(book: Any, cell: Any, runs: list[tuple[int, int]] | None) -> str:
    def styled(text: str, font: int) -> str:
        if font >= len(book.font_list):
            return text
        text = superscript(text) if book.font_list[font].escapement == 1 else text
        return strikethrough(text) if book.font_list[font].struck_out else text

    look, text = book.xf_list[cell.xf_index], cell.value
    if runs:  # where each font begins
        spans = pairwise([(0, look.font_index), *runs, (len(text), 0)])
        return "".join(styled(text[start:end], font) for (start, font), (end, _) in spans)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code[text]
    elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
        text = str(bool(text)).upper()
    elif cell.ctype in (xlrd.XL_CELL_DATE, xlrd.XL_CELL_NUMBER):
        style = book.format_map.get(look.format_key)
        code = (style and style.format_str) or (
            "y h" if cell.ctype == xlrd.XL_CELL_DATE else "General"
        )
        text = format_stored(text, code, from_1904=bool(book.datemode))
    return styled(text, look.font_index)


def _remarks(book: Any, sheet: Any) -> Iterator[str]:
    for place, note in sheet.cell_note_map.items():
        yield f"Comment on {xlrd.cellname(*place)}: {note.text}"
    drawn = Counter[str]()
    at, depth = book._sh_abs_posn[sheet.number], 0
    while at + 4 <= len(book.mem):
        kind, size = struct.unpack_from("<HH", book.mem, at)
        if not (depth := depth + (kind == _BEGIN) - (kind == _END)):
            break
        if kind == _OBJECT and depth == 1:
            drawn[_OBJECTS.get(book.mem[at + 8], "shape")] += 1
        elif kind in _MARGINS and size > 3 and depth == 1 and book.biff_version >= 80:
            yield printed(_MARGINS[kind], xlrd.biffh.unpack_unicode(book.mem, at + 4))
        at += 4 + size
    yield from (unread(counted(count, name)) for name, count in drawn.items() if name)
