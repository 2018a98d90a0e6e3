"""How the parts of a card are drawn."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QRect, QRectF, QSize

from desktop_agent.core.text import inert, visible
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat.diff import DiffLine, diff_counts, line_background
from desktop_agent.ui.chat.display_list import (
    BUTTON_HEIGHT,
    Block,
    Control,
    Sheet,
    guess_height,
    one_line,
)
from desktop_agent.ui.chat.paragraph import LABEL, OUTPUT, SMALL, Run, Runs, shape
from desktop_agent.ui.chat.pictures import draw_media
from desktop_agent.ui.chat.text import OutputLine, clipped

T = TypeVar("T")

PADDING = 14
MARKS = {
    "created": ("New", "success"),
    "modified": ("Edited", "muted"),
    "moved": ("Moved", "muted"),
    "deleted": ("Deleted", "danger"),
}


def bar(done: int, total: int, sheet: Sheet) -> None:
    track = QRectF(PADDING, sheet.height, sheet.width - 2 * PADDING, 4)
    sheet.box(track, "hover", radius=2)
    sheet.box(QRectF(PADDING, sheet.height, track.width() * done / total, 4), "accent", radius=2)
    sheet.height += 16


def framed(part: Block, first: bool, last: bool, sheet: Sheet) -> None:
    top = sheet.height = 8 if first else 0
    part.draw(sheet)
    sheet.panel(0, top, "surface", first=first, last=last)


def block(draw: Callable[[Sheet], None], lines: Sequence[str]) -> Block:
    source = "\n".join(lines)
    return Block(draw, source, guess_height(source) * 3 // 4)


def batches(lines: Sequence[T], text: Callable[[T], str]) -> Iterator[Sequence[T]]:
    start = size = 0
    for end, line in enumerate(lines, 1):
        size += len(text(line)) + 100
        if size > 4_000 or end == len(lines):
            yield lines[start:end]
            start, size = end, 0


def space(sheet: Sheet) -> None:
    sheet.height += 8


def divider(sheet: Sheet) -> None:
    sheet.rule(0, sheet.width, sheet.height)
    sheet.height += 9


def button(control: Control, sheet: Sheet) -> None:
    sheet.buttons([control], 5, sheet.height + 2)
    sheet.height += 28


def aside(text: str, sheet: Sheet) -> None:
    sheet.height += 4
    sheet.write(text, SMALL, PADDING, sheet.width - 2 * PADDING)


def command_lines(lines: Sequence[str], whole: str, sheet: Sheet) -> None:
    """The first lines come with the `whole` command, to copy."""
    if whole:
        sheet.label(shape("$", OUTPUT._replace(color="accent"), 20), PADDING, sheet.height + 4)
        copy = Control("copy", "Copy command", "copy", value=whole)
        sheet.buttons([copy], sheet.width - 5, sheet.height, leftwards=True)
        sheet.height += 4
    for line in lines:
        sheet.write(visible(line), OUTPUT, PADDING + 15, sheet.width - 2 * PADDING - 37)
    sheet.height = max(sheet.height, BUTTON_HEIGHT if whole else 0)


def output_lines(lines: Sequence[OutputLine], sheet: Sheet) -> None:
    for text, stderr in lines:
        top, face = sheet.height, OUTPUT._replace(color="warning" if stderr else "muted")
        line = sheet.write(inert(text), face, PADDING, sheet.width - 2 * PADDING)
        if stderr:
            sheet.box(QRectF(6, top, 2, line.height), "warning")


def diff_blocks(lines: Sequence[DiffLine]) -> Iterator[Block]:
    for batch in batches(lines, lambda line: line[0]):
        yield block(partial(_diff, batch), [text for text, _ in batch])


def _diff(lines: Sequence[DiffLine], sheet: Sheet) -> None:
    for text, color in lines:
        top, face = sheet.height, OUTPUT._replace(color=color, leading=20)
        line = sheet.write(visible(clipped(text)), face, PADDING, sheet.width - 2 * PADDING)
        if background := line_background(color):
            sheet.box(QRectF(1, top, sheet.width - 2, line.height), background)


def changed_file(change: Change, unfolded: bool, sheet: Sheet) -> None:
    top, end = sheet.height, sheet.width - PADDING
    word, color = MARKS[change.kind]
    sheet.label(shape(word, SMALL._replace(color=color), 100), PADDING, top + 4)
    if change.diff:
        label = f"{'Hide' if unfolded else 'Show'} changes to {change.path}"
        toggle = Control("toggle", label, value=f"file {change.path}", kind="area")
        sheet.place(toggle, QRect(0, top, sheet.width, 26))
        sheet.icon("chevron-down" if unfolded else "chevron-right", "muted", end - 13, top + 6, 14)
        added, removed = diff_counts(change.diff)
        counts: Runs = (Run(f"+{added}", "success"), Run(f" −{removed}", "danger"))
        numbers = shape(counts, SMALL, 200)
        end -= numbers.width + 20
        sheet.label(numbers, end, top + 4)
    path = change.path + ("/" if change.folder else "")
    name = f"{change.moved_from}  →  {path}" if change.moved_from else path
    sheet.label(one_line(visible(name), LABEL, end - 84, middle=True), 74, top + 3)
    sheet.height += 26


def doubt(what: str, x: int, sheet: Sheet) -> None:
    sheet.icon("triangle-alert", "warning", x, sheet.height + 2, 13)
    warning = SMALL._replace(color="warning")
    sheet.write(f"{what} may be someone else's", warning, x + 18, sheet.width - x - 26)
    sheet.height += 4


def media(path: str, sheet: Sheet) -> None:
    name = visible(os.path.basename(path))
    controls = [
        Control("media", f"Open {name} in its app", "external-link", "Open", path),
        Control("save", f"Save a copy of {name}", "download", "Save", path),
    ]
    rect = draw_media(sheet, path, PADDING, QSize(min(480, sheet.width - 2 * PADDING), 360))
    if rect.right() + 150 < sheet.width:
        sheet.buttons(controls, rect.right() + 8, rect.bottom() - min(36, rect.height() - 2))
        sheet.height += rect.height() + PADDING
    else:
        sheet.buttons(controls, 5, rect.bottom() + 5)
        sheet.height += rect.height() + 36
