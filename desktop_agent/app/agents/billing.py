"""Estimates what a paid reply cost when its server does not say, so that none counts as free."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from desktop_agent.app.usage import UsageMeter
from desktop_agent.core.messages import Usage
from desktop_agent.core.model import Finish, ModelInfo, Part, Reasoning, Request, Text
from desktop_agent.core.token_counts import PER_IMAGE, PER_TOKEN, whole_text
from desktop_agent.models.server_model import ServerModel

CACHE_LIFE = 300  # seconds; the shortest among the makers


@dataclass(frozen=True)
class UsageEstimating:
    """A paid model whose uncounted replies are estimated.

    No server counts a reply that is stopped or breaks off, and some count none at all.
    """

    model: ServerModel
    meter: UsageMeter

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        unbilled = 0  # characters
        try:
            async with aclosing(self.model.stream(request)) as parts:
                async for part in parts:
                    if isinstance(part, Finish):
                        unbilled += sum(len(call.arguments) for call in part.calls)
                        usage, unbilled = part.usage or await self._estimate(request, unbilled), 0
                        yield replace(part, usage=usage)
                    else:
                        unbilled += len(part.text) if isinstance(part, Text | Reasoning) else 0
                        yield part
        except asyncio.CancelledError:
            unbilled += 1  # it has read the request, even if it was only thinking or calling tools
            raise
        finally:
            if unbilled:
                self.meter.add(self.info.name, await self._estimate(request, unbilled))

    async def _estimate(self, request: Request, written: int) -> Usage:
        tools = json.dumps([(tool.description, tool.parameters) for tool in request.tools])
        read = sum(map(len, (request.system, tools, *map(whole_text, request.messages))))
        pictures = PER_IMAGE * sum(len(message.images) for message in request.messages)
        usage = _with_cache(Usage(read // PER_TOKEN + pictures, written // PER_TOKEN + 1), request)
        return replace(usage, cost=await self.model.cost(usage))


def _with_cache(usage: Usage, request: Request) -> Usage:
    """If the reply before used the server's cache, this request has found that one there."""
    last = next((m for m in reversed(request.messages) if m.role == "assistant"), None)
    if not (last and last.usage and (last.usage.cached or last.usage.written)):
        return usage
    cached = min(last.usage.input, usage.input) if time.time() - last.created < CACHE_LIFE else 0
    return replace(usage, cached=cached, written=usage.input - cached if last.usage.written else 0)
