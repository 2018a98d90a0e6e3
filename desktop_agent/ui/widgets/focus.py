"""Keyboard focus: the Tab order, and where the focus goes when a dialog closes."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication, QWindow
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget


def order_tab_stops(*parts: QWidget) -> None:
    """Make the Tab order follow the layout. Qt would put widgets added later at the end."""
    for before, after in pairwise(stop for part in parts for stop in _tab_stops(part)):
        QWidget.setTabOrder(before, after)


def _tab_stops(part: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(part, QLayout):
        for item in filter(None, map(part.itemAt, range(part.count()))):
            yield from _tab_stops(item.widget() or item.layout())
    elif part and part.isVisible() and not part.focusProxy():
        if part.focusPolicy() & Qt.FocusPolicy.TabFocus:
            yield part
        if isinstance(part, QScrollArea):
            yield from _tab_stops(part.widget())
        elif part.layout():
            yield from _tab_stops(part.layout())
        else:
            placed = (c for c in part.children() if isinstance(c, QWidget) and not c.isWindow())
            for child in sorted(placed, key=lambda child: (child.y(), child.x())):
                yield from _tab_stops(child)


class FocusRestorer(QObject):
    """Reactivates the window behind a dialog that closes. X11 with no window manager does not."""

    def __init__(self, qt: QGuiApplication) -> None:
        super().__init__(qt)
        qt.focusWindowChanged.connect(self._watch)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Only from a dialog that has it: the person may be typing in another program.
        if event.type() == QEvent.Type.Hide and watched is QGuiApplication.focusWindow():
            behind = QGuiApplication.focusWindow().transientParent()
            if behind and behind.isVisible():
                behind.requestActivate()
        return False

    def _watch(self, window: QWindow | None) -> None:
        if window and window.type() == Qt.WindowType.Dialog:
            window.installEventFilter(self)
