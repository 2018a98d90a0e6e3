"""The provider of the models that run inside the app, on llama.cpp."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ModelInfo, Part, Request
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.models import probe
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.providers.base import Provider, ProviderContext
from desktop_agent.models.providers.chat_completions import ChatCompletionsAdapter
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.models.server_model import ServerModel
from desktop_agent.models.transport.connection import Connection, connect
from desktop_agent.system.worker import Worker

IDLE = 600.0  # seconds


class EmbeddedProvider(Provider):
    """Downloads a model on its first use, and keeps one in memory at a time."""

    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        self._models: dict[str, EmbeddedModel] = {}

    async def open(self, name: str, report: Report) -> "EmbeddedModel":
        entry = self.context.catalogue.find(name)
        await self.context.catalogue.install(entry, report)
        model = self._models.setdefault(name, EmbeddedModel(entry))
        for other in [other for other in self._models.values() if other is not model]:
            await other.unload_if_idle()
        await model.load(report)
        return model

    async def describe(self, name: str) -> tuple[ModelInfo, float | None]:
        return (self._models.get(name) or self.context.catalogue.find(name)).info, 0

    async def unload(self, name: str) -> None:
        if model := self._models.get(name):
            await model.close()

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()


class EmbeddedModel:
    """A model in a child process: loaded on demand and again if it died, unloaded when idle."""

    def __init__(self, entry: CatalogueEntry) -> None:
        self.info = entry.info
        self._entry = entry
        # The worker cannot see the streams, so idleness is timed here.
        self._worker = Worker("embedded model", idle=24 * 3600)
        self._lock = asyncio.Lock()
        self._server: tuple[str, str] | None = None
        self._connection: Connection | None = None
        self._model: ServerModel | None = None
        self._streams = 0
        self._timer: asyncio.TimerHandle | None = None
        self._unloading: asyncio.Task[None] | None = None

    async def load(self, report: Report | None = None) -> ServerModel:
        async with self._lock:
            server = None
            if self._model:
                with suppress(Problem):  # it has died this very moment
                    server = await self._serve()
            if not self._model or server != self._server:
                if report:
                    report(Progress(f"Loading {self._entry.title}"))
                self._model = await self._attach()
            self._restart_timer()
            return self._model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        self._streams += 1
        try:
            async with aclosing((await self.load()).stream(request)) as parts:
                async for part in parts:
                    yield part
        finally:
            self._streams -= 1
            self._restart_timer()

    async def unload_if_idle(self) -> None:
        """Unload, unless a reply is under way."""
        async with self._lock:
            if not self._streams:
                await self._unload()

    async def close(self) -> None:
        await self._unload()
        if self._unloading:
            await asyncio.wait([self._unloading])

    async def _unload(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._detach()
        await self._worker.close()

    async def _serve(self) -> tuple[str, str]:
        server: tuple[str, str] = await self._worker.call(
            "desktop_agent.models.runtime.llama_server:serve", self._entry.path, self._entry.window
        )
        return server

    async def _attach(self) -> ServerModel:
        await self._detach()
        address, key = self._server = await self._serve()
        title, extra = self._entry.title, self._entry.extra
        preset = replace(PRESETS["llamacpp"], title=title, address=address, extra=extra)
        self._connection = await connect(preset, key)
        found = await probe.capabilities(self._connection, title)
        found = replace(
            found,
            window=found.window or self._entry.window,
            native_tools=found.native_tools and self._entry.native_tools,
            weak=self._entry.weak,
        )
        name = self._entry.name
        model = ServerModel(name, self._connection, title, found, None, ChatCompletionsAdapter)
        self.info = model.info
        return model

    async def _detach(self) -> None:
        connection, self._connection, self._model = self._connection, None, None
        if connection:
            await connection.aclose()

    def _restart_timer(self) -> None:
        def unload() -> None:
            self._unloading = asyncio.create_task(self.unload_if_idle())

        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(IDLE, unload)
