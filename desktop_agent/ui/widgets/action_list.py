"""The list widget of the panels, the palette and the completions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import (
    QListView,
    QMenu,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from desktop_agent.ui.widgets.action_row import (
    ONE_LINE,
    PADDING,
    Row,
    RowAction,
    button_rects,
    paint,
)
from desktop_agent.ui.widgets.basic import plain_tooltip
from desktop_agent.ui.widgets.icons import icon

SHORT = 20  # characters of a title that always fit

Index = QModelIndex | QPersistentModelIndex


class ActionList(QListView):
    """A list whose rows have buttons and a menu. It draws only the rows in view."""

    triggered = Signal(str, object)  # the name of an act, or "open"; and the row's key

    def __init__(self, name: str, height: int = ONE_LINE, *, max_rows: int = 0) -> None:
        """With `max_rows`, the list is as tall as its rows, up to that many."""
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.chosen: Any = None  # the key of the row that stands out
        self.row_height = height
        self.pointer: QPoint | None = None
        self._max_rows = max_rows
        self._words = QStringListModel(self)  # all that a screen reader needs
        self.setModel(self._words)
        self.setItemDelegate(_Delegate(self))
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.verticalScrollBar().setSingleStep(16)
        if max_rows:
            self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    @property
    def current(self) -> Row | None:
        return self._at(self.currentIndex())

    def show_rows(self, rows: Sequence[Row]) -> None:
        """Replace the rows, keeping the current row and the scroll position."""
        if rows != self.rows:
            before, place = self.current, self.currentIndex().row()
            scrolled = self.verticalScrollBar().value()
            self.rows = rows
            words = [", ".join(filter(None, (r.title, r.state, r.detail, r.aside))) for r in rows]
            self._words.setStringList(words)
            if before:
                same = (number for number, row in enumerate(rows) if row[:1] == before[:1])
                self.go_to(next(same, min(place, len(rows) - 1)))
            self.verticalScrollBar().setValue(scrolled)
            self.updateGeometry()
        if self._max_rows:
            self.setVisible(bool(rows))
        self.viewport().update()

    def go_to(self, number: int) -> None:
        self.setCurrentIndex(self._words.index(number))

    def sizeHint(self) -> QSize:
        return QSize(200, self.row_height * min(len(self.rows), self._max_rows or 5))

    def minimumSizeHint(self) -> QSize:
        return QSize(100, self.row_height)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row, key = self.current, event.key()
        pressed = QKeySequence(event.keyCombination())
        actions = (
            [action for action in row.menu if QKeySequence(action.keys) == pressed] if row else []
        )
        if row and actions:
            self.triggered.emit(actions[0].name, row.key)
        elif (
            row
            and row.key is not None
            and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
        ):
            self.triggered.emit("open", row.key)
        elif (
            row
            and key == Qt.Key.Key_Delete
            and any(action.name == "delete" for action in row.actions)
        ):
            self.triggered.emit("delete", row.key)
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointer = event.position().toPoint()
        self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        self.pointer = None
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        row = self._at(self.indexAt(point))
        if row and row.key is not None and event.button() == Qt.MouseButton.LeftButton:
            action = self._action_at(point)
            if action and action.name == "more":
                self._open_menu(row, event.globalPosition().toPoint())
            elif row.ticks and point.x() < PADDING + 22:
                self.triggered.emit("tick", row.key)
            else:
                self.triggered.emit(action.name if action else "open", row.key)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore it: the second click could delete the row that has moved under the pointer."""

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        row = self._at(self.indexAt(event.pos())) if by_mouse else self.current
        if row and row.actions:
            self._open_menu(row, event.globalPos())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            row, action = self._at(self.indexAt(event.pos())), self._action_at(event.pos())
            cut = row.title if row and len(row.title) > SHORT else ""
            words = action.words if action else (row and row.tip) or cut
            QToolTip.showText(event.globalPos(), plain_tooltip(words[:1000]), self)
            return True
        return super().viewportEvent(event)

    def _open_menu(self, row: Row, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for action in row.menu or row.actions:
            words = f"{action.words}\t{action.keys}" if action.keys else action.words
            use = partial(self.triggered.emit, action.name, row.key)
            menu.addAction(icon(action.glyph, "muted"), words, use)
        menu.popup(at)

    def _at(self, index: Index) -> Row | None:
        return self.rows[index.row()] if 0 <= index.row() < len(self.rows) else None

    def _action_at(self, point: QPoint) -> RowAction | None:
        index = self.indexAt(point)
        places = button_rects(row, self.visualRect(index)) if (row := self._at(index)) else ()
        return next((action for action, place in places if place.contains(point)), None)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: ActionList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, self._view.row_height)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view = self._view
        row = view.rows[index.row()]
        pointer = view.pointer if view.pointer and option.rect.contains(view.pointer) else None
        focused = view.hasFocus() and index == view.currentIndex()
        painter.save()
        paint(painter, row, option.rect, pointer, chosen=row.key == view.chosen, focused=focused)
        painter.restore()
