"""Tasks, questions to the person, and other agents."""

from itertools import dropwhile

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.messages import steps_of
from desktop_agent.core.text import headline
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.tools.context import ToolContext, running


@tool(effect=Effect.READ)
async def add_task(
    context: ToolContext, title: str, detail: str = "", after: tuple[int, ...] = ()
) -> str:
    """Add a task to the list that the user sees.

    Args:
        after: Numbers of the tasks that must be finished first.
    """
    task = context.subagents.add_task(title, detail, after)
    return f"Added task {task.number}: {task.title}"


@tool(effect=Effect.READ, family=USUAL)
async def complete_task(context: ToolContext, number: int) -> str:
    """Mark a task as done."""
    context.subagents.check_not_running(number)
    tasks, conversation = context.subagents.tasks, context.conversation
    asked = conversation.state.request[:1]
    steps = steps_of(dropwhile(lambda message: message.id not in asked, conversation.messages))
    # Undo unticks it with the steps since the last tick; if there are none, with any before.
    taken = {step for task in tasks for step in task.steps}
    own = tuple(step for step in steps if step not in taken) or steps
    return f"Done: {tasks.edit(number, state='done', steps=own, undone=()).title}"


@tool(effect=Effect.READ, family=USUAL)
async def delete_task(context: ToolContext, number: int) -> str:
    """Remove a task."""
    context.subagents.check_not_running(number)
    return f"Deleted: {context.subagents.tasks.delete(number).title}"


@tool(effect=Effect.READ, family=USUAL)
async def list_tasks(context: ToolContext) -> str:
    """List the tasks."""
    return str(context.subagents.tasks) or "There are no tasks."


@tool(effect=Effect.READ, family=USUAL)
async def ask_user(context: ToolContext, question: str, choices: tuple[str, ...] = ()) -> Result:
    """Ask the user something that you cannot go on without, and wait for the answer."""
    answer = await context.subagents.ask(question, choices[:10])
    told = f"The user answered: {answer}" if answer else "No answer came. Use your best judgement."
    shown = answer or "no answer"
    context.conversation.change_card(context.message, title=headline(question, 100))
    return Result(told, status=headline(shown, 40), output=f"{question}\n→ {shown}")


@tool(effect=Effect.AGENT, family="agents")
async def run_tasks(context: ToolContext, first: int = 1) -> Action:
    """Have the waiting tasks done, each by an agent of its own, side by side where they can be.

    Args:
        first: Tasks with a lower number are left alone.
    """
    run = running(lambda: context.subagents.run_tasks(context.message, first))
    return Action(Effect.AGENT, "Run tasks", run, free=True)  # the tasks' own steps count


@tool(effect=Effect.AGENT, family="agents")
async def delegate_task(context: ToolContext, agent: str, title: str, detail: str = "") -> Result:
    """Have another agent do a task, and get its result. It sees only what you tell it."""
    return await context.subagents.delegate(context.message, agent, title, detail)


@tool(effect=Effect.AGENT, family="agents")
async def message_agent(context: ToolContext, agent: str, text: str) -> Result:
    """Send another agent a message, and get its reply. It remembers your earlier ones."""
    return await context.subagents.message(context.message, agent, text)


@tool(effect=Effect.READ, family="task")
async def fail_task(context: ToolContext, reason: str) -> str:
    """Say that you cannot do the task that you were given, and why."""
    context.conversation.state.failure = reason or "No reason was given."
    return "Noted. End with a short account of what you tried."


@tool(effect=Effect.READ, family="task")
async def confirm_task(reason: str) -> str:
    """If a step failed and stays so, your task counts as failed. Call this last if it is done all
    the same, as when the failure is what you were to find out."""
    return "Noted. End with its result."
