"""Ties the checkpoints of format 1, which know no conversation, to the cards that name them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline
from desktop_agent.core.undo import Origin
from desktop_agent.storage.history import History


async def adopt_steps(history: History, steps: Mapping[str, Sequence[str]]) -> dict[str, Origin]:
    """An `AdoptSteps`. A card that named an undo now names the steps that it took back."""
    origins: dict[str, Origin] = {}
    for conversation in await history.with_checkpoints():
        is_persons = not (await history.state(conversation)).owner
        goals: dict[str, tuple[str, ...]] = {}
        for message, asked in _with_requests(await history.messages(conversation)):
            if not (card := message.card) or steps.keys().isdisjoint(card.checkpoints):
                continue
            own = tuple(step for id in card.checkpoints for step in steps.get(id, [id]))
            if _runs_tasks(message):  # the last card of a resumed goal stands for all of it
                own = goals[asked.id] = (*goals.get(asked.id, ()), *own)
            if (own := tuple(dict.fromkeys(own))) != card.checkpoints:
                revised = replace(message, card=replace(card, checkpoints=own))
                history.put_message(conversation, revised)
            if is_persons and not message.covers:
                group = f"agents of {asked.id}" if card.exchange or _runs_tasks(message) else ""
                title = headline(asked.text if asked.role == "user" else card.title, 100)
                origins |= dict.fromkeys(own, Origin(conversation, asked.id, title, "", (), group))
    await history.flush()
    return origins


def _with_requests(messages: Sequence[Message]) -> Iterator[tuple[Message, Message]]:
    """Each message, of any branch, with the one that began its request."""
    requests: dict[str | None, Message] = {}
    last_runs: dict[str | None, Message | None] = {}  # of tasks, up to each message
    for message in messages:
        asked, run = requests.get(message.parent, message), last_runs.get(message.parent)
        if message.role == "user":
            asked = message
        elif _runs_tasks(message):
            asked = requests[run.id] if run and _resumes(message, run) else asked
            run = message
        requests[message.id], last_runs[message.id] = asked, run
        yield message, message if message.role == "notice" else asked  # a plugin's command


def _runs_tasks(message: Message) -> bool:
    return bool(message.call and message.call.name == "run_tasks")


def _resumes(run: Message, before: Message) -> bool:
    begins_a_goal = bool(run.call and '"first"' in run.call.arguments)
    return not (begins_a_goal or before.state == "done" or (before.card and before.card.undone))
