"""`Models`, the way into this package: from a model's name to the model."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing, suppress
from pathlib import Path
from pkgutil import resolve_name

from desktop_agent.core.errors import Problem
from desktop_agent.core.model import Model, ModelInfo
from desktop_agent.core.protocols import Report, Secrets
from desktop_agent.models import probe
from desktop_agent.models.presets import PRESETS, Preset, default_preset, preset_for
from desktop_agent.models.prices import Prices
from desktop_agent.models.providers import EMBEDDED, PROVIDERS
from desktop_agent.models.providers.base import Provider, ProviderContext
from desktop_agent.models.runtime.catalogue import Catalogue, CatalogueEntry
from desktop_agent.models.servers import Addresses, Servers, StoredOptions
from desktop_agent.models.transport.connection import Connection, connect, load_http

# Inside `Models`, `list` is a method.
Names = list[str]
Entries = list[CatalogueEntry]
Found = list[tuple[Preset, Names]]


class Models:
    """Opens, describes and lists models, and installs the embedded ones."""

    def __init__(
        self, home: Path, secrets: Secrets, servers: Addresses, options: StoredOptions = dict
    ) -> None:
        """`servers` gives the servers that are set up, by name, and `options` go by address."""
        self._servers = Servers(secrets, servers, options)
        self._catalogue = Catalogue(home / "models")
        self._prices = Prices()
        self._providers: dict[str, Provider] = {}

    async def open(self, name: str, report: Report) -> Model:
        """Return a model that is ready for a request, after any download or loading."""
        return await (await self._provider_of(name)).open(name, report)

    async def describe(self, name: str) -> tuple[ModelInfo, float | None]:
        """Return its profile and its dollars for a million tokens of work, without loading it."""
        return await (await self._provider_of(name)).describe(name)

    async def warm(self, name: str) -> None:
        """Do what would slow the first request down, short of loading weights."""
        await asyncio.to_thread(load_http)
        with suppress(Problem):  # told when the model is used
            await self.describe(name)

    async def load_client(self, name: str) -> None:
        """Load the SDK that a model needs, if any. It takes memory, so wait until someone types."""
        with suppress(Problem):  # told when the model is used
            if not name.startswith("local/"):
                server, _ = self._servers.split(name)
                if server in PRESETS and PRESETS[server].sdk:
                    await (await self._servers.connection(server)).sdk()

    def address(self, server: str) -> str:
        """Where a server is, or "" if it is unknown."""
        return self._servers.address(server)

    async def openai(self) -> Connection:
        """Return the connection for speech and pictures."""
        return await self._servers.openai()

    def providers(self) -> Names:
        """The names of the servers that can be used, such as "openai"."""
        return self._servers.names()

    async def list(self, server: str) -> Names:
        """The full names of a server's chat models, suggested ones first."""
        if server == "local":
            return [entry.name for entry in self.entries()]
        return _full_names(server, await probe.chat_models(await self._servers.connection(server)))

    async def check(self, server: str, address: str, key: str | None) -> Names:
        """List the models at an address with a key, neither of which is saved yet."""
        if server == "local" or "/" in server:
            raise Problem('A server cannot be called "local" or have a slash in its name.')
        preset = preset_for(server, address)
        key = key or await self._servers.key(preset, address)
        options = await self._servers.options(address.strip().rstrip("/") or preset.address)
        connection = await connect(preset, key, options)
        async with aclosing(connection):
            if preset.key_check:
                await connection.ask(preset.key_check)
            return _full_names(server, await probe.chat_models(connection))

    async def discover(self, presets: Iterable[Preset] = ()) -> Found:
        """Find the local servers that are running, with their models."""

        async def look(preset: Preset) -> Names:
            with suppress(Problem):
                async with aclosing(await connect(preset, None)) as connection:
                    return _full_names(preset.name, await probe.chat_models(connection, timeout=2))
            return []

        await asyncio.to_thread(load_http)
        local = [preset for preset in presets or map(default_preset, PRESETS) if preset.local]
        found = zip(local, await asyncio.gather(*map(look, local)), strict=True)
        return [(preset, names) for preset, names in found if names]

    def entries(self) -> Entries:
        """The embedded models on offer."""
        return self._catalogue.entries()

    def find(self, name: str) -> CatalogueEntry:
        """Look an embedded model up in the catalogue."""
        return self._catalogue.find(name)

    async def install(self, name: str, report: Report) -> None:
        """Download an embedded model."""
        await self._catalogue.install(self.find(name), report)

    async def remove(self, name: str) -> None:
        """Delete an embedded model's download."""
        if provider := self._providers.get(EMBEDDED):
            await provider.unload(name)
        await self._catalogue.remove(self.find(name))

    def forget(self) -> None:
        """Read keys and addresses again from now on. Replies under way go on."""
        self._servers.forget()

    async def close(self) -> None:
        await self._servers.close()
        for provider in tuple(self._providers.values()):
            await provider.close()
        await self._prices.close()

    async def _provider_of(self, name: str) -> Provider:
        api = EMBEDDED if name.startswith("local/") else self._servers.api_of(name)
        if api not in self._providers:
            make = await asyncio.to_thread(resolve_name, PROVIDERS[api])
            context = ProviderContext(self._servers, self._prices, self._catalogue)
            self._providers.setdefault(api, make(context))  # another request may have come first
        return self._providers[api]


def _full_names(server: str, models: Names) -> Names:
    return [f"{server}/{model}" if server else model for model in models]
