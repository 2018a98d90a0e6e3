"""What the readers of XML-based formats share."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree

Element = Any  # lxml's element class is private


def parse(data: bytes) -> Element:
    """Entities stay unexpanded: they could name any file, or multiply without end."""
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


def local(element: Element) -> str:
    """The tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str) -> str:
    """By local name, since strict and transitional Office files differ in their namespaces."""
    pairs = [] if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def raised(text: str) -> str:
    """A superscript, which must not run into its number: 10^6 is not 106. "1st" stays whole."""
    return f"^{text}" if re.match(r"[-+−(]?\d", text) else text


def struck(text: str) -> str:
    return f"~~{text}~~" if text.strip() else text


def row(cells: Iterable[str]) -> str:
    """A table's row on one line; empty if its cells are."""
    texts = [" ".join(cell.split()).replace("|", "\\|") for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts)
