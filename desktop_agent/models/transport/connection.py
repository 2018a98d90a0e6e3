"""HTTP to one model server, in plain dicts."""

import asyncio
import io
import json
import re
import time
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.presets import Preset, host_of, is_loopback
from desktop_agent.models.transport import sse
from desktop_agent.models.transport.errors import (
    Refusal,
    cut_short,
    garbled,
    not_a_model_server,
    problem_from_error,
)
from desktop_agent.models.transport.proxy import ProxyAndTls, proxy_and_tls

if TYPE_CHECKING:
    from aiohttp import ClientResponse
    from openai import AsyncOpenAI

T = TypeVar("T")
Json = dict[str, Any]

# Seconds of silence. A CPU can take many minutes over a long prompt.
TIMEOUT = 300.0
LOCAL_TIMEOUT = 1800.0
# A request is sent again without one of these if the server objects to it by name.
_OPTIONAL = ("stream_options", "reasoning", "include", "max_tokens", "temperature")
# Waking for each event of a steady stream costs ten times as much CPU as reading it, so a reply
# that is neither short nor a flood is left to gather for a moment between reads.
_FEW_EVENTS = 64
_PAUSE = 0.04  # seconds
_DONE = "[DONE]"
DONE: Json = {}  # the event that stands for it
LARGEST_EVENT, LARGEST_STREAM = 8 << 20, 256 << 20  # bytes


class Connection:
    """An HTTP session with one server. Every failure becomes a `Problem` that holds no key."""

    def __init__(self, preset: Preset, key: str, network: ProxyAndTls) -> None:
        """Use `connect`, which does the slow part in a thread."""
        import aiohttp

        self.preset = preset
        self.title = preset.title
        self._host = host_of(preset.address)
        self.local = preset.local or (is_loopback(preset.address) and not preset.needs_key)
        self._key = key
        self._headers = _headers(preset, key)
        self._proxy = network.proxy
        # llama.cpp hangs up unannounced after a stream, just as the next request goes out.
        reuse: Json = {"force_close": True} if self.local else {"keepalive_timeout": 60}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=network.tls, limit=0, **reuse),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=15),
        )
        self._sdk: AsyncOpenAI | None = None
        self._refused: set[tuple[str, str]] = set()

    def native_url(self, path: str) -> str:
        """The address of a path in the server's own API, next to /v1."""
        return f"{self.preset.address.removesuffix('/v1')}/{path}"

    async def ask(self, path: str, body: Json | None = None, timeout: float = 10) -> Any:
        """Get JSON, or post it and get JSON back."""
        with self._as_problems():
            async with asyncio.timeout(timeout), await self._send(path, body) as response:
                return await self._read_body(response)

    async def events(self, path: str, body: Json) -> AsyncGenerator[Iterator[Json], None]:
        """Post a request, and yield the events of its stream, all those of one read together."""
        with closing(_Watchdog(LOCAL_TIMEOUT if self.local else TIMEOUT)) as watchdog:
            with self._as_problems():
                response = await watchdog.watch(self._start(path, body))
            with self._as_problems(begun=True):
                async with response:
                    events, size, count, start = sse.EventParser(), 0, 0, b""
                    while read := await watchdog.watch(response.content.readany()):
                        size, start = size + len(read), start or read
                        if events.buffered > LARGEST_EVENT or size > LARGEST_STREAM:
                            raise self._too_long()
                        batch = events.feed(read)
                        if _DONE in batch:
                            yield self._decoded(body["model"], batch[: batch.index(_DONE) + 1])
                            await self._drain(response)
                            return
                        yield self._decoded(body["model"], batch)
                        count += len(batch)
                        if count > _FEW_EVENTS and 0 < len(batch) < _FEW_EVENTS:
                            await _pause_reading(response)
                    # The last event may lack its blank line.
                    last = events.feed(b"\n")
                    if start and not (count or last or "stream" in response.content_type):
                        raise self._no_stream(body["model"], _json_or_text(start))
                    yield self._decoded(body["model"], last)

    async def sdk(self) -> "AsyncOpenAI":
        """OpenAI's own client, with the same address and key."""

        def make() -> "AsyncOpenAI":
            from desktop_agent.models.transport.openai_sdk import Client

            return Client(self.preset.address, self._headers)

        if not self._sdk:
            made = await asyncio.to_thread(make)
            self._sdk = self._sdk or made
        return self._sdk

    def failure(self, model: str, error: Any) -> Problem:
        """Turn an error that an event holds into a `Problem`."""
        return problem_from_error(self.title, model, self._key, 0, error, {})

    async def aclose(self) -> None:
        await self._session.close()
        if self._sdk:
            await self._sdk.close()

    async def _start(self, path: str, body: Json) -> "ClientResponse":
        """Send a request, and again without any optional field that the server objects to."""
        model = body["model"]
        while True:
            body = {key: value for key, value in body.items() if (model, key) not in self._refused}
            try:
                return await self._send(path, body)
            except Refusal as refusal:
                named = set(re.findall(r"\w+", refusal.said)).intersection(_OPTIONAL, body)
                if not named:
                    raise
                self._refused.update((model, key) for key in named)

    async def _send(self, path: str, body: Json | None) -> "ClientResponse":
        # A file name that is not UTF-8 leaves halves of characters in text.
        data = body and io.BytesIO(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        response = await self._session.request(
            "POST" if body else "GET",
            path if urlsplit(path).scheme else f"{self.preset.address}/{path}",
            data=data,
            headers=self._headers,  # a session's own headers would also go to the proxy
            proxy=self._proxy,
            allow_redirects=False,
        )
        if response.status < 300:
            return response
        async with response:
            error = await self._read_body(response)
        model = body.get("model", "") if body else ""
        raise problem_from_error(
            self.title, model, self._key, response.status, error, response.headers
        )

    async def _read_body(self, response: "ClientResponse") -> Any:
        data = bytearray()
        while read := await response.content.readany():
            data += read
            if len(data) > LARGEST_STREAM:
                raise self._too_long()
        return _json_or_text(data)

    async def _drain(self, response: "ClientResponse") -> None:
        """Read a response to its end, without which its connection cannot be used again."""
        if not self.local and not response.content.is_eof():
            with suppress(Problem), self._as_problems():
                await asyncio.wait_for(response.content.wait_eof(), 0.2)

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

    @contextmanager
    def _as_problems(self, begun: bool = False) -> Iterator[None]:
        # Causes are dropped: they carry the request, and with it the key, into logs.
        import aiohttp

        try:
            yield
        except aiohttp.ClientConnectorCertificateError:
            sentence = f"The certificate of {self._host} is not trusted."
            raise Problem(sentence, fix=Fix.SETTINGS) from None
        except aiohttp.ClientConnectorSSLError:
            sentence = f"No secure connection to {self._host} could be made; does it use https?"
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None
        except aiohttp.ClientHttpProxyError as error:
            sentence = f"The proxy did not connect to {self._host} (HTTP {error.status})."
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ValueError):
            raise (cut_short(self.title) if begun else self._unreachable()) from None
        except TimeoutError:
            sentence = f"{self.title} has stopped answering."
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None

    def _unreachable(self) -> Problem:
        where = "" if self._host in self.title else f" at {self._host}"
        hint = "is it running?" if self.local else "check the network."
        sentence = f"{self.title} cannot be reached{where}{' by proxy' * bool(self._proxy)}; {hint}"
        return Problem(sentence, fix=Fix.RETRY, retry_after=0)


async def connect(preset: Preset, key: str | None) -> Connection:
    """Make a `Connection`, with the slow set-up done in a thread."""

    def prepare() -> ProxyAndTls:
        load_http()
        return proxy_and_tls(preset.address)

    return Connection(preset, (key or "").strip(), await asyncio.to_thread(prepare))


def load_http() -> None:
    """Import what a first request would otherwise import on the event loop."""
    import_module("aiohttp")


def _json_or_text(data: bytes | bytearray) -> Any:
    """A body's JSON, or else its text."""
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return data.decode(errors="replace")


def _headers(preset: Preset, key: str) -> dict[str, str]:
    if not (key.isascii() and key.isprintable()):
        raise Problem("The API key holds characters that no key has.", fix=Fix.SETTINGS)
    headers = {"User-Agent": "desktop-agent", **preset.headers}
    headers |= {"Accept": "application/json", "Content-Type": "application/json"}
    if key and not urlsplit(preset.address).username:  # a login in the address takes its place
        headers["Authorization"] = f"Bearer {key}"
    if key and preset.key_header:
        headers[preset.key_header] = key
    return headers


async def _pause_reading(response: "ClientResponse") -> None:
    transport = response.connection and response.connection.transport
    if transport and transport.is_reading():
        transport.pause_reading()
        await asyncio.sleep(_PAUSE)
        transport.resume_reading()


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
