"""How readers write what plain text has no form for: tables, links, powers, gaps."""

import re
from collections.abc import Iterable
from functools import cache

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# By the letter or digit that stands for the style in HTML and OpenDocument.
NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def unread(what: str) -> str:
    """The mark at the place of something visible that was not read."""
    return f"[unread: {what}]"


def superscript(text: str) -> str:
    """Mark a raised number, so that 10^6 does not read as 106. "1st" stays whole."""
    return f"^{text}" if re.match(r"[-+−(]?\d|[a-zA-Z]$", text) else text


def strikethrough(text: str) -> str:
    return f"~~{text}~~" if text.strip() else text


def checkbox(ticked: bool) -> str:
    return "☒" if ticked else "☐"


def link(text: str, address: str) -> str:
    """A link as Markdown writes it, unless its words are the address."""
    words = text.strip()
    if not (address and words) or address.removeprefix("mailto:").rstrip("/") == words.rstrip("/"):
        return text
    return text.replace(words, f"[{words}]({address})", 1)


def numeral(number: int, style: str) -> str:
    """Write a list item's number in a style as Word names them: "lowerRoman", "upperLetter"."""
    text = str(number).zfill(2 if style == "decimalZero" else 1)
    if style.endswith("Letter") and 0 < number < 4000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.startswith("upper") else text


def row(cells: Iterable[str]) -> str:
    """A table's row on one line; empty if its cells are."""
    texts = list(cells)
    plain = f"_{'_'.join(texts)}_"  # most rows need no tidying, and a sheet may have a million
    if "|" in plain or "  " in plain or " _" in plain or "_ " in plain or not plain.isprintable():
        texts = [" ".join(text.split()).replace("|", "\\|") for text in texts]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts)


@cache
def column_number(letters: str) -> int:
    """The column that has these letters, counted from 0."""
    if len(letters) > 3:
        raise ValueError("wider than any sheet")
    return sum((ord(c) - 64) * 26**n for n, c in enumerate(reversed(letters.upper()))) - 1


def column_name(index: int) -> str:
    """A sheet's letters for a column, counted from 0."""
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)
