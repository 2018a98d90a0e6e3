"""A model in a child process: loaded on demand, loaded again if it died, unloaded when idle."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ModelInfo, Part, Request
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.models import probe
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.models.server_model import ServerModel
from desktop_agent.models.transport.connection import Connection, connect
from desktop_agent.system.worker import Worker

IDLE = 600.0  # seconds


class Embedded:
    def __init__(self, entry: CatalogueEntry) -> None:
        self.info = ModelInfo(entry.name, entry.window, local=True)
        self._entry = entry
        # The worker cannot see the streams, so idleness is timed here.
        self._worker = Worker("embedded model", idle=24 * 3600)
        self._turn = asyncio.Lock()
        self._server: tuple[str, str] | None = None
        self._connection: Connection | None = None
        self._served: ServerModel | None = None
        self._streams = 0
        self._timer: asyncio.TimerHandle | None = None
        self._unloading: asyncio.Task[None] | None = None

    async def load(self, report: Report | None = None) -> ServerModel:
        async with self._turn:
            server = None
            if self._served:
                with suppress(Problem):  # it has died this very moment
                    server = await self._serve()
            if not self._served or server != self._server:
                if report:
                    report(Progress(f"Loading {self._entry.title}"))
                self._served = await self._attach()
            self._restart_timer()
            return self._served

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        self._streams += 1
        try:
            async with aclosing((await self.load()).stream(request)) as parts:
                async for part in parts:
                    yield part
        finally:
            self._streams -= 1
            self._restart_timer()

    async def rest(self) -> None:
        """Unload, unless a reply is under way."""
        async with self._turn:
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
        traits = await probe.traits(self._connection, title, None)
        traits = replace(traits, window=traits.window or self._entry.window)
        served = ServerModel(self._entry.name, self._connection, title, traits, None)
        self.info = served.info
        return served

    async def _detach(self) -> None:
        connection, self._connection, self._served = self._connection, None, None
        if connection:
            await connection.aclose()

    def _restart_timer(self) -> None:
        def unload() -> None:
            self._unloading = asyncio.create_task(self.rest())

        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(IDLE, unload)
