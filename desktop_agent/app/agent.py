"""The public `Agent`: one conversation, for a Python program."""

import asyncio
import inspect
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from desktop_agent.app import export, transfer
from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.app.config import AgentConfig, File
from desktop_agent.app.persona import Persona
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.commands import command
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Done,
    Event,
    Failed,
    QuestionAsked,
)
from desktop_agent.core.messages import Message
from desktop_agent.core.resources import prompt
from desktop_agent.core.tools import tool
from desktop_agent.storage.profiles import Profile
from desktop_agent.system.paths import default_workspace
from desktop_agent.workspace.checkpoints import Undone

log = logging.getLogger(__name__)

_SETTINGS = ("tool_output_limit", "token_warning", "memory_limit", "line_numbers", "log_level")


class Agent:
    """Starts on first use, and closes with `close`, its `async with` block or its event loop."""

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
        chat = await self.start()
        async with self._turn:
            before = {message.id for message in self.messages}
            if warning := chat.warning(text):
                log.warning("%s", warning)
            chat.send(text)
            try:
                await chat.wait()
            finally:
                if chat.busy:  # the caller was cancelled
                    chat.stop()
                    await chat.wait()
                chat.conversation.set("draft", "")
                await self._save(chat)
            if chat.failure:
                raise Problem(chat.failure.sentence, fix=chat.failure.fix)
            said = [m.text for m in self.messages if m.id not in before and m.role != "user"]
            return said[-1] if said else ""

    async def stream(self, text: str) -> AsyncIterator[Event]:
        """The events of one turn, up to its `Done`. A failure is a `Failed` event."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        unsubscribe = self.subscribe(events.put_nowait)
        sending = asyncio.create_task(self.send_message(text))
        sending.add_done_callback(lambda _: events.put_nowait(None))
        told = False
        try:
            while event := await events.get():
                told |= isinstance(event, Failed)
                yield event
        finally:
            unsubscribe()
            sending.cancel()
            await asyncio.wait([sending])
            error = None if sending.cancelled() else sending.exception()
        if error and not told:
            raise error

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Call `listener` with every event, until the returned function is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def stop(self) -> None:
        if self._chat:
            self._chat.stop()

    async def remember(self, source: File, *, pinned: bool = False) -> None:
        chat = await self.start()
        await chat.remember(os.fspath(source), pinned=pinned)
        await self._save(chat)

    async def undo(self, *, skip: bool = False, force: bool = False) -> Undone:
        """Take back this conversation's last change. With conflicts, nothing changes by default."""
        chat = await self.start()
        undone = await chat.timeline.undo_last("force" if force else "skip" if skip else "ask")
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

    async def _live(self, started: asyncio.Future[Chat]) -> None:
        """Own the app until cancelled, which an ending event loop does too."""
        config, app = self.config, None
        try:
            given = {name: getattr(config, name) for name in _SETTINGS}
            overrides = {name: value for name, value in given.items() if value is not None}
            home, log_file = (_real(p) if p else None for p in (config.home, config.log_file))
            app = App(home, attended=False, overrides=overrides, log_file=log_file)
            started.set_result(await self._open(app))
            await asyncio.Event().wait()
        except Exception as error:
            started.set_exception(error)
        finally:
            started.cancel()
            if app:
                await app.close()

    async def _open(self, app: App) -> Chat:
        config, persona = self.config, self._persona()
        if again := any(
            c.id == self._conversation for c in await app.services.history.conversations()
        ):
            chat = await app.open_chat(self._conversation, persona)
        else:
            folder = config.workspace or default_workspace(app.services.home, Path.cwd())
            chat = app.new_chat(Path(folder), config.model, persona)
        self._chat, self._conversation = chat, chat.id
        chat.conversation.subscribe(self._heard)
        if not again:
            await self._check_builtin_tools(chat)
            saved = _real(config.save_file) if config.save_file else None
            if saved and config.load_on_start and transfer.is_taken(saved):
                await transfer.load(chat, saved, settings=False)
                chat.conversation.set("model", config.model or chat.model)
                self._logged = {message.id for message in self.messages}
            for source in (*config.files, *config.pinned):
                await chat.remember(os.fspath(source), pinned=source in config.pinned)
            chat.gate.budget.grant(config.steps)
        if config.continuous:
            chat.gate.budget.run_continuous()
        return chat

    async def _check_builtin_tools(self, chat: Chat) -> None:
        if isinstance(names := self.config.builtin_tools, bool):
            return
        await chat.services.extensions.refresh()
        known = {name for each in chat.turns.engine.tools() for name in (each.name, each.family)}
        if unknown := [name for name in names if name not in known]:
            raise Problem(f"There is no tool or family of tools named {unknown[0]}.")

    def _persona(self) -> Persona:
        config, builtin = self.config, self.config.builtin_tools
        tools = () if builtin is True else tuple(builtin or ("none",))
        base = Profile(config.name, config.description, tools=tools)
        named = config.description or config.name != AgentConfig.name

        def profile() -> Profile:
            given = (
                config.system_prompt() if callable(config.system_prompt) else config.system_prompt
            )
            if isinstance(given, os.PathLike):
                return replace(base, prompt_file=os.fspath(given))
            if given == AgentConfig.system_prompt and named:
                return replace(
                    base, prompt=f"{given}\n\nHere your name is {{name}}. {{description}}"
                )
            return replace(base, prompt=given or "")

        schema = {"type": "object"} if config.json is True else config.json or None
        return Persona(
            profile,
            tuple(tool(each) if callable(each) else each for each in config.tools),
            tuple(command(each) if callable(each) else each for each in config.commands),
            config.check_commands,
            config.history_length,
            schema,
            config.loop_back,
        )

    def _heard(self, event: Event) -> None:
        if isinstance(event, ApprovalNeeded):
            self._deciding = asyncio.create_task(self._approve(event.approval))
        elif isinstance(event, QuestionAsked):
            self._deciding = asyncio.create_task(self._answer(event.question))
        elif isinstance(event, ApprovalClosed | Done) and self._deciding:
            self._deciding.cancel()
        for listener in tuple(self._listeners):
            listener(event)

    async def _approve(self, approval: Approval) -> None:
        assert self._chat
        said = await _outcome(self.config.approve, approval, Decision(False, prompt("nobody")))
        self._chat.decide(
            approval.id, said if isinstance(said, Decision) else Decision(said is True)
        )

    async def _answer(self, question: Question) -> None:
        assert self._chat
        self._chat.answer(question.id, str(await _outcome(self.config.answer, question, "")))

    async def _save(self, chat: Chat) -> None:
        config = self.config
        await chat.services.history.flush()
        if config.save_file and config.save_on_change:
            await transfer.save(chat, _real(config.save_file))
        new = [message for message in self.messages if message.id not in self._logged]
        if config.transcript_file and new:
            await asyncio.to_thread(_append, _real(config.transcript_file), export.markdown(new))
            self._logged.update(message.id for message in new)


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


def _real(path: File) -> Path:
    return Path(path).expanduser().resolve()


def _append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")
