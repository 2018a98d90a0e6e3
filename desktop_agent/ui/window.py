"""The main window: puts its parts together, and gives them their keys."""

from functools import partial
from typing import Any

from PySide6.QtCore import QByteArray, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QKeyEvent,
    QKeySequence,
    QPaintEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.ui import drops, shortcuts
from desktop_agent.ui.icons import app_icon
from desktop_agent.ui.pane import Pane
from desktop_agent.ui.panels.conversations import Conversations
from desktop_agent.ui.panels.side import Side
from desktop_agent.ui.session import Session
from desktop_agent.ui.shortcuts import Shortcut
from desktop_agent.ui.sidebars import Sidebars
from desktop_agent.ui.status import Status
from desktop_agent.ui.widgets import column

NAME = "Desktop Agent"


class Window(QWidget):
    closed = Signal()
    painted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(windowIcon=app_icon(), acceptDrops=True)
        self.session = session
        self.conversations = Conversations(session)
        self.pane = Pane(session)
        self.side = Side(session)
        self.status = Status(session)
        self.sidebars = Sidebars(self.conversations, self.pane, self.side)
        self.editor = self.pane.composer.editor
        self._zoom = 1.0
        self.setLayout(column(self.sidebars, self.status, spacing=0))
        self.setMinimumSize(720, 480)
        self._restore(session.app.settings.now.window)

        self.pane.header.toggled.connect(self.sidebars.toggle)
        self.conversations.rename_wanted.connect(self.pane.header.rename)
        self.conversations.finished.connect(self.editor.setFocus)
        session.memory_wanted.connect(partial(self.sidebars.reveal, "right"))
        session.settings_wanted.connect(self._open_settings)
        session.follow(self._show_title, "title")
        session.follow(self._note_conversation, "draft", "memory", "tasks", "title")
        self.drops = drops.Target(session, self)
        shortcuts.bind(self, self._shortcuts())
        session.begin()
        self.editor.setFocus()

    async def finish(self) -> None:
        """Save what only the window knows."""
        self.pane.composer.draft.save()
        geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self._save(geometry=geometry, zoom=self._zoom, **self.sidebars.saved())
        self._save(conversation=self.session.chat.id)
        await self.conversations.listing.empty_bin()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.painted.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        # Accepting would let the system's Quit end the loop before anything is saved.
        event.ignore()
        self.closed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys that the widget with the focus had no use for."""
        if event.key() == Qt.Key.Key_Escape:
            if self.session.chat.busy:
                self.session.chat.stop()
            self.editor.setFocus()
        elif event.matches(QKeySequence.StandardKey.Paste):
            data = QApplication.clipboard().mimeData()
            if data and not drops.take(self.session, data, links=True):
                self.pane.composer.write(data.text())
        else:
            super().keyPressEvent(event)

    def _shortcuts(self) -> list[Shortcut]:
        pane, listing = self.pane, self.conversations

        def focus(side: str, field: QWidget) -> None:
            self.sidebars.reveal(side)
            field.setFocus(Qt.FocusReason.ShortcutFocusReason)  # which selects what it holds

        return [
            Shortcut("Return", "Send; with Shift, begin a new line"),
            Shortcut("Esc", "Stop the agent"),
            Shortcut("Ctrl+L", "Go to the message box", self.editor.setFocus),
            Shortcut("Ctrl+N", "New conversation", listing.new),
            Shortcut("Ctrl+K", "Search all conversations", partial(focus, "left", listing.search)),
            Shortcut("Ctrl+PgDown; Ctrl+Tab", "Next conversation", partial(listing.step, 1)),
            Shortcut(
                "Ctrl+PgUp; Ctrl+Shift+Tab", "Previous conversation", partial(listing.step, -1)
            ),
            Shortcut("F2", "Rename the conversation", pane.header.rename),
            Shortcut("Ctrl+F", "Find in the conversation", pane.finder.begin),
            Shortcut("Ctrl+O", "Add files to memory", pane.composer.attach.files),
            Shortcut("Ctrl+Shift+O", "Change the workspace", pane.header.change_workspace),
            Shortcut("Ctrl+M", "Choose a model", pane.composer.picker.click),
            Shortcut("Ctrl+G", "Step budget", pane.composer.steps.click),
            Shortcut("Ctrl+T", "Add a task", partial(focus, "right", self.side.tasks.field)),
            Shortcut("Ctrl+B", "Show or hide conversations", partial(self.sidebars.toggle, "left")),
            Shortcut("Ctrl+Shift+B", "Show or hide memory", partial(self.sidebars.toggle, "right")),
            Shortcut("Ctrl++; Ctrl+=", "Larger text", lambda: self._set_zoom(self._zoom + 0.1)),
            Shortcut("Ctrl+-", "Smaller text", lambda: self._set_zoom(self._zoom - 0.1)),
            Shortcut("Ctrl+0", "Normal text", partial(self._set_zoom, 1.0)),
            Shortcut("Ctrl+,", "Settings", partial(self._open_settings, "")),
            Shortcut("Ctrl+Q", "Quit", self.close),
        ]

    def _open_settings(self, page: str) -> None:
        from desktop_agent.ui.dialogs.settings import SettingsDialog

        dialog = SettingsDialog(self.session.app, self, page)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.chosen.connect(self.session.choose_model)
        dialog.open()

    def _set_zoom(self, zoom: float) -> None:
        self._zoom = round(min(max(zoom, 0.7), 2.0), 1)
        self.pane.transcript.set_zoom(self._zoom)

    def _show_title(self) -> None:
        title = self.session.chat.conversation.state.get("title")
        self.setWindowTitle(f"{title} – {NAME}" if title else NAME)

    def _note_conversation(self) -> None:
        """At once, so that the same one is back after a crash."""
        if self.session.chat.conversation.state.keys() - {"folders", "model"}:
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
        if isinstance(zoom := saved.get("zoom"), float):
            self._set_zoom(zoom)
