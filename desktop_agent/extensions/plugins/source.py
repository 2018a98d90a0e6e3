"""All plugins: what they offer the model, and what the person can do with them."""

import asyncio
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.commands import ChatCommand, command
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import Context, FunctionTool, Tool
from desktop_agent.core.undo import ChangeRecord
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.plugins.access import describe_access
from desktop_agent.extensions.plugins.adapters import (
    PluginCaller,
    PluginTool,
    plugin_command,
    vault_address,
)
from desktop_agent.extensions.plugins.builder import PluginBuilder
from desktop_agent.extensions.plugins.devices import AudioDevice
from desktop_agent.extensions.plugins.interpreter import Interpreter
from desktop_agent.extensions.plugins.review import review
from desktop_agent.extensions.plugins.runner import PluginJob, PluginRunner
from desktop_agent.extensions.plugins.store import Plugin, PluginStore, Version
from desktop_agent.extensions.source import Extension, Vault
from desktop_agent.system.sandbox import Sandbox

ALWAYS_OFFERED = 6  # tools; with more, the model loads them by family
IN_A_FAMILY = 10  # plugins

_ORIGINS = {"shipped": "shipped", "agent": "written by the agent"}


class Plugins:
    """The `Source` of all plugins.

    `reserved` holds the names of the built-in tools, and of the commands with their "/".
    """

    def __init__(
        self,
        home: Path,
        sandbox: Sandbox,
        vault: Vault,
        changes: ChangeRecord,
        changed: Callable[[], None],
        report: Callable[[Problem], None],
        reserved: Collection[str],
    ) -> None:
        self._store = PluginStore(home)
        self._vault = vault
        self._changed = changed
        self._report = report
        self._reserved = reserved
        self._runner = PluginRunner(sandbox, changes, Interpreter(self._store.data))
        self._caller = PluginCaller(home, self._runner, vault, changes, self._record_failure)
        self._builder = PluginBuilder(self._store, self._runner, self._name_clash, self._install)
        self._scanning = asyncio.Lock()
        self._scanned: dict[str, Plugin] = {}
        self._plugins: dict[str, Plugin] = {}
        self._failures: dict[str, str] = {}  # how each failed when last used
        self._tools: list[PluginTool] = []
        self._commands: list[ChatCommand] = []
        self._families: dict[str, str] = {}
        self._own_tool = FunctionTool(self.build_plugin, Effect.SENSITIVE, USUAL)
        self._own_commands = (command(self.plugin_build), command(self.plugin_approve))

    @property
    def folder(self) -> Path:
        return self._store.folder

    async def refresh(self) -> None:
        async with self._scanning:
            before, now = self._scanned, await asyncio.to_thread(self._store.scan)
            if now == before:
                return
            if any(plugin.author != "shipped" for plugin in now.values()):
                await self._runner.sandboxed()
            for name in before:
                if before[name] != now.get(name):
                    self._failures.pop(name, None)
                    self._runner.stop_plugin(name)
            self._scanned, self._plugins = now, {}
            # Where two want one name, shipped comes first, and the agent's last.
            for plugin in sorted(now.values(), key=lambda plugin: plugin.author, reverse=True):
                name_clash = self._name_clash(plugin) if plugin.usable else ""
                self._plugins[plugin.name] = replace(plugin, error=plugin.error or name_clash)
                if before.get(plugin.name) != plugin and (
                    why := self._plugins[plugin.name].why_unusable
                ):
                    self._report(Problem(f"The plugin {plugin.name} is not loaded. {why}"))
            self._group_tools([plugin for plugin in self._plugins.values() if plugin.usable])
        self._changed()

    def tools(self) -> Iterable[Tool]:
        return (self._own_tool, *self._tools)

    def commands(self) -> Iterable[ChatCommand]:
        return (*self._own_commands, *self._commands)

    def families(self) -> Mapping[str, str]:
        return self._families

    def listed(self) -> Sequence[Extension]:
        return [self._row(plugin) for plugin in self._plugins.values()]

    def device(self, kind: str) -> AudioDevice | None:
        """The microphone or speaker of a plugin. Only the person's own can be one."""
        for plugin in self._plugins.values():
            if plugin.usable and plugin.author == "person" and kind in plugin.outline.devices:
                return AudioDevice(
                    self._runner, PluginJob(plugin, Workspace((self.folder,)), plugin.access)
                )
        return None

    def plugin(self, name: str) -> Plugin:
        """The plugin of this name, or a `Problem` if there is none."""
        if name not in self._plugins:
            raise Problem(f"There is no plugin named {name}.")
        return self._plugins[name]

    async def enable(self, name: str, on: bool) -> None:
        await asyncio.to_thread(self._store.enable, self.plugin(name).name, on)
        await self.refresh()

    async def delete(self, name: str) -> None:
        """Delete its file, versions, packages, settings and secrets."""
        plugin = self.plugin(name)
        if plugin.author == "shipped":
            raise Problem(f"{name} comes with the app; it can be switched off, but not deleted.")
        for setting in plugin.settings:
            await self._vault.delete(vault_address(plugin, setting))
        await asyncio.to_thread(self._store.delete, name)
        await self.refresh()

    async def pending(self, name: str) -> Action:
        """What to show of a plugin that needs approval. Running it approves that exact content."""
        await self.refresh()
        plugin = self.plugin(name)
        if plugin.error or plugin.approved:
            raise Problem(plugin.error or f"The plugin {name} needs no approval.")

        async def approve(_: Grant) -> Result:
            await self._runner.python.install(plugin)
            await self.refresh()
            if self.plugin(name).source != plugin.source:
                raise Problem(f"{name} has changed since it was shown; look at it again.")
            await self._save(plugin)
            return Result(f"The plugin {name} is approved.")

        return review(f"Approve the plugin {name}", plugin, await self._runner.sandboxed(), approve)

    async def versions(self, name: str) -> list[Version]:
        """The approved versions of a plugin by the agent, newest first."""
        return await asyncio.to_thread(self._store.versions, self.plugin(name).name)

    async def restore(self, name: str, version: str) -> None:
        """Go back to the version with this digest."""
        found = [v.source for v in await self.versions(name) if v.digest == version]
        if not found:
            raise Problem(f"The plugin {name} has no such version.")
        await asyncio.to_thread(self._store.save, name, found[0])
        await self.refresh()

    async def configure(self, name: str, values: Mapping[str, str]) -> str:
        """Change settings; "" clears one. Returns a sentence if a secret could not be stored."""
        plugin = self.plugin(name)
        declared = {setting.name: setting for setting in plugin.outline.manifest.settings}
        if unknown := values.keys() - declared.keys():
            raise Problem(f"The plugin {name} has no setting named {min(unknown)}.")
        moved = {key for key, value in values.items() if value != plugin.settings.get(key, "")}
        forgotten = {s.name: "" for s in declared.values() if moved.intersection(s.sent_to)}
        kept, held = dict(plugin.settings), ""
        for key, value in (forgotten | dict(values)).items():
            kept.pop(key, None)
            if value:
                kept[key] = "" if declared[key].secret else value
            if declared[key].secret and value:
                held = await self._vault.save(vault_address(plugin, key), value)
            elif declared[key].secret:
                await self._vault.delete(vault_address(plugin, key))
        await asyncio.to_thread(self._store.configure, name, kept)
        await self.refresh()
        return held

    async def check(self, name: str) -> None:
        """Load a plugin once, so that its row tells of a failing import before any call does."""
        if (plugin := self.plugin(name)).usable:
            with TemporaryDirectory() as scratch:
                workspace = Workspace((await asyncio.to_thread(Path(scratch).resolve),))
                try:
                    await self._runner.once(PluginJob(plugin, workspace, plugin.access), None)
                    self._record_failure(plugin, "")
                except Problem as problem:
                    self._record_failure(plugin, str(problem))

    async def close(self) -> None:
        await self._runner.close()

    async def build_plugin(self, context: Context, name: str, request: str) -> Action:
        """Make a new tool when none fits, or change one that you made. It is written and tested
        for you, the user approves it, and you can then call it, here and in later conversations.

        Args:
            name: In snake_case.
            request: All that it must do: inputs, output, an example. Its writer sees nothing else.
        """
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise Problem("A plugin's name is up to 40 small letters, digits and underscores.")
        await self.refresh()
        present = self._plugins.get(name)
        if present and present.author != "agent":
            raise Problem(f"A plugin named {name} exists and is not yours; choose another name.")
        return await self._builder.build(name, request, present.source if present else "", context)

    async def plugin_build(self, context: Context, name_and_request: str) -> str:
        """Have the agent write a plugin: its name, then what it should do."""
        if len(words := name_and_request.split(maxsplit=1)) < 2:
            raise Problem("Give the plugin's name, and then say what it should do.")
        return await _if_permitted(await self.build_plugin(context, *words), context)

    async def plugin_approve(self, context: Context, name: str) -> str:
        """Look over a plugin that needs approval."""
        return await _if_permitted(await self.pending(name), context)

    async def _install(self, plugin: Plugin, context: Context) -> Result:
        await asyncio.to_thread(self._store.enable, plugin.name, True)
        await self._save(plugin)
        tools = [tool for tool in self._tools if tool.plugin.name == plugin.name]
        state = context.conversation.state
        loaded = (*state.families, *(tool.family for tool in tools))
        state.families = tuple(dict.fromkeys(filter(None, loaded)))
        said = f"The plugin {plugin.name} is installed."
        if unset := self.plugin(plugin.name).unset:
            return Result(f"{said} It needs these settings first: {', '.join(unset)}.")
        names = ", ".join(_names(plugin))
        return Result(f"{said} You can now use: {names}.", status="installed")

    async def _save(self, plugin: Plugin) -> None:
        if plugin.author == "agent":
            await asyncio.to_thread(self._store.save, plugin.name, plugin.source)
        await self.refresh()

    def _name_clash(self, plugin: Plugin) -> str:
        taken = {*self._reserved, "load_tools", self._own_tool.name}
        taken |= {f"/{own.name}" for own in self._own_commands}
        for other in self._plugins.values():
            taken.update(_names(other) if other.usable and other.name != plugin.name else ())
        names = [name for name in _names(plugin) if name.lower() in taken or name in taken]
        return f"The name {names[0]} is taken; choose another." if names else ""

    def _group_tools(self, plugins: list[Plugin]) -> None:
        """Sort tools into families, so that each plugin costs the prompt little but its name."""
        added = [p for p in plugins if p.author != "shipped" and p.outline.tools]
        groups = {p.name: [p] for p in plugins if p.author == "shipped"}
        self._families = {name: headline(p.outline.description) for name, (p,) in groups.items()}
        if sum(len(plugin.outline.tools) for plugin in added) <= ALWAYS_OFFERED:
            groups[""] = added
        else:
            for start in range(0, len(added), IN_A_FAMILY):
                family = f"plugins{start // IN_A_FAMILY + 1}"
                groups[family] = added[start : start + IN_A_FAMILY]
                self._families[family] = ", ".join(plugin.name for plugin in groups[family])
        self._tools = [
            PluginTool(plugin, outline, family, self._caller)
            for family, members in groups.items()
            for plugin in members
            for outline in plugin.outline.tools
        ]
        self._commands = [
            plugin_command(p, outline, self._caller)
            for p in plugins
            for outline in p.outline.commands
        ]

    def _record_failure(self, plugin: Plugin, failure: str) -> None:
        if failure != self._failures.get(plugin.name, ""):
            self._failures[plugin.name] = failure
            self._changed()

    def _row(self, plugin: Plugin) -> Extension:
        row = Extension(
            "plugin",
            plugin.name,
            plugin.outline.description,
            _ORIGINS.get(plugin.author, str(plugin.path)),
            "running" if self._runner.running(plugin.name) else "ready",
            plugin.error or self._failures.get(plugin.name, ""),
            plugin.outline.manifest.version,
            describe_access(plugin, not self._runner.obstacle),
            tuple(_names(plugin)),
            removable=plugin.author != "shipped",
        )
        if plugin.off:
            return replace(row, state="off")
        if row.error or not plugin.approved:
            return replace(row, state="failed" if row.error else "needs approval")
        if plugin.unset:
            return replace(row, state="off", error=f"It needs: {', '.join(plugin.unset)}.")
        return row


def _names(plugin: Plugin) -> list[str]:
    tools = [tool.spec.name for tool in plugin.outline.tools]
    return [*tools, *(f"/{command.name}" for command in plugin.outline.commands)]


async def _if_permitted(action: Action, context: Context) -> str:
    permitted = await context.permit(action)
    return (await action.run(Grant())).text if permitted else "It was not approved."
