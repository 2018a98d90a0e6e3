"""From a model's name to the model."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Usage
from desktop_agent.core.model import Model, ModelInfo
from desktop_agent.core.protocols import Report, Secrets
from desktop_agent.models import probe
from desktop_agent.models.presets import ENVIRONMENT, PRESETS, Preset, host_of
from desktop_agent.models.prices import Prices
from desktop_agent.models.providers.embedded import Embedded
from desktop_agent.models.runtime.catalogue import Catalogue, CatalogueEntry
from desktop_agent.models.server_model import ServerModel
from desktop_agent.models.transport.connection import Connection, connect, load_http

Names = list[str]
Entries = list[CatalogueEntry]
Found = list[tuple[Preset, Names]]


class Models:
    def __init__(
        self, home: Path, secrets: Secrets, servers: Callable[[], Mapping[str, str]]
    ) -> None:
        """`servers` gives the address of each provider that the person has set up."""
        self._secrets = secrets
        self._servers = servers
        self._catalogue = Catalogue(home / "models")
        self._prices = Prices()
        self._embedded: dict[str, Embedded] = {}
        self._connections: dict[tuple[str, str], Connection] = {}
        self._opened: list[Connection] = []
        self._served: dict[tuple[Connection, str], ServerModel] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def warm(self, name: str) -> None:
        """Do what would slow the first request down, short of loading weights."""
        await asyncio.to_thread(load_http)
        if name and not name.startswith("local/"):
            with suppress(Problem):  # told when the model is used
                await self._open_served(name, None)

    async def open(self, name: str, report: Report) -> Model:
        if not name.startswith("local/"):
            return await self._open_served(name, report)
        entry = self._catalogue.find(name)
        await self._catalogue.install(entry, report)
        model = self._embedded.setdefault(name, Embedded(entry))
        for other in [other for other in self._embedded.values() if other is not model]:
            await other.rest()
        await model.load(report)
        return model

    async def describe(self, name: str) -> tuple[ModelInfo, float | None]:
        """Without loading it: what a model can do, and dollars for a million tokens of work."""
        if name.startswith("local/"):
            entry, loaded = self.find(name), self._embedded.get(name)
            guess = ModelInfo(name, entry.window, local=True, weak=bool(entry.quantize))
            return loaded.info if loaded else guess, 0
        served = await self._open_served(name, None)
        return served.info, await served.price()

    async def openai(self) -> Connection:
        """For speech and pictures: OpenAI, or the server that OPENAI_BASE_URL puts in its place."""
        elsewhere = "openai" not in self._servers() and os.environ.get("OPENAI_BASE_URL")
        return await self._connection(ENVIRONMENT if elsewhere else "openai")

    def find(self, name: str) -> CatalogueEntry:
        return self._catalogue.find(name)

    def providers(self) -> Names:
        """Those that are set up, or that the environment has a key or an address for."""
        if os.environ.get("OPENAI_BASE_URL"):
            return [*self._servers(), ENVIRONMENT]
        keyed = (name for name, preset in PRESETS.items() if os.environ.get(preset.key_variable))
        return list(dict.fromkeys([*self._servers(), *keyed]))

    async def list(self, provider: str) -> Names:
        """The full names of a provider's chat models, suggested ones first."""
        if provider == "local":
            return [entry.name for entry in self.entries()]
        return _named(provider, await probe.chat_models(await self._connection(provider)))

    async def check(self, provider: str, address: str, key: str | None) -> Names:
        """List the models at an address with a key, neither of which is saved yet."""
        if provider == "local" or "/" in provider:
            raise Problem('A server cannot be called "local" or have a slash in its name.')
        preset = _preset(provider, address)
        connection = await connect(preset, key or await self._key(preset, address))
        async with aclosing(connection):
            if preset.key_check:
                await connection.ask(preset.key_check)
            return _named(provider, await probe.chat_models(connection))

    async def discover(self, presets: Iterable[Preset] = PRESETS.values()) -> Found:
        """The local servers that are running, with their models."""

        async def look(preset: Preset) -> Names:
            with suppress(Problem):
                async with aclosing(await connect(preset, None)) as connection:
                    return _named(preset.name, await probe.chat_models(connection, timeout=2))
            return []

        await asyncio.to_thread(load_http)
        local = [preset for preset in presets if preset.local]
        found = zip(local, await asyncio.gather(*map(look, local)), strict=True)
        return [(preset, names) for preset, names in found if names]

    def entries(self) -> Entries:
        return self._catalogue.entries()

    async def install(self, name: str, report: Report) -> None:
        await self._catalogue.install(self._catalogue.find(name), report)

    async def remove(self, name: str) -> None:
        if model := self._embedded.get(name):
            await model.close()
        await self._catalogue.remove(self._catalogue.find(name))

    def forget(self) -> None:
        """Read keys and addresses again from now on. Replies under way go on."""
        self._connections = {}
        self._served.clear()

    async def close(self) -> None:
        self.forget()
        while self._opened:
            await self._opened.pop().aclose()
        for model in self._embedded.values():
            await model.close()
        await self._prices.close()

    async def _open_served(self, name: str, report: Report | None) -> ServerModel:
        provider, model = self._split(name)
        connection = await self._connection(provider)
        async with self._turns[f"model {name}"]:
            if served := self._served.get((connection, model)):
                return served
            traits, prices = await probe.traits(connection, model, report), None
            if not connection.local:
                quote = await self._prices.quote(connection.preset, model, Usage())
                traits = replace(traits, window=traits.window or quote.window)
                prices = None if quote.cost is None else self._prices
            served = ServerModel(name, connection, model, traits, prices)
            if traits.settled:
                self._served[connection, model] = served
            return served

    def _split(self, name: str) -> tuple[str, str]:
        provider, _, model = name.partition("/")
        if model and provider in self._servers():
            return provider, model
        if name and os.environ.get("OPENAI_BASE_URL"):
            return ENVIRONMENT, name
        if model and provider in PRESETS:
            return provider, model
        if re.search(PRESETS["openai"].chat, name):
            return "openai", name
        if not name:
            raise Problem("No model is chosen yet.", fix=Fix.MODEL)
        sentence = f"No server is set up for {name}. Set one up, or choose local/small."
        raise Problem(sentence, fix=Fix.MODEL)

    async def _connection(self, provider: str) -> Connection:
        if provider == ENVIRONMENT:
            address = os.environ.get("OPENAI_BASE_URL", "")
        else:
            address = self._servers().get(provider, "")
        async with self._turns[f"provider {provider}"]:
            known = self._connections  # so that a key which `forget` overtakes is not kept
            if (provider, address) not in known:
                preset = _preset(provider, address)
                key = await self._key(preset, address)
                if preset.needs_key and not key and preset == PRESETS[provider]:
                    sentence = f"{preset.title} needs an API key, in Settings or in "
                    raise Problem(f"{sentence}{preset.key_variable}.", fix=Fix.SETTINGS)
                known[provider, address] = await connect(preset, key)
                self._opened.append(known[provider, address])
            return known[provider, address]

    async def _key(self, preset: Preset, address: str) -> str | None:
        """A key goes only to the address that it was saved, or put in the environment, for."""
        if preset.name == ENVIRONMENT:
            return os.environ.get("OPENAI_API_KEY")
        if saved := await self._secrets.get(address or preset.address):
            return saved
        taken = preset.key_variable == "OPENAI_API_KEY" and os.environ.get("OPENAI_BASE_URL")
        own = preset == PRESETS.get(preset.name)
        return os.environ.get(preset.key_variable) if own and not taken else None


def _preset(provider: str, address: str) -> Preset:
    address = address.strip().rstrip("/")
    if known := PRESETS.get(provider):
        if address in ("", known.address):
            return known
        # A key for some other address must not go to the maker's to be checked.
        return replace(
            known, address=address, key_check="" if "://" in known.key_check else known.key_check
        )
    host = host_of(address)
    return Preset(provider, provider or host, address)


def _named(provider: str, models: Names) -> Names:
    return [f"{provider}/{model}" if provider else model for model in models]
