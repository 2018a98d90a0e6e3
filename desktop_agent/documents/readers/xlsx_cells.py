"""Reads an XLSX sheet's cells as they are shown. No library gives formats and runs at speed."""

import re
from functools import cache, cached_property

from xlrd.formatting import std_format_strings

from desktop_agent.documents import notation
from desktop_agent.documents.notation import column_number
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting
from desktop_agent.documents.readers.number_formats import format_stored
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.readers.sheets import Rows, with_formula
from desktop_agent.documents.readers.symbols import as_shown

_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_REGIONAL_DATES = {*range(27, 37), *range(50, 59)}  # built-in formats of East Asia
_HYPERLINK = re.compile(r'(?i)HYPERLINK\("([^"]*)"\s*[,)]')
_DIGITS = "0123456789"


class Cells:
    """The styles and strings that a workbook's sheets share."""

    def __init__(self, book: Part) -> None:
        self._book = book
        self._from_1904 = attribute(child(book.root, "workbookPr"), "date1904") in ("1", "true")
        self._looks: dict[str | None, tuple[str, Element]] = {}  # a number format and a font
        for styles in book.related("styles"):
            codes = {
                e.get("numFmtId"): e.get("formatCode") for e in styles.root.iterfind("{*}numFmts/*")
            }
            fonts = dict(enumerate(styles.root.iterfind("{*}fonts/*")))
            for number, look in enumerate(styles.root.iterfind("{*}cellXfs/*")):
                key, font = look.get("numFmtId", "0"), fonts.get(int(look.get("fontId", 0)))
                standard = "y" if int(key) in _REGIONAL_DATES else std_format_strings.get(int(key))
                code = codes.get(key) or standard or "General"
                self._looks[str(number)] = code, font if _styled("1a", font) != "1a" else None
        self._string = cache(lambda number: rich_text(self._strings[int(number)]))

    def rows(self, sheet: Part) -> Rows:
        links = {
            found.get("ref", "").partition(":")[0]: sheet.address(attribute(found, "id"))
            for found in sheet.root.iterfind("{*}hyperlinks/*")
        }
        shared: dict[str, tuple[str, str]] = {}  # formulas, each with its first cell
        number = 0
        for line in sheet.root.iterfind("{*}sheetData/{*}row"):
            number = int(line.get("r") or number + 1)
            texts: list[str] = []
            for cell in line:
                place = cell.get("r")
                if len(cell) and (text := self._text(cell, shared)):
                    texts += (
                        [""] * (column_number(place.rstrip(_DIGITS)) - len(texts)) if place else []
                    )
                    texts.append(notation.link(text, links[place]) if place in links else text)
                elif not place:
                    texts.append("")
            yield number, texts

    def shown(self, cell: Element) -> tuple[str, str]:
        """A cell's text as a spreadsheet shows it, with no notation, and its stored value."""
        stored, kind = cell.findtext("{*}v") or "", cell.get("t", "n")
        if kind == "n" and stored:
            code = self._looks.get(cell.get("s"), ("General", None))[0]
            text = format_stored(stored, code, from_1904=self._from_1904)
            return text.partition(" (=")[0], stored
        if kind == "b":
            stored = str(stored in ("1", "true")).upper()
        elif kind in ("s", "inlineStr"):
            item = self._strings[int(stored)] if kind == "s" and stored else cell
            stored = "".join(item.itertext("{*}t", with_tail=False))
        return stored, stored

    @cached_property
    def _strings(self) -> list[Element]:
        return [item for part in self._book.related("sharedStrings") for item in part.root]

    def _text(self, cell: Element, shared: dict[str, tuple[str, str]]) -> str:
        stored, formula, kind = "", None, cell.get("t")
        for part in cell:
            if part.tag.endswith("v"):
                stored = part.text or ""
            elif part.tag.endswith("f"):
                formula = part
            elif part.tag.endswith("is"):
                stored = rich_text(part)
        code, font = self._looks.get(cell.get("s"), ("General", None))
        if not stored:
            text = ""
        elif kind == "s":
            text = self._string(stored)
        elif kind in (None, "n"):
            text = format_stored(stored, code, from_1904=self._from_1904)
        elif kind == "b":
            text = str(stored in ("1", "true")).upper()
        elif kind == "d":
            text = stored.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
        elif kind == "e" and cell.get("vm"):
            text = notation.unread("picture or other object in the cell")
        else:
            text = stored
        if font is not None:
            text = _styled(text, font)
        if formula is None:
            return text
        if formula.text and formula.get("t") == "shared":
            shared[formula.get("si")] = formula.text, cell.get("r")
        if not stored and kind != "str":
            return f"{formula_of(cell, formula, shared)} (not computed)"
        if self._book.file.details:
            return with_formula(text, formula_of(cell, formula, shared))
        address = _HYPERLINK.match(formula.text or "")
        return notation.link(text, address[1]) if address else text


def rich_text(item: Element) -> str:
    """A string's text, which may be made of runs with a font each."""
    text = ""
    for part in item:
        if (tag := local_name(part)) == "t":
            text += part.text or ""
        elif tag == "r":
            text += _styled(part.findtext("{*}t", ""), child(part, "rPr"))
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _styled(text: str, font: Element) -> str:
    text = as_shown(text, setting(font, "name") or setting(font, "rFont"))
    if setting(font, "vertAlign") == "superscript":
        text = notation.superscript(text)
    struck = child(font, "strike") is not None and setting(font, "strike") not in ("0", "false")
    return notation.strikethrough(text) if struck else text


def formula_of(cell: Element, formula: Element, shared: dict[str, tuple[str, str]]) -> str:
    """A formula that was filled down is stored once, for the first of its cells."""
    if formula.text or formula.get("si") not in shared:
        return f"={formula.text or ''}".replace("_xlfn.", "")
    from openpyxl.formula.translate import Translator

    text, origin = shared[formula.get("si")]
    return str(Translator(f"={text}", origin).translate_formula(cell.get("r"))).replace(
        "_xlfn.", ""
    )
