"""The button in the message box that chooses the model."""

from pathlib import PurePath

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from desktop_agent.app.agents.routing import AUTO
from desktop_agent.app.app import App
from desktop_agent.core.text import visible
from desktop_agent.ui.widgets.basic import escape_mnemonic
from desktop_agent.ui.widgets.dialog_parts import Button

WIDEST = 170  # pixels of a title
AROUND = 42  # the arrow and the padding


class ModelPicker(Button):
    chosen = Signal(str)
    effort_chosen = Signal(str)
    manage = Signal()

    def __init__(self, app: App, parent: QWidget | None = None) -> None:
        super().__init__("", self.open, "quiet", "chevron-down")
        self.setParent(parent)
        self.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # puts the arrow last
        self.setToolTip("Choose the model")
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self._app = app
        self._effort = ""
        self.set_model("")

    def set_effort(self, effort: str) -> None:
        self._effort = effort
        self.set_model(self._model)

    def set_model(self, name: str) -> None:
        self._model = name
        entries = self._app.models.entries() if name.startswith("local/") else []
        title = next((e.title for e in entries if e.name == name), PurePath(name).name)
        self._title = "Auto" if name == AUTO else visible(title) or "Choose a model"
        self._after = f" · {self._effort}" if name and self._effort else ""
        self.setAccessibleName(f"Model: {name or 'none'}{self._after}")
        self._fit()
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        """The size for the whole title, even while the title is elided."""
        words = min(self.fontMetrics().horizontalAdvance(self._title) + 1, WIDEST)
        words += self.fontMetrics().horizontalAdvance(self._after)
        return QSize(words + AROUND, super().sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        room = self.width() - AROUND
        text = self.fontMetrics().elidedText(
            self._title + self._after, Qt.TextElideMode.ElideMiddle, room
        )
        self.setText(f"\u200e{escape_mnemonic(text)}\u00a0\u200e")  # still read from left to right

    def open(self) -> None:
        from desktop_agent.ui.composer.model_popup import (
            ModelPopup,
        )  # not needed to show the window

        popup = ModelPopup(self._app, self._model, self._effort, self)
        popup.effort_chosen.connect(self.set_effort)
        popup.effort_chosen.connect(self.effort_chosen)
        popup.chosen.connect(self.set_model)
        popup.chosen.connect(self.chosen)
        popup.manage.connect(self.manage)
        popup.show()
