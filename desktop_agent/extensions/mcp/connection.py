"""One connection to a server. Importing this takes a second, so do it in a thread."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, UserAuth
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    SessionNotFoundError,
    UrlElicitationRequiredError,
)
from mcp_types import (
    URL_ELICITATION_REQUIRED,
    PromptListChangedNotification,
    ToolListChangedNotification,
)

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import inert
from desktop_agent.extensions.mcp import discovery, oauth
from desktop_agent.extensions.mcp.account import Account
from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.calls import Calls
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.errors import SessionExpired, SignInNeeded
from desktop_agent.extensions.mcp.listing import Listing
from desktop_agent.extensions.mcp.remote import http_transport
from desktop_agent.extensions.mcp.secrets import hide
from desktop_agent.extensions.mcp.stdio import Wrap, stdio_transport

RELISTING = 5  # seconds that a call's result waits for the tools that the call has added
START = 120  # seconds; a launcher may have to download the server first
UNSURE = "The call may have run: check before repeating it."

# What the SDK logs quotes addresses and the server's output, which may hold secrets.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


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
        account: Account,
        roots: tuple[Path, ...],
        listed: Callable[[Listing, set[str]], Awaitable[None]],
    ) -> None:
        self.failure = ""
        self.usable = True  # or about to be
        self._secrets = secrets
        self._tokens: set[str] = set()
        self._definition = definition
        self._folder = folder
        self._wrap = wrap
        self._account = account
        self._auth: UserAuth | None = None
        self._listed = listed
        self._last_output = b""  # the end of its stderr, or its last HTTP error
        self._calls = Calls(definition, roots)
        self._died = False
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._stale = asyncio.Event()
        self._current = asyncio.Event()
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run())

    @property
    def secrets(self) -> set[str]:
        return self._secrets | self._tokens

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
            stopped = f"The server {self._definition.name} was stopped."
            raise self._account.needed or Problem(self.failure or stopped)
        return self._client

    async def call(self, tool: str, arguments: dict[str, Any], caller: Caller) -> dict[str, Any]:
        """Call a tool, and return its result in the protocol's own JSON."""
        answer = await self._request(lambda client: client.call_tool(tool, arguments), caller)
        if not self._current.is_set():
            with anyio.move_on_after(RELISTING):
                await self._current.wait()
        return answer

    async def prompt(self, name: str, arguments: dict[str, str], caller: Caller) -> dict[str, Any]:
        """Get a prompt's messages, in the protocol's own JSON."""
        return await self._request(lambda client: client.get_prompt(name, arguments), caller)

    async def _request(
        self, send: Callable[[Client], Awaitable[Any]], caller: Caller
    ) -> dict[str, Any]:
        client = await self.ready()
        try:
            async with self._calls.call(client, caller):
                try:
                    result = await send(client)
                except MCPError as error:
                    if not await self._pages_visited(error):
                        raise
                    result = await send(client)
        except SessionNotFoundError:
            self.stop()
            raise SessionExpired(self._error_message("has ended the session")) from None
        except TimeoutError:
            if not self._calls.count:
                self.stop()  # it may be stuck for good
            what = f"gave no answer in {self._definition.timeout:g} s. {UNSURE}"
            raise Problem(self._error_message(what)) from None
        except OAuthError as error:
            raise await self._unauthorized(error) from None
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
        self._account.needed = None
        answer: dict[str, Any] = result.model_dump(by_alias=True, exclude_none=True, mode="json")
        return answer

    async def _pages_visited(self, error: MCPError) -> bool:
        """Whether the error put a call off until the person had visited pages, and they have."""
        if error.code != URL_ELICITATION_REQUIRED:
            return False
        for page in UrlElicitationRequiredError.from_error(error.error).elicitations:
            if (await self._calls.elicit(None, page)).action != "accept":
                return False
        return True

    async def _unauthorized(self, error: OAuthError) -> Problem:
        name = self._definition.name
        if not (self._auth and isinstance(error, AuthorizationRequiredError)):
            what = f"The sign-in to {name} cannot be used: {oauth.cause(error)}."
            return Problem(hide(what, self.secrets))
        if why := await oauth.why_no_sign_in(self._auth, error, has_key=bool(self._secrets)):
            return Problem(self._error_message(f"wants a key that it accepts: {why}"))
        more = " again, to allow more" * (error.reason == "insufficient_scope")
        sentence = f"The server {name} needs you to sign in{more}."
        self._account.needed = SignInNeeded(sentence, error.challenge)
        return self._account.needed

    def stop(self) -> None:
        """Begin to disconnect. `task` ends once the server has stopped."""
        self.usable = False
        self._scope.cancel()

    async def _run(self) -> None:
        what, self._account.needed = "", None
        try:
            self._scope.deadline = anyio.current_time() + START
            with self._scope:
                async with Client(
                    self._transport(),
                    message_handler=self._notified,
                    elicitation_callback=self._calls.elicit,
                    list_roots_callback=self._calls.roots,
                    middleware=[discovery.mend_tools],
                    validate_tool_results=False,
                    cache=None,
                ) as client:
                    await self._serve(client)
            if self.usable:
                what = f"did not start in {START:g} s"
        except Exception as error:
            what = f"{'failed' if self._client else 'did not start'} ({_cause(error)})"
            if isinstance(cause := _first_error(error), OAuthError):
                self.usable = False
                cause = await self._unauthorized(cause)
            if isinstance(cause, Problem):
                self.failure = hide(str(cause), self.secrets)
        finally:
            self.usable = False
            if self._died and self._client:
                what = "stopped by itself"
            self.failure = self.failure or (what and self._error_message(what))
            self._settled.set()

    async def _serve(self, client: Client) -> None:
        async with anyio.create_task_group() as group:
            await group.start(discovery.listen, client, self._mark_stale)
            await self._list(client)
            self._scope.deadline = float("inf")
            self._client = client
            self._settled.set()
            while True:
                if not self._stale.is_set():
                    self._current.set()
                await self._stale.wait()
                self._stale.clear()
                # A call under way must not fail over this: the list stays as it was.
                with (
                    suppress(MCPError, OAuthError, ValueError, Problem),
                    anyio.move_on_after(START),
                ):
                    await self._list(client)

    async def _list(self, client: Client) -> None:
        await self._listed(await discovery.listing(client, self._definition.name), self.secrets)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        definition = self._definition
        if definition.signs_in:
            store = await self._account.store()
            self._auth, self._tokens = await oauth.user_auth(definition, store), store.secrets
        async with (
            stdio_transport(definition, self._folder, self._wrap, self._record_stderr, self._ended)
            if definition.command
            else http_transport(definition, self._auth, self._record_status)
        ) as streams:
            yield streams

    async def _notified(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification | PromptListChangedNotification):
            self._mark_stale()

    def _mark_stale(self) -> None:
        self._current.clear()
        self._stale.set()

    def _record_status(self, status: str) -> None:
        self._last_output = status.encode()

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
