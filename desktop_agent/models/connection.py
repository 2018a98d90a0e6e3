"""HTTP to one model server. The only module that uses the SDK, and only with plain dicts."""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.models.failures import Refusal, cut_short, failure, garbled
from desktop_agent.models.presets import Preset, host_of, is_loopback

if TYPE_CHECKING:
    from openai import AsyncOpenAI

T = TypeVar("T")
Json = dict[str, Any]

# Seconds of silence. A CPU can take many minutes over a long prompt.
PATIENCE = 300.0
LOCAL_PATIENCE = 1800.0
# A request is sent again without one of these if the server objects to it by name.
_OPTIONAL = ("stream_options", "reasoning", "include", "max_tokens", "temperature")
# Waking for each event of a steady stream costs ten times as much CPU as reading it, so a reply
# that is neither short nor a flood is left to gather for a moment between reads.
_SHORT = 64  # events
_BREATHER = 0.04  # seconds
LARGEST_EVENT, LARGEST_STREAM = 8 << 20, 256 << 20  # bytes
_END = object()


class Connection:
    def __init__(self, preset: Preset, key: str) -> None:
        """Slow, as it imports the SDK: use `connect`."""
        self.preset = preset
        self.title = preset.title
        self._host = host_of(preset.address)
        self.local = preset.local or (is_loopback(preset.address) and not preset.needs_key)
        if not (key.isascii() and key.isprintable()):
            raise Problem("The API key holds characters that no key has.", fix=Fix.SETTINGS)
        self._key = key
        self.client = _client(preset, key, self.local)
        self._refused: set[tuple[str, str]] = set()

    def beside(self, path: str) -> str:
        """The address of a path in the server's own API, next to /v1."""
        return f"{self.preset.address.removesuffix('/v1')}/{path}"

    async def ask(self, path: str, body: Json | None = None, timeout: float = 10) -> Any:
        """Get JSON, or post it and get JSON back."""
        with self._wording(body.get("model", "") if body else ""):
            if body is None:
                return await self.client.get(path, cast_to=object, options={"timeout": timeout})
            return await self.client.post(
                path, cast_to=object, body=body, options={"timeout": timeout}
            )

    async def events(self, path: str, body: Json) -> AsyncGenerator[Json, None]:
        """Post a request, and yield the events of its stream."""
        model = body["model"]
        patience = LOCAL_PATIENCE if self.local else PATIENCE
        with closing(_Watchdog(patience)) as watchdog, self._wording(model):
            stream = await watchdog.watch(self._start(path, body))
            stream.response.aiter_bytes = partial(self._bounded, stream.response.aiter_bytes)
            async with stream, aclosing(aiter(stream)) as events:
                with self._wording(model, begun=True):
                    count = burst = 0
                    while (event := await watchdog.watch(anext(events, _END))) is not _END:
                        caught_up = watchdog.waited > 0.001
                        if isinstance(event, dict):
                            yield event
                        count, burst = count + 1, burst + 1
                        if caught_up:
                            if count > _SHORT and burst < _SHORT:
                                await asyncio.sleep(_BREATHER)
                            burst = 0

    def failure(self, model: str, error: Any) -> Problem:
        """Word an error that an event holds."""
        return failure(self.title, model, self._key, 0, error, {})

    async def aclose(self) -> None:
        await self.client.close()

    async def _bounded(
        self, read: Callable[[], AsyncGenerator[bytes, None]]
    ) -> AsyncGenerator[bytes, None]:
        """The SDK would gather one event, and we a call's arguments, without end."""
        whole = event = 0
        async with aclosing(read()) as chunks:
            async for chunk in chunks:
                whole += len(chunk)
                event = 0 if b"\n\n" in chunk or b"\n\r\n" in chunk else event + len(chunk)
                if event > LARGEST_EVENT or whole > LARGEST_STREAM:
                    raise Problem(f"{self.title} sent a reply that is too long.", fix=Fix.RETRY)
                yield chunk

    async def _start(self, path: str, body: Json) -> Any:
        from openai import AsyncStream

        model = body["model"]
        while True:
            body = {key: value for key, value in body.items() if (model, key) not in self._refused}
            # A file name that is not UTF-8 leaves halves of characters in text.
            data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            try:
                with self._wording(model):
                    return await self.client.post(
                        path,
                        cast_to=object,
                        content=data,
                        stream=True,
                        stream_cls=AsyncStream[object],
                    )
            except Refusal as refusal:
                named = set(re.findall(r"\w+", refusal.said)).intersection(_OPTIONAL, body)
                if not named:
                    raise
                self._refused.update((model, key) for key in named)

    @contextmanager
    def _wording(self, model: str, begun: bool = False) -> Iterator[None]:
        # Causes are dropped: they carry the request, and with it the key, into logs.
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            raise failure(self.title, model, self._key, status, error.body, headers) from None
        except TimeoutError:
            sentence = f"{self.title} has stopped answering."
            raise Problem(sentence, fix=Fix.RETRY, retry_after=0) from None
        except openai.APIConnectionError as error:
            raise (cut_short(self.title) if begun else self._unreachable(error)) from None
        except openai.APIError as error:
            raise self.failure(model, error.body) from None
        except ValueError:
            raise garbled(self.title) from None

    def _unreachable(self, error: Exception) -> Problem:
        if "CERTIFICATE_VERIFY_FAILED" in str(error.__cause__):
            return Problem(f"The certificate of {self._host} is not trusted.", fix=Fix.SETTINGS)
        where = "" if self._host in self.title else f" at {self._host}"
        hint = "is it running?" if self.local else "check the network."
        sentence = f"{self.title} cannot be reached{where}; {hint}"
        return Problem(sentence, fix=Fix.RETRY, retry_after=0)


async def connect(preset: Preset, key: str | None) -> Connection:
    return await asyncio.to_thread(Connection, preset, (key or "").strip())


def load_sdk() -> None:
    """Import all that a first request would otherwise import on the event loop."""
    for module in ("openai", "httpcore2", "anyio._backends._asyncio"):
        import_module(module)


@cache
def _certificates() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _client(preset: Preset, key: str, local: bool) -> "AsyncOpenAI":
    load_sdk()
    import httpx2
    import openai

    headers = {"User-Agent": "desktop-agent", **preset.headers}
    headers |= {"Accept": "application/json", "Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    if key and preset.key_header:
        headers[preset.key_header] = key

    class Client(openai.AsyncOpenAI):
        # The SDK's own headers describe this computer, and hold what the environment has for
        # OpenAI, whichever the server. It also insists on a key.
        @property
        def default_headers(self) -> Any:
            return headers

        def _auth_headers(self, *_: Any, **__: Any) -> dict[str, str]:
            return {}

        def _validate_headers(self, *_: Any, **__: Any) -> None:
            pass

    plain = preset.address.startswith("http:")
    http = httpx2.AsyncClient(
        # Loading certificates takes time, and an empty context trusts nobody.
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else _certificates(),
        trust_env=not is_loopback(preset.address),
        # llama.cpp hangs up unannounced after a stream, just as the next request goes out.
        limits=httpx2.Limits(max_keepalive_connections=0 if local else 8, keepalive_expiry=60),
        follow_redirects=False,
    )
    timeout = httpx2.Timeout(None, connect=15)
    client = Client(
        api_key="unused", base_url=preset.address, http_client=http, timeout=timeout, max_retries=0
    )
    client._platform = "Unknown"  # else it runs `uname`, with any key in its environment
    return client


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

    @property
    def waited(self) -> float:
        return time.monotonic() - self._since

    def close(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        left = self._seconds - (self.waited if self._waiting else 0)
        if self._waiting and left <= 0:
            self._waiting.reschedule(0)
        else:
            self._timer = asyncio.get_running_loop().call_later(left, self._check)
