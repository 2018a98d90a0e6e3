"""A read-only dialog for the conversation of a sub-agent or a task."""

import asyncio

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.app.app import App
from desktop_agent.core.events import MessageAdded, MessageChanged
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.text import dollars, headline, visible
from desktop_agent.documents.sources import is_address
from desktop_agent.storage.profiles import DEFAULT
from desktop_agent.ui.background import spawn
from desktop_agent.ui.chat.transcript import Transcript
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    fit_dialog,
    panel,
    separator,
)

POLL_SECONDS = 0.5  # seconds between looks, while the conversation that it serves is at work


class TranscriptDialog(QDialog):
    def __init__(self, app: App, conversation_id: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle("Its conversation")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._app = app
        self._shown: dict[str, Message] = {}
        self._title = Text("Its conversation", "title")
        self._subtitle = Text(role="muted")
        self._problem = Banner()
        self.transcript = Transcript(("exchange",))
        self.transcript.action.connect(self._open_nested)
        self.transcript.link.connect(self._follow)
        head = dialog_header(IconTile("bot"), self._title, self._subtitle)
        top = column(head, self._problem, spacing=12, margins=(20, 18, 20, 14))
        note = Text("To steer this agent, write in the main conversation.", "muted", wrap=False)
        foot = row(note, None, Button("Close", self.reject), margins=(20, 12, 20, 14))
        whole = column(top, separator(), self.transcript, panel(foot, "footer"), spacing=0)
        whole.setStretchFactor(self.transcript, 1)
        self.setLayout(whole)
        self.transcript.setFocus()
        fit_dialog(self, 820, 720)
        spawn(
            self,
            self._read(conversation_id),
            lambda why: self._problem.show_text(str(why), "danger"),
        )

    async def _read(self, id: str) -> None:
        state = (await self._app.stored_conversation(id)).state
        while True:
            owner = self._app.chats.get(state.owner or id)
            working = bool(owner and owner.busy)
            conversation = await self._app.stored_conversation(id)
            state, messages = conversation.state, conversation.messages
            self._show(messages)
            title = headline(state.title or "Its conversation", 120)
            self._title.show_text(title)
            self.setWindowTitle(f"Conversation: {visible(title)}")
            spent = sum((m.usage for m in messages if m.usage), Usage(cost=0))
            models = dict.fromkeys(message.model for message in messages)
            facts = (f"Agent: {state.agent or DEFAULT}", *models, dollars(spent.cost))
            self._subtitle.show_text(" · ".join(filter(None, facts)))
            if not working:
                return
            await asyncio.sleep(POLL_SECONDS)

    def _show(self, messages: list[Message]) -> None:
        shown, self._shown = self._shown, {message.id: message for message in messages}
        if not shown or shown.keys() - self._shown.keys():
            self.transcript.show_messages(messages)
            return
        for message in messages:
            if shown.get(message.id) != message:
                event = MessageChanged if message.id in shown else MessageAdded
                self.transcript.handle(event(message))

    def _open_nested(self, action: str, message: str, conversation: str) -> None:
        if action == "exchange":
            TranscriptDialog(self._app, conversation, self).open()

    def _follow(self, link: str) -> None:
        if is_address(link):
            QDesktopServices.openUrl(QUrl(link))
        else:
            self._problem.show_text("Only links to web pages open from here.", "info")
