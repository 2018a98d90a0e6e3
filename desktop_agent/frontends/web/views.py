"""A conversation as JSON for the page. All values are plain text, but for a reply's HTML."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from desktop_agent.app import change_lines, reply_html, undo_wording
from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.choices import FINISH, choices, is_open
from desktop_agent.app.approvals.outcome import has_preview
from desktop_agent.app.approvals.review import Finding
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Action, Approval, Command
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.text import clip, counted, dollars, visible
from desktop_agent.core.undo import RequestCard, Undone
from desktop_agent.frontends import blocks
from desktop_agent.schedules import wording as schedule_wording
from desktop_agent.schedules.records import Run
from desktop_agent.storage.listing import Listed

View = dict[str, Any]

SHOWN = 100_000  # characters of pasted text or of output
PAGE = 30  # messages that are sent at once
LISTED = 100  # conversations, until the person asks for all


def message(message: Message) -> View:
    view: View = {name: getattr(message, name) for name in ("id", "parent", "role", "state")}
    if message.card:
        return view | {"card": _card(message.card) | {"rewind": bool(message.covers)}}
    if message.role == "assistant":
        reasoning = clip(message.reasoning, SHOWN)
        return view | {"html": reply_html.html(message.text), "reasoning": reasoning}
    if message.role == "summary":
        said = "Earlier messages were summarised." if message.text else "Context cleared."
        return view | {"text": said}
    return view | {"text": clip(message.text, SHOWN), "media": len(message.images)}


def streaming_message(reply: Message, kept: str) -> tuple[View, str]:
    """The view of a streaming reply less `kept`, which the page has; and the new `kept`."""
    kept = kept if reply.text.startswith(kept) else ""
    rest = reply.text[len(kept) :]
    cut = blocks.finished_length(rest)
    view = message(replace(reply, text=rest[cut:]))
    return view | {"settled": reply_html.html(rest[:cut]), "adds": bool(kept)}, kept + rest[:cut]


def request(card: RequestCard) -> View:
    steps = undo_wording.steps(card)
    return {
        "id": card.id,
        "after": card.after,
        "headline": undo_wording.headline(card),
        "state": undo_wording.state(card.state),
        "directions": undo_wording.directions(card.state) if any(s.changed for s in steps) else {},
        "gaps": undo_wording.gaps(card),
        "steps": [
            {
                "id": step.id,
                "line": undo_wording.step(step),
                "directions": undo_wording.directions(step.state) if step.changed else {},
            }
            for step in steps
        ],
    }


def requests(chat: Chat, messages: Iterable[Message]) -> list[View]:
    """The cards that are shown after these messages."""
    ids = {message.id for message in messages}
    return [request(card) for card in chat.requests if card.after in ids]


def outcome(undone: Undone, redo: bool) -> View:
    """What came of an Undo or a Redo. It has `lines` if the person must hear of it."""
    return {
        "said": undo_wording.outcome(undone, redo=redo),
        "refused": undone.refused,
        "lines": [*undo_wording.conflicts(undone), *undo_wording.remarks(undone)],
        "choices": undo_wording.choices(undone, redo=redo),
    }


def conversations(listed: Iterable[Listed]) -> list[View]:
    return [{"id": c.id, "title": c.title} for c in sorted(listed, key=lambda c: not c.pinned)]


def inbox(runs: Sequence[Run]) -> list[View]:
    return [
        {
            "id": run.id,
            "conversation": run.conversation,
            "news": schedule_wording.news(run),
            "verb": schedule_wording.verb(run),
            "dismissal": schedule_wording.dismissal(run),
            "pressing": schedule_wording.is_pressing(run),
        }
        for run in runs[:LISTED]
    ]


def parts(chat: Chat) -> View:
    """The view of everything in a conversation but its messages."""
    spent = chat.meter.spent
    steering = chat.steering
    blocked = chat.conversation.tasks.blocked()
    tokens = counted(spent.input + spent.output, "token")
    return {
        "title": chat.state.title,
        "workspace": visible(str(chat.conversation.workspace.root)),
        "model": chat.model,
        "busy": chat.busy,
        "usage": f"{tokens}, {dollars(spent.cost)}" if spent.input else "",
        "budget": {"left": chat.budget.left, "continuous": chat.budget.continuous},
        "queue": [
            {"text": clip(queued.text, 200), "steers": queued in steering}
            for queued in chat.state.queue
        ],
        "pictures": len(chat.state.images),
        "memory": [
            {"source": e.source, "name": e.name, "tokens": e.tokens, "note": e.note}
            for e in chat.memory.entries
        ],
        "tasks": [
            {"title": task.title, "state": "blocked" if task.number in blocked else task.state}
            for task in chat.conversation.tasks
        ],
        "failure": chat.failure and asdict(chat.failure),
        "question": chat.question and asdict(chat.question),
        "approval": chat.approval
        and _approval(chat.approval, chat.review.first_look(chat.approval)),
    }


def _command(command: Command) -> View:
    return {
        "text": command.text,
        "shown": visible(command.text),
        "facts": [*wording.explanation(command.explanation), f"In {visible(str(command.folder))}"],
    }


def _card(card: Card) -> View:
    return {
        "title": visible(card.title),
        "command": visible(card.command),
        "status": card.status,
        "output": clip(card.output, SHOWN),
        "diff": visible(clip(card.diff, SHOWN)),
        "media": len(card.media),
        "confined": card.confined,
        "changes": undo_wording.changes(card.changes, card.changed),
        "partly_undone": card.partly_undone,
        "undone": card.undone,
    }


def finding(approval: Approval, found: Finding) -> View:
    outcome, undo = found.outcome, found.undo
    return {
        "title": outcome.title,
        "subtitle": outcome.subtitle,
        "tone": outcome.tone,
        "alerts": outcome.alerts,
        "counts": outcome.counts,
        "doubt": outcome.doubt,
        "changes": change_lines.changes(outcome.changes, diffs=True),
        "needs_code": outcome.needs_code,
        "remade": found.remade,
        "undo": undo and {"text": undo.text, "tone": outcome.undo_tone(undo)},
        "terms": {choice.key: choice.terms for choice in choices(approval, outcome.folder)},
    }


def _approval(approval: Approval, first_look: Finding) -> View:
    return {
        "id": approval.id,
        "finding": finding(approval, first_look),
        "previewed": has_preview(approval),
        "answers": approval.actions[0].answers,
        "note": approval.note,
        "actions": [
            _action(action)
            | {"skipped": at in approval.skipped | approval.unfit, "runs": approval.runs(at)}
            for at, action in enumerate(approval.actions)
        ],
        "comment": approval.comment,
        "altered": approval.altered,
        "explained": approval.explained,
        "choices": [
            {
                "key": choice.key,
                "label": choice.label,
                "button": choice.key == FINISH,
                "standing": bool(choice.always),
                "open": is_open(approval, choice),
            }
            for choice in choices(approval)
        ],
    }


def _action(action: Action) -> View:
    return {
        "title": visible(action.title),
        "detail": wording.detail(action),
        "diff": visible(action.diff),
        "command": action.command and _command(action.command),
    }
