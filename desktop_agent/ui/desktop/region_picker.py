"""Covers each screen with a still picture of itself, on which the person picks a part."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import (
    QCloseEvent,
    QColor,
    QCursor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QScreen,
)
from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.system.platform.desktop import Desktop
from desktop_agent.ui.desktop.keyboard_focus import bring_forward
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import ENTER_KEYS, discard

SMALLEST = 8  # pixels; a shorter drag is a click
HINT = "Drag over a region, click a window, or press Enter for the whole screen. Esc cancels."
WINDOW_HINT = "Enter takes this window. Tab goes to the next, and Esc cancels."


class FrozenScreen(NamedTuple):
    screen: QScreen
    picture: QImage
    windows: list[QRect]  # within the picture, from the front to the back


class RegionPicker(QWidget):
    """The cover of one screen. Its rectangles are in the pixels of the picture."""

    def __init__(self, frozen: FrozenScreen, done: Callable[[QImage | None], None]) -> None:
        flags = Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint
        super().__init__(None, flags)
        self.setWindowTitle("Take a screenshot")
        self.setAccessibleDescription(HINT)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setScreen(frozen.screen)
        self.setGeometry(frozen.screen.geometry())
        self._picture, self._windows = frozen.picture, frozen.windows
        self._done = done
        self._start: QPoint | None = None
        self._marked = self._picture.rect()
        self._tabbed: int | None = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._start = self._point(event)
        else:
            self._done(None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, whole = self._point(event), self._picture.rect()
        dragged = QRect.span(point if self._start is None else self._start, point) & whole
        if min(dragged.width(), dragged.height()) > SMALLEST:
            self._mark(dragged)
        else:
            self._mark(next((box for box in self._windows if box.contains(point)), whole))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._start is not None:
            self.mouseMoveEvent(event)
            self._done(self._picture.copy(self._marked))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._done(None)
        elif event.key() in ENTER_KEYS and not event.isAutoRepeat():
            self._done(self._picture if self._tabbed is None else self._picture.copy(self._marked))

    def focusNextPrevChild(self, next: bool) -> bool:
        if self._windows:
            at = 0 if self._tabbed is None else (self._tabbed + 2 * next - 1) % len(self._windows)
            self._mark(self._windows[at], at)
        return True

    def closeEvent(self, event: QCloseEvent) -> None:
        self._done(None)

    def paintEvent(self, event: QPaintEvent) -> None:
        scale, marked = self.width() / self._picture.width(), QRectF(self._marked)
        lit = QRectF(marked.topLeft() * scale, marked.size() * scale)
        hint = HINT if self._tabbed is None else WINDOW_HINT
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._picture)
            painter.fillRect(self.rect(), QColor(10, 10, 20, 110))
            painter.drawImage(lit, self._picture, marked)
            painter.setPen(QPen(theme.color("accent"), 2))
            painter.drawRect(lit.adjusted(1, 1, -1, -1))
            if self._start is None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setFont(theme.ui_font(14))
                width = painter.fontMetrics().horizontalAdvance(hint) + 32
                plate = QRect((self.width() - width) // 2, 24, width, 38)
                painter.setBrush(theme.color("surface"))
                painter.drawRoundedRect(plate, 10, 10)
                painter.setPen(theme.color("text"))
                painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, hint)

    def _point(self, event: QMouseEvent) -> QPoint:
        return (event.position() * (self._picture.width() / self.width())).toPoint()

    def _mark(self, box: QRect, tabbed: int | None = None) -> None:
        if (box, tabbed) != (self._marked, self._tabbed):
            self._marked, self._tabbed = box, tabbed
            self.update()


async def pick(screens: Sequence[FrozenScreen], desktop: Desktop) -> QImage | None:
    """The part that the person picks, or None if they cancel."""
    picked: asyncio.Future[QImage | None] = asyncio.get_running_loop().create_future()

    def done(picture: QImage | None) -> None:
        if not picked.done():
            picked.set_result(picture)

    covers = [RegionPicker(frozen, done) for frozen in screens]
    pointed = QApplication.screenAt(QCursor.pos())
    try:
        for cover in sorted(covers, key=lambda cover: cover.screen() is pointed):
            cover.showFullScreen()
        await bring_forward(cover, desktop)
        return await picked
    finally:
        for cover in covers:
            discard(cover)
