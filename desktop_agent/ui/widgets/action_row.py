"""One row of an `ActionList`, and how it is painted."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter

from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.icons import icon

ONE_LINE, TWO_LINES = 32, 48
BUTTON = 24
PADDING = 10

Align = Qt.AlignmentFlag


class RowAction(NamedTuple):
    """A button on a row, and an item of its menu. The Delete key triggers "delete"."""

    name: str
    words: str
    glyph: str
    keys: str = ""  # a shortcut, for the current row


class Row(NamedTuple):
    key: Any  # None makes it a heading
    title: str
    detail: str = ""  # a second line
    glyph: str = ""
    color: str = "muted"  # of the glyph
    aside: str = ""  # at the right, where the buttons appear
    mark: str = ""  # an icon at the right
    state: str = ""  # what the icons say, for those who cannot see them
    tip: str = ""
    actions: tuple[RowAction, ...] = ()
    done: bool = False
    menu: tuple[RowAction, ...] = ()  # if it has more than the buttons; the action "more" opens it
    ticks: bool = False  # a click on the glyph is the action "tick"


def button_rects(row: Row, rect: QRect) -> Iterator[tuple[RowAction, QRect]]:
    left = rect.right() - 3 - BUTTON * len(row.actions)
    for number, action in enumerate(row.actions):
        yield (
            action,
            QRect(left + number * BUTTON, rect.center().y() - BUTTON // 2 + 1, BUTTON, BUTTON),
        )


def paint(
    painter: QPainter, row: Row, rect: QRect, pointer: QPoint | None, *, chosen: bool, focused: bool
) -> None:
    """Paint a row. `pointer` is the mouse position, if that is over the row."""
    colors, heading = theme.colors(), row.key is None
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    fill = "" if heading else colors.hover if chosen else colors.raised if pointer else ""
    _paint_background(painter, rect.adjusted(0, 1, 0, -1), fill, colors.accent if focused else "")
    room = rect.adjusted(PADDING, 0, -PADDING, 0)
    if heading:
        font = theme.ui_font(11, QFont.Weight.DemiBold)
        _paint_text(painter, room.adjusted(0, 10, 0, 0), row.title, font, colors.muted)
        return
    if row.glyph:
        icon(row.glyph, row.color).paint(painter, QRect(room.left(), room.top(), 16, room.height()))
        room.setLeft(room.left() + 25)
    if pointer and row.actions:
        for action, place in button_rects(row, rect):
            if under := place.contains(pointer):
                _paint_background(painter, place, colors.border)
            glyph = icon(action.glyph, "text" if under else "muted")
            glyph.paint(painter, place.adjusted(5, 5, -5, -5))
        room.setRight(rect.right() - 6 - BUTTON * len(row.actions))
    else:
        _paint_aside(painter, row, room)
    font = theme.ui_font(13, QFont.Weight.Medium if chosen else QFont.Weight.Normal)
    font.setStrikeOut(row.done)
    if row.detail:
        below = room.adjusted(0, room.height() // 2 + 1, 0, -6)
        troubled = row.color in ("danger", "warning")
        color = getattr(colors, row.color) if troubled else colors.muted
        _paint_text(painter, below, row.detail, theme.ui_font(12), color)
        room.adjust(0, 6, 0, -room.height() // 2)
    _paint_text(painter, room, row.title, font, colors.muted if row.done else colors.text)


def _paint_aside(painter: QPainter, row: Row, room: QRect) -> None:
    """Paint the icon and text at the right, and take their width from `room`."""
    if row.mark:
        icon(row.mark, "muted").paint(
            painter, QRect(room.right() - 12, room.top(), 13, room.height())
        )
        room.setRight(room.right() - 20)
    if row.aside:
        painter.setFont(theme.ui_font(12))
        painter.setPen(QColor(theme.colors().muted))
        words = painter.fontMetrics().elidedText(
            row.aside, Qt.TextElideMode.ElideRight, room.width() * 2 // 3
        )
        painter.drawText(room, Align.AlignRight | Align.AlignVCenter, words)
        room.setRight(room.right() - painter.fontMetrics().horizontalAdvance(words) - 8)


def _paint_background(painter: QPainter, rect: QRect, fill: str, ring: str = "") -> None:
    painter.setPen(QColor(ring or "transparent"))
    painter.setBrush(QColor(fill or "transparent"))
    painter.drawRoundedRect(QRectF(rect).adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)


def _paint_text(painter: QPainter, rect: QRect, text: str, font: QFont, color: str) -> None:
    painter.setFont(font)
    painter.setPen(QColor(color))
    line = " ".join(text[:300].split())
    line = painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, rect.width())
    painter.drawText(rect, Align.AlignLeft | Align.AlignVCenter, line)
