"""What the readers of XML-based formats share."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree

Element = Any  # lxml's element class is private

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def parse(data: bytes) -> Element:
    """Parse XML without expanding entities, which could name any file or multiply without end."""
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


def local_name(element: Element) -> str:
    """The tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    """Get an attribute by local name: strict and transitional Office differ in namespaces."""
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return str(value)
    return ""


def superscript(text: str) -> str:
    """Mark a raised number, so that 10^6 does not read as 106. "1st" stays whole."""
    return f"^{text}" if re.match(r"[-+−(]?\d", text) else text


def strikethrough(text: str) -> str:
    return f"~~{text}~~" if text.strip() else text


def numeral(number: int, style: str) -> str:
    """Write a list item's number in a style as Word names them: "lowerRoman", "upperLetter"."""
    text = str(number)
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
    texts = [" ".join(cell.split()).replace("|", "\\|") for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts)
