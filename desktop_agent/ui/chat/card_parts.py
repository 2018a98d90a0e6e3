"""How the parts of a card are drawn."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QRectF, QSize

from desktop_agent.app.diff_wording import DiffLine
from desktop_agent.app.output_tail import OutputLine, clipped
from desktop_agent.core.text import inert, visible
from desktop_agent.ui.chat.diff import line_background
from desktop_agent.ui.chat.display_list import (
    BUTTON_HEIGHT,
    Block,
    Control,
    DisplayList,
    guess_height,
)
from desktop_agent.ui.chat.paragraph import LABEL, OUTPUT, SMALL, layout_text
from desktop_agent.ui.chat.pictures import draw_media

T = TypeVar("T")

PADDING = 14


def progress_bar(done: int, total: int, display: DisplayList) -> None:
    track = QRectF(PADDING, display.height, display.width - 2 * PADDING, 4)
    display.box(track, "hover", radius=2)
    display.box(
        QRectF(PADDING, display.height, track.width() * done / total, 4), "accent", radius=2
    )
    display.height += 16


def in_frame(parts: Sequence[Block]) -> list[Block]:
    """The blocks, drawn as one card."""
    return [
        Block(partial(_framed, part, part is parts[0], part is parts[-1]), part.source, part.height)
        for part in parts
    ]


def _framed(part: Block, first: bool, last: bool, display: DisplayList) -> None:
    top = display.height = 8 if first else 0
    part.draw(display)
    display.panel(0, top, "surface", first=first, last=last)


def block(draw: Callable[[DisplayList], None], lines: Sequence[str]) -> Block:
    source = "\n".join(lines)
    return Block(draw, source, guess_height(source) * 3 // 4)


def batches(lines: Sequence[T], text: Callable[[T], str]) -> Iterator[Sequence[T]]:
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(text(line)) + 100
        if size > 4_000 or end == len(lines):
            yield lines[start:end]
            start, size = end, 0


def space(display: DisplayList) -> None:
    display.height += 8


def divider(display: DisplayList) -> None:
    display.rule(0, display.width, display.height)
    display.height += 9


def button(control: Control, display: DisplayList) -> None:
    display.buttons([control], 5, display.height + 2)
    display.height += 28


def footnote(text: str, display: DisplayList) -> None:
    display.height += 4
    display.write(text, SMALL, PADDING, display.width - 2 * PADDING)


def command_lines(lines: Sequence[str], whole: str, display: DisplayList) -> None:
    """Draw lines of a command. With the first lines, `whole` is the command for Copy."""
    if whole:
        display.label(
            layout_text("$", OUTPUT._replace(color="accent"), 20), PADDING, display.height + 4
        )
        copy = Control("copy", "Copy command", "copy", value=whole)
        display.buttons([copy], display.width - 5, display.height, leftwards=True)
        display.height += 4
    for line in lines:
        display.write(visible(line), OUTPUT, PADDING + 15, display.width - 2 * PADDING - 37)
    display.height = max(display.height, BUTTON_HEIGHT if whole else 0)


def output_lines(lines: Sequence[OutputLine], prose: bool, display: DisplayList) -> None:
    for text, stderr in lines:
        top, text_style = display.height, LABEL if prose else OUTPUT
        text_style = text_style._replace(color="warning" if stderr else "muted")
        line = display.write(inert(text), text_style, PADDING, display.width - 2 * PADDING)
        if stderr:
            display.box(QRectF(6, top, 2, line.height), "warning")


def diff_blocks(lines: Sequence[DiffLine]) -> Iterator[Block]:
    for batch in batches(lines, lambda line: line[0]):
        yield block(partial(_diff, batch), [text for text, _ in batch])


def _diff(lines: Sequence[DiffLine], display: DisplayList) -> None:
    for text, color in lines:
        top, text_style = display.height, OUTPUT._replace(color=color, leading=20)
        line = display.write(
            visible(clipped(text)), text_style, PADDING, display.width - 2 * PADDING
        )
        if background := line_background(color):
            display.box(QRectF(1, top, display.width - 2, line.height), background)


def warning(text: str, x: int, display: DisplayList) -> None:
    display.height += 4
    display.icon("triangle-alert", "warning", x, display.height + 2, 13)
    display.write(text, SMALL._replace(color="warning"), x + 18, display.width - x - 26)
    display.height += 4


def media(path: str, display: DisplayList) -> None:
    name = visible(os.path.basename(path))
    controls = [
        Control("media", f"Open {name} in its app", "external-link", "Open", path),
        Control("save", f"Save a copy of {name}", "download", "Save", path),
    ]
    rect = draw_media(display, path, PADDING, QSize(min(480, display.width - 2 * PADDING), 360))
    if rect.right() + 150 < display.width:
        display.buttons(controls, rect.right() + 8, rect.bottom() - min(36, rect.height() - 2))
        display.height += rect.height() + PADDING
    else:
        display.buttons(controls, 5, rect.bottom() + 5)
        display.height += rect.height() + 36
