"""Pages in one column. Only those in view are drawn, and that happens in a worker."""

import asyncio
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from desktop_agent.core.documents import Found
from desktop_agent.core.errors import Problem
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.theme import color

Draw = Callable[[int, int], Awaitable[bytes]]  # the picture of a page, so many pixels wide

_GAP = 16
_LARGEST_FIT = 1.25  # of a page's own size
_MARKER = QColor(255, 200, 0, 90)  # on paper, which is white in both themes


class PagesView(QAbstractScrollArea):
    """Pages count from 1."""

    moved = Signal()
    failed = Signal(object)  # a `Problem`

    def __init__(self, name: str) -> None:
        super().__init__()
        self.found: Found | None = None
        self.images: dict[int, tuple[int, QImage]] = {}  # by page, with the width asked for
        self._draw: Draw | None = None
        self._sizes: Sequence[tuple[float, float]] = ()
        self._tops = [0.0]
        self._zoom = self._scale = 1.0
        self._widest = 1.0
        self._drawing: asyncio.Task[None] | None = None
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # fitting is stable
        for bar in (self.verticalScrollBar(), self.horizontalScrollBar()):
            bar.setSingleStep(40)

    @property
    def count(self) -> int:
        return len(self._sizes)

    @property
    def page(self) -> int:
        """The page that is being read."""
        bar = self.verticalScrollBar()
        if self.found and self.found.page in self._in_view():
            return self.found.page
        at_end = 0 < bar.maximum() == bar.value()
        return self.count if at_end else self._page_at(bar.value() + self.viewport().height() / 3)

    def show_pages(self, sizes: Sequence[tuple[float, float]], draw: Draw) -> None:
        self._sizes, self._draw, self.found, self.images = sizes, draw, None, {}
        self._widest = max((width for width, _ in sizes), default=1)
        self._lay_out()

    def go_to(self, found: Found) -> None:
        """Show a page, with its boxes marked."""
        self.found = found._replace(page=min(max(found.page, 1), self.count))
        top = self._tops[self.found.page - 1]
        if found.boxes:
            left, y = (n * self._scale for n in found.boxes[0][:2])
            top += max(0, y - self.viewport().height() / 3)
            self.horizontalScrollBar().setValue(round(left) - 60)
        self.verticalScrollBar().setValue(round(top))
        self.scrollContentsBy(0, 0)

    def zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, 0.3), 4)
        self._lay_out()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.001 ** event.angleDelta().y())
        else:
            super().wheelEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        bar = self.verticalScrollBar()
        if event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End):
            bar.setValue(bar.maximum() * (event.key() == Qt.Key.Key_End))
        else:
            super().keyPressEvent(event)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().update()
        self.moved.emit()
        if not self._drawing or self._drawing.done():
            self._drawing = spawn(self, self._draw_missing())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(event.rect(), color("raised"))
            for page in self._in_view():
                rect = self._rect(page)
                painter.fillRect(rect.adjusted(-1, -1, 1, 1), color("border"))
                painter.fillRect(rect, QColor("white"))
                if page in self.images:
                    painter.drawImage(rect, self.images[page][1])
                for box in self.found.boxes if self.found and self.found.page == page else ():
                    x, y, width, height = (n * self._scale for n in box)
                    mark = QRectF(x - 3, y - 3, width + 6, height + 6)
                    painter.fillRect(mark.translated(rect.topLeft()), _MARKER)

    def _lay_out(self) -> None:
        down, across, room = self.verticalScrollBar(), self.horizontalScrollBar(), self.viewport()
        share = down.value() / max(self._tops[-1], 1)
        fit = min((room.width() - 2 * _GAP) / self._widest, _LARGEST_FIT)
        self._scale = max(fit, 0.01) * self._zoom
        heights = (round(height * self._scale) + _GAP for _, height in self._sizes)
        self._tops = list(accumulate(heights, initial=0.0))
        down.setRange(0, max(0, round(self._tops[-1]) + _GAP - room.height()))
        across.setRange(0, max(0, round(self._widest * self._scale) + 2 * _GAP - room.width()))
        down.setPageStep(room.height())
        across.setPageStep(room.width())
        down.setValue(round(share * self._tops[-1]))
        self.scrollContentsBy(0, 0)

    def _page_at(self, y: float) -> int:
        return min(bisect_right(self._tops, y), self.count)

    def _in_view(self) -> range:
        top = self.verticalScrollBar().value()
        return range(max(self._page_at(top), 1), self._page_at(top + self.viewport().height()) + 1)

    def _rect(self, page: int) -> QRectF:
        size = (QSizeF(*self._sizes[page - 1]) * self._scale).toSize()
        across = self.horizontalScrollBar()
        left = (self.viewport().width() + across.maximum() - size.width()) // 2 - across.value()
        top = self._tops[page - 1] + _GAP - self.verticalScrollBar().value()
        return QRectF(QPointF(left, top), size.toSizeF())

    def _width(self, page: int) -> int:
        return max(1, round(self._rect(page).width() * self.devicePixelRatio()))

    def _missing(self) -> int:
        """A page in view, or else next to those, that is not drawn at its present size."""
        shown = self._in_view()
        near = [page for page in (*shown, shown.stop, shown.start - 1) if 0 < page <= self.count]
        self.images = {page: self.images[page] for page in near if page in self.images}
        return next((p for p in near if self.images.get(p, (0,))[0] != self._width(p)), 0)

    async def _draw_missing(self) -> None:
        while (draw := self._draw) and (page := self._missing()):
            width, image = self._width(page), QImage()
            try:
                image = await asyncio.to_thread(QImage.fromData, await draw(page, width))
            except Problem as problem:
                self.failed.emit(problem)
            if draw is self._draw:
                self.images[page] = width, image
                self.viewport().update()
