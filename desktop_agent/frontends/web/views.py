"""A conversation as JSON for the page. All values are plain text, but for a reply's HTML."""

import asyncio
from collections.abc import Iterable
from dataclasses import asdict, replace

from desktop_agent.app import card_wording, job_wording, reply_html, undo_wording
from desktop_agent.app.approvals.wording import with_tilde
from desktop_agent.app.change_wording import gravest_first
from desktop_agent.app.chat import Chat
from desktop_agent.app.output_tail import OutputTail
from desktop_agent.core.messages import Card, Message
from desktop_agent.core.text import clip, counted, dollars, headline, inert, visible
from desktop_agent.core.undo import RequestCard
from desktop_agent.frontends import blocks
from desktop_agent.frontends.web import approval_views, change_views
from desktop_agent.frontends.web.change_views import View
from desktop_agent.storage.listing import Listed

SHOWN = 100_000  # characters of pasted text or of output
PAGE = 30  # messages that are sent at once
LISTED = 100  # conversations, until the person asks for all


def message(message: Message, shows_code: bool = False) -> View:
    view: View = {name: getattr(message, name) for name in ("id", "parent", "role", "state")}
    if message.card:
        return view | {"card": _card(message, message.card, shows_code)}
    if message.role == "assistant":
        reasoning = clip(message.reasoning, SHOWN)
        last = message.state == "done" and bool(message.text) and not message.calls
        return view | {"html": reply_html.html(message.text), "reasoning": reasoning, "last": last}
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


def cards_of(chat: Chat, messages: Iterable[Message]) -> list[RequestCard]:
    """The cards that are shown after these messages."""
    ids = {message.id for message in messages}
    return [card for card in chat.requests if card.after in ids]


async def requests(chat: Chat, cards: Iterable[RequestCard]) -> list[View]:
    titles = card_wording.step_titles(chat.conversation.messages)
    return await asyncio.to_thread(lambda: [change_views.request(card, titles) for card in cards])


def conversations(listed: Iterable[Listed]) -> list[View]:
    return [{"id": c.id, "title": c.title} for c in sorted(listed, key=lambda c: not c.pinned)]


def parts(chat: Chat) -> View:
    """The view of everything in a conversation but its messages and its approval."""
    spent = chat.meter.spent
    steering, last = chat.steering, chat.conversation.messages[-1:]
    at_work = any(
        message.state in ("waiting", "running") or message.role == "user" for message in last
    )
    soon = "Before the next action" if at_work else "Sending"
    blocked = chat.conversation.tasks.blocked()
    tokens = counted(spent.input + spent.output, "token")
    return {
        "title": chat.state.title,
        "workspace": ", ".join(with_tilde(folder) for folder in chat.state.folders),
        "model": chat.model,
        "busy": chat.busy,
        "usage": (f"Cost so far: {dollars(spent.cost)}" * bool(spent.cost), tokens),
        "budget": {"left": chat.budget.left, "continuous": chat.budget.continuous},
        "queue": [
            {
                "text": headline(queued.text, 120),
                "when": soon if queued in steering else "Afterwards",
            }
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
        "question": chat.question and approval_views.question(chat.question),
        "jobs": [
            {
                "number": job.number,
                "title": job_wording.title(job, chat.conversation.messages),
                "detail": job_wording.detail(job),
                "command": job_wording.command(job),
                "serves": bool(job.ports),
                "labels": (job_wording.BROWSE, job_wording.SHOW_OUTPUT, job_wording.STOP),
            }
            for job in chat.shell.jobs
        ],
    }


def output(text: str) -> str:
    """The end of what a program printed, as a terminal would show it."""
    return inert("\n".join(line for line, _ in OutputTail(text).lines()))


def _card(message: Message, card: Card, shows_code: bool) -> View:
    rewind = bool(message.covers)  # which is no request, so it has an Undo of its own
    changes = () if card.diff else card.changes
    return {
        "title": card_wording.title(message),
        "reason": card_wording.reason(card),
        "status": card_wording.status(message),
        "tip": card_wording.tip(card),
        "limited": card_wording.LIMITED * card.confined,
        "command": visible(card.command),
        "output": output(card.output) if card.command else inert(clip(card.output, SHOWN)),
        "prose": card_wording.is_prose(message),
        "diff": change_views.diff(card.diff),
        "changes": change_views.rows(gravest_first(changes), total=card.changed * bool(changes)),
        "media": len(card.media),
        "unfolded": rewind or card_wording.starts_unfolded(message, shows_code),
        "folds_code": card_wording.folds_code(message),
        "shows_output": card_wording.shows_output(message),
        "directions": undo_wording.directions(card_wording.undo_state(card)) if rewind else {},
    }
