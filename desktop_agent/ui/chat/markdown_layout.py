"""Lays out one piece of Markdown."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF

from desktop_agent.ui.chat.code import draw_code
from desktop_agent.ui.chat.display_list import Sheet, Text
from desktop_agent.ui.chat.markdown_parser import cell_of, paragraphs_of, parse, runs_of
from desktop_agent.ui.chat.markdown_splitter import Piece
from desktop_agent.ui.chat.paragraph import BODY, Face, Run, Runs, shape

if TYPE_CHECKING:
    from markdown_it.token import Token

GAP = 12
ITEM_GAP = 5
INDENT = 26
HEADINGS = {"h1": Face(22, 30, weight=600), "h2": Face(18, 26, weight=600)}
MINOR_HEADING = Face(15, 24, weight=600)
FORMULA = Face(17, 30)
CELL = Face(14, 21)
HEAD_CELL = CELL._replace(weight=600)
CELL_PADDING = 12
_TASK = re.compile(r"\[([ xX])\] +")

Row = list[tuple[Runs, str]]  # each cell's text and alignment


def draw_piece(piece: Piece, defined: dict[str, str], opening: bool, sheet: Sheet) -> None:
    """`opening` is set for the first piece of a reply, which needs no space above."""
    x = min(piece.depth * INDENT, sheet.width // 2)
    if piece.first and not opening:
        sheet.height += ITEM_GAP if piece.follows_item else GAP - 4 if piece.depth else GAP
    text = piece.text
    if piece.marker:
        task = _TASK.match(text) if piece.language is None else None
        text = text[task.end() :] if task else text
        _marker(sheet, task[1] if task else piece.marker, x, piece.depth)
    top = sheet.height
    if piece.language is not None:
        draw_code(sheet, piece, x)
    else:
        if piece.table and _first_needs(piece.table):
            text = "\n".join([*piece.table.split("\n")[:2], text])
        _Writer(sheet, piece, x, opening).write(iter(parse(text, defined)))
    if piece.marker:
        sheet.height = max(sheet.height, top + BODY.leading)
    if piece.marker and sheet.texts:
        lead = f"\n{'  ' * (piece.depth - 1)}{piece.marker} "
        sheet.texts[0] = sheet.texts[0]._replace(separator=lead)


class _Writer:
    def __init__(self, sheet: Sheet, piece: Piece, x: int, opening: bool) -> None:
        self._sheet = sheet
        self._piece = piece
        self._x = x
        self._opening = opening
        self._gap = 0  # owed before whatever comes next
        self._quotes: list[int] = []  # where each open quote began
        self._numbers: list[int | None] = []  # the next number of each open list

    def write(self, tokens: "Iterator[Token]") -> None:
        sheet = self._sheet
        for token in tokens:
            match token.type:
                case "paragraph_open":
                    face = BODY._replace(color="muted") if self._quotes else BODY
                    for runs, formula in paragraphs_of(next(tokens)):
                        self._paragraph(runs, FORMULA if formula else face)
                case "heading_open":
                    self._gap += 0 if self._opening else 8
                    self._paragraph(runs_of(next(tokens)), HEADINGS.get(token.tag, MINOR_HEADING))
                    self._gap = 6
                case "fence" | "code_block":
                    self._space()
                    code = Piece(token.content.rstrip("\n"), language=token.info.strip().lower())
                    draw_code(sheet, code, self._x, nested=True)
                case "hr":
                    self._space()
                    sheet.rule(self._x, sheet.width - self._x, sheet.height + 8)
                    sheet.height += 17
                case "table_open":
                    self._space()
                    _table(sheet, _rows(tokens), self._piece, self._x)
                case _:
                    self._container(token)

    def _container(self, token: "Token") -> None:
        sheet = self._sheet
        match token.type:
            case "blockquote_open":
                self._space(then=0)
                self._quotes.append(sheet.height)
                self._x += 18
            case "blockquote_close":
                self._x -= 18
                top = self._quotes.pop()
                sheet.box(QRectF(self._x, top, 3, sheet.height - top), "outline", radius=1)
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
                _marker(sheet, "-" if number is None else f"{number}.", self._x, len(self._numbers))
                self._numbers[-1] = None if number is None else number + 1
            case "list_item_close":
                self._x -= INDENT

    def _paragraph(self, runs: Runs, face: Face) -> None:
        self._space()
        sheet, piece = self._sheet, self._piece
        separator = "\n\n" if piece.first or sheet.texts else " " if piece.broken else "\n"
        indent = INDENT if face is FORMULA else 0
        sheet.write(runs, face, self._x + indent, sheet.width - self._x - indent, separator)

    def _space(self, then: int = GAP) -> None:
        self._sheet.height += self._gap
        self._gap = then


def _marker(sheet: Sheet, marker: str, x: int, depth: int) -> None:
    """Draw a bullet, a number, or the box of a task (" " or "x") to the left of x."""
    y = sheet.height
    if marker == " ":
        sheet.box(QRectF(x - 23, y + 4, 15, 15), "window", "faint", 4)
    elif marker in ("x", "X"):
        sheet.box(QRectF(x - 23, y + 4, 15, 15), "accent", radius=4)
        sheet.icon("check", "on_accent", x - 21, y + 6, 11)
    elif marker[0].isdigit():
        number = shape(marker, BODY._replace(color="muted"), 200)
        sheet.label(number, x - 7 - number.width, y)
    else:
        fill, border = ("muted", "") if depth % 2 else ("window", "muted")
        sheet.box(QRectF(x - 17, y + 10, 5, 5), fill, border, 3)


def _rows(tokens: "Iterator[Token]") -> list[Row]:
    rows: list[Row] = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            align = str(token.attrs.get("style", "")).removeprefix("text-align:")
            rows[-1].append((cell_of(next(tokens)), align))
    return rows


def _table(sheet: Sheet, rows: list[Row], piece: Piece, x: int) -> None:
    continued = bool(piece.table) and not sheet.texts
    # Every piece of a long table takes its columns from the first, so that they line up.
    needs = _first_needs(piece.table) if continued else _needs(rows)
    widths = _widths(needs if len(needs) == len(rows[0]) else _needs(rows), sheet.width - x)
    top = sheet.height
    for number, row in enumerate(rows[continued:], continued):
        if number:
            sheet.rule(x, sheet.width - x, sheet.height)
        left, tallest = x, 0
        for (runs, align), width in zip(row, widths, strict=True):
            padding = min(CELL_PADDING, width // 8)
            cell = shape(runs, CELL if number else HEAD_CELL, width - 2 * padding, align)
            separator = "\t" if left > x else "\n" if number else "\n\n"
            sheet.texts.append(Text(left + padding, sheet.height + 8, cell, separator))
            left, tallest = left + width, max(tallest, cell.height)
        sheet.height += tallest + 16
        if not number:
            head = QRectF(x + 1, top + 1, sheet.width - x - 2, sheet.height - top - 2)
            sheet.box(head, "code", radius=9)
            if len(rows) > 1:
                sheet.box(head.adjusted(0, 16, 0, 1), "code")
    sheet.panel(x, top, "window", first=not continued, last=piece.last)


@lru_cache(maxsize=8)
def _first_needs(table: str) -> list[tuple[int, int]]:
    return _needs(_rows(iter(parse(table, {}))))


def _needs(rows: list[Row]) -> list[tuple[int, int]]:
    """For each column, the width that keeps its words whole, and the width that wraps nothing."""
    needs = []
    for column in zip(*rows, strict=True):
        texts = ["".join(run.text for run in runs) for runs, _ in column]
        word = max((word for text in texts for word in text.split()), key=len, default="")
        least, most = (
            shape((Run(text),), HEAD_CELL, 10_000).width + 2 * CELL_PADDING + 8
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
