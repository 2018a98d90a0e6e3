"""Undo and Redo, when the person asks for them in their own words."""

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.tools import tool
from desktop_agent.tools.context import ToolContext


@tool(effect=Effect.SENSITIVE)
async def undo(context: ToolContext) -> Action:
    """Take back your last file changes."""
    return await context.reverting(False)


@tool(effect=Effect.SENSITIVE)
async def redo(context: ToolContext) -> Action:
    """Bring back what was undone."""
    return await context.reverting(True)
