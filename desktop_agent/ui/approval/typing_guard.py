"""Keeps keys that were meant for something else from answering a dialog."""

import time

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
    QWidget,
)
from shiboken6 import isValid

from desktop_agent.ui.widgets.basic import ENTER_KEYS

PAUSE = 0.5  # seconds
_MODIFIERS = (Qt.Key.Key_Control, Qt.Key.Key_Shift, Qt.Key.Key_Alt, Qt.Key.Key_Meta)


class TypingGuard(QObject):
    """Ctrl+Enter, Esc, and keys on a button, work only after a pause in typing.

    What is typed at nothing in the dialog goes on into the box that the dialog interrupted, and
    so does the Enter that ends it: a message that steers the agent must not be held up.
    Make it once the dialog has its widgets, and have it `watch` any that come later.
    """

    approved = Signal()

    def __init__(self, dialog: QDialog) -> None:
        super().__init__(dialog)
        self._typed = time.monotonic()
        self._strayed = False  # the last key went on into the interrupted box
        parent = dialog.parentWidget()
        self._behind = QApplication.activeWindow() or (parent and parent.window())
        self.watch(dialog)

    def watch(self, part: QWidget) -> None:
        for widget in (part, *part.findChildren(QWidget)):
            # A filter hears every event, which is slow, and keys reach only these.
            if widget is part or widget.focusPolicy() != Qt.FocusPolicy.NoFocus:
                widget.installEventFilter(self)

    @property
    def interrupted(self) -> bool:
        """Whether the field that the dialog interrupted holds unfinished text."""
        box = self._interrupted_field
        if isinstance(box, QPlainTextEdit | QTextEdit):
            return bool(box.toPlainText())
        return isinstance(box, QLineEdit) and bool(box.text())

    @property
    def _interrupted_field(self) -> QWidget | None:
        """The field that had the focus, or else its window, which redirects typing."""
        if not (self._behind and isValid(self._behind)):
            return None
        focused = self._behind.focusWidget()
        return focused if _is_editable(focused) else self._behind

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and isinstance(watched, QDialog):
            self._typed = time.monotonic()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            return self._swallows(watched, event)
        return False

    def _swallows(self, target: QObject, event: QKeyEvent) -> bool:
        key, now = event.key(), time.monotonic()
        paused = now - self._typed >= PAUSE
        control = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        if key in _MODIFIERS:
            return False
        if key == Qt.Key.Key_Escape:
            return self.interrupted and not paused
        if key in ENTER_KEYS and control:
            if paused and not event.isAutoRepeat():
                self.approved.emit()
            return True
        strayed, self._strayed = self._strayed, False
        writing = self.interrupted and (strayed or not paused) and not _is_editable(target)
        if key in ENTER_KEYS and writing and self._interrupted_field:
            self._typed = now
            QApplication.sendEvent(self._interrupted_field, event)
            return True
        presses = key in ENTER_KEYS or key == Qt.Key.Key_Space
        if paused and (_is_editable(target) or (presses and isinstance(target, QAbstractButton))):
            return event.isAutoRepeat() and not _is_editable(target)
        letter = _is_text_input(event)
        stray = letter and not _is_editable(target)
        if stray or presses or not paused:
            self._typed = now
        if stray and self._interrupted_field:
            self._strayed = True
            QApplication.sendEvent(self._interrupted_field, event)
        return stray or (presses and not (key == Qt.Key.Key_Space and _is_editable(target)))


def _is_text_input(event: QKeyEvent) -> bool:
    if event.key() == Qt.Key.Key_Backspace or event.matches(QKeySequence.StandardKey.Paste):
        return True
    if event.key() in ENTER_KEYS:
        return event.modifiers() == Qt.KeyboardModifier.ShiftModifier
    control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
    return bool(event.text()) and event.text().isprintable() and not control


def _is_editable(widget: QObject | None) -> bool:
    return isinstance(widget, QLineEdit | QPlainTextEdit | QTextEdit) and not widget.isReadOnly()
