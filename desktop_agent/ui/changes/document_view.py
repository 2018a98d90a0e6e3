"""How one document changes, as a widget for dialogs."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from desktop_agent.app import document_wording
from desktop_agent.core.workspace import Change
from desktop_agent.ui.chat.controls import SMOOTH
from desktop_agent.ui.chat.display_list import DisplayList
from desktop_agent.ui.chat.document_diff import document_blocks
from desktop_agent.ui.widgets import theme


class DocumentView(QWidget):
    """It is as tall as its width needs, so it belongs in a scroll area."""

    def __init__(self) -> None:
        super().__init__()
        self._change: Change | None = None
        self._display: DisplayList | None = None
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.setAccessibleName("Changes to the document")
        theme.changed.connect(self._redraw)

    def show_change(self, change: Change) -> None:
        self._change = change
        self.setAccessibleDescription("\n".join(document_wording.lines(change, 200)))
        self._redraw()

    def heightForWidth(self, width: int) -> int:
        return self._laid_out(width).height + 8

    def sizeHint(self) -> QSize:
        return QSize(420, 120)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(SMOOTH)
            self._laid_out(self.width()).paint(
                painter, event.rect().top(), event.rect().bottom(), {}
            )

    def _laid_out(self, width: int) -> DisplayList:
        if not self._display or self._display.width != width:
            self._display = DisplayList(width, frozenset())
            for block in document_blocks(self._change) if self._change else ():
                block.draw(self._display)
        return self._display

    def _redraw(self) -> None:
        self._display = None
        self.updateGeometry()
        self.update()
