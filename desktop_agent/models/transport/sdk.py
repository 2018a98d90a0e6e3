"""OpenAI's and Anthropic's own clients. Slow to import, so each is made in a thread when needed.

They send through the app's `Http`, as an HTTP transport, so one set of rules holds for all.
"""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import httpx2
from aiohttp import ClientResponse

from desktop_agent.core.errors import Problem
from desktop_agent.models.transport.http import Http, Response, reads, to_json
from desktop_agent.system.platform import skip_processor_lookup

# An SDK's other headers describe this computer, or hold what the environment has for its maker.
_SENT_HEADERS = re.compile(r"accept|content-type|user-agent|x-stainless-(lang|package-version)")
_NO_KEY = "unused"  # given a key, an SDK looks for no other; `Http` adds the real one


class Sdk:
    """A maker's client, and its streaming call for a reply. Making one blocks."""

    def __init__(self, name: str, address: str, http: Http) -> None:
        skip_processor_lookup()
        import_module("anyio._backends._asyncio")  # or the first request would, on the event loop
        self._module: ModuleType = import_module(name)
        common = {
            "api_key": _NO_KEY,
            "http_client": httpx2.AsyncClient(transport=_Transport(http), trust_env=False),
            "max_retries": 0,
            "timeout": None,  # `Connection` has a watchdog
        }
        self.client: Any
        self._required: tuple[str, ...]
        if name == "anthropic":
            root = address.removesuffix("/v1")
            self.client = self._module.AsyncAnthropic(base_url=root, open_telemetry=False, **common)
            self._create = self.client.messages.with_streaming_response.create
            self._required = ("model", "max_tokens", "messages", "stream")
        else:
            self.client = self._module.AsyncOpenAI(base_url=address, **common)
            self._create = self.client.responses.with_streaming_response.create
            self._required = ("model", "stream")

    @asynccontextmanager
    async def stream(self, body: dict[str, Any]) -> AsyncIterator[Response]:
        """Ask for a reply. Its events stay plain: the SDK's types are slow on the UI thread."""
        body = json.loads(to_json(body))  # the SDKs cannot encode half a character
        # The SDKs would walk every message by its type, so the history goes as an extra field.
        named = {name: (body | {"messages": []})[name] for name in self._required}
        try:
            async with AsyncExitStack() as stack:
                try:
                    answer = await stack.enter_async_context(self._create(**named, extra_body=body))
                    pieces = answer.iter_bytes()
                except self._module.APIStatusError as error:
                    answer, pieces = error.response, error.response.aiter_bytes()
                async with aclosing(pieces):
                    yield Response(answer.status_code, answer.headers, pieces)
        except (self._module.APIConnectionError, httpx2.TransportError) as error:
            raise _problem_behind(error) from None


def _problem_behind(error: BaseException) -> BaseException:
    while not isinstance(error, Problem) and error.__cause__:
        error = error.__cause__
    return error


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, http: Http) -> None:
        self._http = http

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: v for name, v in request.headers.items() if _SENT_HEADERS.fullmatch(name)}
        silence = request.extensions["timeout"]["read"]
        try:
            with self._http.as_problems():
                data = await request.aread()
                response = await self._http.send(str(request.url), data, headers, silence)
        except Problem as problem:
            raise httpx2.ConnectError(str(problem)) from problem
        decoded = [pair for pair in response.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=decoded, stream=_Body(self._http, response))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, http: Http, response: ClientResponse) -> None:
        self._http = http
        self._response = response

    async def __aiter__(self) -> AsyncGenerator[bytes, None]:
        try:
            with self._http.as_problems(begun=True):
                async with aclosing(reads(self._response)) as pieces:
                    async for piece in pieces:
                        yield piece
        except Problem as problem:
            raise httpx2.ReadError(str(problem)) from problem

    async def aclose(self) -> None:
        self._response.release()
