"""A model at a server: its API's adapter, fitted to what the model can do, and metered."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from desktop_agent.core.errors import Overflow, Problem
from desktop_agent.core.history import parse_arguments
from desktop_agent.core.messages import Usage
from desktop_agent.core.model import Finish, Model, ModelInfo, Part, Request
from desktop_agent.models.constrained import Constrained
from desktop_agent.models.prices import Prices
from desktop_agent.models.probe import Capabilities
from desktop_agent.models.transport.connection import Connection
from desktop_agent.models.transport.errors import Refusal

DEFAULT_WINDOW = 128_000

Adapter = Callable[[Connection, str, ModelInfo], Model]
"""Speaks one API to a model, given its server, its id there and its profile."""


class ServerModel:
    """Wraps an adapter. When the server refuses tools or pictures, it notes so and tries again."""

    def __init__(
        self,
        name: str,
        connection: Connection,
        model: str,
        capabilities: Capabilities,
        prices: Prices | None,
        adapter: Adapter,
    ) -> None:
        """Without `prices`, a reply costs nothing on a local server, and is unknown on others."""
        self.info = ModelInfo(
            name,
            capabilities.window or DEFAULT_WINDOW,
            local=connection.local and not capabilities.remote,
            vision=capabilities.vision,
            native_tools=capabilities.native_tools,
            # With nothing else to go by, a model that was never taught tools is taken for weak.
            weak=capabilities.weak or not capabilities.native_tools,
            dearer_above=capabilities.dearer_above,
            dearer_by=capabilities.dearer_by,
            thinking=capabilities.thinking,
            longest_reply=capabilities.longest_reply,
        )
        self._connection = connection
        self._model = model
        self._adapter = adapter
        self._truncates = capabilities.truncates
        self._prices = prices
        self._waking: asyncio.Task[object] | None = None

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        while True:
            first = 0.0
            try:
                async with aclosing(self._wrapped_adapter().stream(request)) as parts:
                    async for part in parts:
                        if isinstance(part, Finish):
                            yield await self._with_cost_and_time(_with_cut_marked(part), first)
                        else:
                            first = first or self._start_timing()
                            yield part
                return
            except Refusal as refusal:
                before = self.info
                if refusal.lacks == "tools":
                    self.info = replace(before, native_tools=False, weak=True)
                elif refusal.lacks == "images":
                    self.info = replace(before, vision=False)
                if first or self.info == before:
                    raise

    async def price(self) -> float | None:
        """Dollars for a million tokens, in requests of a usual size and shape."""
        cost = await self.cost(Usage(9000, 1000))
        return None if cost is None else cost * 100

    async def cost(self, usage: Usage) -> float | None:
        if self.info.local:
            return 0
        if usage.cost is not None or not self._prices:  # some servers name it themselves
            return usage.cost
        return (await self._prices.quote(self._connection.preset, self._model, usage)).cost

    def _wrapped_adapter(self) -> Model:
        model = self._adapter(self._connection, self._model, self.info)
        model = _TruncationCheck(model) if self._truncates else model
        return model if self.info.native_tools else Constrained(model)

    def _start_timing(self) -> float:
        if self._prices:  # its worker starts while the reply streams
            quote = self._prices.quote(self._connection.preset, self._model, Usage())
            self._waking = asyncio.create_task(quote)
        return time.monotonic()

    async def _with_cost_and_time(self, finish: Finish, first: float) -> Finish:
        if (usage := finish.usage) is None:
            return finish
        seconds = time.monotonic() - first if first else usage.seconds
        return replace(finish, usage=replace(usage, cost=await self.cost(usage), seconds=seconds))


def _with_cut_marked(finish: Finish) -> Finish:
    """Mark the call in which a reply ran into the length limit, so that all hear the cause."""
    if not (finish.cut and finish.calls):
        return finish
    *before, last = finish.calls
    with suppress(Problem):
        if parse_arguments(last):  # with none, it may have been cut just after its name
            return finish
    return replace(finish, calls=(*before, replace(last, cut=True)))


class _TruncationCheck:
    """Raises `Overflow` if the token count shows that the server dropped part of the prompt."""

    def __init__(self, model: Model) -> None:
        self.info = model.info
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        window = self.info.window
        words = sum(len(message.text.split()) for message in request.messages)
        async with aclosing(self._model.stream(request)) as parts:
            async for part in parts:
                # A word takes a token at least, so fewer mean that whole messages were dropped.
                used = part.usage.input if isinstance(part, Finish) and part.usage else 0
                if used and (used >= window - 1 or (used < words and words > window / 2)):
                    raise Overflow(window)
                yield part
