"""Taking the keyboard from other programs."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from desktop_agent.system.platform.desktop import Desktop
from desktop_agent.ui.widgets.basic import discard


async def soon(condition: Callable[[], object], seconds: float) -> bool:
    """Whether something that no signal reports comes true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.01)
    return True


class FocusHolder(QWidget):
    """A window of one pixel, for when the app needs the keyboard and has nothing to show."""

    def __init__(self, field: QWidget | None) -> None:
        super().__init__(None, Qt.WindowType.Dialog | Qt.WindowType.FramelessWindowHint)
        self.setAttribute(Qt.WidgetAttribute.WA_TranslucentBackground)
        self.setFixedSize(1, 1)
        self.move(0, 0)
        self.heard_a_key = False
        self._field = field

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.heard_a_key = True
        if self._field and isValid(self._field):
            QApplication.sendEvent(self._field, event)


@asynccontextmanager
async def holding_focus(field: QWidget | None = None) -> AsyncIterator[FocusHolder]:
    """Take the keyboard, if the desktop allows. What is typed meanwhile goes to `field`."""
    holder = FocusHolder(field)
    try:
        holder.show()
        holder.activateWindow()
        await soon(holder.isActiveWindow, 2)
        yield holder
    finally:
        discard(holder)


async def bring_forward(window: QWidget, desktop: Desktop) -> None:
    """Give a window the keyboard. A window manager may ignore Qt's request from the background."""
    window.raise_()
    window.activateWindow()
    if not await soon(lambda: window.isActiveWindow() or not window.isVisible(), 0.2):
        await desktop.activate(int(window.winId()))
        await soon(window.isActiveWindow, 1)
