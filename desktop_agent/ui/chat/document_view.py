"""How one document changes, as a widget for dialogs."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from desktop_agent.app import document_wording
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat.controls import SMOOTH
from desktop_agent.ui.chat.display_list import Block, DisplayList
from desktop_agent.ui.chat.document_diff import document_blocks
from desktop_agent.ui.widgets import theme

_MARGIN = 6


class DocumentView(QAbstractScrollArea):
    """It lays out only the blocks that are scrolled to, and guesses the height of the others."""

    def __init__(self) -> None:
        super().__init__()
        self._change: Change | None = None
        self._blocks: list[Block] = []
        self._layouts: dict[Block, DisplayList] = {}
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Changes to the document")
        self.verticalScrollBar().setSingleStep(32)
        self.hide()
        theme.changed.connect(self._lay_out)

    def show_change(self, change: Change | None) -> bool:
        """Show a change if it is to a document, or else hide. Returns which."""
        shown = bool(change and change.is_document and (change.document or not change.diff))
        if change and shown and change != self._change:
            self._change, self._blocks = change, list(document_blocks(change))
            self.setAccessibleDescription("\n".join(document_wording.lines(change, 200)))
            self.verticalScrollBar().setValue(0)
            self._lay_out()
        self.setVisible(shown)
        return shown

    def wanted_height(self) -> int:
        return sum(block.height for block in self._blocks) + 2 * _MARGIN

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._in_view()
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHints(SMOOTH)
            painter.setPen(theme.color("border"))
            painter.setBrush(theme.color("surface"))
            painter.drawRoundedRect(
                QRectF(self.viewport().rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8
            )
            painter.setClipRect(self.viewport().rect().adjusted(1, 1, -1, -1))
            for y, display in self._in_view():
                painter.resetTransform()
                painter.translate(0, y)
                display.paint(painter, 0, display.height, {})

    def _lay_out(self) -> None:
        self._layouts.clear()
        for block in self._blocks[:12]:  # so that a dialog can be sized to them
            self._display(block)
        self.scrollContentsBy(0, 0)

    def _display(self, block: Block) -> DisplayList:
        if block not in self._layouts:
            display = self._layouts[block] = DisplayList(
                max(self.viewport().width(), 200), frozenset()
            )
            block.draw(display)
            block.height = display.height
        return self._layouts[block]

    def _in_view(self) -> list[tuple[int, DisplayList]]:
        bar, room, placed = self.verticalScrollBar(), self.viewport().height(), []
        y = _MARGIN - bar.value()
        for block in self._blocks:
            if -block.height < y < room:
                placed.append((y, self._display(block)))
            y += block.height
        bar.setPageStep(room)
        bar.setMaximum(max(0, self.wanted_height() - room))
        return placed
