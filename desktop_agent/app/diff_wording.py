"""The lines of a diff as they are shown, with its own notation put into words."""

import re
from collections.abc import Iterator

from desktop_agent.core.text import counted, diff_body, listed

MOST_LINES = 2_000
COLORS = {"+": "success", "-": "danger", "@": "muted", "\\": "muted"}
_RIGHTS = {4: "read", 2: "change", 1: "run"}

DiffLine = tuple[str, str]  # its text, and the role of its colour


def diff_lines(diff: str, most: int = MOST_LINES) -> Iterator[DiffLine]:
    """The lines to show, without the opening file names, which a title has already given."""
    body = diff_body(diff).removesuffix("\n")
    lines = body.split("\n", most) if body else []
    for line in lines[:most]:
        yield _in_words(line.removesuffix("\r")), COLORS.get(line[:1], "text")
    for rest in lines[most:]:
        yield f"… {counted(len(rest.splitlines()), 'more line')} not shown", "muted"


def _in_words(line: str) -> str:
    """A line of the diff's own notation in plain words. A file's lines stay as they are."""
    if hunk := re.fullmatch(r"@@ -(\d+)\S* \+(\d+)\S* @@", line):
        return f"From line {int(hunk[2]) or int(hunk[1]):,}"
    if mode := re.fullmatch(r"(old|new) mode ([0-7]+)", line):
        return f"{'Before' if mode[1] == 'old' else 'After'}: {_permissions(int(mode[2], 8))}"
    return line.removeprefix("\\ ")


def _permissions(mode: int) -> str:
    parts = []
    for who, shift in (("its owner", 6), ("its group", 3), ("others", 0)):
        rights = [word for bit, word in _RIGHTS.items() if mode >> shift & bit]
        parts.append(f"{who} may {listed(rights) or 'do nothing'}")
    return f"{'; '.join(parts)} ({mode & 0o7777:03o})"
