"""The bar that finds text in the conversation on screen."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit

from desktop_agent.ui.chat.transcript import Transcript
from desktop_agent.ui.widgets.basic import ENTER_KEYS, Debounce, icon_button, label, row


class FindBar(QFrame):
    finished = Signal()

    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.setObjectName("find")
        self._transcript = transcript
        self.field = QLineEdit(placeholderText="Find in this conversation")
        self.field.setAccessibleName("Find in this conversation")
        self._result = label(role="muted")
        self.field.textChanged.connect(self._typed)
        self._soon = Debounce(self, 120, lambda: self._find(False))
        back = icon_button("chevron-up", "Previous match", lambda: self._find(True), "Shift+Enter")
        on = icon_button("chevron-down", "Next match", lambda: self._find(False), "Enter")
        close = icon_button("x", "Close", self._close, "Esc")
        self.setLayout(row(self.field, self._result, back, on, close, margins=(16, 8, 10, 8)))
        self.hide()

    def begin(self) -> None:
        self._transcript.index()
        self.show()
        self.field.setFocus()
        self.field.selectAll()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self._find(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        elif event.key() == Qt.Key.Key_Escape:
            self._close()
        else:
            super().keyPressEvent(event)

    def _typed(self) -> None:
        self._result.clear()
        self._soon.start()

    def _find(self, backwards: bool) -> None:
        self._soon.stop()
        if text := self.field.text():
            self._result.setText("" if self._transcript.find(text, backwards) else "No match")

    def _close(self) -> None:
        self.hide()
        self.finished.emit()
