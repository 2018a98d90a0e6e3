"""The widget that shows a `Column`: painting, scrolling and zoom."""

import math

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, QTimerEvent
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar, QWidget

from desktop_agent.ui.chat.column import MARGIN, Column, PlacedBlock
from desktop_agent.ui.chat.controls import SMOOTH, ControlButton, ControlWidgets
from desktop_agent.ui.chat.display_list import Control
from desktop_agent.ui.chat.selection import Selection
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import owned_timer
from desktop_agent.ui.widgets.theme import color

COLUMN_WIDTH = 760
GUTTER = 24
LINE = 32  # scrolled by an arrow key
FRAME_MS = 50  # between layouts while text streams
STEP_MS = 200  # and while tools run: drawing each change of a quick step would outlast the step


class ColumnView(QWidget):
    def __init__(self, offered: frozenset[str], parent: QWidget | None) -> None:
        super().__init__(parent)
        self.column = Column(offered)
        self.selection = Selection(self.column)
        self._controls = ControlWidgets(self)
        self._zoom = 1.0
        self._left = 0
        self._dragging = False
        self._frame = owned_timer(self)
        self._wait = 0  # that the frame's timer was started with
        self._bar = QScrollBar(Qt.Orientation.Vertical, self)
        self._bar.setAccessibleName("Position in the conversation")
        self._bar.setCursor(Qt.CursorShape.ArrowCursor)
        self._bar.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._bar.setSingleStep(LINE)
        self._bar.actionTriggered.connect(self._bar_moved)
        self._bar.sliderReleased.connect(self.arrange)
        self._jump = ControlButton(
            Control("", "Jump to the end", "arrow-down", kind="floating"), self
        )
        self._jump.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the End key does the same
        self._jump.clicked.connect(self.scroll_to_end)
        self._jump.hide()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        theme.changed.connect(self._restyle)

    def set_zoom(self, factor: float) -> None:
        self._zoom = min(max(factor, 0.5), 3.0)
        self._fit()

    def scroll_by(self, distance: int) -> None:
        self.column.scroll(distance)
        self.arrange()

    def scroll_to_end(self) -> None:
        self.selection.clear()
        self.column.at_end = True
        self.arrange()
        self.update()

    def arrange(self, *, follow: bool = True) -> None:
        """Lay out what is in view. A view at the end stays there, unless text is being selected."""
        self._frame.stop()
        if not self.isVisible():
            return
        column, before = self.column, self.column.in_view
        if column.arrange(follow=follow and not self.selection and not self._dragging):
            self.arrange_soon(0)
        self._repaint_changes(before, column.in_view)
        self._controls.show(
            (
                (control, place, self._on_screen(rect.translated(0, y)))
                for place, y, display in column.in_view
                for control, rect in display.controls
                if -rect.height() < y + rect.y() < column.height or control.kind == "field"
            ),
            self._zoom,
        )
        self._jump.setVisible(not column.at_end)
        if not self._bar.isSliderDown():
            position, most = column.extent()
            self._bar.setRange(0, most)
            self._bar.setValue(position)
            self._bar.setVisible(most > 0)

    def arrange_soon(self, wait: int = FRAME_MS) -> None:
        """Arrange within so many milliseconds."""
        if wait < self._wait or not self._frame.isActive():
            self._wait = wait
            self._frame.start(wait, self)

    def timerEvent(self, event: QTimerEvent) -> None:
        self.arrange()

    def showEvent(self, event: QShowEvent) -> None:
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()  # the window may zoom
            return
        notches = event.angleDelta().y() / 120 * QApplication.wheelScrollLines() * LINE
        self.scroll_by(-round((event.pixelDelta().y() or notches) / self._zoom))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, page = Qt.Key, self.column.height - 2 * LINE
        steps = {
            key.Key_Up: -LINE,
            key.Key_Down: LINE,
            key.Key_PageUp: -page,
            key.Key_PageDown: page,
        }
        if event.key() in steps:
            self.scroll_by(steps[key(event.key())])
        elif event.key() == key.Key_Home:
            self.column.pin((0, 0), MARGIN)
            self.arrange()
        elif event.key() == key.Key_End:
            self.scroll_to_end()
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        region, zoom = event.region(), self._zoom
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), color("window"))
            painter.setRenderHints(SMOOTH)
            for place, y, display in self.column.in_view:
                area = region.intersected(self._band(y, display.height)).boundingRect()
                if not area.isEmpty():
                    painter.resetTransform()
                    painter.setClipRect(area)
                    painter.scale(zoom, zoom)
                    painter.translate(self._left, y)
                    top, bottom = area.top() / zoom - y, (area.bottom() + 1) / zoom - y
                    display.paint(painter, top, bottom, self.selection.within(place))

    def _in_column(self, position: QPointF) -> tuple[float, float]:
        return position.x() / self._zoom - self._left, position.y() / self._zoom

    def _on_screen(self, rect: QRect) -> QRect:
        moved = QRectF(rect.translated(self._left, 0))
        return QRectF(moved.topLeft() * self._zoom, moved.size() * self._zoom).toRect()

    def _fit(self) -> None:
        room = int(self.width() / self._zoom)
        width = max(120, min(COLUMN_WIDTH, room - 2 * GUTTER))
        self._left = (room - width) // 2
        self.column.resize(width, int(self.height() / self._zoom))
        thickness = self._bar.sizeHint().width()
        self._bar.setGeometry(self.width() - thickness, 0, thickness, self.height())
        self._bar.setPageStep(self.column.height)
        self._jump.setGeometry(self.width() // 2 - 17, self.height() - 46, 34, 34)
        self.arrange()
        self.update()

    def _restyle(self) -> None:
        self.column.forget_layout()
        self._fit()

    def _bar_moved(self) -> None:
        position = self._bar.sliderPosition()
        if position >= self._bar.maximum():
            self.column.pin((len(self.column.messages), 0), 0)
        elif abs(position - self._bar.value()) <= self.column.height and position:
            self.column.scroll(position - self._bar.value())
        else:
            self.column.seek(position)
        self.arrange()

    def _repaint_changes(self, before: list[PlacedBlock], after: list[PlacedBlock]) -> None:
        """Move the pixels of what only scrolled, and paint the rest."""
        tops = {display: y for _, y, display in before}
        shift = next((y - tops[display] for _, y, display in after if display in tops), 0)
        pixels = shift * self._zoom
        if pixels % 1 or (pixels * self.devicePixelRatio()) % 1:
            self.update()
            return
        if shift:
            self.scroll(0, int(pixels), QRect(0, 0, self._bar.x(), self.height()))
            if self._jump.isVisible():  # it stays, but its pixels have moved too
                jump = self._jump.geometry()
                self.update(jump.united(jump.translated(0, int(pixels))))
        moved = {(y + shift, display) for _, y, display in before}
        for y, display in moved ^ {(y, display) for _, y, display in after}:
            self.update(self._band(y, display.height))

    def _band(self, y: int, height: int) -> QRect:
        """A block's strip of the screen, on whole pixels so that no seam shows between two."""
        top, bottom = math.floor(y * self._zoom), math.floor((y + height) * self._zoom)
        return QRect(0, top, self._bar.x(), bottom - top)
