"""The text field of the message box."""

from collections.abc import Callable

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QFocusEvent, QInputMethodEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from desktop_agent.core.text import units
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import ENTER_KEYS

MOST_LINES = 10
PAGING = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class Editor(QPlainTextEdit):
    submitted = Signal()
    submitted_as_goal = Signal()
    focused = Signal(bool)

    def __init__(
        self, paste: Callable[[QMimeData], bool], key: Callable[[QKeyEvent], bool]
    ) -> None:
        """`paste` and `key` are called first, and return whether they handled the input."""
        super().__init__(tabChangesFocus=True)
        self.setObjectName("editor")
        self._paste = paste
        self._key = key
        self._composing = False
        self.setAccessibleName("Message")
        self.setFont(theme.ui_font(14))
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self._fit()

    @property
    def text(self) -> str:
        # toPlainText() would turn no-break spaces into plain ones.
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    @property
    def before_cursor(self) -> str:
        cursor = self.textCursor()
        cursor.setPosition(cursor.position())
        cursor.setPosition(max(cursor.position() - 400, 0), QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText().replace("\u2029", "\n")

    def set_text(self, text: str) -> None:
        self.setPlainText(text)
        self.moveCursor(QTextCursor.MoveOperation.End)

    def insert_words(self, words: str) -> None:
        """Insert at the cursor, with a space on either side where it would touch other text."""
        cursor, letter = self.textCursor(), self.document().characterAt
        start, after = cursor.selectionStart(), letter(cursor.selectionEnd())
        lead = " " if start and not letter(start - 1).isspace() else ""
        self.insertPlainText(lead + words + (" " if after.isalnum() else ""))
        self.ensureCursorVisible()

    def replace_before_cursor(self, old: str, new: str) -> None:
        cursor = self.textCursor()
        cursor.setPosition(cursor.position() - units(old), QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText(new)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        enter = event.key() in ENTER_KEYS
        if self._composing and (enter or event.key() == Qt.Key.Key_Escape):
            return
        if self._key(event):
            return
        if event.key() in PAGING and not self.verticalScrollBar().maximum():
            event.ignore()  # for the conversation
        elif not enter:
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
        elif not event.isAutoRepeat():
            alt = event.modifiers() & Qt.KeyboardModifier.AltModifier
            (self.submitted_as_goal if alt else self.submitted).emit()

    def focusNextPrevChild(self, next: bool) -> bool:
        tab = QKeyEvent(QKeyEvent.Type.KeyPress, Qt.Key.Key_Tab, Qt.KeyboardModifier.NoModifier)
        return (next and self._key(tab)) or super().focusNextPrevChild(next)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasText() or source.hasUrls() or source.hasImage()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if not self._paste(source):
            super().insertFromMimeData(source)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focused.emit(True)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.focused.emit(False)

    def _fit(self) -> None:
        lines = round(self.document().size().height())  # a plain document counts in lines
        shown = min(max(lines, 2), MOST_LINES)
        margin = round(self.document().documentMargin())
        self.setFixedHeight(shown * (self.fontMetrics().lineSpacing() + 1) + 2 * margin + 2)
