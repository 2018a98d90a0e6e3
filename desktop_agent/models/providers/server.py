"""What the providers of models at a server share."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from pkgutil import resolve_name

from desktop_agent.core.messages import Usage
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.protocols import Report
from desktop_agent.models import probe
from desktop_agent.models.providers import PROVIDERS
from desktop_agent.models.providers.base import Provider, ProviderContext
from desktop_agent.models.server_model import Adapter, ServerModel
from desktop_agent.models.transport.connection import Connection


class ServerProvider(Provider):
    """Finds out what a model can do and costs, once. A subclass names the adapter for its API."""

    adapter: Adapter

    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        # A new key or address gives a new connection, and so a new look at the model.
        self._models: dict[tuple[Connection, str], ServerModel] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def open(self, name: str, report: Report | None) -> ServerModel:
        server, model_id = self.context.servers.split(name)
        connection = await self.context.servers.connection(server)
        async with self._locks[name]:
            if model := self._models.get((connection, model_id)):
                return model
            found, prices = await self.capabilities(connection, model_id), None
            if not connection.local:
                quote = await self.context.prices.quote(connection.preset, model_id, Usage())
                found = replace(
                    found,
                    window=found.window or quote.window,
                    dearer_above=quote.dearer_above,
                    dearer_by=quote.dearer_by,
                )
                prices = None if quote.cost is None else self.context.prices
            provider = (
                await asyncio.to_thread(resolve_name, PROVIDERS[found.api]) if found.api else self
            )
            model = ServerModel(name, connection, model_id, found, prices, provider.adapter)
            if found.settled:
                self._models[connection, model_id] = model
            return model

    async def describe(self, name: str) -> tuple[ModelInfo, float | None]:
        model = await self.open(name, None)
        return model.info, await model.price()

    async def close(self) -> None:
        self._models.clear()

    async def capabilities(self, connection: Connection, model_id: str) -> probe.Capabilities:
        """Ask the server about a model. An API with its own way to ask overrides this."""
        return await probe.capabilities(connection, model_id)
