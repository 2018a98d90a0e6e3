"""Work that is done ahead, so that a conversation's first message and command are quick."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module

from desktop_agent.app.services import Services
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.shell import Shell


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


class ReadAhead:
    """Has an embedded model load, and read a message while it is being typed."""

    PAUSE = 0.7  # seconds between two readings, each of which has a fixed cost

    def __init__(
        self, draft: Callable[[], str | None], read: Callable[[], Awaitable[None]]
    ) -> None:
        """`draft` gives None while nothing is to be read."""
        self._draft = draft
        self._read = read
        self._task: asyncio.Task[None] | None = None

    def wake(self) -> None:
        if self._draft() is not None and not (self._task and not self._task.done()):
            self._task = asyncio.create_task(self._follow())

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _follow(self) -> None:
        last = None
        with suppress(Problem, OSError):  # it is reported when the message is sent
            while (draft := self._draft()) not in (None, last):
                await self._read()
                await asyncio.sleep(self.PAUSE)
                if not (last := draft) or not self._draft():
                    return


async def import_agent(builtin_commands: Callable[[], object]) -> None:
    """Import the agent's code, tools and chat commands, off the UI thread."""

    def load() -> None:
        import_module("desktop_agent.app.agents.subagents")
        builtin_commands()

    # Half of aiohttp's import is reading certificates, which another core can do meanwhile.
    await asyncio.gather(asyncio.to_thread(import_module, "aiohttp"), asyncio.to_thread(load))


async def warm_commands(shell: Shell, services: Services, workspace: Workspace) -> None:
    """Prepare the shell, the sandbox and the record of changes."""
    with suppress(Problem, OSError):  # it is reported when it matters
        await asyncio.to_thread(import_module, "pydantic.main")
        await shell.warm()
        await asyncio.to_thread(services.sandbox.warm, workspace)
        await services.changes.warm()
        await asyncio.to_thread(host.why_no_journal)
