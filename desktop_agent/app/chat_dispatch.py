"""Hands what the person has sent to a chat command, or to the agent."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.app import compose
from desktop_agent.app.agents.routing import AUTO
from desktop_agent.app.message_box import MessageBox
from desktop_agent.app.services import Services
from desktop_agent.core.commands import ChatCommand, find_command
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import as_problem
from desktop_agent.core.messages import Message, marked
from desktop_agent.core.state import QueuedMessage
from desktop_agent.core.text import headline
from desktop_agent.core.tools import Context
from desktop_agent.documents.pictures import sharp_copy
from desktop_agent.documents.sources import name_of

if TYPE_CHECKING:
    from desktop_agent.app.agents.runner import AgentRunner


@dataclass(frozen=True)
class Dispatcher:
    """Takes messages from the queue of one conversation."""

    conversation: Conversation
    services: Services
    box: MessageBox
    runner: Callable[[], "AgentRunner"]
    commands: Callable[[], Sequence[ChatCommand]]  # that a message can call
    command_context: Callable[..., Context]  # given a `Context`'s fields, and `enclosed`
    remember: Callable[[str], Awaitable[None]]
    _at_once: set[asyncio.Task[None]] = field(default_factory=set)

    def openers(self) -> dict[str, str]:
        """The descriptions of the skills and prompts that can start a message, by name."""
        if not self.commands():
            return {}
        saved = {name: headline(text, 100) for name, text in self.services.prompts.all().items()}
        return self.services.extensions.servers.prompts() | self._skills() | saved

    def _skills(self) -> dict[str, str]:
        listed = self.services.extensions.listed() if self.commands() else ()
        ready = (each for each in listed if (each.kind, each.state) == ("skill", "ready"))
        return {each.name: headline(each.description, 100) for each in ready}

    def names(self) -> dict[str, str]:
        """The descriptions of all that can follow a slash, by name."""
        return self.openers() | {command.name: command.description for command in self.commands()}

    def steering(self) -> list[QueuedMessage]:
        """The queued messages that the model is to hear before its next action."""
        now = (queued for queued in self.box.queue if not queued.later)
        return [queued for queued in now if not find_command(self.commands(), queued.text)]

    async def hear(self) -> None:
        """Add the steering messages to the running request, and to its unfinished tasks."""
        while queued := next(iter(self.steering()), None):
            message = await self._take(queued)
            self.conversation.add(message, same_request=True)
            self.conversation.tasks.amend(message.text)

    def run_at_once(self, text: str, data: str) -> bool:
        """Start a chat command beside the running turn, if it is one that need not wait."""
        command = find_command(self.commands(), text := text.strip())
        if not (command and command.at_once):
            return False

        async def run() -> None:
            try:
                await self._run_command(command, QueuedMessage(text, data))
            except Exception as error:  # which is no failure of the turn
                self.conversation.add(Message("notice", str(as_problem(error))))

        self._at_once.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._at_once.discard)
        return True

    async def run_next(self) -> None:
        """The work of a turn: run the next chat command, or have the next message answered."""
        await self.services.extensions.refresh()
        if not (queued := next(iter(self.box.queue), None)):
            return
        if command := find_command(self.commands(), queued.text):
            self.box.dequeue(queued)
            await self._run_command(command, queued)
        else:
            self.conversation.add(await self._take(queued))
            await self.runner().answer()

    async def user_message(self, text: str, data: str = "") -> Message:
        """The message for what was typed, with its files and the pictures that were waiting."""
        runner, state = self.runner(), self.conversation.state
        if self.commands():
            text = self.services.prompts.expanded(text)
            # Its questions must not give way to the message, which is still in the queue.
            context = replace(runner.tool_context, ask=runner.context.gate.ask)
            data = await self.services.extensions.servers.with_prompt(text, data, context)
        if (skill := await self._skill(text)) not in data:  # an edited message has it already
            data = f"{skill}\n\n{data}".strip()
        try:
            message = await compose.message(
                text, data, self.conversation, self.services.library, self.remember, runner.report
            )
        finally:
            runner.report(None)
        images = state.images
        if images and runner.model != AUTO and not (await runner.open()).info.vision:
            texts = await self._picture_texts(images)
            message, images = replace(message, data=f"{message.data}\n\n{texts}".strip()), ()
        self.box.set_pictures(())
        state.title = state.title or headline(text)
        return replace(message, images=images)

    async def _picture_texts(self, paths: Sequence[str]) -> str:
        """What a model that cannot see gets of pictures. One with no text is refused."""
        runner, texts = self.runner(), []
        for path in paths:
            sharp = sharp_copy(Path(path))
            best = sharp if await asyncio.to_thread(sharp.exists) else path
            try:
                text = await self.services.library.picture_text(best, runner.report)
            finally:
                runner.report(None)
            if not text:
                await runner.check_vision()
            note = "You cannot see it: this is only the text that was recognised in it."
            texts.append(marked("picture", text, name=name_of(path), note=note))
        said = f"{runner.model} cannot see pictures, so it gets only the text in them."
        self.conversation.add(Message("notice", said))
        return "\n\n".join(texts)

    async def run_shell(self, said: str, command: str) -> None:
        """Run a command of the person's, through the same gate as the model's own."""
        state = self.conversation.state
        state.title = state.title or headline(said)
        self.conversation.add(Message("user", said))
        await self.runner().call("run_command", command=command)

    async def _skill(self, text: str) -> str:
        """The instructions of the skill that a message starts with, as /name."""
        for name in self._skills() if text.startswith("/") else ():
            if re.match(rf"(?i)/{re.escape(name)}(?!\S)", text):
                read = await self.services.extensions.skills.read_skill(name)
                return f"Follow this skill, which is as read_skill gives it.\n{read.text}"
        return ""

    async def _take(self, queued: QueuedMessage) -> Message:
        """It leaves the queue only once it is made, so that a failure returns it to the box."""
        message = await self.user_message(queued.text, queued.data)
        self.box.dequeue(queued)
        return message

    async def _run_command(self, command: ChatCommand, queued: QueuedMessage) -> None:
        state, tools = self.conversation.state, self.runner().tool_context
        head, before = state.head, state.data.get("", {})  # shared with tools of no family
        context = self.command_context(
            conversation=self.conversation,
            secrets=tools.secrets,
            permit=tools.permit,
            complete=tools.complete,
            data=deepcopy(before),
            enclosed=queued.data,
        )
        try:
            said = await command.run(queued.text, context)
        except BaseException:
            if state.head == head:  # it is nowhere else now
                self.box.give_back(queued.text, queued.data)
            raise
        if context.data != before:
            self.conversation.set_tool_data({"": context.data})
        if said:
            self.conversation.add(Message("notice", said))
