"""The servers in the app's `mcp.json`."""

import asyncio
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import Attachment
from desktop_agent.core.text import counted, headline
from desktop_agent.core.tools import Context, Tool
from desktop_agent.core.undo import ChangeRecord
from desktop_agent.extensions.mcp import config, prompts, secrets
from desktop_agent.extensions.mcp.account import WAITING
from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.config import ServerConfig
from desktop_agent.extensions.mcp.listing import Prompt
from desktop_agent.extensions.mcp.server import Server
from desktop_agent.extensions.mcp.tools import ServerTools
from desktop_agent.extensions.source import Extension, Picture, State, Vault
from desktop_agent.system.files import write_atomically
from desktop_agent.system.text import decode


class Servers:
    """All configured MCP servers. A `Source`. `changed` is called whenever `listed` may have."""

    def __init__(
        self,
        home: Path,
        vault: Vault,
        changes: ChangeRecord,
        changed: Callable[[], None],
        picture: Picture,
    ) -> None:
        self.file = home / "mcp.json"
        self._home = home
        self._vault = vault
        self._changes = changes
        self._changed = changed
        self._picture = picture
        self._offers: dict[str, ServerTools] = {}
        self._faults: dict[str, str] = {}  # by the entry's name, or the file's
        self._stamp: tuple[int, ...] = ()
        self._turn = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()

    async def refresh(self) -> None:
        if self._stamp_now() != self._stamp:
            async with self._turn:
                await self._reload()

    def tools(self) -> Iterable[Tool]:
        return [tool for offer in self._enabled() for tool in offer.tools]

    def commands(self) -> Iterable[ChatCommand]:
        return ()

    def families(self) -> Mapping[str, str]:
        return {offer.family: offer.summary for offer in self._enabled()}

    def instructions(self, families: Collection[str]) -> list[Attachment]:
        """What the servers of these families say about using their tools."""
        loaded = (offer for offer in self._enabled() if offer.family in families)
        return [attachment for offer in loaded for attachment in offer.instructions()]

    def prompts(self) -> dict[str, str]:
        """The descriptions of the prompts that a message can name with a slash, by name."""
        return {name: headline(p.description, 100) for name, (_, p) in self._prompts().items()}

    async def with_prompt(self, text: str, data: str, context: Context) -> str:
        """A message's data, with the prompt that its text starts with, if any."""
        data = prompts.without_prompt(data)
        for name, (server, prompt) in self._prompts().items() if text.startswith("/") else ():
            if named := re.match(rf"(?i)/{re.escape(name)}(?!\S)", text):
                filled = await server.prompt(prompt, text[named.end() :], Caller.of(context))
                return f"{filled}\n\n{data}".strip()
        return data

    def listed(self) -> Sequence[Extension]:
        origin = str(self.file)
        broken = (
            Extension("server", name, "", origin, "failed", fault, removable=name != self.file.name)
            for name, fault in self._faults.items()
        )
        return [*(_row(offer.server) for offer in self._offers.values()), *broken]

    async def add(self, text: str) -> str:
        """Add or replace the servers in some JSON, or one by its address, and start each.

        Returns a sentence if secrets are only held until quit. A server that does not start
        is added all the same, and listed as failed.
        """
        if re.fullmatch(r"https?://\S+", text.strip()):
            text = await asyncio.to_thread(self._json_for, text.strip())
        added = await asyncio.to_thread(_extracted, text)
        notice = ""
        for _, found in added:
            for address, secret in found.items():
                notice = await self._vault.save(address, secret) or notice
        try:
            await self._change({new.name: new.entry() for new, _ in added})
        except (Problem, OSError):
            await self._forget(address for _, found in added for address in found)
            raise
        await asyncio.gather(*(self._try(new.name) for new, _ in added))
        return notice

    async def add_file(self, path: Path) -> str:
        """Import another program's file, which is left as it is."""
        return await self.add(await asyncio.to_thread(_text, path))

    async def enable(self, name: str, on: bool) -> None:
        """Switching a server on also tries it, so this is how to retry one that failed."""
        entry = (await asyncio.to_thread(self._entries)).get(name)
        if not isinstance(entry, dict):
            raise Problem(f"There is no server named {name}.")
        entry = {key: entry[key] for key in entry if key not in ("disabled", "enabled")}
        await self._change({name: entry if on else entry | {"disabled": True}})
        await self._try(name)

    async def delete(self, name: str) -> None:
        if offer := self._offers.get(name):
            await offer.server.account.sign_out()
        await self._change({name: None})

    async def sign_in(self, name: str) -> str:
        """Sign in through the browser. Returns a sentence if that is only held until quit."""
        return await self._server(name).sign_in()

    async def cancel_sign_in(self, name: str) -> None:
        await self._server(name).account.cancel()

    async def sign_out(self, name: str) -> None:
        await self._server(name).sign_out()

    async def close(self) -> None:
        closing = (offer.server.close() for offer in self._offers.values())
        await asyncio.gather(*closing, *self._closing)

    def _enabled(self) -> list[ServerTools]:
        for name, offer in self._offers.items():
            if offer.known is not offer.server.known:
                self._offers[name] = ServerTools(offer.server)
        return [offer for offer in self._offers.values() if not offer.server.definition.disabled]

    def _server(self, name: str) -> Server:
        if name not in self._offers:
            raise Problem(f"There is no server named {name}.")
        return self._offers[name].server

    def _prompts(self) -> dict[str, tuple[Server, Prompt]]:
        return {
            prompts.slash_name(offer.server.definition.name, prompt): (offer.server, prompt)
            for offer in self._enabled()
            for prompt in (offer.known.prompts if offer.known else ())
        }

    async def _try(self, name: str) -> None:
        if (offer := self._offers.get(name)) and not offer.server.definition.disabled:
            with suppress(Problem):  # its row tells why
                await offer.server.start()

    async def _change(self, changes: dict[str, Any]) -> None:
        """Set entries, or with None remove them, and drop the secrets that nothing needs now."""
        async with self._turn:
            await self._reload()
            before = self._addresses()
            await asyncio.to_thread(self._write, changes)
            await self._reload()
            unused = before - self._addresses()
        await self._forget(unused)
        if self._closing:
            await asyncio.wait(self._closing)

    def _addresses(self) -> set[str]:
        servers = [offer.server for offer in self._offers.values()]
        pasted = {address for one in servers for address in secrets.addresses(one.definition)}
        return pasted | {one.account.address for one in servers}

    async def _forget(self, addresses: Iterable[str]) -> None:
        for address in addresses:
            await self._vault.delete(address)

    async def _reload(self) -> None:
        if (stamp := self._stamp_now()) == self._stamp:
            return
        before = dict(self._offers)
        try:
            self._offers, self._faults = await asyncio.to_thread(self._load, before)
        except Problem as problem:  # it may be half edited, so the servers stay as they were
            self._faults = {self.file.name: str(problem)}
        self._stamp = stamp
        kept = {offer.server for offer in self._offers.values()}
        for server in {offer.server for offer in before.values()} - kept:
            self._closing.add(task := asyncio.create_task(server.close()))
            task.add_done_callback(self._closing.discard)
        self._changed()

    def _load(
        self, before: dict[str, ServerTools]
    ) -> tuple[dict[str, ServerTools], dict[str, str]]:
        offers, faults = {}, {}
        for name, entry in self._entries().items():
            try:
                definition = config.parse_entry(name, entry)
            except Problem as problem:
                faults[name] = str(problem)
                continue
            same = name in before and before[name].server.definition == definition
            offers[name] = before[name] if same else self._offer(definition)
        caches = {offer.server.cache for offer in offers.values()}
        for cache in {offer.server.cache for offer in before.values()} - caches:
            cache.unlink(missing_ok=True)
        return offers, faults

    def _offer(self, definition: ServerConfig) -> ServerTools:
        return ServerTools(
            Server(definition, self._home, self._vault, self._changes, self._changed, self._picture)
        )

    def _entries(self) -> dict[str, Any]:
        try:
            return config.entries(_text(self.file)) if self.file.exists() else {}
        except Problem as problem:
            raise Problem(f"{self.file} cannot be read. {problem}") from None

    def _json_for(self, url: str) -> str:
        """The JSON for a bare address, under a name that no other server has."""
        taken = {name for name, entry in self._entries().items() if entry != {"url": url}}
        usual = config.name_for(url)
        names = (usual, *(f"{usual}-{number}" for number in range(2, len(taken) + 2)))
        return json.dumps({next(name for name in names if name not in taken): {"url": url}})

    def _write(self, changes: dict[str, Any]) -> None:
        entries = {k: v for k, v in (self._entries() | changes).items() if v is not None}
        if len(entries) > config.MOST_SERVERS:
            raise Problem(f"There can be at most {config.MOST_SERVERS} servers.")
        text = json.dumps({"mcpServers": entries}, indent=2, ensure_ascii=False)
        write_atomically(self.file, f"{text}\n".encode())

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            status = self.file.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > config.LARGEST:
            raise Problem(f"{path.name} is not a file of at most {config.LARGEST:,} bytes.")
        return decode(path.read_bytes(), path.name).text
    except OSError as error:
        raise as_problem(error) from None


def _extracted(text: str) -> list[tuple[ServerConfig, dict[str, str]]]:
    if not (entries := config.entries(text)):
        raise Problem("The JSON names no server.")
    return [secrets.extract(config.parse_entry(name, entry)) for name, entry in entries.items()]


def _row(server: Server) -> Extension:
    definition, account, known = server.definition, server.account, server.known
    local = "Runs on this computer with your own rights"
    state = _state(server)
    about = counted(len(known.tools), "tool") if known else "Not started yet"
    if known and known.prompts:
        about += f", {counted(len(known.prompts), 'prompt')}"
    return Extension(
        "server",
        definition.name,
        about,
        secrets.shown(definition),
        state,
        WAITING if account.link else str(account.needed or server.failure),
        access=(local if definition.command else f"Sends its calls to {definition.destination}",),
        tools=tuple(known.tools if known else ()),
        signed_in=account.signed_in,
        link=account.link,
    )


def _state(server: Server) -> State:
    if server.definition.disabled:
        return "off"
    if server.account.link:
        return "signing in"
    if server.account.needed:
        return "needs sign-in"
    return "failed" if server.failure else "running" if server.running else "ready"
