"""Sets up the tray, notifications and global keys. It loads after the first paint."""

import asyncio
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication

from desktop_agent.app.chat import Chat
from desktop_agent.system.platform import host
from desktop_agent.system.platform.desktop import Desktop
from desktop_agent.ui.desktop import launches
from desktop_agent.ui.desktop.hotkeys import Hotkeys
from desktop_agent.ui.desktop.notifications import Notifications
from desktop_agent.ui.desktop.schedules import REMINDER, SchedulePresence
from desktop_agent.ui.desktop.tray import Tray
from desktop_agent.ui.window.main_window import Window

if TYPE_CHECKING:
    from desktop_agent.ui.desktop.anywhere import Anywhere

TRAY_PATIENCE = 15  # seconds for a tray that starts at the same login


class DesktopIntegration(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._desktop: Desktop | None = None
        self._anywhere: Anywhere | None = None
        self.tray = Tray(window, self.handle_signal)
        self.notifications = Notifications(window.session, self.tray, self._show_conversation)
        self.hotkeys = Hotkeys(window.session, self._get_desktop, self._key)
        self.schedules = SchedulePresence(window, self.notifications.notify)
        window.stays_open = self._to_tray
        window.session.app.offer_screen(self._capture)
        window.session.screenshot_wanted.connect(
            lambda: self._with_anywhere(lambda anywhere: anywhere.screenshot())
        )
        window.session.settings_wanted.connect(lambda _: self._come_forward())

    async def serve(self, listener: socket.socket | None) -> None:
        """Answer later launches until cancelled, and then remove the tray icon."""
        try:
            if listener:
                await launches.receive(listener, self._window.session, self.handle_signal)
            await asyncio.Future()
        finally:
            self.tray.hide()
            if self._desktop:
                await self._desktop.close()

    def handle_signal(self, signal: str) -> None:
        """Act on a launch's flag, or on "schedules". With no signal, bring the window forward."""
        window = self._window
        if signal == "hidden":
            window.session.start(self._stay_reachable())
        elif signal == "ask" and not QApplication.activeModalWidget():  # which would take its keys
            self._with_anywhere(lambda anywhere: anywhere.quick_ask.toggle())
        elif signal == "dictate":
            self._with_anywhere(lambda anywhere: anywhere.talk.toggle())
        elif signal == "toggle" and window.isActiveWindow() and not window.isMinimized():
            # Hidden with no tray, it would run unseen.
            window.hide() if self.tray.is_shown else window.showMinimized()
        else:
            self._come_forward()
            if signal == "talk":
                window.pane.talk.toggle()
            elif signal == "schedules" and not QApplication.activeModalWidget():
                window.session.schedules_wanted.emit()

    async def _stay_reachable(self) -> None:
        """With no tray, a hidden window would run unseen."""
        for _ in range(TRAY_PATIENCE):
            if self.tray.is_shown or self._window.isVisible():
                return
            await asyncio.sleep(1)
        self._window.showMinimized()

    def _come_forward(self) -> None:
        window = self._window
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.show()
        window.raise_()
        (QApplication.activeModalWidget() or window).activateWindow()

    def _show_conversation(self, id: str) -> None:
        self.handle_signal("schedules" if id.startswith(REMINDER) else "")
        if not (id.startswith(REMINDER) or QApplication.activeModalWidget()):
            self._window.session.open(id)  # a dialog would belong to the one on screen

    def _show_chat(self, chat: Chat) -> None:
        self._come_forward()
        launches.show_when_free(lambda: self._window.session.show(chat))

    def _to_tray(self) -> bool:
        app = self._window.session.app
        outlook = app.scheduler.outlook
        wanted = app.settings.now.keep_in_tray or outlook.has_work
        if stays := wanted and self.tray.is_shown:
            self._window.hide()
        return stays

    async def _get_desktop(self) -> Desktop:
        if not self._desktop:
            folder = self._window.session.app.home / "window"
            found = await asyncio.to_thread(host.desktop, QApplication.platformName(), folder)
            self._desktop = self._desktop or found
        return self._desktop

    async def anywhere(self) -> "Anywhere":
        desktop = await self._get_desktop()
        if not self._anywhere:
            from desktop_agent.ui.desktop.anywhere import Anywhere

            self._anywhere = Anywhere(self._window, desktop)
            self._anywhere.window_wanted.connect(self._show_chat)
        return self._anywhere

    def _with_anywhere(self, act: "Callable[[Anywhere], object]") -> None:
        async def load_and_act() -> None:
            act(await self.anywhere())

        self._window.session.start(load_and_act())

    async def _capture(self, window: bool) -> bytes:
        return await (await self.anywhere()).screenshots.take(window)

    def _key(self, signal: str, down: bool) -> None:
        if signal == "talk":
            self._with_anywhere(lambda anywhere: anywhere.talk_key(down))
        elif down:
            self.handle_signal(signal)
