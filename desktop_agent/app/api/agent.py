"""The public `Agent`: one conversation, for a Python program."""

import asyncio
import inspect
import json
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from desktop_agent.app import export, saved_agent
from desktop_agent.app.api.config import AgentConfig, File
from desktop_agent.app.app import App
from desktop_agent.app.approvals import unattended
from desktop_agent.app.chat import Chat
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Done,
    Event,
    Failed,
    QuestionAsked,
)
from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline
from desktop_agent.core.undo import Conflicts, Undone
from desktop_agent.system.paths import default_workspace

log = logging.getLogger(__name__)


class Agent:
    """One conversation with the agent.

    It starts on first use, and closes with `close`, its `async with` block or its event loop.
    """

    def __init__(self, config: AgentConfig | None = None, **fields: Any) -> None:
        self.config = replace(config or AgentConfig(), **fields)
        self._chat: Chat | None = None
        self._conversation = ""  # to go on with, after it was closed
        self._life: asyncio.Task[None] | None = None
        self._started: asyncio.Future[Chat] | None = None
        self._deciding: asyncio.Task[None] | None = None
        self._listeners: list[Callable[[Event], None]] = []
        self._turn = asyncio.Lock()
        self._logged: set[str] = set()  # the messages that the transcript file has

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def messages(self) -> list[Message]:
        return self._chat.conversation.messages if self._chat else []

    async def send_message(self, text: str) -> str:
        """The reply, or a chat command's answer. Raises `Problem` if the turn fails."""
        return await self._send(text, lambda _: None)

    async def stream(self, text: str) -> AsyncIterator[Event]:
        """The events of one turn, up to its `Done`. A failure is a `Failed` event."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        sending = asyncio.create_task(self._send(text, events.put_nowait))
        sending.add_done_callback(lambda _: events.put_nowait(None))
        told = False
        try:
            while event := await events.get():
                told |= isinstance(event, Failed)
                yield event
        finally:
            sending.cancel()
            await asyncio.wait([sending])
            error = None if sending.cancelled() else sending.exception()
        if error and not told:
            raise error

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Call `listener` with every event, until the returned function is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def steer(self, text: str) -> bool:
        """Have the running turn hear this before its next action. False if none is running."""
        if not (self._chat and self._chat.busy):
            return False
        self._chat.send(text)
        return True

    def stop(self) -> None:
        if self._chat:
            self._chat.stop()

    async def remember(self, source: File, *, pinned: bool = False) -> None:
        chat = await self.start()
        await chat.remember(os.fspath(source), pinned=pinned)
        await self._save(chat)

    async def undo(
        self, *, request: bool = False, skip: bool = False, force: bool = False
    ) -> Undone:
        """Take back this conversation's last change, or all of its `request`.

        With conflicts, nothing changes by default.
        """
        chat = await self.start()
        undone = await chat.undo.undo_last(chat.id, _way(skip, force), whole_request=request)
        await self._save(chat)
        return undone

    async def redo(self, *, skip: bool = False, force: bool = False) -> Undone:
        """Bring back what was last undone in this conversation."""
        chat = await self.start()
        undone = await chat.undo.redo_last(chat.id, _way(skip, force))
        await self._save(chat)
        return undone

    async def rewind(
        self, message: Message, *, files: bool = True, skip: bool = False, force: bool = False
    ) -> Undone:
        """Go back to before one of your `messages`; with `files`, to those as they were then."""
        if message.role != "user":
            raise Problem("Only a message whose role is user can be rewound to.")
        chat, undone = await self.start(), Undone()
        async with self._turn:
            if files:
                undone = await chat.timeline.rewind(message.id, _way(skip, force))
            else:
                chat.timeline.edit(message.id)
            chat.box.set_draft("")
            await self._save(chat)
        return undone

    async def start(self) -> Chat:
        if not (self._life and self._started) or self._life.done():
            self._started, self._turn = asyncio.get_running_loop().create_future(), asyncio.Lock()
            self._life = asyncio.create_task(self._live(self._started))
        return await asyncio.shield(self._started)

    async def close(self) -> None:
        if self._life and not self._life.done():
            self._life.cancel()
            with suppress(asyncio.CancelledError):
                await self._life

    async def _send(self, text: str, listener: Callable[[Event], None]) -> str:
        if not text.strip():
            raise Problem("There is nothing to send: the text is empty.")
        chat = await self.start()
        async with self._turn:
            before = {message.id for message in self.messages}
            if warning := chat.warning(text):
                log.warning("%s", warning)
            unsubscribe = self.subscribe(listener)
            try:
                chat.send(text)
                await chat.wait()
            finally:
                if chat.busy:  # the caller was cancelled
                    chat.stop()
                    await chat.wait()
                unsubscribe()
                chat.box.set_draft("")
                await self._save(chat)
            if chat.failure:
                raise Problem(chat.failure.sentence, fix=chat.failure.fix)
            said = [m for m in self.messages if m.id not in before and m.role != "user"]
            if self.config.json and said and said[-1].role == "assistant" and not chat.stopped:
                _check_json(said[-1].text)
            return said[-1].text if said else ""

    async def _live(self, started: asyncio.Future[Chat]) -> None:
        """Own the app until cancelled, which an ending event loop does too."""
        config, app = self.config, None
        try:
            home, log_file = (_real(p) if p else None for p in (config.home, config.log_file))
            app = App(home, attended=False, settings=config.settings(), log_file=log_file)
            for file in filter(None, (config.log_file, config.transcript_file)):
                await asyncio.to_thread(_append, file, "")  # before a turn is spent on finding out
            started.set_result(await self._open(app))
            await asyncio.Event().wait()
        except Exception as error:
            started.set_exception(as_problem(error) if isinstance(error, OSError) else error)
        finally:
            started.cancel()
            if app:
                await app.close()

    async def _open(self, app: App) -> Chat:
        config = self.config
        if (await app.services.history.state(self._conversation)).folders:
            chat = self._follow(await app.open_chat(self._conversation, config.overrides()))
        else:
            chat = await self._begin(app)
        self._conversation = chat.id
        if config.continuous:
            chat.budget.run_continuous()
        return chat

    async def _begin(self, app: App) -> Chat:
        config, saved = self.config, None
        folder = config.workspace or default_workspace(app.services.home, Path.cwd())
        chat = app.new_chat(Path(folder), config.model, config.overrides())
        if (
            config.save_file
            and config.load_on_start
            and saved_agent.is_taken(_real(config.save_file))
        ):
            saved = await saved_agent.read(_real(config.save_file))
            if config.save_on_change:  # or else the file is a pattern for many conversations
                chat = await _origin(app, saved, chat) or chat
        await self._check_builtin_tools(self._follow(chat))
        if saved:
            for remark in await saved_agent.load(chat, saved, settings=False):
                log.warning("%s", remark)
            chat.set_model(config.model or chat.model)
            self._logged = {message.id for message in self.messages}
        chat.set_effort(config.effort)
        for source in (*config.files, *config.pinned):
            await chat.remember(os.fspath(source), pinned=source in config.pinned)
        chat.budget.grant(config.steps)
        return chat

    def _follow(self, chat: Chat) -> Chat:
        self._chat = chat
        chat.conversation.subscribe(self._on_event)
        return chat

    async def _check_builtin_tools(self, chat: Chat) -> None:
        if isinstance(names := self.config.builtin_tools, bool):
            return
        await chat.services.extensions.refresh()
        known = {name for each in chat.runner.tools() for name in (each.name, each.family)}
        if unknown := [name for name in names if name not in known]:
            raise Problem(f"There is no tool or family of tools named {unknown[0]}.")

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalNeeded):
            self._deciding = asyncio.create_task(self._approve(event.approval))
        elif isinstance(event, QuestionAsked):
            self._deciding = asyncio.create_task(self._answer(event.question))
        elif isinstance(event, ApprovalClosed | Done) and self._deciding:
            self._deciding.cancel()
        for listener in tuple(self._listeners):
            try:
                listener(event)
            except Exception:  # the others, and `stream`, must still hear
                log.exception("A listener failed on %s", type(event).__name__)

    async def _approve(self, approval: Approval) -> None:
        assert self._chat
        said = await _outcome(self.config.approve, approval, unattended.rejection())
        self._chat.decide(
            approval.id, said if isinstance(said, Decision) else Decision(said is True)
        )

    async def _answer(self, question: Question) -> None:
        assert self._chat
        handler = self.config.review_plan if question.plan else self.config.answer
        said = await _outcome(handler, question, None) if handler else unattended.answer(question)
        self._chat.answer(question.id, "" if said is None else str(said))

    async def _save(self, chat: Chat) -> None:
        config = self.config
        await chat.services.history.flush()
        try:
            if config.save_file and config.save_on_change:
                await saved_agent.save(chat, _real(config.save_file))
            if file := config.transcript_file:
                new = [message for message in self.messages if message.id not in self._logged]
                await asyncio.to_thread(_append, file, f"{export.markdown(new)}\n" * bool(new))
                self._logged.update(message.id for message in new)
        except OSError as error:
            raise as_problem(error) from error


async def _origin(app: App, saved: saved_agent.SavedAgent, new: Chat) -> Chat | None:
    """The conversation that it was saved from, so that not every start adds a copy to history."""
    state = await app.services.history.state(saved.conversation)
    if state.folders != new.state.folders:
        return None
    chat = await app.open_chat(saved.conversation, new.overrides)
    return chat if saved.repeats(chat.conversation.messages) else None


async def _outcome(
    handler: Callable[[Any], Any] | None, asked: object, otherwise: object
) -> object:
    """What a handler says, be it async or not. One that fails has said no."""
    try:
        said = handler(asked) if handler else otherwise
        return await said if inspect.isawaitable(said) else said
    except Exception:
        log.exception("The handler failed")
        return otherwise


def _way(skip: bool, force: bool) -> Conflicts:
    return "force" if force else "skip" if skip else "ask"


def _real(path: File) -> Path:
    return Path(path).expanduser().resolve()


def _append(file: File, text: str) -> None:
    (path := _real(file)).parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="replace") as opened:
        opened.write(text)


def _check_json(text: str) -> None:
    try:
        json.loads(text)
    except ValueError:  # some servers ignore the schema
        raise Problem(f"The model did not answer in JSON: {headline(text)}") from None
