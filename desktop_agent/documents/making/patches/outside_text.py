"""The patches by which a script's "=..." is a formula only if the script composed it.

The libraries take any such text for one, also from a bank's CSV file or a stranger's invoice.
"""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from .formulas import functions_in, stored
from .workbooks import FormulaWarning

_LARGEST_READ = 64 << 20  # bytes
_REFERENCE = re.compile(r"\$?\b[A-Z]{1,3}\$?\d+\b|\[[^\]]*\]|\b[A-Z]{1,3}:\$?[A-Z]{1,3}\b")
_OTHER_PROGRAM = re.compile(r'"[^"]*"|(\|)')  # as in =cmd|..., outside quotes
_KEPT = (
    'Text that starts with "=" but is not written in the script stayed text. If it is meant as a '
    'formula, set cell.data_type = "f" after the value, or use write_formula.'
)


class _Origins:
    """What the script's code says, and what it has read."""

    def __init__(self) -> None:
        self.paths: list[str] = []  # of files that it opened, not yet looked into
        self.books: list[list[tuple[str, str]]] = []  # their cells with "=": kind and text
        self._code: set[CodeType] = set()
        self._literals: set[str] = set()
        self._starts: set[str] = set()  # of its formulas, up to where it fills something in
        self._words: set[str] = set()
        self._shapes: set[str] = set()  # of the formulas in its workbooks
        self._read = ""  # the texts with "=" that it may have read
        self._installed = tuple(filter(None, sys.path))  # before the script has added to it

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str) and "r" in (arguments[1] or ""):
            self.paths.append(os.path.abspath(arguments[0]))

    def is_own(self, text: str) -> bool:
        self._learn(sys._getframe())
        if text in self._literals:
            return True
        functions = functions_in(text)
        if not functions <= self._words or any(_OTHER_PROGRAM.findall(text)):
            return False
        if self._read and _bare(text) in self._read:
            return False
        starts = (start for start in self._starts if text.startswith(start))
        shape, refers = _shape(text), bool(_REFERENCE.search(text))
        return any(len(start) > 1 or refers for start in starts) or (
            shape in self._shapes or any(shape.startswith(each) for each in self._shapes if refers)
        )

    def _learn(self, frame: FrameType | None) -> None:
        while frame:
            if (code := frame.f_code) not in self._code:
                self._code.add(code)
                if not code.co_filename.startswith(self._installed):
                    self._learn_literals([*_strings(code), *_strings(frame.f_globals)])
            frame = frame.f_back
        paths, self.paths = self.paths, []
        for path in {path for path in paths if not path.startswith(self._installed)}:
            self._learn_file(path)
        self.paths.clear()
        while self.books:
            self._learn_book(self.books.pop())

    def _learn_literals(self, literals: list[str]) -> None:
        self._literals.update(literals)
        self._starts.update(re.split("[{%]", each)[0] for each in literals if each[:1] == "=")
        self._words.update(re.findall(r"[\w.]+", " ".join(literals).upper()))

    def _learn_file(self, path: str) -> None:
        if path.endswith((".py", ".pyc")) or not os.path.isfile(path):
            return
        try:
            with open(path, "rb") as file:
                data = file.read(_LARGEST_READ)
        except OSError:
            return
        if not data.startswith((b"PK", b"%PDF")):
            lines = re.findall(rb"(?<![\w=])=[^\n]*", data)
            self._read += _bare(b"\n".join(lines).decode(errors="replace"))

    def _learn_book(self, cells: list[tuple[str, str]]) -> None:
        self._read += "".join(f"{_bare(text)}\n" for kind, text in cells if kind != "f")
        formulas = [text for kind, text in cells if kind == "f"]
        self._shapes.update(map(_shape, formulas))
        self._words.update(functions_in(" ".join(formulas)))


def _strings(value: object) -> Iterator[str]:
    """The literals in code. Of a module's names, those in the functions that it defines."""
    if isinstance(value, dict):
        own = (each for each in value.values() if getattr(each, "__globals__", None) is value)
        value = tuple(function.__code__ for function in own)
    if isinstance(value, CodeType):
        value = value.co_consts
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple | frozenset):
        for each in value:
            yield from _strings(each)


def _bare(text: str) -> str:
    """Without the marks that CSV and JSON add."""
    return text.replace('"', "").replace("\\", "")


def _shape(formula: str) -> str:
    """What stays when a formula is copied to another cell, or given other numbers."""
    return re.sub(r"\d+(\.\d+)?", "0", _REFERENCE.sub("@", formula))


_origins = _Origins()


def watch_files() -> None:
    sys.addaudithook(_origins.hear)


def _stays_text(text: object) -> bool:
    if not (isinstance(text, str) and len(text) > 1 and text.startswith(("=", "{="))):
        return False
    if _origins.is_own(text):
        return False
    warnings.warn(_KEPT, FormulaWarning, stacklevel=2)
    return True


def guard_openpyxl(openpyxl: Any) -> None:
    cell_kind, reader = openpyxl.cell.Cell, openpyxl.reader.excel.ExcelReader
    bind, read = cell_kind._bind_value, reader.read

    def bind_value(cell: Any, value: object) -> None:
        bind(cell, value)
        if cell._data_type != "f" or not isinstance(value, str):
            return
        if _stays_text(value):
            cell.data_type, cell.quotePrefix = "s", True
        else:
            cell._value = stored(value, cell)

    def read_workbook(self: Any) -> None:
        read(self)
        cells = (c for sheet in self.wb.worksheets for c in getattr(sheet, "_cells", {}).values())
        texts = ((c._data_type, c._value) for c in cells if isinstance(c._value, str))
        _origins.books.append([(kind, text) for kind, text in texts if text.startswith("=")])

    cell_kind._bind_value, reader.read = bind_value, read_workbook


def guard_xlsxwriter(xlsxwriter: Any) -> None:
    sheet_kind = xlsxwriter.worksheet.Worksheet
    write = sheet_kind._write_token_as_string

    def write_text(sheet: Any, text: str, *arguments: Any) -> Any:
        if _stays_text(text):
            return sheet._write_string(*arguments)
        return write(sheet, text, *arguments)

    sheet_kind._write_token_as_string = write_text
