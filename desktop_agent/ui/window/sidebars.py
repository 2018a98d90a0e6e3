"""The three columns of the window, and which of them there is room for."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

ROOM_FOR_BOTH = 1060
WIDTHS = {"left": 256, "right": 288}
NARROWEST, WIDEST = 210, 480


class Sidebars(QSplitter):
    """A splitter. In a narrow window it shows only the sidebar that was opened last."""

    finished = Signal()  # the sidebar with the focus is being hidden

    def __init__(self, left: QWidget, middle: QWidget, right: QWidget) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._sides = {"left": left, "right": right}
        self._wanted = ["right", "left"]  # the latest last
        self._widths = dict(WIDTHS)
        for number, part in enumerate((left, middle, right)):
            self.addWidget(part)
            self.setStretchFactor(number, part is middle)
        for side in self._sides.values():
            side.setMinimumWidth(NARROWEST)
            side.setMaximumWidth(WIDEST)
        self.splitterMoved.connect(self._dragged)

    def reveal(self, side: str) -> None:
        self._wanted = [*(other for other in self._wanted if other != side), side]
        self._arrange()

    def toggle(self, side: str) -> None:
        if side in self._showing:
            self._wanted = [other for other in self._showing if other != side]
            self._arrange()
        else:
            self.reveal(side)

    def saved(self) -> dict[str, Any]:
        return {"sidebars": self._wanted, **self._widths}

    def restore(self, saved: dict[str, Any]) -> None:
        """Restore the saved layout, ignoring values that a hand edit has made invalid."""
        if isinstance(wanted := saved.get("sidebars"), list):
            self._wanted = [side for side in wanted if side in tuple(WIDTHS)]
        for side in WIDTHS:
            if isinstance(width := saved.get(side), int):
                self._widths[side] = min(max(width, NARROWEST), WIDEST)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    @property
    def _showing(self) -> list[str]:
        return self._wanted if self.width() >= ROOM_FOR_BOTH else self._wanted[-1:]

    def _arrange(self) -> None:
        for name, side in self._sides.items():
            focused = self.window().focusWidget()
            if name not in self._showing and focused and side.isAncestorOf(focused):
                self.finished.emit()
            side.setVisible(name in self._showing)
        left, right = (self._widths[side] * (side in self._showing) for side in WIDTHS)
        self.setSizes([left, self.width() - left - right - len(self._showing), right])

    def _dragged(self) -> None:
        self._widths |= {side: self._sides[side].width() for side in self._showing}
