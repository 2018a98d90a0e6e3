"""Sets up the tray, notifications and global keys. It loads after the first paint."""

import asyncio
import socket
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication

from desktop_agent.ui.desktop import launches
from desktop_agent.ui.desktop.hotkeys import Hotkeys
from desktop_agent.ui.desktop.notifications import Notifications
from desktop_agent.ui.desktop.tray import Tray
from desktop_agent.ui.window.main_window import Window

if TYPE_CHECKING:
    from desktop_agent.ui.desktop.quick_ask import QuickAsk


class DesktopIntegration(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._quick: QuickAsk | None = None
        self.tray = Tray(window, self.handle_signal)
        self.notifications = Notifications(window.session, self.tray, self._show_conversation)
        self.hotkeys = Hotkeys(window.session, self._key)
        window.stays_open = self._to_tray

    async def serve(self, listener: socket.socket | None) -> None:
        """Answer later launches until cancelled, and then remove the tray icon."""
        try:
            if listener:
                await launches.receive(listener, self._window.session, self.handle_signal)
            await asyncio.Future()
        finally:
            self.tray.hide()

    def handle_signal(self, signal: str) -> None:
        """Act on "ask", "talk" or "toggle". With no signal, bring the window forward."""
        window = self._window
        if signal == "ask":
            self._quick_ask()
        elif signal == "toggle" and window.isActiveWindow() and not window.isMinimized():
            # Hidden with no tray, it would run unseen.
            window.hide() if self.tray.is_shown else window.showMinimized()
        else:
            self._come_forward()
            if signal == "talk":
                window.pane.talk.toggle()

    def _come_forward(self) -> None:
        window = self._window
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.show()
        window.raise_()
        (QApplication.activeModalWidget() or window).activateWindow()

    def _show_conversation(self, id: str) -> None:
        self._come_forward()
        if not QApplication.activeModalWidget():  # which belongs to the one on screen
            self._window.session.open(id)

    def _to_tray(self) -> bool:
        wanted = self._window.session.app.settings.now.keep_in_tray
        if stays := wanted and self.tray.is_shown:
            self._window.hide()
        return stays

    def _key(self, signal: str, down: bool) -> None:
        if signal == "talk" and down:
            self._come_forward()  # a microphone must never be on unseen
            self._window.pane.talk.press()
        elif signal == "talk":
            self._window.pane.talk.release()
        elif down:
            self.handle_signal(signal)

    def _quick_ask(self) -> None:
        from desktop_agent.ui.desktop.quick_ask import QuickAsk

        if QApplication.activeModalWidget():  # it would take the keys that were meant for asking
            self._come_forward()
            return
        if not self._quick:
            self._quick = quick = QuickAsk(self._window.session)
            quick.sent.connect(self._come_forward)
            self.destroyed.connect(quick.deleteLater)
        self._quick.toggle()
