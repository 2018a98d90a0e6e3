"""Reads the text layer of a PDF, which holds only characters and their positions."""

import re
from contextlib import closing
from functools import cache

import pypdfium2 as pdfium
from pypdfium2 import raw

_LINE_END_HYPHEN = "\ufffe"  # how PDFium marks a hyphen at the end of a line
_REPAIRS = {"\r": "", "\0": "", "\x02": _LINE_END_HYPHEN, "ﬁ": "fi", "ﬂ": "fl", "ﬀ": "ff"}
_LEADER = re.compile(r"\.{6,}")  # in a table of contents
_NUMBER = re.compile(r"[0-9][0-9.,−-]*[0-9]")
_HYPHENATED = re.compile(rf"\b(\w*){_LINE_END_HYPHEN}(?=(\w*))")


def layer_text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        text: str = layer.get_text_range()
        if any(digit in text for digit in "0123456789"):
            text = _mark_superscripts(layer, text)
    for old, new in _REPAIRS.items():
        text = text.replace(old, new)
    return (_LEADER.sub("…", text) if "......" in text else text).strip()


def _mark_superscripts(layer: pdfium.PdfTextPage, text: str) -> str:
    """Mark raised digits, so that 10 to the 12th does not read as 1012.

    A page may hold a thousand numbers, so the usual one costs only three calls of PDFium.
    """
    handle, base, box = layer.raw, raw.FS_RECTF(), raw.FS_RECTF()

    def is_raised(at: int) -> bool:
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        size = base.top - base.bottom
        return bool(box.bottom > base.bottom + 0.15 * size and box.top - box.bottom < 0.85 * size)

    def marked(number: re.Match[str]) -> str:
        digits = number[0]
        first = raw.FPDFText_GetCharIndexFromTextIndex(handle, number.start())
        raw.FPDFText_GetLooseCharBox(handle, first, base)
        if not is_raised(first + len(digits) - 1) or raw.FPDFText_GetCharAngle(handle, first):
            return digits
        # The indices are out of step after a character that takes two units in UTF-16.
        if any(raw.FPDFText_GetUnicode(handle, n) != ord(c) for n, c in enumerate(digits, first)):
            return digits
        at = next(n for n in range(1, len(digits)) if is_raised(first + n))
        return f"{digits[:at]}^{digits[at:]}"

    return _NUMBER.sub(marked, text)


def dehyphenate(pages: list[str]) -> list[str]:
    """Join words that lines broke. A hyphen stays if the document writes it elsewhere too."""

    @cache
    def words() -> set[str]:
        return {word.strip(".,;:!?()") for word in set(" ".join(pages).lower().split())}

    def mended(match: re.Match[str]) -> str:
        head, tail = match.groups()
        stays = tail[:1].isdigit() or tail.istitle() or f"{head}-{tail}".lower() in words()
        return head + "-" * stays

    return [
        _HYPHENATED.sub(mended, page).replace(_LINE_END_HYPHEN, "")
        if _LINE_END_HYPHEN in page
        else page
        for page in pages
    ]
