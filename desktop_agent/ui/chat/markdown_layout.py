"""Lays out one piece of Markdown."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSize

from desktop_agent.ui.chat.code import draw_code
from desktop_agent.ui.chat.display_list import DisplayList, PlacedText
from desktop_agent.ui.chat.markdown_parser import cell_of, paragraphs_of, parse, runs_of
from desktop_agent.ui.chat.markdown_splitter import Piece
from desktop_agent.ui.chat.paragraph import BODY, Run, Runs, TextStyle, layout_text
from desktop_agent.ui.chat.pictures import draw_media, workspace_picture

if TYPE_CHECKING:
    from markdown_it.token import Token

GAP = 12
ITEM_GAP = 5
INDENT = 26
HEADINGS = {"h1": TextStyle(22, 30, weight=600), "h2": TextStyle(18, 26, weight=600)}
MINOR_HEADING = TextStyle(15, 24, weight=600)
FORMULA = TextStyle(17, 30)
CELL = TextStyle(14, 21)
HEAD_CELL = CELL._replace(weight=600)
CELL_PADDING = 12
PICTURE = QSize(640, 420)  # at most
_TASK = re.compile(r"\[([ xX])\] +")

Row = list[tuple[Runs, str]]  # each cell's text and alignment


def draw_piece(piece: Piece, defined: dict[str, str], opening: bool, display: DisplayList) -> None:
    """Draw a piece. `opening` is set for the first of a reply, which needs no space above."""
    x = min(piece.depth * INDENT, display.width // 2)
    if piece.first and not opening:
        display.height += ITEM_GAP if piece.follows_item else GAP - 4 if piece.depth else GAP
    text = piece.text
    if piece.marker:
        task = _TASK.match(text) if piece.language is None else None
        text = text[task.end() :] if task else text
        _marker(display, task[1] if task else piece.marker, x, piece.depth)
    top = display.height
    if piece.language is not None:
        draw_code(display, piece, x)
    else:
        if piece.table and _first_column_bounds(piece.table):
            text = "\n".join([*piece.table.split("\n")[:2], text])
        _TokenWriter(display, piece, x, opening).write(iter(parse(text, defined)))
    if piece.marker:
        display.height = max(display.height, top + BODY.leading)
    if piece.marker and display.texts:
        lead = f"\n{'  ' * (piece.depth - 1)}{piece.marker} "
        display.texts[0] = display.texts[0]._replace(separator=lead)


class _TokenWriter:
    def __init__(self, display: DisplayList, piece: Piece, x: int, opening: bool) -> None:
        self._sheet = display
        self._piece = piece
        self._x = x
        self._opening = opening
        self._gap = 0  # owed before whatever comes next
        self._quotes: list[int] = []  # where each open quote began
        self._numbers: list[int | None] = []  # the next number of each open list

    def write(self, tokens: "Iterator[Token]") -> None:
        display = self._sheet
        for token in tokens:
            match token.type:
                case "paragraph_open":
                    text_style = BODY._replace(color="muted") if self._quotes else BODY
                    paths = self._take_pictures(inline := next(tokens))
                    for runs, formula in paragraphs_of(inline):
                        self._paragraph(runs, FORMULA if formula else text_style)
                    for path in paths:
                        self._space()
                        room = QSize(
                            min(display.width - self._x, PICTURE.width()), PICTURE.height()
                        )
                        display.height += draw_media(display, path, self._x, room).height()
                case "heading_open":
                    self._gap += 0 if self._opening else 8
                    self._paragraph(runs_of(next(tokens)), HEADINGS.get(token.tag, MINOR_HEADING))
                    self._gap = 6
                case "fence" | "code_block":
                    self._space()
                    code = Piece(token.content.rstrip("\n"), language=token.info.strip().lower())
                    draw_code(display, code, self._x, nested=True)
                case "hr":
                    self._space()
                    display.rule(self._x, display.width - self._x, display.height + 8)
                    display.height += 17
                case "table_open":
                    self._space()
                    _table(display, _rows(tokens), self._piece, self._x)
                case _:
                    self._container(token)

    def _take_pictures(self, inline: "Token") -> list[str]:
        """Remove a paragraph's pictures that are files of the workspace, and return their paths."""
        paths, rest = [], []
        for token in inline.children or ():
            address = str(token.attrs["src"]) if token.type == "image" else ""
            if address and (path := workspace_picture(address, self._sheet.workspace)):
                paths.append(path)
            else:
                rest.append(token)
        inline.children = rest
        return paths

    def _container(self, token: "Token") -> None:
        display = self._sheet
        match token.type:
            case "blockquote_open":
                self._space(then=0)
                self._quotes.append(display.height)
                self._x += 18
            case "blockquote_close":
                self._x -= 18
                top = self._quotes.pop()
                display.box(QRectF(self._x, top, 3, display.height - top), "outline", radius=1)
            case "bullet_list_open":
                self._numbers.append(None)
            case "ordered_list_open":
                self._numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                self._numbers.pop()
            case "list_item_open":
                self._gap = min(self._gap, ITEM_GAP)
                self._space(then=0)
                self._x += INDENT
                number = self._numbers[-1]
                _marker(
                    display, "-" if number is None else f"{number}.", self._x, len(self._numbers)
                )
                self._numbers[-1] = None if number is None else number + 1
            case "list_item_close":
                self._x -= INDENT

    def _paragraph(self, runs: Runs, text_style: TextStyle) -> None:
        self._space()
        display, piece = self._sheet, self._piece
        separator = "\n\n" if piece.first or display.texts else " " if piece.broken else "\n"
        indent = INDENT if text_style is FORMULA else 0
        display.write(
            runs, text_style, self._x + indent, display.width - self._x - indent, separator
        )

    def _space(self, then: int = GAP) -> None:
        self._sheet.height += self._gap
        self._gap = then


def _marker(display: DisplayList, marker: str, x: int, depth: int) -> None:
    """Draw a bullet, a number, or the box of a task (" " or "x") to the left of x."""
    y = display.height
    if marker == " ":
        display.box(QRectF(x - 23, y + 4, 15, 15), "window", "faint", 4)
    elif marker in ("x", "X"):
        display.box(QRectF(x - 23, y + 4, 15, 15), "accent", radius=4)
        display.icon("check", "on_accent", x - 21, y + 6, 11)
    elif marker[0].isdigit():
        number = layout_text(marker, BODY._replace(color="muted"), 200)
        display.label(number, x - 7 - number.width, y)
    else:
        fill, border = ("muted", "") if depth % 2 else ("window", "muted")
        display.box(QRectF(x - 17, y + 10, 5, 5), fill, border, 3)


def _rows(tokens: "Iterator[Token]") -> list[Row]:
    rows: list[Row] = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            align = str(token.attrs.get("style", "")).removeprefix("text-align:")
            rows[-1].append((cell_of(next(tokens)), align))
    return rows


def _table(display: DisplayList, rows: list[Row], piece: Piece, x: int) -> None:
    continued = bool(piece.table) and not display.texts
    # Every piece of a long table takes its columns from the first, so that they line up.
    needs = _first_column_bounds(piece.table) if continued else _column_bounds(rows)
    widths = _widths(
        needs if len(needs) == len(rows[0]) else _column_bounds(rows), display.width - x
    )
    top = display.height
    for number, row in enumerate(rows[continued:], continued):
        if number:
            display.rule(x, display.width - x, display.height)
        left, tallest = x, 0
        for (runs, align), width in zip(row, widths, strict=True):
            padding = min(CELL_PADDING, width // 8)
            cell = layout_text(runs, CELL if number else HEAD_CELL, width - 2 * padding, align)
            separator = "\t" if left > x else "\n" if number else "\n\n"
            display.texts.append(PlacedText(left + padding, display.height + 8, cell, separator))
            left, tallest = left + width, max(tallest, cell.height)
        display.height += tallest + 16
        if not number:
            head = QRectF(x + 1, top + 1, display.width - x - 2, display.height - top - 2)
            display.box(head, "code", radius=9)
            if len(rows) > 1:
                display.box(head.adjusted(0, 16, 0, 1), "code")
    display.panel(x, top, "window", first=not continued, last=piece.last)


@lru_cache(maxsize=8)
def _first_column_bounds(table: str) -> list[tuple[int, int]]:
    return _column_bounds(_rows(iter(parse(table, {}))))


def _column_bounds(rows: list[Row]) -> list[tuple[int, int]]:
    """For each column, the width that keeps its words whole, and the width that wraps nothing."""
    needs = []
    for column in zip(*rows, strict=True):
        texts = ["".join(run.text for run in runs) for runs, _ in column]
        word = max((word for text in texts for word in text.split()), key=len, default="")
        least, most = (
            layout_text((Run(text),), HEAD_CELL, 10_000).width + 2 * CELL_PADDING + 8
            for text in (word[:24], max(texts, key=len)[:80])
        )
        needs.append((most if most < 100 else least, max(least, most)))
    return needs


def _widths(needs: list[tuple[int, int]], room: int) -> list[int]:
    least, most = (sum(side) for side in zip(*needs, strict=True))
    if most <= room:
        return [high * room // most for _, high in needs]
    if least >= room:
        return [max(1, low * room // least) for low, _ in needs]
    return [low + (high - low) * (room - least) // (most - least) for low, high in needs]
