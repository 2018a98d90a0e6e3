"""The model servers that are set up: their addresses, keys and connections."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Secrets
from desktop_agent.models.presets import DEFAULT_API, ENVIRONMENT, PRESETS, Preset, host_of
from desktop_agent.models.transport.connection import Connection, connect


class Servers:
    """Finds the server for a model's name, and keeps one connection to each."""

    def __init__(self, secrets: Secrets, addresses: Callable[[], Mapping[str, str]]) -> None:
        """`addresses` gives the address of each server that the person has set up, by name."""
        self._secrets = secrets
        self._addresses = addresses
        self._connections: dict[tuple[str, str], Connection] = {}
        self._opened: list[Connection] = []
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def names(self) -> list[str]:
        """The servers that are set up, or that the environment has a key or an address for."""
        if os.environ.get("OPENAI_BASE_URL"):
            return [*self._addresses(), ENVIRONMENT]
        keyed = (name for name, preset in PRESETS.items() if os.environ.get(preset.key_variable))
        return list(dict.fromkeys([*self._addresses(), *keyed]))

    async def openai(self) -> Connection:
        """Connect to OpenAI, or to the server that OPENAI_BASE_URL puts in its place."""
        elsewhere = "openai" not in self._addresses() and os.environ.get("OPENAI_BASE_URL")
        return await self.connection(ENVIRONMENT if elsewhere else "openai")

    def split(self, name: str) -> tuple[str, str]:
        """Split a model's full name into its server's name and its id at that server."""
        server, _, model = name.partition("/")
        if model and server in self._addresses():
            return server, model
        if name and os.environ.get("OPENAI_BASE_URL"):
            return ENVIRONMENT, name
        if model and server in PRESETS:
            return server, model
        if re.search(PRESETS["openai"].chat, name):
            return "openai", name
        if not name:
            raise Problem("No model is chosen yet.", fix=Fix.MODEL)
        sentence = f"No server is set up for {name}. Set one up, or choose local/small."
        raise Problem(sentence, fix=Fix.MODEL)

    def api_of(self, name: str) -> str:
        """The API through which a model is reached: a key of `providers.PROVIDERS`."""
        server, _ = self.split(name)
        return PRESETS[server].api if server in PRESETS else DEFAULT_API

    async def connection(self, server: str) -> Connection:
        """Return the connection to a server, which is opened on first use."""
        if server == ENVIRONMENT:
            address = os.environ.get("OPENAI_BASE_URL", "")
        else:
            address = self._addresses().get(server, "")
        async with self._locks[server]:
            known = self._connections  # so that a key which `forget` overtakes is not kept
            if (server, address) not in known:
                preset = preset_for(server, address)
                key = await self.key(preset, address)
                if preset.needs_key and not key and preset == PRESETS[server]:
                    sentence = f"{preset.title} needs an API key, in Settings or in "
                    raise Problem(f"{sentence}{preset.key_variable}.", fix=Fix.SETTINGS)
                known[server, address] = await connect(preset, key)
                self._opened.append(known[server, address])
            return known[server, address]

    async def key(self, preset: Preset, address: str) -> str | None:
        """Find the API key. It goes only to the address that it was saved or exported for."""
        if preset.name == ENVIRONMENT:
            return os.environ.get("OPENAI_API_KEY")
        if saved := await self._secrets.get(address or preset.address):
            return saved
        taken = preset.key_variable == "OPENAI_API_KEY" and os.environ.get("OPENAI_BASE_URL")
        own = preset == PRESETS.get(preset.name)
        return os.environ.get(preset.key_variable) if own and not taken else None

    def forget(self) -> None:
        """Read keys and addresses again from now on. Replies under way go on."""
        self._connections = {}

    async def close(self) -> None:
        self.forget()
        while self._opened:
            await self._opened.pop().aclose()


def preset_for(server: str, address: str) -> Preset:
    """The preset of this name, moved to `address`, or a plain one for an unknown server."""
    address = address.strip().rstrip("/")
    if known := PRESETS.get(server):
        if address in ("", known.address):
            return known
        # A key for some other address must not go to the maker's to be checked.
        return replace(
            known, address=address, key_check="" if "://" in known.key_check else known.key_check
        )
    host = host_of(address)
    return Preset(server, server or host, address)
