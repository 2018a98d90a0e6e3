"""The main window: the sidebars, the chat pane and the status bar."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QByteArray, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QKeySequence, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.ui.composer import drops
from desktop_agent.ui.panels.conversations import ConversationSidebar
from desktop_agent.ui.panels.right_sidebar import RightSidebar
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dimmer import Dimmer
from desktop_agent.ui.widgets.focus import order_tab_stops
from desktop_agent.ui.widgets.icons import app_icon
from desktop_agent.ui.window.chat_pane import ChatPane
from desktop_agent.ui.window.sidebars import Sidebars
from desktop_agent.ui.window.status_bar import StatusBar

NAME = "Desktop Agent"
_HELD = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class Window(QWidget):
    closed = Signal()  # the app should quit
    painted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(windowIcon=app_icon(), acceptDrops=True)
        self.session = session
        self.conversations = ConversationSidebar(session)
        self.pane = ChatPane(session)
        self.right_sidebar = RightSidebar(session)
        self.status = StatusBar(session)
        self.sidebars = Sidebars(self.conversations, self.pane, self.right_sidebar)
        self.editor = self.pane.composer.editor
        self.zoom = 1.0
        self.stays_open: Callable[[], bool] = lambda: False  # asked when the person closes it
        self.setLayout(column(self.sidebars, self.status, spacing=0))
        self.setMinimumSize(720, 480)
        self._restore(session.app.settings.now.window)

        self.pane.header.toggled.connect(self.sidebars.toggle)
        self.conversations.rename_wanted.connect(self.pane.header.rename)
        self.sidebars.finished.connect(self.editor.setFocus)
        self.conversations.finished.connect(self.editor.setFocus)
        session.right_sidebar_wanted.connect(partial(self.sidebars.reveal, "right"))
        session.settings_wanted.connect(self._open_settings)
        session.changes_wanted.connect(self._open_changes)
        session.schedules_wanted.connect(self._open_schedules)
        session.follow(self._show_title, "title")
        session.follow(self._save_conversation_id, "draft", "memory", "tasks", "title")
        self.drops = drops.DropTarget(session, self)
        self.dimmer = Dimmer(self)
        session.begin()
        self.editor.setFocus()

    def set_zoom(self, zoom: float) -> None:
        self.zoom = round(min(max(zoom, 0.7), 2.0), 1)
        self.pane.transcript.set_zoom(self.zoom)

    async def finish(self) -> None:
        """Save the draft and the window's layout, and carry out pending deletions."""
        self.pane.composer.draft.save()
        geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self._save(geometry=geometry, zoom=self.zoom, **self.sidebars.saved())
        self._save(conversation=self.session.chat.id)
        await self.conversations.listing.finish_deletes()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.painted.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        # Accepting would let the system's Quit end the loop before anything is saved.
        event.ignore()
        if not (event.spontaneous() and self.stays_open()):
            self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Handle keys that the focused widget ignored. Typing goes to the message box."""
        if event.key() == Qt.Key.Key_Escape:
            if self.session.chat.busy:
                self.session.chat.stop()
            self.editor.setFocus()
        elif event.matches(QKeySequence.StandardKey.Paste):
            data = QApplication.clipboard().mimeData()
            if data and not drops.add_to_memory(self.session, data, links=True):
                self.pane.composer.write(data.text())
        elif event.text().strip() and event.text().isprintable() and not event.modifiers() & _HELD:
            self.pane.composer.write(event.text())
        else:
            super().keyPressEvent(event)

    def focusNextPrevChild(self, next: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(next)

    def _open_settings(self, page: str) -> None:
        from desktop_agent.ui.settings.dialog import SettingsDialog

        dialog = SettingsDialog(self.session.app, self, page)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.chosen.connect(self.session.choose_model)
        dialog.open()

    def _open_changes(self, request: str) -> None:
        from desktop_agent.ui.changes.dialog import ChangesDialog

        ChangesDialog(self.session, self.pane.undoing, self, request).open()

    def _open_schedules(self) -> None:
        from desktop_agent.ui.schedules.dialog import ScheduledDialog

        ScheduledDialog(self.session, self).open()

    def _show_title(self) -> None:
        title = self.session.chat.state.title
        self.setWindowTitle(f"{title} – {NAME}" if title else NAME)

    def _save_conversation_id(self) -> None:
        """Note the conversation on screen at once, so that it reopens after a crash."""
        if self.session.chat.state.values.keys() - {"folders", "model"}:
            self._save(conversation=self.session.chat.id)

    def _save(self, **values: Any) -> None:
        settings = self.session.app.settings
        settings.change(window=settings.now.window | values)

    def _restore(self, saved: dict[str, Any]) -> None:
        geometry = QByteArray.fromBase64(str(saved.get("geometry", "")).encode(errors="replace"))
        if not self.restoreGeometry(geometry):
            room = self.screen().availableSize()
            self.resize(min(1280, room.width()), min(820, room.height() - 40))
        self.sidebars.restore(saved)
        if isinstance(zoom := saved.get("zoom"), float) and zoom != self.zoom:
            self.set_zoom(zoom)
