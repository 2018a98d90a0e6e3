"""Reads the text layer of a PDF, which holds only characters and their positions."""

import ctypes
import math
import re
from collections import Counter
from functools import cache
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from desktop_agent.documents.layout import Box
from desktop_agent.documents.readers.symbols import as_shown_in_unicode, in_unknown_font

_LINE_END_HYPHEN = "\ufffe"  # how PDFium marks a hyphen at the end of a line
_REPAIRS = {"\0": "", "ﬁ": "fi", "ﬂ": "fl", "ﬀ": "ff", "\uf0b7": "•"}
_LINE = re.compile(rf"[^\s][^\r\n{_LINE_END_HYPHEN}]*{_LINE_END_HYPHEN}?")
_WORD = re.compile(r"\S+")
_DIGIT = re.compile(r"[0-9]")
_SYMBOL_FONT = re.compile(r"\b(?:Standard(?=Symbols))?(Symbol|Wingdings|Webdings)-?(\d?)")
_LEADER = re.compile(r"(?:\. ?){5,}\.")  # in a table of contents
_HYPHENATED = re.compile(rf"\b(\w*){_LINE_END_HYPHEN}\n?(?=(\w*))")

Edges = tuple[float, float, float, float]


def upright(turns: int, left: float, bottom: float, right: float, top: float) -> Edges:
    """Turn a PDF's edges into a `Box`'s, for text that is drawn at so many right angles."""
    if turns == 0:
        return left, -top, right, -bottom
    return upright(turns - 1, -top, left, -bottom, right)


class TextLayer:
    """A page's words with their places. A page has thousands, so calls of PDFium are spared."""

    def __init__(self, layer: pdfium.PdfTextPage, text_objects: list[Any]) -> None:
        self._symbol_fonts = _symbol_fonts(text_objects)
        self._handle = handle = layer.raw
        self._rectangle = raw.FS_RECTF()
        text: str = layer.get_text_range()
        if len(text) != (count := layer.count_chars()):  # then its indices are not PDFium's
            codes = (raw.FPDFText_GetUnicode(handle, n) for n in range(count))
            text = "".join(chr(code if code < 0x110000 else 0xFFFD) for code in codes)
        self._text = text.replace("\x02", _LINE_END_HYPHEN)
        lines = list(_LINE.finditer(self._text))
        angles = [self._angle(line.start()) for line in lines]
        weights = Counter[int]()
        for line, angle in zip(lines, angles, strict=True):
            weights[angle] += len(line[0]) * (angle % 90 == 0)
        usual = max(weights, key=weights.__getitem__, default=0)
        self.turns = usual // 90
        self._lines = [line for line, angle in zip(lines, angles, strict=True) if angle == usual]
        # Such as a watermark, or the title of a chart's axis.
        self.slanted = [line[0] for line, a in zip(lines, angles, strict=True) if a != usual]

    def words(self, *, each: bool) -> list[Box]:
        """The words in the order of the file. Unless `each`, a line of prose counts as one."""
        boxes, each = [], each or bool(self._symbol_fonts)
        for line in self._lines:
            start, text = line.start(), line[0].rstrip()
            if not each and text.count(" ") > 6 and not _DIGIT.search(text):
                box = self._box(start, text)
                dense = box.right - box.left < len(text) * box.height / 2
                if dense and raw.FPDFText_CountRects(self._handle, start, len(text)) == 1:
                    boxes.append(box)
                    continue
            for word in _WORD.finditer(text):
                box = self._box(at := start + word.start(), word[0])
                if self._symbol_fonts and (shown := self._with_symbols(at, word[0])) != word[0]:
                    box = box._replace(text=shown)
                elif len(word[0]) > 1 and _DIGIT.search(word[0], 1):
                    box = self._with_power(at, box)
                boxes.append(box)
        return boxes

    def _angle(self, at: int) -> int:
        """The direction of the line, in degrees. That of the character would count italics."""
        raw.FPDFText_GetMatrix(self._handle, at, matrix := raw.FS_MATRIX())
        return round(math.degrees(math.atan2(-matrix.b, matrix.a)) / 10) * 10 % 360

    def _edges(self, at: int) -> Edges:
        raw.FPDFText_GetLooseCharBox(self._handle, at, found := self._rectangle)
        return upright(self.turns, found.left, found.bottom, found.right, found.top)

    def _baseline(self, at: int) -> float:
        raw.FPDFText_GetCharOrigin(self._handle, at, x := ctypes.c_double(), y := ctypes.c_double())
        return upright(self.turns, x.value, y.value, x.value, y.value)[1]

    def _with_symbols(self, at: int, word: str) -> str:
        """A symbol font's characters may come as private codes or as letters: "m" for µ."""
        text = ""
        for n, character in enumerate(word, at):
            font = self._symbol_fonts.get(_font_of(raw.FPDFText_GetTextObject(self._handle, n)))
            text += as_shown_in_unicode(character, font) if font else character
        return text

    def _box(self, at: int, text: str) -> Box:
        left, top, right, bottom = self._edges(at)
        last = self._edges(at + len(text) - 1)
        return Box(text, min(left, last[0]), top, max(right, last[2]), bottom)

    def _with_power(self, at: int, word: Box) -> Box:
        """Mark raised digits, so that 10 to the 12th does not read as 1012."""

        def is_raised(n: int) -> bool:
            _, top, _, bottom = self._edges(at + n)
            if bottom - top >= 0.9 * word.height:
                return False
            return self._baseline(at + n) < self._baseline(at) - 0.15 * word.height

        last = max(digit.start() for digit in _DIGIT.finditer(word.text))
        if not is_raised(last):
            return word
        first = next(n for n in range(last, 0, -1) if n == 1 or not is_raised(n - 1))
        return word._replace(text=f"{word.text[:first]}^{word.text[first:]}")


def _font_of(text_object: Any) -> bytes:
    """The address of its font, as a key."""
    return bytes(raw.FPDFTextObj_GetFont(text_object))


def _symbol_fonts(text_objects: list[Any]) -> dict[bytes, str]:
    """The names of the symbol fonts that these objects use."""
    fonts = {}
    for key, user in {_font_of(each): each for each in text_objects}.items():
        name = ctypes.create_string_buffer(200)
        raw.FPDFFont_GetBaseFontName(raw.FPDFTextObj_GetFont(user), name, len(name))
        if found := _SYMBOL_FONT.search(name.value.decode(errors="replace")):
            fonts[key] = " ".join(filter(None, found.groups()))
    return fonts


def repaired(text: str) -> str:
    for old, new in _REPAIRS.items():
        text = text.replace(old, new)
    if not text.isascii():  # PDFium gives a rare character as its two halves
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = in_unknown_font(text)
    return _LEADER.sub("…", text) if "......" in text or ". . . ." in text else text


def dehyphenate(pages: list[str]) -> list[str]:
    """Join words that lines broke. A hyphen stays if the document writes it elsewhere too."""

    @cache
    def words() -> set[str]:
        return {word.strip(".,;:!?()") for word in set(" ".join(pages).lower().split())}

    def mended(match: re.Match[str]) -> str:
        head, tail = match.groups()
        if not tail or (match[0].endswith("\n") and " | " in _line_at(match.string, match.end())):
            return match[0].replace(_LINE_END_HYPHEN, "-")  # its rest is in a cell further down
        stays = tail[0].isdigit() or tail.istitle() or f"{head}-{tail}".lower() in words()
        return head + "-" * stays

    return [
        _HYPHENATED.sub(mended, p).replace(_LINE_END_HYPHEN, "-") if _LINE_END_HYPHEN in p else p
        for p in pages
    ]


def _line_at(text: str, start: int) -> str:
    return text[start : start + 500].partition("\n")[0]
