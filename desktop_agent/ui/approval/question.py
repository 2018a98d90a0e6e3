"""The dialog in which the agent asks the person a question."""

from functools import partial
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from desktop_agent.app.approvals.question_wording import question_words
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Question
from desktop_agent.core.text import clip, headline, visible
from desktop_agent.ui.approval.agent_prompt import AgentPrompt
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.approval.typing_guard import TypingGuard
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    dialog_header,
    dialog_layout,
    fit_dialog,
    line_edit,
)

WIDTH = 580


class QuestionDialog(AgentPrompt):
    """Shows a question, and sends the answer to the chat."""

    def __init__(self, chat: Chat, question: Question, parent: QWidget | None = None) -> None:
        super().__init__(chat, question.id, parent)
        self.setWindowTitle(f"Question: {visible(headline(question.text))}")
        self.question = question
        self.choices = [_choice(text, partial(self._answer, text)) for text in question.choices]
        words = question_words(question)
        self.field = line_edit("Answer", words.hint)
        self.send = Button(words.send, self._send, "primary")
        self.send.setEnabled(False)
        self.field.textChanged.connect(lambda text: self.send.setEnabled(bool(text.strip())))
        self.field.returnPressed.connect(self.send.click)
        skip = Button(words.skip, self.reject, "quiet")
        skip.setToolTip(words.skip_tip)
        review_area = ReviewArea([Text(clip(question.text, 20_000), "lead"), *self.choices])
        review_area.setAccessibleName(visible(headline(question.text, 400)))
        if question.secret:
            self.field.setEchoMode(QLineEdit.EchoMode.Password)
        head = dialog_header(
            IconTile(words.icon), Text(words.title, "title"), Text(words.subtitle, "muted")
        )
        self.setLayout(dialog_layout(head, review_area, skip, self.field, self.send))
        fit_dialog(self, WIDTH, min(review_area.height_at(WIDTH - 40) + 160, 700))
        for before, after in pairwise((review_area, self.field, *self.choices, self.send, skip)):
            self.setTabOrder(before, after)
        typing = TypingGuard(self)
        typing.approved.connect(self.send.click)
        # The field must not take the rest of a message that was being typed.
        (review_area if typing.interrupted else self.field).setFocus()

    def reject(self) -> None:
        self._answer("")

    def _send(self) -> None:
        typed = self.field.text()
        self._answer(typed if self.question.secret else typed.strip())

    def _answer(self, text: str) -> None:
        self._chat.answer(self.question.id, text)
        self.done(int(bool(text)))


def _choice(text: str, chosen: partial[None]) -> QWidget:
    """A button whose words wrap."""
    button, words = Button("", chosen, "choice"), Text(clip(text, 1_000))
    words.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
    button.setAccessibleName(visible(text))
    button.setSizePolicy(words.sizePolicy())
    button.setLayout(column(words, margins=(14, 10, 14, 10)))
    return button
