"""One connection to a server. Importing this takes a second, so do it in a thread."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)
from mcp_types import ToolListChangedNotification

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.text import inert
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.secrets import hide
from desktop_agent.extensions.mcp.stdio import Wrap, stdio_transport

MOST_TOOLS = 2000
START = 120  # seconds; a launcher may have to download the server first
UNSURE = "The call may have run: check before repeating it."

# What the SDK logs quotes addresses and the server's output, which may hold secrets.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class SessionExpired(Problem):
    """The server refused a call without running it, as it no longer knows the session."""


class Connection:
    """A live connection to one MCP server.

    It runs in a task of its own, since the SDK's contexts must exit in the task that entered them.
    """

    def __init__(
        self,
        definition: ServerConfig,
        secrets: set[str],
        folder: Path,
        wrap: Wrap,
        listed: Callable[[list[ToolSpec]], Awaitable[None]],
    ) -> None:
        self.failure = ""
        self.usable = True  # or about to be
        self.secrets = secrets
        self._definition = definition
        self._folder = folder
        self._wrap = wrap
        self._listed = listed
        self._last_output = b""  # the end of its stderr, or its last HTTP error
        self._calls = 0
        self._died = False
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._stale = asyncio.Event()
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run())

    @property
    def running(self) -> bool:
        return self.usable and self._client is not None

    async def settled(self) -> None:
        """Wait until it has started, or has failed to."""
        await self._settled.wait()

    async def ready(self) -> Client:
        await self.settled()
        if not (self._client and self.usable):
            await asyncio.wait([self.task])
            raise Problem(self.failure or f"The server {self._definition.name} was stopped.")
        return self._client

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call a tool, and return its result in the protocol's own JSON."""
        client, timeout = await self.ready(), self._definition.timeout
        self._calls += 1
        try:
            result = await client.call_tool(tool, arguments, timeout)
        except SessionNotFoundError:
            self.stop()
            raise SessionExpired(self._error_message("has ended the session")) from None
        except RequestTimeoutError:
            if self._calls == 1:
                self.stop()  # it may be stuck for good
            raise Problem(
                self._error_message(f"gave no answer in {timeout:g} s. {UNSURE}")
            ) from None
        except ConnectionClosedError as error:
            self.stop()
            await asyncio.wait([self.task])
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            what = "cannot be reached" if unsent else f"stopped before it answered. {UNSURE}"
            self.failure = self._error_message(what)
            raise Problem(self.failure) from None
        except MCPError as error:
            raise Problem(
                self._error_message(f"answered with an error ({_cause(error)})")
            ) from None
        except Exception as error:
            what = f"gave an answer that cannot be read ({_cause(error)}). {UNSURE}"
            raise Problem(self._error_message(what)) from None
        finally:
            self._calls -= 1
        return result.model_dump(by_alias=True, exclude_none=True)

    def stop(self) -> None:
        """Begin to disconnect. `task` ends once the server has stopped."""
        self.usable = False
        self._scope.cancel()

    async def _run(self) -> None:
        what = ""
        try:
            self._scope.deadline = anyio.current_time() + START
            with self._scope:
                async with Client(
                    self._transport(),
                    message_handler=self._notified,
                    validate_tool_results=False,
                    cache=None,
                ) as client:
                    await self._serve(client)
            if self.usable:
                what = f"did not start in {START:g} s"
        except Exception as error:
            what = f"{'failed' if self._client else 'did not start'} ({_cause(error)})"
            if isinstance(cause := _first_error(error), Problem):
                self.failure = hide(str(cause), self.secrets)
        finally:
            self.usable = False
            if self._died and self._client:
                what = "stopped by itself"
            self.failure = self.failure or (what and self._error_message(what))
            self._settled.set()

    async def _serve(self, client: Client) -> None:
        while True:
            tools = await self._tools(client)
            self._scope.deadline = float("inf")
            await self._listed(tools)
            self._client = client
            self._settled.set()
            await self._stale.wait()
            self._stale.clear()

    async def _tools(self, client: Client) -> list[ToolSpec]:
        tools: dict[str, ToolSpec] = {}
        cursor = None
        while client.server_capabilities.tools is not None:
            page = await client.list_tools(cursor=cursor)
            known = len(tools)
            for tool in page.tools:
                tools[tool.name] = ToolSpec(tool.name, tool.description or "", tool.input_schema)
            if len(tools) > MOST_TOOLS:
                raise Problem(f"The server {self._definition.name} has over {MOST_TOOLS:,} tools.")
            if not (cursor := page.next_cursor) or len(tools) == known:
                break
        return list(tools.values())

    def _transport(self) -> Any:
        definition = self._definition
        if definition.command:
            return stdio_transport(
                definition, self._folder, self._wrap, self._record_stderr, self._ended
            )
        if definition.sse:  # its one stream is silent between calls
            return sse_client(definition.url, definition.headers, sse_read_timeout=24 * 3600)
        return self._http()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":  # the SDK keeps the status to itself
                status = f"HTTP {response.status_code} {response.reason_phrase}"
                self._last_output = status.encode() if response.is_error else b""

        http = await asyncio.to_thread(  # which loads the certificates
            httpx2.AsyncClient,
            headers=self._definition.headers,
            timeout=httpx2.Timeout(15, read=None),
            event_hooks={"response": [note]},
        )
        url = self._definition.url
        async with (
            http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=64 << 20, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _notified(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._stale.set()

    def _record_stderr(self, data: bytes) -> None:
        self._last_output = (self._last_output + data)[-20_000:]

    def _ended(self) -> None:
        if self.running:
            self._died = True
            self.stop()

    def _error_message(self, what: str) -> str:
        said = inert(hide(self._last_output.decode(errors="replace"), self.secrets)).strip()
        tail = "\n".join(said.splitlines()[-12:])[-1500:]
        sentence = f"The server {self._definition.name} {hide(what, self.secrets)[:1000]}"
        return f"{sentence.rstrip('.')}." + (f" It last said:\n{tail}" if tail else "")


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _cause(error: BaseException) -> str:
    error = _first_error(error)
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
