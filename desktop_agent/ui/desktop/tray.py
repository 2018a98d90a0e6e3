"""The icon in the system's tray."""

from collections.abc import Callable

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from desktop_agent.core.text import counted
from desktop_agent.ui.widgets.icons import app_icon
from desktop_agent.ui.window.main_window import NAME, Window


class Tray(QSystemTrayIcon):
    def __init__(self, window: Window, handle_signal: Callable[[str], None]) -> None:
        super().__init__(window)
        self._session = session = window.session
        pictures = QIcon()  # a tray over D-Bus is sent pixmaps, of the sizes that the icon lists
        for side in (22, 32, 64):
            pictures.addPixmap(app_icon().pixmap(side))
        self.setIcon(pictures)

        def new() -> None:
            handle_signal("")
            window.conversations.new()

        def clicked(how: QSystemTrayIcon.ActivationReason) -> None:
            if how == QSystemTrayIcon.ActivationReason.Trigger:
                handle_signal("toggle")

        def stop() -> None:
            for chat in session.app.chats.values():
                chat.stop()

        menu = QMenu(window)
        menu.addAction(f"Open {NAME}", lambda: handle_signal(""))
        menu.addAction("New conversation", new)
        menu.addAction("Quick ask…", lambda: handle_signal("ask"))
        menu.addAction("Talk", lambda: handle_signal("talk"))
        menu.addAction("Scheduled…", lambda: handle_signal("schedules"))
        menu.addSeparator()
        self._stop = menu.addAction("Stop all work", stop)
        menu.addAction("Quit", window.closed.emit)
        self.setContextMenu(menu)
        self.activated.connect(clicked)
        session.follow(self._refresh, "conversations", "schedules")
        self._refresh()
        # On X11 it can wait for a tray to appear.
        self.setVisible(self.isSystemTrayAvailable() or QApplication.platformName() == "xcb")

    @property
    def is_shown(self) -> bool:
        return self.isVisible() and self.isSystemTrayAvailable()

    def _refresh(self) -> None:
        busy = [chat for chat in self._session.app.chats.values() if chat.busy]
        asking = {chat.id for chat in busy if chat.approval or chat.question}
        runs = self._session.app.scheduler.outlook.runs
        waiting = len(asking | {run.conversation for run in runs if run.state == "waiting"})
        state = "waiting for you" if waiting else "working"
        told = f"{NAME}: {counted(waiting or len(busy), 'conversation')} {state}"
        self.setToolTip(told if busy or waiting else NAME)
        self._stop.setEnabled(bool(busy))
