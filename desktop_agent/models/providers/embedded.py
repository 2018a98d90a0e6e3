"""The provider of the models that run inside the app, on llama.cpp."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from functools import partial

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import Finish, ModelInfo, Part, Request
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.models import probe
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.providers.base import Provider, ProviderContext
from desktop_agent.models.providers.chat_completions import ChatCompletionsAdapter
from desktop_agent.models.providers.encoding import PrefixDigest
from desktop_agent.models.runtime.catalogue import CatalogueEntry, install_vision
from desktop_agent.models.runtime.llama_server import Launch, Running
from desktop_agent.models.runtime.prompt_cache import SLOTS, PromptCache, report_progress
from desktop_agent.models.runtime.tool_trial import calls_tools
from desktop_agent.models.server_model import ServerModel
from desktop_agent.models.transport.connection import Connection, Json, connect
from desktop_agent.system.worker import Worker

IDLE = 600.0  # seconds
EXAMPLES = 4096  # tokens beside the window, for the prompt in which a weak model chooses


class EmbeddedProvider(Provider):
    """Downloads a model on its first use, and keeps one in memory at a time."""

    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        self._models: dict[str, EmbeddedModel] = {}

    async def open(self, name: str, report: Report) -> "EmbeddedModel":
        entry = self.context.catalogue.find(name)
        await self.context.catalogue.install(entry, report)
        if name in self._models and self._models[name].entry != entry:  # its alias has moved
            await self._models.pop(name).close()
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
        self.entry = entry
        # The worker cannot see the streams, so idleness is timed here.
        self._worker = Worker("embedded model", idle=24 * 3600)
        self._lock = asyncio.Lock()
        self._server: Running | None = None
        self._sees = False  # its vision file is loaded, which waits for the first picture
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
                    report(Progress(f"Loading {self.entry.title}"))
                self._model = await self._attach(report)
            self._restart_timer()
            return self._model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        self._streams += 1
        try:
            pictures = not request.ahead and any(message.images for message in request.messages)
            if pictures and self.entry.vision and not self._sees:
                await install_vision(self.entry, request.report)
                async with self._lock:
                    await self._unload()
                    self._sees = True
            async with aclosing((await self.load(request.report)).stream(request)) as parts:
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

    @property
    def _launch(self) -> Launch:
        entry = self.entry
        vision = entry.vision_path if self._sees else None
        return Launch(entry.path, entry.window + EXAMPLES, SLOTS, entry.cache, vision)

    async def _serve(self) -> Running:
        function = "desktop_agent.models.runtime.llama_server:serve"
        server: Running = await self._worker.call(function, self._launch)
        return server

    async def _attach(self, report: Report | None) -> ServerModel:
        await self._detach()
        entry = self.entry
        server = self._server = await self._serve()
        preset = replace(
            PRESETS["llamacpp"], title=entry.title, address=server.address, extra=entry.extra
        )
        connection = self._connection = await connect(preset, server.key)
        found = await probe.capabilities(connection, entry.title)
        if native_tools := entry.native_tools:
            if report:
                report(Progress(f"Checking {entry.title}"))
            # A weak model's reply gets no room to reason, which keeps the trial short.
            tried = ChatCompletionsAdapter(connection, entry.title, replace(entry.info, weak=True))
            native_tools = await calls_tools(tried, entry.cache / f"{server.version}.tools")
        found = replace(
            found,
            window=min(found.window or entry.window, entry.window),
            vision=bool(entry.vision),
            native_tools=native_tools,
            weak=entry.weak,
        )
        cache = PromptCache(connection, entry.cache, server.version, self._launch.tokens)
        adapter = partial(EmbeddedAdapter, cache)
        model = ServerModel(entry.name, connection, entry.title, found, None, adapter)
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


class EmbeddedAdapter(ChatCompletionsAdapter):
    """Sends a request to the slot that holds its start, and reports how far it has been read."""

    def __init__(
        self, cache: PromptCache, connection: Connection, model: str, info: ModelInfo
    ) -> None:
        super().__init__(connection, model, info)
        self._cache = cache
        self._fields: Json = {}

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._cache.ahead)
            if not request.ahead:
                await stack.aclose()
            async for part in await stack.enter_async_context(aclosing(self._in_slot(request))):
                yield part

    async def _in_slot(self, request: Request) -> AsyncGenerator[Part, None]:
        body = super()._body(request, {}, PrefixDigest())
        fixed, keep = bool(request.system) + request.examples, request.examples or request.tools
        async with self._cache.slot(body, fixed, keep=bool(keep), report=request.report) as slot:
            self._fields = {"id_slot": slot.number, "return_progress": True}
            if request.ahead and request.tools:  # news will come before the draft
                yield Finish()
                return
            if request.ahead:
                self._fields["max_tokens"] = 1
            async with aclosing(super().stream(request)) as parts:
                async for part in parts:
                    if isinstance(part, Finish) and part.usage:
                        slot.tokens = part.usage.input + part.usage.output
                    yield part

    def _body(self, request: Request, pictures: dict[str, str], prefix: PrefixDigest) -> Json:
        return super()._body(request, pictures, prefix) | self._fields

    def _observe(self, event: Json, request: Request) -> None:
        report_progress(event, "Reading", request.report)
