"""Cuts Markdown, as it arrives, into small pieces that can each be parsed alone.

A finished piece never changes, so a stream costs only its open piece and a long reply only the
pieces in view. Lists and fences span pieces and are followed here; the parser does all the rest.
"""

import copy
import re
from typing import NamedTuple

from desktop_agent.ui.chat.text import is_right_to_left

LONGEST = 3_000  # characters in a line, and about as many in a piece
PROSE_LINES = 20
CODE_LINES = 24, 48, 120  # cut between definitions; outside strings and comments; anywhere
DEEPEST = 8

TASK = re.compile(r"\[([ xX])\] +")
_ITEM = re.compile(r"([-+*]|\d{1,9}[.)])(?:[ \t]{1,4}(?! )| |$)")
_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_RULE = re.compile(r"([-*_])(?:[ \t]*\1){2,}[ \t]*$")
_HEADING = re.compile(r"#{1,6}(?:\s|$)")
_OPEN_FORMULA = re.compile(r" {0,3}(?:\$\$(?!.*\$\$)|\\\[(?!.*\\\]))")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+$")


class Piece(NamedTuple):
    """A stretch of Markdown that can be parsed alone."""

    text: str = ""
    depth: int = 0  # how many list items it lies in
    marker: str = ""  # "-" or "3.", if it starts the innermost of them
    language: str | None = None  # set for fenced code, whose text is without the fences
    table: str = ""  # the start of the table that it continues
    follows_item: bool = False  # it is an item, but not the first of a whole list
    first: bool = True  # false if it continues a block that was too long
    last: bool = True
    closed: bool = False  # its closing fence has come
    broken: bool = False  # it starts in the middle of a line
    mirrored: bool = False  # it lies in a list that runs from right to left


class Splitter:
    def __init__(self) -> None:
        self.finished: list[Piece] = []
        self._rest = ""  # a line that has not ended yet
        self._mid_line = False
        self._open: Piece | None = None
        self._lines: list[str] = []
        self._size = 0
        self._items: tuple[tuple[int, str], ...] = ()  # open list items: content column, marker
        self._fence = ""
        self._fence_column = 0
        self._after_blank = False
        self._mirrored = False  # the open list is

    def feed(self, text: str) -> None:
        *lines, rest = (self._rest + text).split("\n")
        for line in lines:
            self._line(self._shortened(line) if len(line) > LONGEST else line)
        self._rest = self._shortened(rest)

    def unfinished(self) -> list[Piece]:
        """The pieces that would follow the finished ones if the text ended here."""
        trial = copy.copy(self)
        trial.finished, trial._lines = [], self._lines.copy()
        bare = self._rest.strip()
        half_a_fence = bare != self._fence and self._fence.startswith(bare)
        if bare and not half_a_fence:
            trial._line(self._rest)
        trial._finish()
        return trial.finished

    def _shortened(self, line: str) -> str:
        """Take in the start of an overlong line, and return what is left of it."""
        start = 0
        while len(line) - start > LONGEST:
            end = line.rfind(" ", start + LONGEST // 2, start + LONGEST) + 1 or start + LONGEST
            self._line(line[start:end])
            self._mid_line, start = True, end
        return line[start:]

    def _line(self, line: str) -> None:
        line = line.removesuffix("\r")
        if self._mid_line:
            self._mid_line = False
            self._cut(broken=True)
            self._add(line)
            return
        bare = line.lstrip(" \t")
        column = len(line[: len(line) - len(bare)].expandtabs(4))
        if self._fence:
            self._code(line, bare, column)
        elif bare:
            self._prose(bare, column)
        self._after_blank = not bare

    def _code(self, line: str, bare: str, column: int) -> None:
        closing = bare.startswith(self._fence) and not bare.rstrip().strip(self._fence[0])
        if closing and column < self._fence_column + 4:
            self._finish(closed=True)
            self._fence = ""
            return
        count = len(self._lines)
        between = self._after_blank and bool(bare) and column <= self._fence_column
        wanted = count >= CODE_LINES[0 if between else 1] and is_balanced("\n".join(self._lines))
        if wanted or count >= CODE_LINES[2] or self._size > LONGEST:
            self._cut()
        spaces = len(line) - len(line.lstrip(" "))
        self._add(line[min(spaces, self._fence_column) :])

    def _prose(self, bare: str, column: int) -> None:
        inside = tuple(item for item in self._items if item[0] <= column)
        indent = column - (inside[-1][0] if inside else 0)
        leaves = len(inside) < len(self._items)
        running_on = bool(self._lines) and not self._after_blank
        if running_on and self._size < LONGEST and _OPEN_FORMULA.match(self._lines[-1]):
            self._lines[-1] += f" {bare}"  # a line of it may look like an item or an underline
            self._size += len(bare) + 1
            return
        if indent < 4:
            item = None if _RULE.match(bare) or len(inside) >= DEEPEST else _ITEM.match(bare)
            # Only some items can interrupt a paragraph: "2024. What a year" does not.
            if item and (leaves or not running_on or _interrupts(item) or self._ends_in_heading()):
                self._item(item, column, inside)
                return
            if fence := _FENCE.match(bare):
                self._begin(inside, language=fence[2].lower())
                self._fence, self._fence_column = fence[1], column
                return
            if _HEADING.match(bare) or (leaves and (bare[0] == ">" or _RULE.match(bare))):
                running_on = False
        if running_on:
            if len(self._lines) >= PROSE_LINES or self._size > LONGEST:
                self._cut()
        elif indent >= 4 and not leaves and 0 < len(self._lines) < PROSE_LINES:
            self._add("")  # indented code goes on past a blank line
        else:
            self._begin(inside)
        self._add(" " * indent + bare)

    def _item(self, item: re.Match[str], column: int, inside: tuple[tuple[int, str], ...]) -> None:
        marker = item[1]
        before = self._items[len(inside)][1] if len(self._items) > len(inside) else ""
        if marker[0].isdigit() and before[-1:] == marker[-1]:
            marker = f"{int(before[:-1]) + 1}{marker[-1]}"
        content = column + max(item.end(), len(item[1]) + 1)
        follows = bool(inside) or before[-1:] == marker[-1]
        self._finish()
        self._items = (*inside, (content, marker))
        rest = item.string[item.end() :]
        if not follows:  # its first item decides for the whole list
            self._mirrored = is_right_to_left(TASK.sub("", rest, 1))
        self._open = Piece(
            "", len(self._items), marker, follows_item=follows, mirrored=self._mirrored
        )
        if bare := rest.lstrip():
            self._prose(bare, content + len(rest) - len(bare))

    def _begin(self, items: tuple[tuple[int, str], ...], language: str | None = None) -> None:
        """Open a piece. If an item has only its marker so far, this is that item's content."""
        if self._open and self._open.marker and not self._lines and items == self._items:
            if language is not None:
                self._open = self._open._replace(language=language)
            return
        self._finish()
        self._items = items
        self._open = Piece(
            depth=len(items), language=language, mirrored=bool(items) and self._mirrored
        )

    def _cut(self, *, broken: bool = False) -> None:
        """Go on with the same block in a new piece."""
        piece = self._open or Piece()
        table = piece.table if piece.language is not None else piece.table or self._table()
        self._finish(last=False)
        self._open = piece._replace(marker="", table=table, first=False, broken=broken)

    def _table(self) -> str:
        for number, line in enumerate(self._lines[1:]):
            if _TABLE_RULE.match(line):
                return "\n".join(self._lines[number:])
        return ""

    def _ends_in_heading(self) -> bool:
        return bool(_HEADING.match(self._lines[-1]))

    def _add(self, line: str) -> None:
        self._lines.append(line)
        self._size += len(line)

    def _finish(self, *, last: bool = True, closed: bool = False) -> None:
        if piece := self._open:
            self.finished.append(
                piece._replace(text="\n".join(self._lines), last=last, closed=closed)
            )
        self._open, self._lines, self._size = None, [], 0


def whole_code(pieces: list[Piece], index: int) -> str:
    """All the code of the fenced block that a piece belongs to."""
    while not pieces[index].first:
        index -= 1
    parts = [pieces[index].text]
    while not pieces[index].last:
        index += 1
        parts += ["" if pieces[index].broken else "\n", pieces[index].text]
    return "".join(parts)


def _interrupts(item: re.Match[str]) -> bool:
    return item[1][:-1] in ("", "1") and bool(item.string[item.end() :].strip())


def is_balanced(code: str) -> bool:
    """Whether code seems to end outside any string or comment, so a lexer can start afresh."""
    quotes = any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
    return not quotes and code.rfind("/*") <= code.rfind("*/")
