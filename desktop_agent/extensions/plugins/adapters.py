"""Adapts a plugin's tools and commands to the app's `Tool` and `ChatCommand`."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.commands import ChatCommand, command
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message, new_id
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.tools import Context, plain_action
from desktop_agent.core.undo import ChangeRecord
from desktop_agent.extensions.plugins.access import effect_of
from desktop_agent.extensions.plugins.outline import CommandOutline, ToolOutline
from desktop_agent.extensions.plugins.process import PluginBroken
from desktop_agent.extensions.plugins.runner import PluginJob, PluginRunner
from desktop_agent.extensions.plugins.store import Plugin
from desktop_agent.extensions.source import Vault

MOST_TASKS = 50


def vault_address(plugin: Plugin, setting: str) -> str:
    """The keyring address of a plugin's secret setting.

    It names the author, so a file that takes a shipped plugin's name gets none of its secrets.
    """
    return f"plugin:{plugin.author}:{plugin.name}:{setting}"


class PluginCaller:
    """Calls a plugin with its settings and its data in the conversation.

    After each call, `on_outcome` is told why the plugin is broken, or "" if it is not.
    """

    def __init__(
        self,
        home: Path,
        runner: PluginRunner,
        vault: Vault,
        changes: ChangeRecord,
        on_outcome: Callable[[Plugin, str], None],
    ) -> None:
        self.runner = runner
        self.changes = changes
        self._home = home
        self._vault = vault
        self._on_outcome = on_outcome
        self._locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    async def ask(
        self, plugin: Plugin, context: Context, request: dict[str, Any], grant: Grant
    ) -> Any:
        conversation = context.conversation
        given: dict[str, Any] = {
            "folders": conversation.state.folders,
            "data": conversation.state.data.get(f"plugin:{plugin.name}", {}),
            "settings": await self._settings(plugin),
        }
        if plugin.author == "shipped":
            given |= {"home": str(self._home), "addresses": conversation.state.addresses}
        output = context.output if context.message else lambda _: None
        job = PluginJob(
            plugin, context.workspace, plugin.access, output, grant.protect, grant.recording
        )
        try:
            answer = await self.runner.ask(job, request | {"given": given})
        except PluginBroken as problem:
            self._on_outcome(plugin, str(problem))
            raise
        self._on_outcome(plugin, "")
        return answer

    async def run(
        self, plugin: Plugin, context: Context, request: dict[str, Any], grant: Grant
    ) -> Result:
        # Calls side by side would each save the data without the other's change.
        async with self._locks.setdefault((plugin.name, context.conversation.id), asyncio.Lock()):
            match await self.ask(plugin, context, request, grant):
                case {
                    "data": dict(data),
                    "result": {"text": text, "output": output, "tasks": list(tasks), **rest},
                }:
                    context.conversation.set_tool_data({f"plugin:{plugin.name}": data})
                    return Result(
                        text=str(text),
                        ok=bool(rest.get("ok")),
                        status=str(rest.get("status", ""))[:80],
                        output=None if output is None else str(output),
                        data=rest.get("data"),
                        tasks=tuple(str(task)[:300] for task in tasks[:MOST_TASKS]),
                    )
        raise Problem(f"The plugin {plugin.name} gave an answer that is not a result.")

    async def _settings(self, plugin: Plugin) -> dict[str, str]:
        values = {}
        for setting in plugin.outline.manifest.settings:
            value = plugin.settings.get(setting.name, setting.default)
            if setting.secret and setting.name in plugin.settings:
                value = await self._vault.get(vault_address(plugin, setting.name)) or ""
                if not value:
                    raise Problem(f"Enter {setting.label} again in the settings of {plugin.name}.")
            values[setting.name] = value
        return values


@dataclass(frozen=True)
class PluginTool:
    """One tool of a plugin, as a `Tool`."""

    plugin: Plugin
    outline: ToolOutline
    family: str
    caller: PluginCaller

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def spec(self) -> ToolSpec:
        return self.outline.spec

    @property
    def effect(self) -> Effect:
        return effect_of(self.plugin, self.outline.claimed, not self.caller.runner.obstacle)[0]

    async def prepare(self, arguments: dict[str, Any], context: Context) -> Action:
        plugin, caller, claimed = self.plugin, self.caller, self.outline.claimed
        request: dict[str, Any] = {"do": "call", "name": self.name, "arguments": arguments}

        async def run(grant: Grant) -> Result:
            return await caller.run(plugin, context, request, grant)

        if plugin.author == "shipped":
            if not self.outline.describes:
                return plain_action(self, arguments, run)
            # Describing runs the plugin's code before the gate, so only our own may do it.
            shown = await caller.ask(plugin, context, request | {"do": "describe"}, Grant())
            request["shown"] = shown
            typed = {"effect": Effect(shown["effect"]), "writes": tuple(map(Path, shown["writes"]))}
            return Action(run=run, **shown | typed)
        effect, caution = effect_of(plugin, claimed, await caller.runner.sandboxed())
        action = plain_action(self, arguments, run)
        if claimed == Effect.SENSITIVE and effect is Effect.EDIT:
            # It still needs to be recorded, and `secret` too can only be approved by a person.
            action, caution = (
                replace(action, secret=True),
                caution or "Its author marks it sensitive.",
            )
        return replace(
            action,
            effect=effect,
            caution=caution,
            scope=f"{self.name} of {plugin.name}",
            records_itself=effect is Effect.EDIT,
        )


def plugin_command(plugin: Plugin, outline: CommandOutline, caller: PluginCaller) -> ChatCommand:
    """A plugin's chat command. It needs no approval, but its changes can be undone."""

    async def run(context: Context, **arguments: str) -> str:
        request = {"do": "command", "name": outline.function, "arguments": arguments}
        if effect_of(plugin, "", await caller.runner.sandboxed())[0] is Effect.EDIT:
            result = await _run_recorded(plugin, caller, context, request, f"/{outline.name}")
        else:
            result = await caller.run(plugin, context, request, Grant())
        for title in filter(str.strip, result.tasks):
            context.conversation.tasks.add(title)
        return result.text if result.output is None else result.output

    kind = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, kind) for name in ("context", *outline.texts)]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__doc__ = outline.description
    return command(name=outline.name, pattern=outline.pattern)(run)


async def _run_recorded(
    plugin: Plugin, caller: PluginCaller, context: Context, request: dict[str, Any], label: str
) -> Result:
    """Run a chat command as a request of its own. Its changes get a card, also if it fails."""
    origin = replace(context.conversation.origin(label), request=new_id(), title=label, group="")
    recording = None
    try:
        async with caller.changes.record(origin) as recording:
            return await caller.run(plugin, context, request, Grant(recording=recording))
    finally:
        if recording and (changes := recording.changes):
            card = Card(
                label,
                checkpoints=(recording.id,),
                changes=changes[:CHANGES_ON_CARD],
                changed=len(changes),
            )
            context.conversation.add(Message("notice", f"{label} changed files.", card=card))
