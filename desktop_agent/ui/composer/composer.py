"""The message box."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, QSize, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.composer import drops
from desktop_agent.ui.composer.agent_picker import AgentPicker
from desktop_agent.ui.composer.completion import Completion
from desktop_agent.ui.composer.draft import Draft
from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.composer.model_picker import ModelPicker
from desktop_agent.ui.composer.pending import PendingList
from desktop_agent.ui.composer.recall import Recall
from desktop_agent.ui.composer.step_budget import StepBudgetButton
from desktop_agent.ui.composer.thumbnails import Thumbnails
from desktop_agent.ui.panels.add_menu import AddToMemoryButton
from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.voice.microphone import MicrophoneButton
from desktop_agent.ui.voice.playback import Playback
from desktop_agent.ui.widgets.basic import (
    button,
    column,
    frame,
    icon_button,
    label,
    row,
    set_style_property,
)
from desktop_agent.ui.widgets.icons import icon

if TYPE_CHECKING:
    from desktop_agent.ui.voice.dictation_bar import DictationBar

WIDE = 600  # pixels, below which buttons lose their words
HINT = "Ask anything. @ adds a file, / shows commands"
STEERING_HINT = "Add or correct something. The agent hears it before its next action"


class Composer(QWidget):
    sent = Signal()

    def __init__(self, session: Session, talk: PushToTalk, playback: Playback) -> None:
        super().__init__()
        self._session = session
        self._talk = talk
        self._playback = playback
        self.dictation_bar: DictationBar | None = None  # made on first use
        self.editor = Editor(self._take_paste, self._take_key)
        self.draft = Draft(session, self.editor)
        self.completion = Completion(session, self.editor)
        self._recall = Recall(session, self.editor)
        self.waiting = PendingList(session, self.draft)
        self.thumbnails = Thumbnails(session)
        self.warning = label(role="warning", wrap=True)
        self.attach = AddToMemoryButton(session, "paperclip")
        self.picker = ModelPicker(session.app)
        self.picker.setMinimumWidth(64)  # in a narrow window it gives way, never the steps
        self.agents = AgentPicker(session)
        self.steps = StepBudgetButton(session)
        self._goal = button("Send as a goal", self.send_goal, "quiet", "target")
        self._goal.setToolTip("Send as a goal: it is split into tasks, which agents do (Alt+Enter)")
        self._later = button("Send afterwards", self.send_later, "quiet", "clock")
        self._later.setToolTip("Send it once the agent has finished")
        self.microphone = MicrophoneButton(talk)
        self._stop = icon_button("square", "Stop", self._stop_all, "Esc")
        self._send = icon_button("arrow-up", "Send", self.send, "Enter")
        for round_button, name in ((self._stop, "stop"), (self._send, "send")):
            round_button.setObjectName(name)
            round_button.setFixedSize(32, 32)
        self._send.setProperty("kind", "primary")
        self._send.setIcon(icon("arrow-up", "on_accent"))
        self._stop.setIcon(icon("square-filled"))
        self._stop.setIconSize(QSize(13, 13))
        choices = row(self.attach, self.agents, self.picker, self.steps, spacing=2)
        send_buttons = row(
            self._goal, self._later, self.microphone, self._stop, self._send, spacing=4
        )
        above = (self.waiting, self.thumbnails, self.editor, self.warning)
        self._inside = column(
            *above, row(choices, None, send_buttons, spacing=0), spacing=2, margins=(8,) * 4
        )
        box = frame("box", self._inside)
        self.setLayout(column(self.completion, box))

        self.editor.submitted.connect(self.send)
        self.editor.submitted_as_goal.connect(self.send_goal)
        self.editor.focused.connect(lambda focused: set_style_property(box, "focused", focused))
        self.draft.changed.connect(self._refresh)
        self.picker.chosen.connect(session.choose_model)
        self.picker.chosen.connect(lambda _: self.editor.setFocus())
        for part in (self.steps, self.agents, self.thumbnails):
            part.finished.connect(self.editor.setFocus)
        talk.transcribed.connect(self._dictated)
        talk.changed.connect(self._show_voice)
        playback.changed.connect(self._show_voice)
        playback.changed.connect(self._refresh)
        self.picker.effort_chosen.connect(session.choose_effort)
        session.follow(
            lambda: self.picker.set_effort(session.chat.effort or ""), "effort", "settings"
        )
        self.picker.manage.connect(lambda: session.settings_wanted.emit("models"))
        session.follow(lambda: self.picker.set_model(session.chat.model), "model", "settings")
        session.follow(self._refresh, "settings", "turn", "model")

    def send(self) -> None:
        self._submit(self.draft.text)

    def send_later(self) -> None:
        self._submit(self.draft.text, later=True)
        self.editor.setFocus()

    def send_goal(self) -> None:
        if goal := self.draft.text.removeprefix("/goal ").strip():
            self._submit(f"/goal {goal}")
            self._session.right_sidebar_wanted.emit()

    def _submit(self, text: str, *, later: bool = False) -> None:
        session = self._session
        if not text.strip():
            return
        if not session.chat.model and not self.draft.text.startswith(("/", "!")):
            sentence = "Choose a model first. Your message stays here."
            session.inform(sentence, seconds=8)
            return
        with session.showing_errors():
            session.chat.send(text, later=later)
            self.draft.clear()
            self.sent.emit()

    def write(self, text: str) -> None:
        """Put text in as if it had been pasted."""
        if not self.draft.hold(text):
            self.editor.insertPlainText(text)
        self.editor.setFocus()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.editor.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        wide = self.width() >= WIDE
        self._goal.setText(" Goal" if wide else "")
        self._later.setText(" Afterwards" if wide else "")
        self.agents.show_name(wide)

    def _stop_all(self) -> None:
        self._playback.silence()
        if self._session.chat.busy:
            self._session.stop()

    def _dictated(self, words: str, deliberate: bool) -> None:
        self.editor.insert_words(words)
        self.editor.setFocus()
        # Never a chat command, which could approve steps.
        command = self.draft.text.lstrip().startswith(("/", "!"))
        if deliberate and self._session.app.settings.now.auto_send and not command:
            self.send()

    def _show_voice(self) -> None:
        if not self.dictation_bar:
            from desktop_agent.ui.voice.dictation_bar import DictationBar

            self.dictation_bar = DictationBar(self._session, self._talk, self._playback)
            self._inside.insertWidget(self._inside.count() - 1, self.dictation_bar)
        self.dictation_bar.refresh()

    def _take_paste(self, data: QMimeData) -> bool:
        return drops.add_to_memory(self._session, data, links=False) or self.draft.hold(data.text())

    def _take_key(self, event: QKeyEvent) -> bool:
        # A message that was brought back may end in an @file, whose list must not stop the walk.
        takers = (self.completion.take_key, self._recall.take_key)
        return any(take(event) for take in (takers[::-1] if self._recall.active else takers))

    def _refresh(self) -> None:
        chat, text = self._session.chat, self.draft.text
        written = bool(text) and not text.isspace()
        stoppable = chat.busy or bool(self._playback.playing)
        self._stop.setVisible(stoppable)
        self._send.setVisible(written or not stoppable)
        self._goal.setVisible(not chat.busy)
        self._later.setVisible(chat.busy)
        self._goal.setEnabled(written)
        self._later.setEnabled(written)
        self._send.setEnabled(written)
        hint = STEERING_HINT if chat.busy else HINT
        if hint != self.editor.placeholderText():
            self.editor.setPlaceholderText(hint)
            self.editor.viewport().update()  # Qt leaves the old one on screen
        self.warning.setText(chat.warning(text) if written else "")
        self.warning.setVisible(bool(self.warning.text()))
