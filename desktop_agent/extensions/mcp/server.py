"""One server: started when needed, stopped when idle, and its tools remembered in between."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from desktop_agent.core.actions import Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import ChangeRecord, Recording
from desktop_agent.documents.pictures import is_picture
from desktop_agent.extensions.mcp import prompts, results, secrets
from desktop_agent.extensions.mcp.account import Account
from desktop_agent.extensions.mcp.caller import NOBODY, Caller
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.errors import SessionExpired, SignInNeeded
from desktop_agent.extensions.mcp.listing import Listing, Prompt
from desktop_agent.extensions.source import Picture, Vault
from desktop_agent.system.files import write_atomically
from desktop_agent.system.paths import private_folder
from desktop_agent.workspace.undo.served import RESTARTS, ServedCalls

if TYPE_CHECKING:
    from desktop_agent.extensions.mcp.connection import Connection

T = TypeVar("T")

IDLE = 600  # seconds
SIGN_IN, NOT_NOW = "Sign in, in this computer's browser", "Not now"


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
        self.known: Listing | None = None
        self.account = Account(definition, home, vault, changed)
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
            self._load_listing(self.cache.read_bytes())

    @property
    def running(self) -> bool:
        return bool(self._connection and self._connection.running)

    @property
    def failure(self) -> str:
        return self._connection.failure if self._connection else self._failure

    async def start(self, caller: Caller = NOBODY) -> Listing:
        await self._use(caller, lambda connection: connection.ready())
        return self.known or Listing({})

    async def sign_in(self) -> str:
        """Returns a sentence if the sign-in is only held until quit."""
        notice = await self.account.sign_in(NOBODY.tell)
        with suppress(Problem):  # its row tells why
            await self.start()
        return notice

    async def sign_out(self) -> None:
        await self._stop()
        await self.account.sign_out()
        with suppress(Problem):  # which is how its row comes to offer a sign-in
            await self.start()

    async def prompt(self, prompt: Prompt, typed: str, caller: Caller) -> str:
        """The text of a prompt, given what the person typed after its name."""
        name = self.definition.name
        values = await prompts.arguments(name, prompt, typed, caller)

        async def get(connection: "Connection") -> str:
            answer = await connection.prompt(prompt.name, values, caller)
            return secrets.hide(prompts.render(answer, name), connection.secrets)

        return await self._use(caller, get)

    async def call(
        self,
        tool: str,
        arguments: dict[str, Any],
        caller: Caller = NOBODY,
        recording: Recording | None = None,
    ) -> Result:
        async def call(connection: "Connection") -> tuple[dict[str, Any], set[str]]:
            async with self._recorded(connection, recording):
                return await connection.call(tool, arguments, caller), connection.secrets

        async with self._served.turn if self.definition.command else nullcontext():
            answer, hidden = await self._use(caller, call)
        hindered = self._served.hindered
        name, media = self.definition.name, self._home / "media"
        result = await asyncio.to_thread(results.render, answer, name, hidden, media)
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
        await asyncio.gather(self.account.cancel(), *filter(None, [self._resting]))
        await self._stop()

    async def _use(self, caller: Caller, work: Callable[["Connection"], Awaitable[T]]) -> T:
        """Do something on a connection. It is repeated only if the server refused to begin it."""

        async def attempt() -> T:
            with suppress(SessionExpired):
                async with self._connected(caller) as connection:
                    return await work(connection)
            async with self._connected(caller) as fresh:
                return await work(fresh)

        try:
            return await attempt()
        except SignInNeeded as needed:
            self._changed()
            asked = f"{needed} It is at {self.definition.destination}."
            answer = await caller.ask(self.definition.name, asked, SIGN_IN, NOT_NOW)
            if answer.casefold() not in (SIGN_IN.casefold(), "y", "yes"):
                raise
        if notice := await self.account.sign_in(caller.tell):
            caller.tell(f"{notice}\n")
        self._changed()
        return await attempt()

    @asynccontextmanager
    async def _recorded(
        self, connection: "Connection", recording: Recording | None
    ) -> AsyncIterator[None]:
        async with self._served.call(recording if self.definition.command else None):
            try:
                yield
            except BaseException as error:
                # A server that has not answered may write on, which nothing would record.
                answered = isinstance(error, Problem) and connection.usable
                if recording and self.definition.command and not answered:
                    await self._stop()
                if isinstance(error, Problem) and self._served.hindered:
                    raise Problem(f"{error} {RESTARTS}") from None
                raise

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
    async def _connected(self, caller: Caller) -> AsyncIterator["Connection"]:
        self._users += 1
        if self._timer:
            self._timer.cancel()
        try:
            async with self._opening:
                connection = await self._settled(caller)
                if self._served.hindered:
                    await self._stop()
                    connection = await self._settled(caller)
            await connection.ready()
            yield connection
        finally:
            self._users -= 1
            if not self._users and self._connection and self._connection.usable:
                self._timer = asyncio.get_running_loop().call_later(IDLE, self._rest)

    async def _settled(self, caller: Caller) -> "Connection":
        """The connection, once it has started or failed to."""
        usable = self._connection if self._connection and self._connection.usable else None
        connection = usable or await self._open(caller)
        await connection.settled()
        return connection

    async def _open(self, caller: Caller) -> "Connection":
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

        async def listed(listing: Listing, hidden: set[str]) -> None:
            await asyncio.to_thread(self._cache_listing, listing, hidden)
            asyncio.get_running_loop().call_soon(self._changed)  # by when it counts as running

        folder = self._home / "mcp" / "work"
        connection: Connection = module.Connection(
            resolved, hidden, folder, self._served.wrap, self.account, caller.folders, listed
        )
        connection.task.add_done_callback(lambda _: self._changed())
        self._connection = connection
        return connection

    def _cache_listing(self, listing: Listing, hidden: set[str]) -> None:
        self._load_listing(data := listing.to_json(hidden))
        with suppress(OSError):  # then it is asked again after a restart
            private_folder(self.cache.parent)
            write_atomically(self.cache, data)

    def _load_listing(self, data: bytes) -> None:
        if (known := Listing.from_json(data)) != self.known:
            self.known = known
