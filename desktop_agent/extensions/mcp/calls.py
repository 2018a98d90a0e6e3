"""The calls under way on one connection, and the answers to what the server asks meanwhile."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from mcp import Client
from mcp_types import ElicitResult, ListRootsResult, Root, RootsListChangedNotification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.elicitation import Elicitation

PATIENCE = 900  # seconds for the person to answer, since other calls may be waiting their turn
ROOTS_ASKED = 2  # seconds for a server to ask for the new roots,
ROOTS_TAKEN = 0.1  # and to take them in, of which it gives no sign


@dataclass(frozen=True)
class _Call:
    caller: Caller
    clock: anyio.CancelScope
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    questions: set[anyio.CancelScope] = field(default_factory=set)


_CALL = ContextVar[_Call | None]("mcp_call", default=None)


def is_modern(client: Client) -> bool:
    """Whether it speaks 2026-07-28 or later, where a server asks only within a call."""
    return client.protocol_version in MODERN_PROTOCOL_VERSIONS


class Calls:
    """Leads a server's requests for roots and input to the conversation that is calling.

    The older protocol does not say which call a request belongs to, so its calls take turns.
    """

    def __init__(self, definition: ServerConfig, folders: tuple[Path, ...]) -> None:
        self.count = 0
        self._definition = definition
        self._folders = folders  # of the last caller
        self._turn = asyncio.Lock()
        self._on_turn: _Call | None = None
        self._roots_asked = asyncio.Event()

    @asynccontextmanager
    async def call(self, client: Client, caller: Caller) -> AsyncIterator[None]:
        """Raises `TimeoutError` once the server, and not the person, has taken too long."""
        self.count += 1
        try:
            async with nullcontext() if is_modern(client) else self._turn:
                with anyio.fail_after(self._definition.timeout) as clock:
                    token = _CALL.set(call := _Call(caller, clock))
                    try:
                        if not is_modern(client):
                            self._on_turn = call
                            await self._announce_roots(client, caller.folders)
                        yield
                    finally:
                        self._on_turn = None
                        _CALL.reset(token)
                        for question in call.questions:
                            question.cancel()
        finally:
            self.count -= 1

    async def elicit(self, context: object, params: Any) -> ElicitResult:
        result = {"action": "cancel"}
        if call := self._on_turn or _CALL.get():
            request = params.model_dump(by_alias=True, exclude_none=True)
            call.clock.deadline = float("inf")
            with anyio.move_on_after(PATIENCE) as question:
                call.questions.add(question)
                try:
                    async with call.asking:
                        asked = Elicitation(self._definition.name, call.caller, request)
                        result = await asked.result()
                finally:
                    call.questions.discard(question)
                    if not call.questions:
                        call.clock.deadline = anyio.current_time() + self._definition.timeout
        return ElicitResult.model_validate(result)

    async def roots(self, context: object) -> ListRootsResult:
        call = self._on_turn or _CALL.get()
        named = await asyncio.to_thread(_named_folders, self._definition)
        folders = dict.fromkeys((*(call.caller.folders if call else self._folders), *named))
        self._roots_asked.set()
        return ListRootsResult(
            roots=[Root.model_validate({"uri": f.as_uri(), "name": f.name}) for f in folders]
        )

    async def _announce_roots(self, client: Client, folders: tuple[Path, ...]) -> None:
        if folders == self._folders:
            return
        self._folders, follows = folders, self._roots_asked.is_set()
        self._roots_asked.clear()
        await client.session.send_notification(RootsListChangedNotification())
        if follows:
            with anyio.move_on_after(ROOTS_ASKED):
                await self._roots_asked.wait()
                await anyio.sleep(ROOTS_TAKEN)


def _named_folders(definition: ServerConfig) -> list[Path]:
    """The folders among a server's arguments. Some servers drop theirs for the roots. It blocks."""
    named = (os.path.expanduser(word) for word in definition.command[1:])
    return [Path(word) for word in named if os.path.isabs(word) and os.path.isdir(word)]
