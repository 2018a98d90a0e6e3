"""The model servers that are set up: their addresses, keys and connections."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Secrets
from desktop_agent.models.options import IN_KEYRING, ServerOptions, header_account
from desktop_agent.models.presets import (
    DEFAULT_API,
    ENVIRONMENT,
    PRESETS,
    Preset,
    default_preset,
    preset_for,
)
from desktop_agent.models.transport.connection import Connection, connect

Addresses = Callable[[], Mapping[str, str]]
StoredOptions = Callable[[], Mapping[str, Mapping[str, Any]]]


class Servers:
    """Finds the server for a model's name, and keeps one connection to each."""

    def __init__(self, secrets: Secrets, addresses: Addresses, options: StoredOptions) -> None:
        """`addresses` gives the servers that are set up, by name, and `options` go by address."""
        self._options = options
        self._secrets = secrets
        self._addresses = addresses
        self._connections: dict[tuple[str, str], Connection] = {}
        self._opened: list[Connection] = []
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def names(self) -> list[str]:
        """The servers that are set up, or that the environment has a key or an address for."""
        named = [*self._addresses(), *filter(_is_moved, PRESETS)]
        if os.environ.get("OPENAI_BASE_URL"):
            return list(dict.fromkeys([*named, ENVIRONMENT]))
        keyed = (name for name, preset in PRESETS.items() if os.environ.get(preset.key_variable))
        return list(dict.fromkeys([*named, *keyed]))

    def address(self, server: str) -> str:
        """Where a server is: as it was set up, or else as its preset or the environment says."""
        if server == ENVIRONMENT:
            return os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")
        known = default_preset(server).address if server in PRESETS else ""
        return self._addresses().get(server) or known

    async def openai(self) -> Connection:
        """Connect to OpenAI, or to the server that OPENAI_BASE_URL puts in its place."""
        elsewhere = "openai" not in self._addresses() and os.environ.get("OPENAI_BASE_URL")
        return await self.connection(ENVIRONMENT if elsewhere else "openai")

    def split(self, name: str) -> tuple[str, str]:
        """Split a model's full name into its server's name and its id at that server."""
        server, _, model = name.partition("/")
        if model and (server in self._addresses() or _is_moved(server)):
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
        address = self.address(server)
        async with self._locks[server]:
            known = self._connections  # so that a key which `forget` overtakes is not kept
            if (server, address) not in known:
                preset = preset_for(server, address)
                key = await self.key(preset, address)
                if preset.needs_key and not key and preset == PRESETS[server]:
                    sentence = f"{preset.title} needs an API key, in Settings or in "
                    raise Problem(f"{sentence}{preset.key_variable}.", fix=Fix.SETTINGS)
                known[server, address] = await connect(preset, key, await self.options(address))
                self._opened.append(known[server, address])
            return known[server, address]

    async def key(self, preset: Preset, address: str) -> str | None:
        """Find the API key. It goes only to the address that it was saved or exported for."""
        if preset.name == ENVIRONMENT:
            return os.environ.get("OPENAI_API_KEY")
        if saved := await self._secrets.get(address or preset.address):
            return saved
        taken = preset.key_variable == "OPENAI_API_KEY" and os.environ.get("OPENAI_BASE_URL")
        own = preset.name in PRESETS and preset == default_preset(preset.name)
        return os.environ.get(preset.key_variable) if own and not taken else None

    async def options(self, address: str) -> ServerOptions:
        """What the person has set for an address, with the secrets of its headers."""
        options = ServerOptions.stored(self._options().get(address, {}))
        headers = dict(options.headers)
        for name in [name for name, value in headers.items() if value == IN_KEYRING]:
            if not (secret := await self._secrets.get(header_account(address, name))):
                sentence = f"The value of the header {name} is not in the keyring. Enter it again."
                raise Problem(sentence, fix=Fix.SETTINGS)
            headers[name] = secret
        return replace(options, headers=headers)

    def forget(self) -> None:
        """Read keys and addresses again from now on. Replies under way go on."""
        self._connections = {}

    async def close(self) -> None:
        self.forget()
        while self._opened:
            await self._opened.pop().aclose()


def _is_moved(server: str) -> bool:
    return server in PRESETS and bool(os.environ.get(PRESETS[server].address_variable))
