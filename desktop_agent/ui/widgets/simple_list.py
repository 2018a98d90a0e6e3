"""The list widget of the dialogs: one-line rows, quick with many thousands."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QHelpEvent, QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from desktop_agent.core.text import visible
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import plain_tooltip
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.widgets.theme import color

HEIGHT = 30
Index = QModelIndex | QPersistentModelIndex


class SimpleRow(NamedTuple):
    text: str
    note: str = ""  # at the right
    icon: str = ""
    color: str = "muted"  # of the icon and the note
    value: str = ""
    heading: bool = False
    detail: str = ""  # after the text, and fainter


class SimpleList(QListWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.rows: Sequence[SimpleRow] = ()
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_Delegate(self))

    @property
    def current(self) -> SimpleRow | None:
        return self.rows[self.currentRow()] if self.currentRow() >= 0 else None

    def fill(self, rows: Sequence[SimpleRow]) -> None:
        self.setCurrentRow(-1)
        self.clear()
        self.rows = rows
        self.addItems([", ".join(filter(None, (r.text, r.detail, r.note))) for r in rows])
        for number, row in enumerate(rows):
            if row.heading:
                self.item(number).setFlags(Qt.ItemFlag.NoItemFlags)


class _Delegate(QStyledItemDelegate):
    def _row(self, index: Index) -> SimpleRow:
        view = self.parent()
        assert isinstance(view, SimpleList)
        return view.rows[index.row()]

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, HEIGHT)

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        QToolTip.showText(event.globalPos(), plain_tooltip(visible(index.data() or "")), view)
        return True

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, box = self._row(index), option.rect.adjusted(10, 0, -10, 0)
        painter.save()
        selected = option.state & QStyle.StateFlag.State_Selected
        if not row.heading and (selected or option.state & QStyle.StateFlag.State_MouseOver):
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            focused = option.state & QStyle.StateFlag.State_HasFocus
            painter.setPen(color("accent") if focused else Qt.PenStyle.NoPen)
            painter.setBrush(color("accent_soft" if selected else "hover"))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 1.5, -0.5, -1.5), 6, 6)
        if not row.heading:
            if row.icon:
                icon(row.icon, row.color).paint(painter, QRect(box.x(), box.y(), 15, box.height()))
            box.setLeft(box.left() + 24)
        painter.setFont(theme.ui_font(12))
        note = box.adjusted(box.width() * 2 // 5, 0, 0, 0)
        used = _paint_text(painter, note, row.note, row.color, Qt.AlignmentFlag.AlignRight)
        painter.setFont(
            theme.ui_font(12, QFont.Weight.DemiBold) if row.heading else theme.ui_font()
        )
        box.setRight(box.right() - used - 10)
        left = Qt.AlignmentFlag.AlignLeft
        used = _paint_text(painter, box, row.text, "muted" if row.heading else "text", left)
        box.setLeft(box.left() + used + 10)
        if row.detail and box.width() > 40:
            painter.setFont(theme.ui_font(12))
            _paint_text(painter, box, row.detail, "muted", left, Qt.TextElideMode.ElideLeft)
        painter.restore()


def _paint_text(
    painter: QPainter,
    box: QRect,
    text: str,
    role: str,
    side: Qt.AlignmentFlag,
    cut: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle,
) -> int:
    """Paint one elided line, and return its width."""
    metrics = painter.fontMetrics()
    line = visible(text).replace("\n", "⏎")
    line = metrics.elidedText(line, cut, box.width())
    painter.setPen(color(role))
    painter.drawText(box, side | Qt.AlignmentFlag.AlignVCenter, line)
    return metrics.horizontalAdvance(line)
