"""Work that is done ahead, so that a conversation's first message and command are quick."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from desktop_agent.app.services import Services
from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host

if TYPE_CHECKING:
    from desktop_agent.app.chat import Chat


class ClientLoader:
    """Loads the SDKs that a choice of model needs, in the background and once."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def load(self, model: str) -> None:
        if model and model not in self._tasks:
            self._tasks[model] = asyncio.create_task(self._load(model))

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _load(self, model: str) -> None:
        routing = await asyncio.to_thread(import_module, "desktop_agent.app.agents.routing")
        await asyncio.to_thread(import_module, "desktop_agent.models.registry")
        services = self._services
        for name in services.settings.now.auto_models if model == routing.AUTO else [model]:
            await services.models.load_client(name)


class Warming:
    """All that one conversation does ahead."""

    PAUSE = 0.7  # seconds between two readings of a draft, each of which has a fixed cost

    def __init__(self, chat: "Chat", builtin_commands: Callable[[], object]) -> None:
        self._chat = chat
        self._builtin_commands = builtin_commands
        self._clients = ClientLoader(chat.services)
        self._reading: asyncio.Task[None] | None = None

    async def import_agent(self) -> None:
        """Import the agent's code, tools and chat commands, off the UI thread."""

        def load() -> None:
            import_module("desktop_agent.app.agents.subagents")
            import_module("desktop_agent.tools.builtin").load_schemas()
            self._builtin_commands()

        if "runner" not in vars(self._chat):
            await asyncio.to_thread(load)

    async def warm_agent(self) -> None:
        await self.import_agent()
        await self._chat.runner.warm(lambda: self._chat.busy)

    async def warm_commands(self) -> None:
        """Prepare the shell, the sandbox and the record of changes."""
        chat, services = self._chat, self._chat.services
        with suppress(Problem, OSError):  # it is reported when it matters
            await chat.shell.warm()
            await asyncio.to_thread(services.sandbox.warm, chat.conversation.workspace)
            await services.changes.warm()
            await asyncio.to_thread(host.why_no_journal)

    def expect_message(self) -> None:
        """Load the model's SDK, or have an embedded model load and read along."""
        self._clients.load(self._chat.model)
        if self._draft() is not None and not (self._reading and not self._reading.done()):
            self._reading = asyncio.create_task(self._read_along())

    async def close(self) -> None:
        await self._clients.close()
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    def _draft(self) -> str | None:
        """None while nothing is to be read."""
        chat, draft = self._chat, self._chat.state.draft
        wanted = chat.model.startswith("local/") and not draft.startswith(("/", "!"))
        return draft if wanted and not chat.busy else None

    async def _read_along(self) -> None:
        last = None
        with suppress(Problem, OSError):  # it is reported when the message is sent
            while (draft := self._draft()) not in (None, last):
                await self.import_agent()
                await self._chat.runner.read_ahead(self._draft)
                await asyncio.sleep(self.PAUSE)
                if not (last := draft) or not self._draft():
                    return
