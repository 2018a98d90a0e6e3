"""The words of a tool call's card, and what of it is folded, for every front end."""

import re
from collections.abc import Iterable

from desktop_agent.app import undo_wording
from desktop_agent.app.approvals.wording import with_tilde
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.text import clip, visible
from desktop_agent.core.undo import UndoState

LIMITED = "Limited access"
CONFINED = "It ran in a sandbox, which kept it to the folders that you allowed."
_GOAL = "run_tasks"  # the tool whose card stands for a whole goal
_GOAL_TITLES = {"running": "Working on the goal", "done": "Goal finished"}


def is_goal(message: Message) -> bool:
    return bool(message.call and message.call.name == _GOAL)


def title(message: Message) -> str:
    """For a command that has changed files, that outcome; else what it is meant to do."""
    card = message.card or Card()
    if is_goal(message):
        return _GOAL_TITLES.get(message.state, "Goal not finished")
    if _has_outcome(card):
        return visible(undo_wording.summary(card.changes, card.changed))
    name = message.call.name if message.call else "Tool"
    return with_tilde(card.title) or ("Command" if card.command else visible(name))


def reason(card: Card) -> str:
    """What a command was meant to do, where its outcome has become the title."""
    return with_tilde(card.title) * _has_outcome(card)


def step_titles(messages: Iterable[Message]) -> dict[str, str]:
    """By step, the reason given for its command, which tells most people more than its code."""
    cards = (message.card for message in messages if message.card)
    return {c.checkpoints[0]: c.title for c in cards if c.command and c.checkpoints}


def undo_state(card: Card) -> UndoState:
    return "undone" if card.undone else "partly undone" if card.partly_undone else "done"


def status(message: Message) -> str:
    """How it stands, unless it is simply running or done."""
    card = message.card or Card()
    state = "" if message.state in ("running", "done") else message.state.capitalize()
    return undo_wording.state(undo_state(card)) or visible(_status(card)[0]) or state


def tip(card: Card) -> str:
    """What only some people want to know."""
    return f"{_status(card)[1]}\n{CONFINED * card.confined}".strip()


def folds_code(message: Message) -> bool:
    """Whether it is a command with a reason or an outcome to lead with."""
    card = message.card or Card()
    return bool(card.command and card.title) or _has_outcome(card)


def starts_unfolded(message: Message, shows_code: bool) -> bool:
    """What a tool merely read is there on request, and so is code, unless the person wants it."""
    if folds_code(message):
        return shows_code
    card = message.card or Card()
    return bool(card.command or card.diff) or message.state in ("running", "failed")


def shows_output(message: Message) -> bool:
    """Whether what it printed is shown even while its code is folded."""
    return message.state in ("running", "failed")


def is_prose(message: Message) -> bool:
    """Whether its output is the app's own sentences, and not a program's or a file's lines."""
    card = message.card or Card()
    return not card.command and bool(card.changed or card.changes or message.state == "failed")


def summary(message: Message) -> list[str]:
    """A finished card without its code and output, for a front end that has only text."""
    card = message.card or Card()
    head = f"{clip(title(message), 400)} · {status(message) or 'Done'}"
    return [head, *undo_wording.changes(card.changes, card.changed)]


def _has_outcome(card: Card) -> bool:
    return bool(card.command) and any(change.group != "temporary" for change in card.changes)


def _status(card: Card) -> tuple[str, str]:
    """What is shown of a tool's status, and what is left to the tooltip."""
    if code := re.match(r"exit (-?\d+)(?:, |$)", card.status):
        return card.status[code.end() :], f"Exit code {code[1]}"
    if re.fullmatch(r"job \d+", card.status):
        return "Sent to the background", f"Background {card.status}"
    return card.status, ""
