"""Lays out one piece of Markdown."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSize

from desktop_agent.ui.chat.code import draw_code
from desktop_agent.ui.chat.display_list import DisplayList, PlacedText
from desktop_agent.ui.chat.markdown_parser import paragraphs_of, parse, runs_of
from desktop_agent.ui.chat.markdown_splitter import TASK, Piece
from desktop_agent.ui.chat.markdown_table import draw_table, rows_of, table_needs
from desktop_agent.ui.chat.paragraph import BODY, Runs, TextStyle, layout_text
from desktop_agent.ui.chat.pictures import draw_media, workspace_picture
from desktop_agent.ui.chat.text import is_right_to_left

if TYPE_CHECKING:
    from markdown_it.token import Token

GAP = 12
ITEM_GAP = 5
INDENT = 26
HEADINGS = {"h1": TextStyle(22, 30, weight=600), "h2": TextStyle(18, 26, weight=600)}
MINOR_HEADING = TextStyle(15, 24, weight=600)
FORMULA = TextStyle(17, 30)
PICTURE = QSize(640, 420)  # at most


def draw_piece(piece: Piece, defined: dict[str, str], opening: bool, display: DisplayList) -> None:
    """Draw a piece. `opening` is set for the first of a reply, which needs no space above."""
    x = min(piece.depth * INDENT, display.width // 2)
    if piece.first and not opening:
        display.height += ITEM_GAP if piece.follows_item else GAP - 4 if piece.depth else GAP
    text, marker = piece.text, piece.marker
    if marker:
        task = TASK.match(text) if piece.language is None else None
        text, marker = (text[task.end() :], f"{marker} [{task[1]}]") if task else (text, marker)
        _marker(display, task[1] if task else marker, x, piece.depth, piece.mirrored)
    top, mirrored = display.height, piece.mirrored
    if piece.language is not None:
        if mirrored:  # its marker alone: code runs from left to right
            display.mirror()
        draw_code(display, piece, 0 if mirrored else x)
    else:
        if piece.table and table_needs(piece.table):
            text = "\n".join([*piece.table.split("\n")[:2], text])
        if not piece.depth and (piece.table or text).lstrip().startswith((">", "|")):
            mirrored = is_right_to_left(piece.table or text)
        _TokenWriter(display, piece, x, opening, mirrored).write(iter(parse(text, defined)))
        if mirrored:
            display.mirror()
    if marker:
        display.height = max(display.height, top + BODY.leading)
    if marker and display.texts:
        lead = f"{'  ' * (piece.depth - 1)}{marker} "
        display.texts[0] = display.texts[0]._replace(separator="\n", marker=lead)


class _TokenWriter:
    def __init__(
        self, display: DisplayList, piece: Piece, x: int, opening: bool, mirrored: bool
    ) -> None:
        self._mirrored = mirrored
        self._lead = ""  # the marker of an item in a quotation, until its text comes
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
                    draw_table(display, rows_of(tokens), self._piece, self._x, self._mirrored)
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
                marker = "-" if number is None else f"{number}."
                _marker(display, marker, self._x, len(self._numbers), self._mirrored)
                self._lead = f"{'  ' * (len(self._numbers) - 1)}{marker} "
                self._numbers[-1] = None if number is None else number + 1
            case "list_item_close":
                self._x -= INDENT

    def _paragraph(self, runs: Runs, text_style: TextStyle) -> None:
        self._space()
        display, piece = self._sheet, self._piece
        separator = "\n\n" if piece.first or display.texts else " " if piece.broken else "\n"
        indent = INDENT if text_style is FORMULA else 0
        x = self._x + indent
        # In a list, an item in another script still stands beside its bullet.
        align = "mirrored" if self._mirrored else "" if piece.depth or self._numbers else "start"
        paragraph = layout_text(runs, text_style, display.width - x, align)
        separator, lead, self._lead = "\n" if self._lead else separator, self._lead, ""
        display.texts.append(PlacedText(x, display.height, paragraph, separator, lead))
        display.height += paragraph.height

    def _space(self, then: int = GAP) -> None:
        self._sheet.height += self._gap
        self._gap = then


def _marker(display: DisplayList, marker: str, x: int, depth: int, mirrored: bool) -> None:
    """Draw a bullet, a number, or the box of a task (" " or "x") to the left of x."""
    y = display.height
    if marker == " ":
        display.box(QRectF(x - 23, y + 4, 15, 15), "window", "faint", 4)
    elif marker in ("x", "X"):
        display.box(QRectF(x - 23, y + 4, 15, 15), "accent", radius=4)
        display.icon("check", "on_accent", x - 21, y + 6, 11)
    elif marker[0].isdigit():
        text, align = (f"\u200f{marker}", "") if mirrored else (marker, "right")
        display.label(layout_text(text, BODY._replace(color="muted"), 200, align), x - 207, y)
    else:
        fill, border = ("muted", "") if depth % 2 else ("window", "muted")
        display.box(QRectF(x - 17, y + 10, 5, 5), fill, border, 3)
