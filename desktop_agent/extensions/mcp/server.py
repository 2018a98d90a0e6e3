"""One server: started when needed, stopped when idle, and its tools remembered in between."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import astuple, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.core.actions import Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.undo import ChangeRecord, Recording
from desktop_agent.documents.pictures import is_picture
from desktop_agent.extensions.mcp import results, secrets
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.source import Picture, Vault
from desktop_agent.system.files import write_atomically
from desktop_agent.system.paths import private_folder
from desktop_agent.workspace.undo.served import RESTARTS, ServedCalls

if TYPE_CHECKING:
    from desktop_agent.extensions.mcp.connection import Connection

IDLE = 600  # seconds


class Server:
    """A configured MCP server. Creating one reads its cached tools, which blocks."""

    def __init__(
        self,
        definition: ServerConfig,
        home: Path,
        vault: Vault,
        changes: ChangeRecord,
        changed: Callable[[], None],
        picture: Picture,
    ) -> None:
        self.definition = definition
        self.known: dict[str, ToolSpec] | None = None  # by the server's own names
        self.cache = home / "mcp" / f"{definition.fingerprint}.json"
        self._home = home
        self._vault = vault
        self._changed = changed
        self._picture = picture
        self._connection: Connection | None = None
        self._served = ServedCalls(changes, self._stop)
        self._resting: asyncio.Task[None] | None = None
        self._failure = ""
        self._opening = asyncio.Lock()
        self._users = 0
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False
        with suppress(OSError, ValueError, TypeError):
            self._load_tools(self.cache.read_bytes())

    @property
    def running(self) -> bool:
        return bool(self._connection and self._connection.running)

    @property
    def failure(self) -> str:
        return self._connection.failure if self._connection else self._failure

    async def start(self) -> dict[str, ToolSpec]:
        async with self._connected():
            return self.known or {}

    async def call(
        self, tool: str, arguments: dict[str, Any], recording: Recording | None = None
    ) -> Result:
        if self.definition.command:
            async with self._served.turn, self._connected() as connection:
                answer = await self._call_locally(connection, tool, arguments, recording)
        else:
            async with self._connected() as connection:
                answer = await self._call_remotely(connection, tool, arguments)
        hindered = self._served.hindered
        name, media = self.definition.name, self._home / "media"
        result = await asyncio.to_thread(results.render, answer, name, connection.secrets, media)
        if hindered:
            result = replace(result, text=f"{result.text}\n[{RESTARTS}]")
        for path in filter(is_picture, map(Path, result.media)):
            with suppress(Problem):  # the call has run, so the rest must still be told
                result = replace(result, images=(*result.images, await self._picture(path)))
        return result

    async def close(self) -> None:
        """Stop it for good, so that a call which was waiting for approval cannot restart it."""
        self._closed = True
        if self._timer:
            self._timer.cancel()
        await asyncio.gather(*filter(None, [self._resting]))
        await self._stop()

    async def _call_locally(
        self,
        connection: "Connection",
        tool: str,
        arguments: dict[str, Any],
        recording: Recording | None,
    ) -> dict[str, Any]:
        async with self._served.call(recording):
            try:
                return await connection.call(tool, arguments)
            except BaseException as error:
                # A server that has not answered may write on, which nothing would record.
                if recording and not (isinstance(error, Problem) and connection.usable):
                    await self._stop()
                if isinstance(error, Problem) and self._served.hindered:
                    raise Problem(f"{error} {RESTARTS}") from None
                raise

    async def _call_remotely(
        self, connection: "Connection", tool: str, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        from desktop_agent.extensions.mcp.connection import SessionExpired

        try:
            return await connection.call(tool, arguments)
        except SessionExpired:
            async with self._connected() as fresh:
                return await fresh.call(tool, arguments)

    async def _stop(self) -> None:
        if connection := self._connection:
            async with self._served.exiting():
                connection.stop()
                await asyncio.wait([connection.task])

    def _rest(self) -> None:
        async def stop() -> None:
            async with self._served.turn, self._opening:
                if not self._users:
                    await self._stop()

        self._resting = asyncio.create_task(stop())

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["Connection"]:
        self._users += 1
        if self._timer:
            self._timer.cancel()
        try:
            async with self._opening:
                connection = await self._settled()
                if self._served.hindered:
                    await self._stop()
                    connection = await self._settled()
            await connection.ready()
            yield connection
        finally:
            self._users -= 1
            if not self._users and self._connection and self._connection.usable:
                self._timer = asyncio.get_running_loop().call_later(IDLE, self._rest)

    async def _settled(self) -> "Connection":
        """The connection, once it has started or failed to."""
        usable = self._connection if self._connection and self._connection.usable else None
        connection = usable or await self._open()
        await connection.settled()
        return connection

    async def _open(self) -> "Connection":
        if self._connection:
            await asyncio.wait(
                [self._connection.task]
            )  # two at once might fight over a port or a file
        self._connection = None
        try:
            resolved, hidden = await secrets.resolve(self.definition, self._vault)
        except Problem as problem:
            self._failure = str(problem)
            self._changed()
            raise
        module = await asyncio.to_thread(import_module, "desktop_agent.extensions.mcp.connection")
        if self._closed:
            raise Problem(f"The server {self.definition.name} has been changed or switched off.")

        async def listed(tools: list[ToolSpec]) -> None:
            await asyncio.to_thread(self._cache_tools, tools, hidden)
            asyncio.get_running_loop().call_soon(self._changed)  # by when it counts as running

        connection: Connection = module.Connection(
            resolved, hidden, self._home / "mcp" / "work", self._served.wrap, listed
        )
        connection.task.add_done_callback(lambda _: self._changed())
        self._connection = connection
        return connection

    def _cache_tools(self, tools: list[ToolSpec], hidden: set[str]) -> None:
        # Only descriptions and schemas: a name has to go back to the server as it came.
        rows = [(name, *secrets.hide_within(rest, hidden)) for name, *rest in map(astuple, tools)]
        self._load_tools(data := json.dumps(rows).encode())
        with suppress(OSError):  # then it is asked again after a restart
            private_folder(self.cache.parent)
            write_atomically(self.cache, data)

    def _load_tools(self, data: bytes) -> None:
        known = {row[0]: ToolSpec(*row) for row in json.loads(data)}
        if known != self.known:
            self.known = known
