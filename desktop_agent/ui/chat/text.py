"""Prepares command output and long text for display."""

import re
import unicodedata
from collections.abc import Iterator

_QUESTION = re.compile(r"\bpass(word|phrase|code)|\bpin\b|\by(es)?/no?\b", re.IGNORECASE)


def is_known_prompt(line: str) -> bool:
    """Whether a prompt is for a password, or for a yes or no."""
    return bool(_QUESTION.search(line))


def is_right_to_left(text: str) -> bool:
    """By its first letter."""
    kinds = map(unicodedata.bidirectional, text)
    return next((kind != "L" for kind in kinds if kind in ("L", "R", "AL")), False)


def format_duration(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def split_text(text: str, size: int = 2_000) -> Iterator[str]:
    """Cut plain text into parts that are quick to lay out, at a line's end where there is one."""
    start = 0
    while len(text) - start > size:
        end = max(text.rfind("\n", start, start + size), start)
        end = end if end > start else text.rfind(" ", start, start + size)
        if end > start:
            yield text[start:end]
            start = end + 1
        else:
            yield text[start : start + size]
            start += size
    yield text[start:]
