"""Cutting a document into passages."""

import math
from collections.abc import Callable, Iterator

from desktop_agent.documents.content import Content
from desktop_agent.memory.records import Passage

# About 220 tokens. Bytes follow tokens across scripts better than characters do.
PASSAGE_BYTES = 1000
_LONG_TABLE = 2_000_000  # characters: far more than is ever sent whole
_BREAKS = ("\n\n", ".\n", "\n", ". ", "。", " ", ",")


def pieces(text: str, most: int = PASSAGE_BYTES, least: float = 0.5) -> Iterator[str]:
    """Parts that add up to the text, of about `most` bytes at most.

    Each ends at the strongest break after the share `least` of that.
    """
    size = most * len(text) // max(1, len(text.encode()))
    start = 0
    while len(text) - start > size:
        end = start + size
        for mark in _BREAKS:
            if (found := text.rfind(mark, start + int(size * least), end)) >= 0:
                end = found + len(mark)
                break
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def passages(document: int, content: Content, count: Callable[[str], int]) -> Iterator[Passage]:
    position = 0
    line = 1
    for section in content.sections:
        sampled = bool(section.header) and len(section.text) > _LONG_TABLE
        rate = 0.0  # tokens for each character, at most
        for number, piece in enumerate(pieces(section.labelled_text)):
            header = "" if section.header in piece else section.header
            if sampled and number % 16:  # rows are alike, and counting is a third of the work
                tokens = math.ceil(rate * len(piece))
            else:
                rate = max(rate, (tokens := count(piece)) / len(piece))
            yield Passage(
                document, position, piece, tokens, section.label, section.page, line, header
            )
            position += 1
            line += piece.count("\n")
