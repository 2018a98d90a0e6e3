"""The tools of a planner, which may look at anything and change nothing."""

from dataclasses import dataclass
from typing import Any

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.errors import Problem
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.tools import Context, Tool
from desktop_agent.tools.tasks import add_task, complete_task, delete_task


@dataclass(frozen=True)
class ReadOnly:
    """A tool that refuses each call which would do more than read."""

    tool: Tool

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def effect(self) -> Effect:
        return self.tool.effect

    @property
    def family(self) -> str:
        return self.tool.family

    @property
    def spec(self) -> ToolSpec:
        return self.tool.spec

    async def prepare(self, arguments: dict[str, Any], context: Context) -> Action:
        keeps_tasks = self.tool in (add_task, complete_task, delete_task)
        if self.effect in (Effect.READ, Effect.COMMAND) and not keeps_tasks:
            action = await self.tool.prepare(arguments, context)
            if _only_reads(action):
                return action
        raise Problem("While planning, you can only read. Make this a task of the plan.")


def _only_reads(action: Action) -> bool:
    if action.command:
        return action.command.explanation.read_only
    return action.effect in (Effect.READ, Effect.PRIVATE) and not action.writes
