"""A desktop notification when a conversation that the person cannot see ends or needs them."""

import asyncio
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from desktop_agent.app.chat import Chat
from desktop_agent.core import events
from desktop_agent.core.text import headline, strip_markdown, visible
from desktop_agent.system.platform import host
from desktop_agent.ui.session import UNTITLED, Session


class Notifications(QObject):
    """Shows at most one for each conversation, and withdraws it once it is out of date."""

    def __init__(
        self, session: Session, tray: QSystemTrayIcon, open: Callable[[str], None]
    ) -> None:
        super().__init__(tray)
        self._session = session
        self._tray = tray
        self._open = open
        self._showing: dict[str, asyncio.Task[None]] = {}
        self._latest = ""
        session.any_chat_event.connect(self._on_event)
        session.switched.connect(self._withdraw_if_seen)
        tray.messageClicked.connect(lambda: open(self._latest))
        if isinstance(qt := QApplication.instance(), QApplication):
            qt.applicationStateChanged.connect(self._withdraw_if_seen)

    def _is_on_screen(self, chat: Chat) -> bool:
        active = QApplication.applicationState() == Qt.ApplicationState.ApplicationActive
        return active and chat is self._session.chat

    def _withdraw_if_seen(self) -> None:
        if self._is_on_screen(self._session.chat):
            self._withdraw(self._session.chat.id)

    def _withdraw(self, id: str) -> None:
        if showing := self._showing.pop(id, None):
            showing.cancel()

    def _on_event(self, chat: Chat, event: events.Event) -> None:
        if isinstance(event, events.Started | events.ApprovalClosed):
            self._withdraw(chat.id)
        elif not self._is_on_screen(chat) and (text := notification_text(chat, event)):
            title = headline(chat.state.title or UNTITLED)
            self.notify(chat.id, visible(title), visible(headline(text, 160)))

    def notify(self, id: str, title: str, text: str) -> None:
        """Show one in place of any with this id, which `open` gets on a click."""
        self._withdraw(id)
        if not self._session.app.settings.now.notify:
            return
        if host.is_freedesktop:
            showing = host.notify(title, text, partial(self._open, id))
            self._showing[id] = self._session.start(showing)
        else:
            self._latest = id
            self._tray.showMessage(title, text, self._tray.icon())


def notification_text(chat: Chat, event: events.Event) -> str:
    """The text of the notification for an event, or "" if it needs none."""
    match event:
        case events.ApprovalNeeded(approval):
            action = approval.actions[0]
            return f"Needs your approval: {action.command.text if action.command else action.title}"
        case events.QuestionAsked(question):
            return f"Asks you: {question.text}"
        case events.Done() if chat.failure:
            return f"Could not finish: {chat.failure.sentence}"
        case events.Done(stopped=False) if not chat.state.queue:
            said = [m.text for m in chat.conversation.messages[-1:] if m.role != "tool" and m.text]
            return ": ".join(("Finished", *map(strip_markdown, said)))
    return ""
