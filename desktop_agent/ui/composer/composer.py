"""The message box."""

from PySide6.QtCore import QMimeData, QSize
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.ui import drops
from desktop_agent.ui.attach import Attach
from desktop_agent.ui.composer.completion import Completion
from desktop_agent.ui.composer.draft import Draft
from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.composer.steps import Steps
from desktop_agent.ui.composer.waiting import Waiting
from desktop_agent.ui.dialogs.picker import ModelPicker
from desktop_agent.ui.icons import icon
from desktop_agent.ui.session import Notice, Session
from desktop_agent.ui.widgets import column, frame, icon_button, label, restyle, row

HINT = "Ask anything. @ adds a file, / shows commands"


class Composer(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.editor = Editor(self._take_paste, self._take_key)
        self.draft = Draft(session, self.editor)
        self.completion = Completion(session, self.editor)
        self.waiting = Waiting(session, self.draft)
        self.warning = label(role="warning", wrap=True)
        self.attach = Attach(session, "paperclip")
        self.picker = ModelPicker(session.app)
        self.steps = Steps(session)
        self._stop = icon_button("square", "Stop", session.stop, "Esc")
        self._send = icon_button("arrow-up", "Send", self.send, "Enter")
        for round_button, name in ((self._stop, "stop"), (self._send, "send")):
            round_button.setObjectName(name)
            round_button.setFixedSize(32, 32)
        self._send.setProperty("kind", "primary")
        self._send.setIcon(icon("arrow-up", "on_accent"))
        self._stop.setIcon(icon("square-filled"))
        self._stop.setIconSize(QSize(13, 13))
        tools = row(self.attach, self.picker, self.steps, None, self._stop, self._send, spacing=4)
        inside = column(self.waiting, self.editor, self.warning, tools, spacing=2, margins=(8,) * 4)
        box = frame("box", inside)
        self.setLayout(column(self.completion, box))

        self.editor.submitted.connect(self.send)
        self.editor.focused.connect(lambda focused: restyle(box, "focused", focused))
        self.draft.changed.connect(self._refresh)
        self.picker.chosen.connect(session.choose_model)
        self.picker.chosen.connect(lambda _: self.editor.setFocus())
        self.steps.finished.connect(self.editor.setFocus)
        self.picker.manage.connect(lambda: session.settings_wanted.emit("models"))
        session.follow(lambda: self.picker.set_model(session.chat.model), "model", "settings")
        session.follow(self._refresh, "settings", "turn", "model")

    def send(self) -> None:
        session, text = self._session, self.draft.text
        if not text.strip():
            return
        if not session.chat.model and not text.startswith("/"):
            sentence = "Choose a model first. Your message stays here."
            session.noticed.emit(Notice(sentence, tone="info", seconds=8))
            return
        with session.telling():
            session.chat.send(text)
            self.draft.clear()

    def write(self, text: str) -> None:
        """Put text in as if it had been pasted."""
        if not self.draft.hold(text):
            self.editor.insertPlainText(text)
        self.editor.setFocus()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.editor.setFocus()

    def _take_paste(self, data: QMimeData) -> bool:
        return drops.take(self._session, data, links=False) or self.draft.hold(data.text())

    def _take_key(self, event: QKeyEvent) -> bool:
        return self.completion.take_key(event)

    def _refresh(self) -> None:
        chat, text = self._session.chat, self.draft.text
        written = bool(text) and not text.isspace()
        self._stop.setVisible(chat.busy)
        self._send.setVisible(written or not chat.busy)
        self._send.setEnabled(written)
        hint = "Write the next message; it waits its turn" if chat.busy else HINT
        self.editor.setPlaceholderText(hint)
        above = self._session.app.settings.now.token_warning
        memory = sum(entry.tokens for entry in chat.memory.entries if entry.mode == "whole")
        self.warning.setText(chat.meter.warning(text, above, memory) if written else "")
        self.warning.setVisible(bool(self.warning.text()))
