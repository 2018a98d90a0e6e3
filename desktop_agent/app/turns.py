"""What a conversation does in a turn. The window shows before any of this is imported."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from desktop_agent.app import compose, drafts
from desktop_agent.app.agents.context import Team
from desktop_agent.app.agents.routing import AUTO, Reach
from desktop_agent.app.agents.runner import Engine
from desktop_agent.app.agents.subagents import Crew
from desktop_agent.app.chat_commands import COMMANDS, ChatContext
from desktop_agent.core.commands import ChatCommand, find_command
from desktop_agent.core.conversation import branch_to
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.tasks import Task
from desktop_agent.core.text import headline
from desktop_agent.core.toolbox import USUAL
from desktop_agent.models.router import Needs
from desktop_agent.system.paths import default_workspace
from desktop_agent.tools.builtin import TOOLS

if TYPE_CHECKING:
    from desktop_agent.app.chat import Chat, Queued


class Turns:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._conversation = conversation = chat.conversation
        self._services = chat.services
        reach = Reach(conversation, chat.gate)
        team = Team(
            conversation,
            chat.services,
            chat.persona,
            chat.gate,
            chat.meter,
            reach,
            chat.memory,
            chat.shell,
            chat.attended,
        )
        self.engine = Engine(team, conversation, Crew)

    @property
    def commands(self) -> tuple[ChatCommand, ...]:
        return (*self._chat.persona.commands, *COMMANDS, *self._services.extensions.commands())

    async def warm(self) -> None:
        await asyncio.gather(self._count_history(), self._load())  # a child counts meanwhile

    async def _count_history(self) -> None:
        with suppress(Problem):  # told when it matters
            await self.engine.prompt.warm()

    async def _load(self) -> None:
        chat, models = self._chat, self._services.models
        await models.warm("" if chat.model == AUTO else chat.model)
        await asyncio.to_thread(load_tools)
        with suppress(Problem):  # likewise
            await self._services.extensions.refresh()
            if chat.model != AUTO and not chat.busy:
                self.engine.look_at((await models.describe(chat.model))[0])

    async def warm_commands(self) -> None:
        with suppress(Problem, OSError):  # likewise
            await self._chat.shell.warm()
            await self._services.checkpoints.recover(self._conversation.workspace)

    async def begin(self) -> None:
        self._chat.gate.begin_turn()
        self._chat.meter.begin_turn()
        root = self._conversation.workspace.root
        if root == default_workspace(self._services.home, None):
            await asyncio.to_thread(root.mkdir, parents=True, exist_ok=True)

    async def send_next(self) -> None:
        with suppress(Problem):  # what could not be saved is newer than what is stored
            await self._catch_up()
        await self._services.extensions.refresh()
        if not (queued := next(iter(self._chat.queue), None)):
            return
        command = find_command(self.commands, queued.text)
        if command and self._chat.persona.check_commands:
            self._dequeue(queued)
            await self._obey(command, queued)
        else:
            message = await self.compose(queued.text, queued.data)
            self._dequeue(queued)
            self._conversation.add(message)
            self._choose_anew()
            await self.engine.loop.turn()

    async def retry(self, message: str) -> None:
        self._chat.timeline.back_to_reply(message)
        if not (message and await self.engine.chooser.escalate()):
            self._choose_anew()
        await self.engine.loop.turn()

    async def run(self, command: str) -> None:
        self._conversation.add(Message("user", "Run that."))
        await self.engine.call("run_command", command=command)

    async def compose(self, text: str, data: str = "") -> Message:
        """The message for what was typed, with its files and the pictures that were waiting."""
        conversation = self._conversation
        try:
            message = await compose.message(text, data, self._chat, self.engine.report)
        finally:
            self.engine.report(None)
        images = tuple(conversation.state.get("images", ()))
        if images and self._chat.model != AUTO:
            await self.engine.check_vision()
        conversation.set("images", [])
        conversation.set("title", conversation.state.get("title") or headline(text))
        return replace(message, images=images)

    async def _catch_up(self) -> None:
        """Go on from what another front end has added to this conversation, not over it."""
        conversation, history = self._conversation, self._services.history
        if not (head := conversation.state.get("head")):
            return
        own = [conversation.state.get(part) for part in ("tasks", "memory")]
        await history.flush()
        stored = await history.state(conversation.id)
        # The stored lists hold the changes of both, short of any that were made just now.
        tasks = tuple(map(Task.restored, stored.get("tasks", ())))
        if conversation.state.get("tasks") is own[0] and tasks != tuple(conversation.tasks):
            conversation.tasks.replace(tasks)
        if conversation.state.get("memory") is own[1] and stored.get("memory") != own[1]:
            self._chat.memory.adopt(stored.get("memory"))
        if stored.get("head", head) == head:
            return
        messages = branch_to(await history.messages(conversation.id), stored["head"])
        if conversation.state["head"] != head:
            return
        for part in stored.keys() - {"head", "queue", "draft", "images", "tasks", "memory"}:
            conversation.set(part, stored[part])
        if any(message.id == head for message in messages):  # or else the two have branched
            conversation.branch(messages)

    async def _obey(self, command: ChatCommand, queued: "Queued") -> None:
        conversation, head = self._conversation, self._conversation.state.get("head")
        before = conversation.state.get("data", {}).get("", {})  # shared with tools of no family
        kit = vars(self.engine.kit) | {"data": deepcopy(before)}
        context = ChatContext(**kit, chat=self._chat, enclosed=queued.data)
        try:
            said = await command.run(queued.text, context)
        except BaseException:
            if conversation.state.get("head") == head:  # it is nowhere else now
                drafts.give_back(conversation, queued.text, queued.data)
            raise
        if context.data != before:
            conversation.keep({"": context.data})
        if said:
            self._chat.tell(said)

    def _choose_anew(self) -> None:
        if self._chat.model == AUTO:
            vision = any(message.images for message in self._conversation.messages)
            self.engine.chooser.begin(
                Needs(tools=True, vision=vision, tokens=self._chat.meter.context)
            )

    def _dequeue(self, queued: "Queued") -> None:
        queue = self._chat.queue
        if queued in queue:
            queue.remove(queued)
        self._chat.set_queue(queue)


def load_tools() -> None:
    """Work out the usual tools' schemas, which imports pydantic: too slow for the event loop."""
    _ = [tool.spec for tool in TOOLS if tool.family in ("", USUAL)]
