"""A file that a request made or edited, as a card: a thumbnail, its buttons, and what is new."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt

from desktop_agent.app import change_wording
from desktop_agent.app.diff_wording import diff_lines
from desktop_agent.app.file_cards import SEE_ALL, SHOWN_EDITS, facts, first_edits
from desktop_agent.core.documents import PictureEdit, format_of
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat import card_parts
from desktop_agent.ui.chat.card_parts import PADDING
from desktop_agent.ui.chat.display_list import Block, Control, DisplayList, one_line
from desktop_agent.ui.chat.document_diff import decoded, document_blocks, edit_block
from desktop_agent.ui.chat.paragraph import LABEL, SMALL

_THUMBNAIL = QSize(104, 78)
_TEXT_X = PADDING + _THUMBNAIL.width() + 14


def file_blocks(
    change: Change, root: str, request: str, key: str, *, unfolded: bool, drawn: bool = False
) -> Iterator[Block]:
    """`key` is the fold of a text's diff. `drawn` says that the reply itself shows the picture."""
    yield Block(partial(_head, change, root, key, unfolded), change.path, _THUMBNAIL.height() + 12)
    if not change.is_document:
        yield from card_parts.diff_blocks(list(diff_lines(change.diff))) if unfolded else ()
        return
    edits, more = (change.document.edits, change.document.more) if change.document else ((), 1)
    if change.kind != "created" or (change.document and change.document.problem):
        yield from document_blocks(change, SHOWN_EDITS) if change.document else ()
        if more or len(edits) > len(first_edits(edits, SHOWN_EDITS)):
            words = SEE_ALL
            yield Block(
                partial(card_parts.button, Control("changes", words, "eye", words, request))
            )
    elif format_of(change.path) in ("workbook", "picture") and not drawn:
        charts = (edit for edit in edits if isinstance(edit, PictureEdit))
        yield from (edit_block(PictureEdit("", new_image=edit.new_image)) for edit in charts)


def _head(change: Change, root: str, key: str, unfolded: bool, display: DisplayList) -> None:
    top, room = display.height + 6, display.width - _TEXT_X - PADDING
    path, (_, name, place) = (
        change_wording.whole(change.path, root),
        change_wording.words(change, root),
    )
    _thumbnail(change, QRect(QPoint(PADDING, top), _THUMBNAIL), display)
    title = one_line(name, LABEL._replace(weight=600), room, middle=True)
    display.label(title, _TEXT_X, top + 1)
    if (rest := room - title.width - 10) > 40:
        display.label(
            one_line(place, SMALL, rest, middle=True), _TEXT_X + title.width + 10, top + 2
        )
    display.label(one_line(facts(change), SMALL, room), _TEXT_X, top + 23)
    if "view" in display.offered:
        handle = Control("view", f"Look at {name}, or drag it out", value=path, kind="file")
        display.place(handle, QRect(QPoint(PADDING, top), _THUMBNAIL))
    roomy = room > 300
    controls = [
        Control("media", f"Open {name} in its app", "external-link", "Open", path, "outlined"),
        Control(
            "reveal", f"Show {name} in its folder", "folder-open", "Show in folder" * roomy, path
        ),
    ]
    if change.diff and not change.is_document:
        verb, arrow = ("Hide", "chevron-up") if unfolded else ("Show", "chevron-down")
        label = f"{verb} changes to {name}"
        controls.append(Control("toggle", label, arrow, f"{verb} text" * roomy, key))
    display.buttons(controls, _TEXT_X, top + 50)
    display.height = top + _THUMBNAIL.height() + 6


def _thumbnail(change: Change, box: QRect, display: DisplayList) -> None:
    if not (change.document and change.document.thumbnail):
        display.box(QRectF(box), "accent_soft", radius=8)
        glyph = "image" if format_of(change.path) == "picture" else "file-text"
        display.icon(glyph, "accent", box.center().x() - 13, box.center().y() - 13, 28)
        return
    image = decoded(change.document.thumbnail)
    # The top of a page says more than the whole of it at this size.
    top = image.copy(0, 0, image.width(), min(image.height(), image.width() * 3 // 4))
    place = QRect(box.topLeft(), top.size().scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio))
    place.moveCenter(box.center())
    display.box(QRectF(box), "raised", radius=4)
    display.image(top, place)
