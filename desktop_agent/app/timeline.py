"""Going back: undo, rewind and branches. Nothing here destroys anything."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Literal

from desktop_agent.app.compose import has_flags
from desktop_agent.app.message_box import MessageBox
from desktop_agent.app.services import Services
from desktop_agent.app.writer_lock import WriterLock
from desktop_agent.core.conversation import Conversation, branch_to
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message
from desktop_agent.workspace.checkpoints.results import Undone

# What to do about files that changed since: change nothing and report them, leave them as they
# are, or revert them too.
Conflicts = Literal["ask", "skip", "force"]


class Timeline:
    """The branches of one conversation, and the Undo of its cards."""

    def __init__(
        self,
        conversation: Conversation,
        services: Services,
        lock: WriterLock,
        busy: Callable[[], bool],
    ) -> None:
        self._conversation = conversation
        self._services = services
        self._lock = lock
        self._busy = busy
        self._undoing = asyncio.Lock()

    async def wait_for_undo(self) -> None:
        """Wait for an undo that is under way, which can take long in a large workspace."""
        async with self._undoing:
            pass

    async def undo(self, message: str, conflicts: Conflicts = "ask") -> Undone:
        """Take back a card's changes, or bring them back if it is undone."""
        shown = self._conversation.message(message)
        if not (shown.card and shown.card.checkpoints) or shown.state == "running":
            raise Problem("There is nothing to undo.")
        async with self._restoring(shown):
            undone = await self._undo_card(shown, shown.card, conflicts)
        at_end = self._conversation.state.head == message and not self._busy()
        if undone.id and shown.covers and at_end:
            await self.switch(shown.covers)  # a rewind is undone, conversation and all
        return undone

    async def undo_last(self, conflicts: Conflicts = "ask") -> Undone:
        for message in reversed(self._conversation.messages):
            if message.card and message.card.checkpoints and not message.card.undone:
                return await self.undo(message.id, conflicts)
        raise Problem("There is nothing to undo.")

    async def rewind(self, message: str, conflicts: Conflicts = "ask") -> Undone:
        """Go back to before a message of the person's, with the files as they were then."""
        self._check_idle()
        async with self._restoring(self._conversation.message(message)):
            messages = self._conversation.messages
            cards = [m.card for m in messages[self._place(message) :] if m.card]
            undone = await self._restore([card for card in cards if not card.undone], conflicts)
            if undone.conflicts and conflicts == "ask":
                return undone
            self._take_back(message)  # a turn that has begun since waits for this
            if undone.id:
                changes = undone.changes
                card = Card(
                    "Rewound",
                    changes=changes[:CHANGES_ON_CARD],
                    changed=len(changes),
                    checkpoints=(undone.id,),
                )
                self._conversation.add(Message("tool", card=card, covers=messages[-1].id))
            return undone

    def edit(self, message: str) -> None:
        """Go back to before a message of the person's, and put it into the message box."""
        self._check_idle()
        self._take_back(message)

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
        below = {message}
        for other in messages:
            if other.parent in below:
                below.add(message := other.id)
        self._conversation.branch(branch_to(messages, message))

    @asynccontextmanager
    async def _restoring(self, shown: Message) -> AsyncIterator[None]:
        """Be the one writer before any file changes, so that the files and their cards agree."""
        self._check_settled()
        async with self._undoing, self._lock.held():
            now = next((m for m in self._conversation.messages if m.id == shown.id), shown)
            if (now.card or Card()).checkpoints != (shown.card or Card()).checkpoints:
                raise Problem("Nothing was undone: another window or program got there first.")
            yield

    async def _undo_card(self, shown: Message, card: Card, conflicts: Conflicts) -> Undone:
        earlier = [] if card.undone else _earlier_runs(self._conversation.messages, shown)
        cards = [m.card for m in (*earlier, shown) if m.card]
        undone = await self._restore(cards, conflicts)
        if undone.id:
            for run in earlier:  # from now on, the last card stands for the whole goal
                emptied = replace(run.card or Card(), checkpoints=(), changes=(), changed=0)
                self._conversation.revise(replace(run, card=emptied))
            card = replace(
                card,
                checkpoints=(undone.id,),
                undone=not card.undone,
                changes=tuple(change for c in cards for change in c.changes)[:CHANGES_ON_CARD],
                changed=sum(c.changed for c in cards),
            )
            self._conversation.revise(replace(shown, card=card))
        return undone

    async def _restore(self, cards: list[Card], conflicts: Conflicts) -> Undone:
        checkpoints = [id for card in cards for id in card.checkpoints][::-1]
        return await self._services.checkpoints.undo(
            checkpoints, force=conflicts == "force", skip=conflicts == "skip"
        )

    def _take_back(self, message: str) -> None:
        conversation = self._conversation
        sent = conversation.message(message)
        conversation.branch(conversation.messages[: self._place(message)])
        box = MessageBox(conversation.state)
        box.set_pictures((*sent.images, *conversation.state.images))
        # What its flags name is read anew when it is sent again.
        box.give_back(sent.text, "" if has_flags(sent.text) else sent.data)

    def _place(self, message: str) -> int:
        ids = [m.id for m in self._conversation.messages]
        if message not in ids:
            raise Problem("That message is no longer on this branch.")
        return ids.index(message)

    def _check_idle(self) -> None:
        if self._busy():
            raise Problem("Wait for the reply to end, or stop it first.")
        self._check_settled()

    def _check_settled(self) -> None:
        if self._undoing.locked():
            raise Problem("Wait for the undo to end.")


def _earlier_runs(messages: list[Message], last: Message) -> list[Message]:
    """The unfinished runs of a goal that this one went on from, oldest first."""
    runs = [message for message in messages if message.call and message.call.name == "run_tasks"]
    start = end = runs.index(last) if last in runs else 0
    while start and _resumes(runs[start], runs[start - 1]):
        start -= 1
    return runs[start:end]


def _resumes(run: Message, before: Message) -> bool:
    assert run.call and before.card
    begins_a_goal = '"first"' in run.call.arguments
    return not (begins_a_goal or before.state == "done" or before.card.undone)


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and not message.calls
