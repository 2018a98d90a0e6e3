"""What the page can ask of a conversation."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field, validate_call

from desktop_agent.app.app import App
from desktop_agent.app.approvals import wording
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.text import visible
from desktop_agent.core.undo import Conflicts
from desktop_agent.frontends.web import views

checked = validate_call(config={"strict": True})

NAMES = (
    *("send", "draft", "stop", "retry", "resume", "decide", "answer", "undo"),
    *("edit_command", "comment"),
    *("steps", "continuous", "model", "forget", "drop_pictures", "earlier", "conversations"),
)


class Operations:
    """The operations that the page can call on one conversation."""

    def __init__(self, app: App, chat: Chat) -> None:
        self.app = app
        self.chat = chat
        self.typed = ""  # the draft as a page last saved it, which no page needs to be told

    @checked
    async def send(self, text: str) -> None:
        self.chat.send(text)
        await self.draft("")

    @checked
    async def draft(self, text: str) -> None:
        self.typed = text
        self.chat.box.set_draft(text)

    @checked
    async def stop(self) -> None:
        self.chat.stop()

    @checked
    async def retry(self) -> None:
        self.chat.retry()

    @checked
    async def resume(self) -> None:
        self.chat.resume()

    @checked
    async def edit_command(
        self, approval: str, at: int, text: str | None = None, skipped: bool | None = None
    ) -> None:
        self.chat.edit_command(self._pending(approval).id, at, text=text, skipped=skipped)

    @checked
    async def comment(self, approval: str, text: str) -> None:
        self.chat.set_comment(self._pending(approval).id, text)

    @checked
    async def decide(
        self, approval: str, approved: bool, comment: str = "", always: int | None = None
    ) -> None:
        offers = dict(enumerate(self._pending(approval).offers))
        offer = None if always is None else offers.get(always)
        self.chat.decide(approval, Decision(approved, comment, offer))

    @checked
    async def answer(self, question: str, text: str) -> None:
        self.chat.answer(question, text)

    @checked
    async def undo(self, message: str, conflicts: Conflicts = "ask") -> list[str]:
        """Undo a message's changes. Returns the files that were not put back, and why."""
        card = self.message(message).card
        undone = await self.chat.timeline.undo_card(
            message, conflicts, redo=bool(card and card.undone)
        )
        return [visible(f"{path}: {why}") for path, why in undone.conflicts]

    @checked
    async def steps(self, more: Annotated[int, Field(ge=0)]) -> str:
        """Approve steps ahead; 0 withdraws them. Returns why there is no sandbox, if so."""
        if not more:
            self.chat.budget.withdraw()
            return ""
        self.chat.budget.grant(more)
        return await self.app.permissions.why_no_sandbox()

    @checked
    async def continuous(self) -> str:
        self.chat.budget.run_continuous()
        return await self.app.permissions.why_no_sandbox()

    @checked
    async def model(self, name: str) -> None:
        self.chat.set_model(name)

    @checked
    async def forget(self, source: str) -> None:
        await self.chat.edit_memory(lambda memory: memory.remove(source))

    @checked
    async def drop_pictures(self) -> None:
        self.chat.box.set_pictures(())

    @checked
    async def earlier(self, message: str) -> list[views.View]:
        """The page of messages before this one."""
        messages = self.chat.conversation.messages
        before = messages[: messages.index(self.message(message))][-views.PAGE :]
        return await asyncio.to_thread(lambda: list(map(views.message, before)))

    @checked
    async def conversations(self) -> list[views.View]:
        return views.conversations(await self.app.conversations())

    @checked
    def review(self, approval: str) -> AsyncIterator[views.View]:
        """The preview of the plan as it now stands, if it is one, and the note on Undo.

        Both come again when files change, until the page ends the request.
        """
        pending, review = self._pending(approval), self.chat.review

        async def findings() -> AsyncIterator[views.View]:
            coming = review.findings(pending)
            while True:
                trial = asyncio.ensure_future(anext(coming, None))
                try:
                    await asyncio.wait([trial])  # so that it is cancelled once, and can clear up
                finally:
                    trial.cancel()
                if not (latest := trial.result()):
                    return
                found, note = latest
                preview = wording.preview(found, diffs=True) if found else []
                yield {"preview": preview, "undo": {"text": note.text, "certain": note.certain}}

        return findings()

    def message(self, id: str) -> Message:
        try:
            return self.chat.conversation.message(id)
        except KeyError:
            raise Problem("That message is no longer in the conversation.") from None

    def _pending(self, approval: str) -> Approval:
        pending = self.chat.approval
        if not pending or pending.id != approval:
            raise Problem("That approval is no longer open.")
        return pending
