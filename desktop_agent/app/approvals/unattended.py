"""What is answered when nobody is there to ask."""

from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.resources import prompt


def answer(question: Question) -> str:
    """A plan runs, since each of its steps still passes the gate. Nothing else gets an answer."""
    return question.choices[0] if question.plan else ""


def approved_in_advance(approval: Approval, *, yes: bool) -> bool:
    """Whether `--yes` covers it. Mail, secrets and plugins always need a person."""
    return yes and not approval.personal


def rejection() -> Decision:
    """The decision on an approval, which tells the model not to look for another way."""
    return Decision(False, prompt("nobody"))
