"""Going back: rewind and branches. Nothing here destroys anything."""

import asyncio
from collections.abc import Callable

from desktop_agent.app.compose import has_flags
from desktop_agent.app.message_box import MessageBox
from desktop_agent.app.request_cards import RequestCards
from desktop_agent.app.services import Services
from desktop_agent.app.undo import Undo
from desktop_agent.app.writer_lock import WriterLock
from desktop_agent.core.conversation import Conversation, branch_to, newest_below
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, RequestChanged
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message, steps_of
from desktop_agent.core.undo import Conflicts, Undone

FILES_KEPT = (
    "The user went back to this point and kept the file changes that were made after it, so files "
    "may differ from what you saw."
)


class Timeline:
    """The branches of one conversation."""

    def __init__(
        self,
        conversation: Conversation,
        services: Services,
        undo: Undo,
        cards: RequestCards,
        lock: WriterLock,
        busy: Callable[[], bool],
    ) -> None:
        self._conversation = conversation
        self._services = services
        self._undo = undo
        self._cards = cards
        self._lock = lock
        self._busy = busy
        self._rewinding = asyncio.Lock()
        conversation.subscribe(self._on_event)

    async def wait(self) -> None:
        """Wait for a rewind or an Undo that is under way."""
        async with self._rewinding:
            await self._undo.wait()

    async def undo_card(
        self, message: str, conflicts: Conflicts = "ask", *, redo: bool = False
    ) -> Undone:
        """Undo or redo the steps of one message's card. That of a rewind goes the other way."""
        shown = self._conversation.messages[self._place(message)]
        if not (shown.card and shown.card.checkpoints) or shown.state == "running":
            raise Problem("There is nothing to undo.")
        backwards = bool(shown.covers)
        undone = await self._undo.revert(shown.card.checkpoints, conflicts, redo=redo != backwards)
        at_end = self._conversation.state.head == message and not self._busy()
        if backwards and at_end and not (redo or undone.refused):
            await self.switch(shown.covers)  # a rewind is undone, conversation and all
        return undone

    async def rewind(self, message: str, conflicts: Conflicts = "ask") -> Undone:
        """Go back to before a message of the person's, with the files as they were then."""
        self._check_idle()
        async with self._rewinding, self._lock.held():
            return await self.take_back_with_files(message, conflicts)

    async def take_back_with_files(self, message: str, conflicts: Conflicts) -> Undone:
        """`rewind`, for a chat command, whose own turn is running."""
        messages = self._conversation.messages
        later, changes = messages[self._place(message) :], self._services.changes
        await changes.catch_up()
        ids = {m.id for m in later} | set(steps_of(later))
        requests = await changes.requests(self._conversation.id)
        steps = tuple(
            step.id
            for request in requests
            for step in request.steps
            if step.state != "undone" and (step.id in ids or request.id in ids)
        )
        undone = await self._undo.revert(steps, conflicts)
        if undone.refused:
            return undone
        self._return_to_box(message)  # a turn that has begun since waits for this
        if changed := undone.changes:
            card = Card(
                "Rewound",
                changes=changed[:CHANGES_ON_CARD],
                changed=len(changed),
                checkpoints=steps,
            )
            self._conversation.add(Message("tool", card=card, covers=messages[-1].id))
        return undone

    def edit(self, message: str) -> None:
        """Go back to before a message of the person's, and put it into the message box.

        The files stay as they are.
        """
        self._check_idle()
        self.take_back(message)

    def take_back(self, message: str) -> None:
        """`edit`, for a chat command, whose own turn is running."""
        later = self._conversation.messages[self._place(message) :]
        self._return_to_box(message)
        if any(each.card and each.card.changed and not each.card.undone for each in later):
            self._conversation.tell_model(FILES_KEPT)

    def back_to_reply(self, message: str) -> None:
        """Go back to just before a reply; with none named, before any unfinished last one."""
        messages = self._conversation.messages
        end = self._place(message) if message else len(messages)
        while end and (messages[end - 1].role == "notice" or _is_answer(messages[end - 1])):
            end -= 1
        if not any(m.role == "user" for m in messages[:end]):
            raise Problem("There is nothing to retry.")
        if end < len(messages):
            self._conversation.branch(messages[:end])
        asked = next(m for m in reversed(messages[:end]) if m.role == "user")
        self._conversation.begin_request(asked)

    async def branches(self) -> list[Message]:
        """The last message of each branch, oldest first."""
        return await self._services.history.branch_ends(self._conversation.id)

    async def all_messages(self) -> list[Message]:
        """The messages of every branch, oldest first."""
        return await self._services.history.messages(self._conversation.id)

    async def switch(self, message: str) -> None:
        """Make the newest branch through this message the current one."""
        messages = await self.all_messages()
        self._check_idle()
        if all(message != other.id for other in messages):  # a model can get a link wrong
            raise Problem("That message is not in this conversation.")
        self._conversation.branch(branch_to(messages, newest_below(messages, message)))
        self._cards.follow_branch()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, RequestChanged):
            undone = {step.id: step.state != "done" for step in event.request.steps if step.changed}
            self._conversation.tasks.follow_undo(undone)

    def _return_to_box(self, message: str) -> None:
        conversation = self._conversation
        sent = conversation.message(message)
        conversation.branch(conversation.messages[: self._place(message)])
        box = MessageBox(conversation.state)
        box.set_pictures((*sent.images, *conversation.state.images))
        # What its flags name is read anew when it is sent again.
        text = f"/goal {sent.text}" if sent.text == conversation.state.goal else sent.text
        box.give_back(text, "" if has_flags(sent.text) else sent.data)

    def _place(self, message: str) -> int:
        ids = [m.id for m in self._conversation.messages]
        if message not in ids:
            raise Problem("That message is no longer on this branch.")
        return ids.index(message)

    def _check_idle(self) -> None:
        if self._busy():
            raise Problem("Wait for the reply to end, or stop it first.")
        if self._undo.busy or self._rewinding.locked():
            raise Problem("Wait for the undo to end.")


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.calls
