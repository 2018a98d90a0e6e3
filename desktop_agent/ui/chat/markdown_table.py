"""Lays out a Markdown table. No word or number is broken: one that is too wide comes in bands."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import nlargest
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QRectF

from desktop_agent.app.table_bands import bands, unbreakable
from desktop_agent.ui.chat.display_list import DisplayList, PlacedText
from desktop_agent.ui.chat.markdown_parser import cell_of, parse
from desktop_agent.ui.chat.markdown_splitter import Piece
from desktop_agent.ui.chat.paragraph import Run, Runs, TextStyle, layout_text

if TYPE_CHECKING:
    from markdown_it.token import Token

CELL = TextStyle(14, 21)
HEAD_CELL = CELL._replace(weight=600)
PADDING, TIGHT_PADDING = 12, 5
BAND_GAP = 10

Row = list[tuple[Runs, str]]  # each cell's text and alignment


class Need(NamedTuple):
    """The widths of a column's text."""

    least: int  # that keeps its words whole
    most: int  # that wraps nothing


def rows_of(tokens: "Iterator[Token]") -> list[Row]:
    rows: list[Row] = []
    for token in takewhile(lambda token: token.type != "table_close", tokens):
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            align = str(token.attrs.get("style", "")).removeprefix("text-align:")
            rows[-1].append((cell_of(next(tokens)), align))
    return rows


@lru_cache(maxsize=8)
def table_needs(table: str) -> list[Need]:
    return _needs(rows_of(iter(parse(table, {}))))


def draw_table(display: DisplayList, rows: list[Row], piece: Piece, x: int, mirrored: bool) -> None:
    continued, room = bool(piece.table) and not display.texts, display.width - x
    needs = _needs(rows)
    if continued and len(first := table_needs(piece.table)) == len(needs):
        # Every piece of a long table takes its columns from the first, so that they line up.
        pairs = zip(first, needs, strict=True)
        needs = [Need(max(a.least, b.least), max(a.most, b.least)) for a, b in pairs]
    parts = bands([need.least + 2 * TIGHT_PADDING for need in needs], room)
    if banded := len(parts) > 1:
        parts = bands([need.least + 2 * PADDING for need in needs], room)
    joined = continued and not banded  # it goes on from the piece above, with no heading
    cells: dict[tuple[int, int], PlacedText] = {}
    for band in parts:
        display.height += BAND_GAP if cells or (continued and banded) else 0
        top, (widths, padding) = display.height, _widths([needs[at] for at in band], room)
        for number, row in enumerate(rows[joined:], joined):
            if number:
                display.rule(x, room, display.height)
            left, tallest = x, 0
            for at, width in zip(band, widths, strict=True):
                runs, align = row[at]
                style, align = CELL if number else HEAD_CELL, align or "right" * mirrored
                cell = layout_text(runs, style, width - 2 * padding, align)
                if (number, at) in cells or (continued and not number):  # it is only repeated
                    display.label(cell, left + padding, display.height + 8)
                else:
                    separator = "\t" if at else "\n" if number else "\n\n"
                    cells[number, at] = PlacedText(
                        left + padding, display.height + 8, cell, separator
                    )
                left, tallest = left + width, max(tallest, cell.height)
            display.height += tallest + 16
            if not number:
                head = QRectF(x + 1, top + 1, room - 2, display.height - top - 2)
                display.box(head, "code", radius=9)
                if len(rows) > 1:
                    display.box(head.adjusted(0, 16, 0, 1), "code")
        display.panel(x, top, "window", first=not joined, last=piece.last or banded)
    display.texts += (cells[place] for place in sorted(cells))  # so that whole rows are copied


def _needs(rows: list[Row]) -> list[Need]:
    needs = []
    for column in zip(*rows, strict=True):
        texts = ["".join(run.text for run in runs) for runs, _ in column]
        code = any(run.code for runs, _ in column for run in runs)
        least = _widest((word for text in texts for word in unbreakable(text)), code)
        most = max(least, _widest((text[:80] for text in texts), code))
        needs.append(Need(most if most < 70 else least, most))
    return needs


def _widest(texts: Iterable[str], code: bool) -> int:
    """Of the longest few, since the longest is not always the widest."""
    runs = (Run(text, code=mono) for text in nlargest(3, texts, len) for mono in {False, code})
    return max((layout_text((run,), HEAD_CELL, 10_000).width for run in runs), default=0) + 2


def _widths(needs: Sequence[Need], room: int) -> tuple[list[int], int]:
    """The width of each column, and the padding that is part of it."""
    least, most = (sum(side) for side in zip(*needs, strict=True))
    padding = max(TIGHT_PADDING, min(PADDING, (room - least) // (2 * len(needs))))
    free = room - 2 * padding * len(needs)
    if most <= free:
        texts = [high * free // most for _, high in needs]
    elif least >= free:
        texts = [max(1, low * free // least) for low, _ in needs]
    else:
        texts = [low + (high - low) * (free - least) // (most - least) for low, high in needs]
    return [text + 2 * padding for text in texts], padding
