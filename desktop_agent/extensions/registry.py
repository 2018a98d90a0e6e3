"""Plugins, MCP servers and skills as one. Their code loads after the window shows."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.errors import Problem
from desktop_agent.core.tools import Tool
from desktop_agent.core.undo import ChangeRecord
from desktop_agent.extensions.source import Extension, Picture, Source, Vault
from desktop_agent.system.sandbox import Sandbox

if TYPE_CHECKING:
    from desktop_agent.extensions.mcp.servers import Servers
    from desktop_agent.extensions.plugins.source import Plugins
    from desktop_agent.extensions.skills import Skills


@dataclass
class Extensions:
    """All sources of extensions, behind one interface."""

    home: Path
    sandbox: Sandbox
    vault: Vault
    changes: ChangeRecord
    picture: Picture
    changed: Callable[[], None]
    report: Callable[[Problem], None]
    reserved: Collection[str]  # the names of the built-in tools, and of the commands with their "/"
    _sources: dict[str, Source] = field(default_factory=dict)  # by kind, from the first refresh on

    @cached_property
    def plugins(self) -> "Plugins":
        from desktop_agent.extensions.plugins.source import Plugins

        return Plugins(
            self.home,
            self.sandbox,
            self.vault,
            self.changes,
            self.changed,
            self.report,
            self.reserved,
        )

    @cached_property
    def servers(self) -> "Servers":
        from desktop_agent.extensions.mcp.servers import Servers

        return Servers(self.home, self.vault, self.changes, self.changed, self.picture)

    @cached_property
    def skills(self) -> "Skills":
        from desktop_agent.extensions.skills import Skills

        return Skills(self.home, self.changed)

    async def refresh(self) -> None:
        if not self._sources:
            for module in ("plugins.source", "mcp.servers", "skills"):
                await asyncio.to_thread(import_module, f"{__package__}.{module}")
            self._sources = {"plugin": self.plugins, "server": self.servers, "skill": self.skills}
        await asyncio.gather(*(source.refresh() for source in self._sources.values()))

    def tools(self) -> list[Tool]:
        return [tool for source in self._sources.values() for tool in source.tools()]

    def commands(self) -> list[ChatCommand]:
        return [command for source in self._sources.values() for command in source.commands()]

    def families(self) -> dict[str, str]:
        return {
            n: about for source in self._sources.values() for n, about in source.families().items()
        }

    def listed(self) -> list[Extension]:
        return [extension for source in self._sources.values() for extension in source.listed()]

    async def enable(self, extension: Extension, on: bool) -> None:
        await self._sources[extension.kind].enable(extension.name, on)

    async def delete(self, extension: Extension) -> None:
        await self._sources[extension.kind].delete(extension.name)

    async def close(self) -> None:
        used = (vars(self).get(name) for name in ("plugins", "servers"))
        await asyncio.gather(*(source.close() for source in used if source))
