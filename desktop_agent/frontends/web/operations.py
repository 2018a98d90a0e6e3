"""What the page can ask of a conversation."""

import asyncio
from pathlib import Path
from typing import Annotated

from pydantic import Field, validate_call

from desktop_agent.app import change_wording, job_wording, model_choices, reply_html
from desktop_agent.app.agents.routing import AUTO
from desktop_agent.app.app import App
from desktop_agent.app.approvals.choices import approving
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.undo import Conflicts, RequestCard
from desktop_agent.frontends.web import change_views, file_operations, views
from desktop_agent.frontends.web.change_views import View
from desktop_agent.frontends.web.live_approval import LiveApproval

checked = validate_call(config={"strict": True})

NAMES = (
    *("send", "draft", "stop", "retry", "resume", "decide", "answer"),
    *("edit_command", "comment", "fold", "revert", "revert_rewind", "changes", "look", "copy"),
    *("steps", "continuous", "model", "models", "forget", "drop_pictures"),
    *("job_output", "job_address", "stop_job", "earlier", "conversations", "open"),
)


class Operations:
    """The operations that the page can call on one conversation."""

    def __init__(self, app: App, chat: Chat) -> None:
        self.app = app
        self.chat = chat
        self.approval = LiveApproval(chat)
        self.typed = ""  # the draft as a page last saved it, which no page needs to be told

    @checked
    async def open(self) -> None:
        """Nothing. A page calls it to learn why it is refused, which a WebSocket never tells."""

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
    async def fold(self, shown: bool) -> None:
        self.chat.review.remember_fold(shown=shown)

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
        self,
        request: str,
        redo: bool,
        step: str = "",
        paths: list[str] | None = None,
        conflicts: Conflicts = "ask",
    ) -> View:
        """Undo or redo a request, or one of its steps, or some of its files."""
        card, undo = self._request(request), self.chat.undo
        if not step:
            chosen = [Path(change_wording.root(card), name) for name in paths or ()]
            undone = await undo.revert_request(card.id, conflicts, redo=redo, paths=chosen)
        elif step in card.step_ids:
            undone = await undo.revert([step], conflicts, redo=redo)
        else:
            raise Problem("That step is no longer kept.")
        return change_views.outcome(undone, redo)

    @checked
    async def revert_rewind(self, message: str, redo: bool, conflicts: Conflicts = "ask") -> View:
        return change_views.outcome(
            await self.chat.timeline.undo_card(message, conflicts, redo=redo), redo
        )

    @checked
    async def changes(self, request: str) -> View:
        card = self._request(request)
        changes = await self.chat.undo.changes(card.step_ids)
        return await asyncio.to_thread(change_views.restorable, changes, change_wording.root(card))

    @checked
    async def look(self, link: str) -> View:
        return await file_operations.contents(self.app, self.chat, link)

    @checked
    async def copy(self, message: str) -> dict[str, str]:
        """A reply for the clipboard, by media type."""
        text = self.message(message).text
        html = await asyncio.to_thread(reply_html.for_clipboard, text)
        return {"text/plain": text, "text/html": html}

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
        """The first that is ever chosen is kept for new conversations too."""
        self.chat.set_model(name)
        if not self.app.settings.now.model:
            self.app.settings.change(model=self.chat.state.model)

    @checked
    async def models(self) -> View:
        models, failures = self.app.models, []
        listed: dict[str, list[str]] = {provider: [] for provider in models.providers()}

        async def load(provider: str) -> None:
            try:
                listed[provider] = await models.list(provider)
            except Exception as error:
                failures.append(model_choices.listing_failure(provider, error))

        await asyncio.gather(*map(load, listed))
        auto = len(self.app.settings.now.auto_models)
        groups = model_choices.model_groups(models.entries(), listed, auto, self.chat.model)
        # Auto is set up in the window.
        usable = [g for g in groups if g.choices and (auto or g.choices[0].name != AUTO)]
        return {"hint": model_choices.SEARCH, "groups": usable, "failures": failures}

    @checked
    async def job_output(self, number: int) -> tuple[str, str]:
        text = await asyncio.to_thread(self.chat.shell.page, number, -job_wording.LATEST_LINES)
        return job_wording.output_title(number), views.output(text)

    @checked
    async def job_address(self, number: int) -> str:
        return (await self.chat.shell.addresses(number))[0]

    @checked
    async def stop_job(self, number: int) -> None:
        await self.chat.shell.stop(number)

    @checked
    async def forget(self, source: str) -> None:
        await self.chat.edit_memory(lambda memory: memory.remove(source))

    @checked
    async def drop_pictures(self) -> None:
        self.chat.box.set_pictures(())

    @checked
    async def earlier(self, message: str) -> View:
        """The page of messages before this one, and their requests' cards."""
        messages = self.chat.conversation.messages
        before = messages[: messages.index(self.message(message))][-views.PAGE :]
        shows_code = self.app.settings.now.show_code
        shown = await asyncio.to_thread(lambda: [views.message(m, shows_code) for m in before])
        cards = views.cards_of(self.chat, before)
        return {"messages": shown, "requests": await views.requests(self.chat, cards)}

    @checked
    async def conversations(self) -> list[View]:
        return views.conversations(await self.app.conversations())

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
