"""The words around a question that the person is asked."""

from typing import NamedTuple

from desktop_agent.core.actions import Question
from desktop_agent.core.text import headline


class QuestionWords(NamedTuple):
    icon: str
    title: str
    subtitle: str
    hint: str  # in the empty field
    send: str = "Answer"
    skip: str = "Skip"
    skip_tip: str = "Let the agent use its own judgement (Esc)"


def question_words(question: Question) -> QuestionWords:
    asker = headline(question.asker, 32)  # a second line would push the choices out of view
    words = QuestionWords(
        "circle-help",
        f"A question for “{asker}”" if asker else "The agent asks",
        "It waits for your answer. Esc lets it decide for itself.",
        "Or answer in your own words" if question.choices else "Your answer",
    )
    if question.secret:
        words = QuestionWords(
            "lock",
            "This file is locked",
            "The password is not saved, and the model never sees it.",
            "Password",
            "Open",
            skip_tip="Leave the file unread (Esc)",
        )
    if question.server:
        words = words._replace(
            icon="server",
            title=f"A question from “{headline(question.server, 32)}”",
            subtitle="Your answer goes to this MCP server, not to the agent. Esc refuses.",
            skip="Refuse",
            skip_tip="Esc",
        )
    return words
