"""A scroll area for what is to be approved, with a button while more lies below."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import Button, panel


class ReviewArea(QScrollArea):
    def __init__(self, parts: Sequence[QWidget]) -> None:
        super().__init__()
        layout = self._layout = column(*parts, spacing=10)
        if parts and parts[-1].property("role") == "card":
            layout.setStretch(len(parts) - 1, 1)  # it ends level with the pane beside it
        else:
            layout.addStretch()
        self._content = panel(layout)
        self.setAccessibleName("What is to be approved")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWidgetResizable(True)
        self.setWidget(self._content)
        bar = self.verticalScrollBar()
        self.more = Button("More below", self._turn_page, "pill", "arrow-down")
        self.more.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keyboard has Page Down
        self.more.setParent(self)
        bar.rangeChanged.connect(self._place_more_button)
        bar.valueChanged.connect(self._place_more_button)

    def append(self, card: QWidget) -> None:
        self._layout.setStretch(self._layout.count() - 1, 0)
        self._layout.addWidget(card, 1)

    def height_at(self, width: int) -> int:
        """The height that would show everything."""
        self.ensurePolished()
        for source in self.findChildren(CommandText):
            source.fit(width - 34)
        content = self._content
        wraps = content.hasHeightForWidth()
        return content.heightForWidth(width) if wraps else content.sizeHint().height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_more_button()

    def _turn_page(self) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + bar.pageStep() - 60)

    def _place_more_button(self) -> None:
        bar, more = self.verticalScrollBar(), self.more
        more.setVisible(bar.maximum() - bar.value() > 12)
        more.adjustSize()
        more.move((self.width() - more.width()) // 2, self.height() - more.height() - 8)
