"""Draws how a document changes: passages, cells, tables, and pictures side by side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QImage

from desktop_agent.app import document_wording as wording
from desktop_agent.app.file_cards import first_edits
from desktop_agent.core.documents import CellEdit, Edit, PictureEdit, Span, Table, TextEdit
from desktop_agent.core.text import visible
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat import card_parts
from desktop_agent.ui.chat.card_parts import PADDING
from desktop_agent.ui.chat.display_list import Block, DisplayList, one_line
from desktop_agent.ui.chat.paragraph import LABEL, SMALL, Run, TextStyle, layout_text

PASSAGE = TextStyle(14, 22)
_ROW = 24
_TALLEST, _TALLEST_ON_CARD = 270, 140  # of a picture; an upright page gets twice that


@lru_cache(8)
def decoded(data: bytes) -> QImage:
    return QImage.fromData(data)


def document_blocks(change: Change, most: int | None = None) -> Iterator[Block]:
    """Its warnings, then its edits. With `most`, only the first, and the first picture."""
    for warning in wording.warnings(change):
        yield Block(partial(_warning, warning), warning)
    if note := wording.note(change):
        yield Block(partial(card_parts.footnote, note), note)
    if not (diff := change.document):
        return
    above = ""
    for edit in first_edits(diff.edits, most) if most else diff.edits:
        shown = edit
        if isinstance(edit, PictureEdit) and edit.place == above:
            shown = replace(edit, place="")
        above = edit.place if isinstance(edit, TextEdit) else ""
        yield edit_block(shown, _TALLEST_ON_CARD if most else _TALLEST)
    if diff.more and not most:
        yield Block(partial(card_parts.footnote, wording.rest(diff.more)))


def edit_block(edit: Edit, tallest: int = _TALLEST) -> Block:
    return Block(
        partial(_edit, edit, tallest),
        height=tallest if isinstance(edit, PictureEdit | Table) else 50,
    )


def _warning(text: str, display: DisplayList) -> None:
    top, width = display.height + 4, display.width - 2 * PADDING
    display.height = top + 7
    display.icon("triangle-alert", "warning", PADDING + 10, top + 10, 14)
    display.write(text, LABEL._replace(color="warning", weight=500), PADDING + 32, width - 42)
    display.height += 7
    display.box(QRectF(PADDING, top, width, display.height - top), "warning_soft", radius=7)
    display.height += 4


def _edit(edit: Edit, tallest: int, display: DisplayList) -> None:
    width, caption = display.width - 2 * PADDING, wording.caption(edit)
    runs, formulas = tuple(map(_run, wording.spans(edit))), wording.formulas(edit)
    display.height += 5
    if isinstance(edit, CellEdit) and width > 460:  # one line for each, like a ledger
        display.label(one_line(caption, SMALL, width // 2 - 12), PADDING, display.height + 2)
        display.write(runs, PASSAGE, PADDING + width // 2, width // 2)
        if formulas:
            display.write(formulas, SMALL, PADDING + width // 2, width // 2)
        return
    if caption:
        display.write(caption, SMALL._replace(weight=500), PADDING, width)
    if runs:
        display.write(runs, PASSAGE, PADDING, width)
    if formulas:
        display.write(formulas, SMALL, PADDING, width)
    if isinstance(edit, Table):
        _table(edit, display)
    elif isinstance(edit, PictureEdit):
        _pictures(edit, tallest, display)
    display.height += 5


def _run(span: Span) -> Run:
    # Struck or bold as well, so that colour is never the only sign.
    if span.mark == "removed":
        return Run(span.text, "danger", struck=True)
    return Run(span.text, "success", bold=True) if span.mark else Run(span.text)


def _table(table: Table, display: DisplayList) -> None:
    if not table.rows:
        return
    columns = len(table.rows[0])
    width = min(160, (display.width - 2 * PADDING) // columns)
    display.height += 4
    whole = QRectF(PADDING, display.height, width * columns, _ROW * len(table.rows))
    display.box(whole, "surface", "border", 5)
    for y, row in enumerate(table.rows):
        style = SMALL._replace(color="text", weight=400 if y else 600)
        for x, text in enumerate(row):
            words = one_line(visible(text), style, width - 14)
            display.label(words, PADDING + 8 + x * width, display.height + 3)
        if y:
            display.rule(PADDING, width * columns, display.height)
        display.height += _ROW


def _pictures(edit: PictureEdit, tallest: int, display: DisplayList) -> None:
    sides = (wording.BEFORE, edit.old_image), (wording.AFTER, edit.new_image)
    shown = [(word, decoded(data)) for word, data in sides if data]
    both, left, bottom = len(shown) > 1, PADDING, display.height
    width = (display.width - 2 * PADDING - 12 * both) // max(len(shown), 1)
    top = display.height + (24 if both else 4)
    for word, image in shown:
        room = QSize(width, tallest * (2 if image.height() > image.width() else 1))
        size = image.size().scaled(room.boundedTo(image.size()), Qt.AspectRatioMode.KeepAspectRatio)
        if both:
            display.label(layout_text(word, SMALL, width), left, top - 21)
        display.image(image, QRect(left, top, size.width(), size.height()))
        left, bottom = left + size.width() + 12, max(bottom, top + size.height())
    display.height = bottom
