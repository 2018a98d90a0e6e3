"""The task list."""

from desktop_agent.core.actions import Effect
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import Context, tool


@tool(effect=Effect.READ)
async def add_task(context: Context, title: str) -> str:
    """Add a task to the list that the user sees."""
    task = context.conversation.tasks.add(title)
    return f"Added task {task.number}: {task.title}"


@tool(effect=Effect.READ, family=USUAL)
async def complete_task(context: Context, number: int) -> str:
    """Mark a task as done."""
    return f"Done: {context.conversation.tasks.mark(number, 'done').title}"


@tool(effect=Effect.READ, family=USUAL)
async def delete_task(context: Context, number: int) -> str:
    """Remove a task."""
    return f"Deleted: {context.conversation.tasks.delete(number).title}"


@tool(effect=Effect.READ, family=USUAL)
async def list_tasks(context: Context) -> str:
    """List the tasks."""
    return str(context.conversation.tasks) or "There are no tasks."
