"""A model server's API, in plain dicts."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import AsyncExitStack, closing, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.options import ServerOptions
from desktop_agent.models.presets import Preset
from desktop_agent.models.transport import fields, sse
from desktop_agent.models.transport.errors import (
    LimitTooHigh,
    Refusal,
    garbled,
    not_a_model_server,
    problem_from_error,
)
from desktop_agent.models.transport.fields import Json as Json
from desktop_agent.models.transport.http import Http, Response
from desktop_agent.models.transport.proxy import ProxyAndTls, proxy_and_tls

if TYPE_CHECKING:
    from desktop_agent.models.transport.sdk import Sdk

T = TypeVar("T")

# Seconds of silence. A CPU can take many minutes over a long prompt.
TIMEOUT = 300.0
LOCAL_TIMEOUT = 1800.0
_DONE = "[DONE]"
DONE: Json = {}  # the event that stands for it
LARGEST_EVENT, LARGEST_STREAM = 8 << 20, 256 << 20  # bytes


class Connection:
    """Asks one server for JSON or for streams. Every failure is a `Problem` that holds no key."""

    def __init__(
        self, preset: Preset, key: str, options: ServerOptions, network: ProxyAndTls
    ) -> None:
        """Use `connect`, which does the slow part in a thread."""
        self.preset = preset
        self.title = preset.title
        self.options = options
        self._http = Http(preset, key, options.headers, network)
        self.local = self._http.local
        self._secrets = [secret for secret in (key, *options.secrets.values()) if secret]
        self._sdk: Sdk | None = None
        self._loading = asyncio.Lock()
        self._refused: defaultdict[str, list[str]] = defaultdict(list)  # fields, by model

    def native_url(self, path: str) -> str:
        """The address of a path in the server's own API, next to /v1."""
        return f"{self.preset.address.removesuffix('/v1')}/{path}"

    async def ask(self, path: str, body: Json | None = None, timeout: float = 10) -> Any:
        """Get JSON, or post it and get JSON back."""
        with self._http.as_problems():
            async with (
                asyncio.timeout(timeout),
                self._http.request(self._url(path), body) as answer,
            ):
                await self._check(answer, body.get("model", "") if body else "")
                return await self._read_body(answer)

    async def events(
        self, path: str, body: Json, parser: type[sse.EventParser] = sse.EventParser
    ) -> AsyncGenerator[Iterator[Json], None]:
        """Post a request, and yield the events of its stream, all those of one read together.

        It goes through the maker's SDK, if the preset names one. The person's fields are added.
        """
        model, body = body["model"], fields.merged(body, self.options.fields)
        with closing(_Watchdog(LOCAL_TIMEOUT if self.local else TIMEOUT)) as watchdog:
            async with AsyncExitStack() as stack:
                with self._http.as_problems():
                    response = await watchdog.watch(self._start(stack, path, body))
                with self._http.as_problems(begun=True):
                    events, size, heard, start = parser(), 0, False, b""
                    while read := await watchdog.watch(anext(response.body, b"")):
                        size, start = size + len(read), start or read
                        if events.buffered > LARGEST_EVENT or size > LARGEST_STREAM:
                            raise self._too_long()
                        batch = events.feed(read)
                        if _DONE in batch:
                            yield self._decoded(model, batch[: batch.index(_DONE) + 1])
                            await self._drain(response)
                            return
                        yield self._decoded(model, batch)
                        heard = heard or bool(batch)
                    last = events.feed(b"\n")  # the last event may lack its blank line
                    streamed = heard or last or "stream" in response.headers.get("content-type", "")
                    if start and not streamed:
                        raise self._no_stream(model, _json_or_text(start))
                    yield self._decoded(model, last)

    async def sdk(self) -> "Sdk":
        """The client of the server's maker, or else OpenAI's, with the same address and key."""

        def load() -> "Sdk":
            from desktop_agent.models.transport.sdk import Sdk

            return Sdk(self.preset.sdk or "openai", self.preset.address, self._http)

        async with self._loading:
            self._sdk = self._sdk or await asyncio.to_thread(load)
        return self._sdk

    def failure(self, model: str, error: Any) -> Problem:
        """Turn an error that an event holds into a `Problem`."""
        return problem_from_error(self.title, model, self._secrets, 0, error, {})

    async def aclose(self) -> None:
        await self._http.aclose()

    def _url(self, path: str) -> str:
        return path if urlsplit(path).scheme else f"{self.preset.address}/{path}"

    async def _start(self, stack: AsyncExitStack, path: str, body: Json) -> Response:
        """Send a request, and again with a lower limit or fewer options if the server objects."""
        model = body["model"]
        body = fields.without(body, self._refused[model])
        while True:
            request = (
                (await self.sdk()).stream(body)
                if self.preset.sdk
                else self._http.request(self._url(path), body)
            )
            try:
                await self._check(response := await stack.enter_async_context(request), model)
                return response
            except LimitTooHigh as limit:
                if body.get("max_tokens", limit.most + 1) <= limit.most:
                    raise
                body["max_tokens"] = limit.most
            except Refusal as refusal:
                named = set(fields.objected_to(body, refusal.said)) - set(self.preset.required)
                if not named:
                    raise
                self._refused[model] += named
                body = fields.without(body, named)

    async def _check(self, response: Response, model: str) -> None:
        if response.status >= 300:
            error = await self._read_body(response)
            raise problem_from_error(
                self.title, model, self._secrets, response.status, error, response.headers
            )

    async def _read_body(self, response: Response) -> Any:
        data = bytearray()
        async for read in response.body:
            data += read
            if len(data) > LARGEST_STREAM:
                raise self._too_long()
        return _json_or_text(data)

    async def _drain(self, response: Response) -> None:
        """Read a response to its end, without which its connection cannot be used again."""
        if not self.local:
            with suppress(Problem), self._http.as_problems():
                await asyncio.wait_for(self._read_body(response), 0.2)

    def _decoded(self, model: str, batch: list[str]) -> Iterator[Json]:
        for data in batch:
            try:
                event = DONE if data == _DONE else json.loads(data)
            except (ValueError, RecursionError):
                raise garbled(self.title) from None
            if isinstance(event, dict):
                if event.get("error"):
                    raise self.failure(model, event["error"])
                yield event

    def _no_stream(self, model: str, page: Any) -> Problem:
        error = isinstance(page, dict) and page.get("error")
        return self.failure(model, error) if error else not_a_model_server(self.title)

    def _too_long(self) -> Problem:
        return Problem(f"{self.title} sent a reply that is too long.", fix=Fix.RETRY)


async def connect(
    preset: Preset, key: str | None, options: ServerOptions | None = None
) -> Connection:
    """Make a `Connection`, with the slow set-up done in a thread."""

    def prepare() -> ProxyAndTls:
        load_http()
        return proxy_and_tls(preset.address)

    network = await asyncio.to_thread(prepare)
    return Connection(preset, (key or "").strip(), options or ServerOptions(), network)


def load_http() -> None:
    """Import what a first request would otherwise import on the event loop."""
    import_module("aiohttp")


def _json_or_text(data: bytes | bytearray) -> Any:
    """A body's JSON, or else its text."""
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return data.decode(errors="replace")


class _Watchdog:
    """Times out any one wait, with a single timer: Qt keeps every timer that is cancelled."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since = 0.0
        self._waiting: asyncio.Timeout | None = None
        self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    async def watch(self, step: Awaitable[T]) -> T:
        self._since = time.monotonic()
        try:
            async with asyncio.timeout(None) as self._waiting:
                return await step
        finally:
            self._waiting = None

    def close(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        left = self._seconds - (time.monotonic() - self._since if self._waiting else 0)
        if self._waiting and left <= 0:
            self._waiting.reschedule(0)
        else:
            self._timer = asyncio.get_running_loop().call_later(left, self._check)
