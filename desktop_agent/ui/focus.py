"""Gives the keyboard back when a dialog closes, which X leaves to a window manager, if any."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QGuiApplication, QWindow


class HandBack(QObject):
    def __init__(self, qt: QGuiApplication) -> None:
        super().__init__(qt)
        qt.focusWindowChanged.connect(self._watch)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Only from a dialog that has it: the person may be typing in another program.
        if event.type() == QEvent.Type.Hide and watched is QGuiApplication.focusWindow():
            behind = QGuiApplication.focusWindow().transientParent()
            if behind and behind.isVisible():
                behind.requestActivate()
        return False

    def _watch(self, window: QWindow | None) -> None:
        if window and window.type() == Qt.WindowType.Dialog:
            window.installEventFilter(self)
