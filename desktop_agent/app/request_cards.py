"""Keeps a conversation's cards in step with the record of changes."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from desktop_agent.app.undo import Undo
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import (
    BranchChanged,
    Event,
    MessageAdded,
    MessageChanged,
    RequestChanged,
    RequestRemoved,
)
from desktop_agent.core.messages import CHANGES_ON_CARD, Message
from desktop_agent.core.undo import RequestCard, Step, combined
from desktop_agent.workspace.undo.service import Changes

_PATIENCE = 5  # seconds; a terminal prints a card only once
_COMPARED = 5  # requests


class RequestCards:
    """The card of each request on the current branch that changed files, oldest first.

    They are not stored with the messages: the record of changes has all that they show. A step's
    own card is marked when it is undone, which is how the model hears of that. Only what has
    changed is read, so a turn costs the same however long the conversation is. `busy` says that a
    turn is running, whose request gets its card at `end_turn`.
    """

    def __init__(
        self, conversation: Conversation, changes: Changes, undo: Undo, busy: Callable[[], bool]
    ) -> None:
        self._undo = undo
        self._comparing: asyncio.Task[None] | None = None
        self._conversation = conversation
        self._changes = changes
        self._busy = busy
        self._refreshing = asyncio.Lock()
        self._revision = 0  # of the record, as far as it has been read
        self._steps: dict[str, Step] = {}
        self._requests: dict[str, RequestCard] = {}  # of every branch, and not yet placed
        self._unread: set[str] = set()  # requests whose steps have changed
        self._running = ""
        self._branch = _Branch(conversation.messages)
        self._announced: dict[str, RequestCard] = {}
        conversation.subscribe(self._on_event)

    @property
    def cards(self) -> list[RequestCard]:
        cards = filter(None, map(self._placed, self._requests))
        return sorted(cards, key=lambda card: card.steps[0].time)

    @property
    def has_steps(self) -> bool:
        """False while nothing in the conversation can have changed a file."""
        return bool(self._steps or self._branch.showing)

    async def end_turn(self) -> None:
        self._end_request()
        if self.has_steps:
            await self.refresh(patience=_PATIENCE)

    def close(self) -> None:
        if self._comparing:
            self._comparing.cancel()

    async def refresh(self, patience: float = 0) -> None:
        """Read what has changed in the record. New cards wait so long for their comparisons."""
        async with self._refreshing:
            revision, revised = await self._changes.revised(self._conversation.id, self._revision)
            for id, step in revised.items():
                if known := step or self._steps.pop(id, None):
                    self._unread.add(known.origin.request)
                if step:
                    self._steps[id] = step
            self._revision = revision
            self._mark({message for id in revised for message in self._branch.showing.get(id, ())})
            await self._read_requests(patience)
            for message in list(self._branch.cut_off):
                await self._complete(message)

    async def _read_requests(self, patience: float) -> None:
        if not (due := self._unread - {self._running}):
            return
        found = await self._changes.requests(only=due)
        self._unread -= due
        for id in due:
            self._requests.pop(id, None)
        self._requests |= {request.id: request for request in found}
        if any(request.awaits_comparison for request in found):
            self.close()
            self._comparing = asyncio.create_task(self._compare_documents())
            if patience:
                await asyncio.wait([self._comparing], timeout=patience)
        self._announce([*(request.id for request in found), *due])

    async def _compare_documents(self) -> None:
        """Fill in the latest cards. The Changes view compares older ones when they are opened."""
        for request in sorted(self._requests.values(), key=lambda r: -r.steps[0].time)[:_COMPARED]:
            if request.awaits_comparison:
                with suppress(Problem, OSError):  # its record has gone meanwhile
                    changes = await self._undo.changes(request.step_ids)
                    if self._requests.get(request.id) is request:
                        compared = replace(request, changes=changes[:CHANGES_ON_CARD])
                        self._requests[request.id] = compared
                        self._announce([request.id])

    async def _complete(self, id: str) -> None:
        """Put its changes on the card of a step that a crash or a full disk cut off."""
        if id not in self._branch.cut_off or not (steps := self._changing(id)):
            return
        changes = await self._changes.changes([step.id for step in steps])
        if id in self._branch.cut_off:
            self._branch.cut_off.remove(id)
            self._conversation.change_card(
                id, changes=changes[:CHANGES_ON_CARD], changed=len(changes)
            )

    def _on_event(self, event: Event) -> None:
        match event:
            case MessageAdded(message):
                self._branch.add(message)
                if message.role in ("user", "assistant") and self._busy():
                    self._begin_request("".join(self._conversation.state.request[:1]))
                elif message.covers and message.card:
                    self._mark([message.id])
            case MessageChanged(message):
                self._branch.note_steps(message)
            case BranchChanged():
                self._branch = _Branch(self._conversation.messages)
                # Later, since the other listeners have yet to hear of the branch.
                asyncio.get_running_loop().call_soon(self.follow_branch)

    def follow_branch(self) -> None:
        """Mark the messages of a branch that has become the current one, and announce its cards."""
        self._mark({id for messages in self._branch.showing.values() for id in messages})
        self._announce([*self._requests])

    def _begin_request(self, request: str) -> None:
        if request != self._running:
            self._end_request()
            self._running = request
            self._announce([request])

    def _end_request(self) -> None:
        if self._running in self._requests:  # it ran again, so its card has a new place
            self._unread.add(self._running)
        self._running = ""

    def _announce(self, requests: Iterable[str]) -> None:
        for id in requests:
            card = self._placed(id)
            if card and card != self._announced.get(id):
                self._announced[id] = card
                self._conversation.emit(RequestChanged(card))
            elif not card and id in self._announced:
                del self._announced[id]
                self._conversation.emit(RequestRemoved(id))

    def _placed(self, id: str) -> RequestCard | None:
        request = self._requests.get(id)
        after = request and id != self._running and self._branch.end_of(request)
        return replace(request, after=after) if request and after else None

    def _changing(self, message: str) -> list[Step]:
        """The steps on a message's card that changed something."""
        card = self._conversation.message(message).card
        steps = filter(None, map(self._steps.get, card.checkpoints if card else ()))
        return [step for step in steps if step.changed]

    def _mark(self, messages: Iterable[str]) -> None:
        for message in map(self._conversation.message, messages):
            card, steps = message.card, self._changing(message.id)
            if not (card and steps) or message.state in ("waiting", "running"):
                continue
            state = combined(step.state for step in steps)
            opposite = "done" if message.covers else "undone"  # undoing a rewind redoes its steps
            undone, partly = state == opposite, state == "partly undone"
            if (undone, partly) != (card.undone, card.partly_undone):
                self._conversation.change_card(message.id, undone=undone, partly_undone=partly)


class _Branch:
    """Where requests and steps are on a branch.

    It is cut into exchanges: a message of the person's or a chat command's card, and what follows.
    """

    def __init__(self, messages: Iterable[Message]) -> None:
        self.showing: dict[str, set[str]] = {}  # the messages that have a step on their card
        self.cut_off: set[str] = set()  # messages whose card has steps, but not their changes
        self._exchanges: dict[str, int] = {}  # by message
        self._ends: list[str] = []  # the last message of each exchange
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        self.note_steps(message)
        if message.covers or (message.role == "notice" and not message.card):
            return  # no part of the work
        if message.role in ("user", "notice") or not self._ends:
            self._ends.append(message.id)
        self._ends[-1] = message.id
        self._exchanges[message.id] = len(self._ends) - 1

    def note_steps(self, message: Message) -> None:
        if not (message.card and message.card.checkpoints):
            return
        for step in message.card.checkpoints:
            self.showing.setdefault(step, set()).add(message.id)
        if message.state not in ("waiting", "running") and not message.card.changed:
            self.cut_off.add(message.id)

    def end_of(self, request: RequestCard) -> str:
        """The last message of the last exchange that was part of it; none on another branch."""
        own = (request.id, *(id for step in request.steps for id in self.showing.get(step.id, ())))
        exchanges = [self._exchanges[id] for id in own if id in self._exchanges]
        return self._ends[max(exchanges)] if exchanges else ""
