"""The patches by which openpyxl and xlsxwriter save the results of formulas."""

import io
import os
import re
import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

from .formulas import functions_in
from .packages import TYPES, package_of, parts_of, write
from .tables import name_columns

_BOOK = "xl/workbook.xml"
_PLAIN_WORKBOOK = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_MACRO_WORKBOOK = b"application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_LATER = "The results of formulas will appear once the workbook is opened in a spreadsheet program"
_FORMULA = re.compile(rb"<(?:\w+:)?f(?: [^>]*)?>([^<]+)")
_BARE_TOTAL = re.compile(rb'(<c r="[A-Z]+(\d+)"[^>]*><f>SUBTOTAL\(\d+,)\[([^\[\]]+)\]\)')
_NAMED_TOTAL = re.compile(rb"(<f>SUBTOTAL\(\d+,)  [^\[]+(\[[^\[\]]+\])\)")


class FormulaWarning(UserWarning):
    """Formulas could not be calculated, give errors, or were kept as text."""


def calculated(workbook: bytes) -> bytes:
    """The workbook with the results of its formulas, or with none if they are in doubt."""
    parts = parts_of(workbook)
    sheets = (content for name, content in parts.items() if name.startswith("xl/worksheets/"))
    if not (formulas := [each for sheet in sheets for each in _FORMULA.findall(sheet)]):
        return workbook
    # Or the calculator reads the table of mounts, and a preview counts as incomplete.
    os.environ.setdefault("RAYON_NUM_THREADS", str(min(os.cpu_count() or 1, 8)))
    # openpyxl sets this, and Excel would then calculate every cell after each keystroke.
    parts |= {name: parts[name].replace(b' forceFullCalc="1"', b"") for name in {_BOOK} & {*parts}}
    text = b" ".join(set(formulas)).decode(errors="replace")
    if unknown := _unknown(functions_in(text.replace("&quot;", '"'))):
        _warn(f"{_LATER}: {', '.join(unknown)} is not known here.")
        return package_of(parts)
    import formualizer

    named = _with_table_names(parts)
    plain = parts | named | {TYPES: parts[TYPES].replace(_MACRO_WORKBOOK, _PLAIN_WORKBOOK)}
    try:
        outcome = formualizer.recalculate_xlsx_bytes(package_of(plain), error_location_limit=5)
    except OSError as error:
        circle = "#CIRC" in str(error)
        _warn("Formulas refer to themselves in a circle." if circle else f"{_LATER} ({error}).")
        return package_of(parts)
    for kind, found in outcome["summary"].get("error_summary", {}).items():
        _warn(f"Formulas give {kind}, as in {', '.join(found['locations'])}.")
    results = parts_of(outcome["bytes"])
    results |= {name: _NAMED_TOTAL.sub(rb"\1\2)", results[name]) for name in named}
    if plain[TYPES] != parts[TYPES]:
        results[TYPES] = results[TYPES].replace(_PLAIN_WORKBOOK, _MACRO_WORKBOOK)
    return package_of(results)


def _with_table_names(parts: dict[str, bytes]) -> dict[str, bytes]:
    """Sheets with totals like SUBTOTAL(109,[Jan]), rewritten to name the table, after two spaces.

    Older versions of Excel store them so, and the calculator needs the name.
    """

    def named(sheet: str, found: re.Match[bytes]) -> bytes:
        listing = parts.get(sheet.replace("worksheets/", "worksheets/_rels/") + ".rels", b"")
        for path in re.findall(r'tables/[^"]+', listing.decode()):
            table = parts.get(f"xl/{path}", b"")
            ends_here = re.search(rb'<table [^>]*ref="\w+:[A-Z]+%s"' % found[2], table)
            if ends_here and b'name="%s"' % found[3] in table:
                name = re.findall(rb'displayName="([^"]+)', table)[0]
                return b"%s  %s[%s])" % (found[1], name, found[3])
        return found[0]

    sheets = (name for name in parts if name.startswith("xl/worksheets/") and b",[" in parts[name])
    return {name: _BARE_TOTAL.sub(partial(named, name), parts[name]) for name in sheets}


def _unknown(functions: Iterable[str]) -> list[str]:
    """Each is tried alone, since inside IFERROR an unknown one would give a false result."""
    import formualizer

    book, names = formualizer.Workbook(), sorted(functions)
    book.add_sheet("S")
    for row, name in enumerate(names, 1):
        book.set_formula("S", row, 1, f"={name}()")
    results = (book.evaluate_cell("S", row + 1, 1) for row in range(len(names)))
    kinds = [isinstance(result, dict) and result.get("kind") for result in results]
    return [name for name, kind in zip(names, kinds, strict=True) if kind == "Name"]


def _warn(text: str) -> None:
    warnings.warn(text, FormulaWarning, stacklevel=4)


def calculate_on_save(openpyxl: Any) -> None:
    save = openpyxl.Workbook.save

    def save_workbook(self: Any, filename: Any, **options: Any) -> Any:
        name_columns(self)
        book = _with_new_sheets_saved(openpyxl, self, save)
        receipt = save(book, data := io.BytesIO(), **options)
        write(filename, calculated(data.getvalue()))
        return receipt

    openpyxl.Workbook.save = save_workbook


def _with_new_sheets_saved(openpyxl: Any, book: Any, save: Any) -> Any:
    """The fork saves a new sheet only last and without tables, so such a book takes two saves."""
    sheets, ledger = book._sheets, getattr(book, "_paper_ledger", None)
    new = [sheet for sheet in sheets if ledger and sheet in ledger.added_sheets]
    order = [*(sheet for sheet in sheets if sheet not in new), *new]
    tables = {sheet: sheet._tables for sheet in new if getattr(sheet, "_tables", None)}
    if order == sheets and not tables:
        return book
    try:
        book._sheets = order
        for sheet, own in tables.items():
            sheet._tables = type(own)()
        save(book, data := io.BytesIO())
    finally:
        book._sheets = sheets
        for sheet, own in tables.items():
            sheet._tables = own
    again = openpyxl.load_workbook(data)
    again._sheets = [again[sheet.title] for sheet in sheets]
    for sheet, own in tables.items():
        for table in own.values():
            again[sheet.title].add_table(table)
    shown = (at for at, sheet in enumerate(again._sheets) if _is_selected(sheet))
    again.active = next(shown, book._active_sheet_index)
    return again


def _is_selected(sheet: Any) -> bool:
    """If another sheet were the active one, Excel would group the two, and type into both."""
    return bool(getattr(sheet, "views", None) and sheet.sheet_view.tabSelected)


def calculate_on_close(xlsxwriter: Any) -> None:
    close = xlsxwriter.Workbook.close

    def close_workbook(self: Any) -> None:
        if self.fileclosed:
            return
        target, self.filename = self.filename, io.BytesIO()
        close(self)
        data, self.filename = self.filename.getvalue(), target
        write(target, calculated(data))

    xlsxwriter.Workbook.close = close_workbook
