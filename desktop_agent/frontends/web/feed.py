"""Turns a conversation's events into a stream of updates for one open page."""

import asyncio
import time
from collections.abc import AsyncIterator

from desktop_agent.core.events import (
    BranchChanged,
    Done,
    Event,
    Failed,
    MessageAdded,
    MessageChanged,
    Output,
    ReasoningDelta,
    RequestChanged,
    RequestRemoved,
    Retrying,
    StateChanged,
    TextDelta,
    Working,
)
from desktop_agent.core.messages import Message
from desktop_agent.core.undo import RequestCard
from desktop_agent.frontends.web import schedule_operations, views
from desktop_agent.frontends.web.change_views import View
from desktop_agent.frontends.web.operations import Operations

FRAME = 0.06  # seconds between updates, at least


class Feed:
    """Marks what has changed and sends its latest state, so a slow page builds no backlog."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._chat = operations.chat
        self._woken = asyncio.Event()
        self._ended = False
        self._stale: set[str] | None = None  # messages; None is all of them
        self._requests: dict[str, RequestCard | None] = {}  # cards that have changed or gone
        self._kept = ""  # the finished blocks of the streaming reply, which the page has
        self._listed = False
        self._sent: View = {}
        self._pending: View = {"draft": self._chat.state.draft}

    def on_event(self, event: Event) -> None:
        match event:
            case MessageAdded(message) | MessageChanged(message) if self._stale is not None:
                self._stale.add(message.id)
            case TextDelta(id) | ReasoningDelta(id) | Output(id) if self._stale is not None:
                self._stale.add(id)
                self._pending["working"] = ""
            case RequestChanged(card):
                self._requests[card.id] = card
            case RequestRemoved(id):
                self._requests[id] = None
            case BranchChanged():
                self._stale = None
            case StateChanged("draft") if self._chat.state.draft != self._operations.typed:
                self._pending["draft"] = self._chat.state.draft
            case Retrying(cause, seconds):
                self._pending["working"] = f"{cause} Trying again in {seconds:.0f} s."
            case Working(progress) if progress:
                share = f" {progress.done * 100 // progress.total}%" if progress.total else "…"
                self._pending["working"] = progress.text + share
            case Working() | Done():
                self._pending["working"] = ""
        self._woken.set()

    def on_app_event(self, event: Event) -> None:
        if isinstance(event, Failed):
            self._pending["notice"] = event.sentence
        elif event == StateChanged("schedules"):
            self._pending["scheduled"] = True
        self._listed = False
        self._woken.set()

    def wake(self) -> None:
        self._woken.set()

    def end(self) -> None:
        self._ended = True
        self._woken.set()

    async def updates(self) -> AsyncIterator[View]:
        while not self._ended:
            self._woken.clear()
            began = time.monotonic()
            update = await self._update()
            cost = time.monotonic() - began
            if update:
                yield update
            await asyncio.sleep(min(max(FRAME, 3 * cost), 1))  # a long reply is redrawn less often
            await self._woken.wait()

    async def _update(self) -> View:
        conversation, parts = self._chat.conversation, views.parts(self._chat)
        stale, self._stale, update, self._pending = self._stale, set(), self._pending, {}
        cards, self._requests = self._requests, {}
        if stale is None:
            self._kept, last = "", conversation.messages[-views.PAGE :]
            update["requests"] = await views.requests(self._chat, views.cards_of(self._chat, last))
            update["messages"] = await asyncio.to_thread(self._shown, last)
        elif stale:
            changed = [message for message in conversation.messages if message.id in stale]
            update["changed"] = await asyncio.to_thread(self._shown, changed)
        if cards and stale is not None:
            gone = [{"id": id} for id, card in cards.items() if not card]  # which have no place
            update["requests"] = gone + await views.requests(
                self._chat, filter(None, cards.values())
            )
        parts["shows_code"] = self._operations.app.settings.now.show_code
        parts |= self._operations.approval.parts()
        if not self._listed:
            self._listed = True
            parts["inbox"] = schedule_operations.inbox(self._operations.app.scheduler.outlook.inbox)
            listed = views.conversations(await self._operations.app.conversations())
            more = len(listed) > views.LISTED
            parts["conversations"] = {"listed": listed[: views.LISTED], "more": more}
        update |= {name: part for name, part in parts.items() if self._sent.get(name, ...) != part}
        self._sent |= parts
        return update

    def _shown(self, messages: list[Message]) -> list[View]:
        shown, shows_code = [], self._operations.app.settings.now.show_code
        for message in messages:
            if message.role == "assistant" and message.state == "running":
                view, self._kept = views.streaming_message(message, self._kept)
            else:
                view, self._kept = views.message(message, shows_code), ""
            shown.append(view)
        return shown
