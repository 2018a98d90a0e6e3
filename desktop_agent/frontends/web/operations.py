"""What the page can ask of a conversation."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field, validate_call

from desktop_agent.app import undo_wording
from desktop_agent.app.app import App
from desktop_agent.app.approvals.choices import approving
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.text import clip, well_formed
from desktop_agent.core.undo import Conflicts, RequestCard
from desktop_agent.frontends.web import views

checked = validate_call(config={"strict": True})

NAMES = (
    *("send", "draft", "stop", "retry", "resume", "decide", "answer"),
    *("edit_command", "comment", "revert", "revert_rewind", "diff"),
    *("steps", "continuous", "model", "forget", "drop_pictures", "earlier", "conversations"),
    "dismiss",
)


class Operations:
    """The operations that the page can call on one conversation."""

    def __init__(self, app: App, chat: Chat) -> None:
        self.app = app
        self.chat = chat
        self.typed = ""  # the draft as a page last saved it, which no page needs to be told

    @checked
    async def send(self, text: str, later: bool = False) -> None:
        self.chat.send(text, later=later)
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
        self, approval: str, approved: bool, comment: str = "", choices: list[str] | None = None
    ) -> None:
        yes = approving(self._pending(approval), choices or (), comment)
        self.chat.decide(approval, yes if approved else Decision(False, comment))

    @checked
    async def answer(self, question: str, text: str) -> None:
        self.chat.answer(question, text)

    @checked
    async def revert(
        self, request: str, redo: bool, step: str = "", conflicts: Conflicts = "ask"
    ) -> views.View:
        """Undo or redo a request, or one of its steps."""
        card, undo = self._request(request), self.chat.undo
        if not step:
            undone = await undo.revert_request(card.id, conflicts, redo=redo)
        elif step in card.step_ids:
            undone = await undo.revert([step], conflicts, redo=redo)
        else:
            raise Problem("That step is no longer kept.")
        return views.outcome(undone, redo)

    @checked
    async def revert_rewind(
        self, message: str, redo: bool, conflicts: Conflicts = "ask"
    ) -> views.View:
        return views.outcome(
            await self.chat.timeline.undo_card(message, conflicts, redo=redo), redo
        )

    @checked
    async def diff(self, request: str) -> str:
        changes = await self.chat.undo.changes(self._request(request).step_ids)
        return clip(await asyncio.to_thread(undo_wording.diff, changes), 5 * views.SHOWN)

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
    async def earlier(self, message: str) -> views.View:
        """The page of messages before this one, and their requests' cards."""
        messages = self.chat.conversation.messages
        before = messages[: messages.index(self.message(message))][-views.PAGE :]
        shown = await asyncio.to_thread(lambda: list(map(views.message, before)))
        return {"messages": shown, "requests": views.requests(self.chat, before)}

    @checked
    async def conversations(self) -> list[views.View]:
        return views.conversations(await self.app.conversations())

    @checked
    async def dismiss(self, run: str) -> None:
        """Take a scheduled run out of the inbox."""
        await self.app.scheduler.change(self.app.scheduler.book.dismiss, well_formed(run))

    @checked
    def review(self, approval: str) -> AsyncIterator[views.View]:
        """The outcome of the approval as it now stands, and then the note on Undo.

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
                yield views.finding(pending, latest)

        return findings()

    def message(self, id: str) -> Message:
        try:
            return self.chat.conversation.message(id)
        except KeyError:
            raise Problem("That message is no longer in the conversation.") from None

    def _request(self, id: str) -> RequestCard:
        if not (card := next((card for card in self.chat.requests if card.id == id), None)):
            raise Problem("That request is no longer in the conversation.")
        return card

    def _pending(self, approval: str) -> Approval:
        pending = self.chat.approval
        if not pending or pending.id != approval:
            raise Problem("That approval is no longer open.")
        return pending
