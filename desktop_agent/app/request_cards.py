"""Keeps a conversation's cards in step with the record of changes."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from desktop_agent.core.conversation import Conversation
from desktop_agent.core.events import RequestChanged, RequestRemoved
from desktop_agent.core.messages import Message
from desktop_agent.core.undo import RequestCard, Step, combined
from desktop_agent.workspace.undo.service import Changes


class RequestCards:
    """The card of each request on the current branch that changed files, oldest first.

    They are not stored with the messages: the record of changes has all that they show. A step's
    own card is marked when it is undone, which is how the model hears of that.
    """

    def __init__(self, conversation: Conversation, changes: Changes) -> None:
        self.cards: dict[str, RequestCard] = {}
        self._conversation = conversation
        self._changes = changes
        self._refreshing = asyncio.Lock()

    async def refresh(self, running: str = "") -> None:
        """Read the record again. The request that is still `running` gets no card yet."""
        async with self._refreshing:
            requests = await self._changes.requests(self._conversation.id)
            steps = {step.id: step for request in requests for step in request.steps}
            messages = self._conversation.messages
            for message in messages:
                self._mark(message, steps)
            ends = _ends(messages, steps)
            before = self.cards
            self.cards = {
                request.id: replace(request, after=ends[request.id])
                for request in requests
                if request.id in ends and request.id != running
            }
            for id in before.keys() - self.cards.keys():
                self._conversation.emit(RequestRemoved(id))
            for card in self.cards.values():
                if card != before.get(card.id):
                    self._conversation.emit(RequestChanged(card))

    def _mark(self, message: Message, steps: Mapping[str, Step]) -> None:
        if not (card := message.card) or message.state in ("waiting", "running"):
            return
        if not (own := [steps[id] for id in card.checkpoints if id in steps and steps[id].changed]):
            return
        state = combined(step.state for step in own)
        opposite = "done" if message.covers else "undone"  # undoing a rewind redoes its steps
        marks = (state == opposite, state == "partly undone")
        if marks != (card.undone, card.partly_undone):
            self._conversation.change_card(message.id, undone=marks[0], partly_undone=marks[1])


def _ends(messages: Sequence[Message], steps: Mapping[str, Step]) -> dict[str, str]:
    """The last message of each request: the one before the person's next."""
    ends, current = {}, set[str]()
    for message in messages:
        if message.role == "user":
            current = {message.id}
        elif message.card and not message.covers:
            current.update(
                steps[id].origin.request for id in message.card.checkpoints if id in steps
            )
        if not message.covers:
            ends.update(dict.fromkeys(current, message.id))
    return ends
