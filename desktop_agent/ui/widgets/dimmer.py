"""Dims a window while a dialog is in front of it."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame, QWidget


class Dimmer(QFrame):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setObjectName("shade")
        self.hide()
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        match event.type():
            case QEvent.Type.WindowBlocked:
                self.setGeometry(self.window().rect())
                self.raise_()
                self.show()
            case QEvent.Type.WindowUnblocked:
                self.hide()
            case QEvent.Type.Resize:
                self.setGeometry(self.window().rect())
        return False
