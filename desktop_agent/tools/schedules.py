"""Schedules and reminders. Making, changing or removing one always needs the person."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import listed
from desktop_agent.core.tools import tool
from desktop_agent.tools.context import ToolContext, holds_secrets, running

if TYPE_CHECKING:
    from desktop_agent.schedules.records import Schedule

STEPS = 20


@tool(effect=Effect.SENSITIVE, family="schedules")
async def add_reminder(context: ToolContext, when: str, text: str) -> Action:
    """Show the user a text at a time. No model runs.

    Args:
        when: As for add_schedule.
    """
    book, root = context.schedules(), context.workspace.root
    draft = await asyncio.to_thread(book.draft_reminder, when, text, root)
    return await _adding(context, draft, "Set this reminder")


@tool(effect=Effect.SENSITIVE, family="schedules")
async def add_schedule(
    context: ToolContext, when: str, text: str, folders: tuple[str, ...] = (), steps: int = STEPS
) -> Action:
    """Have work done later, repeatedly, or whenever a file arrives, while the user is away.

    Args:
        when: In English and local time: "in 20 minutes", "tomorrow at 15:00", "2030-05-01 09:00",
            "every Monday at 09:00", "every 2 hours", five-field cron, or "when *.pdf lands in
            ~/Downloads". A time zone such as Europe/Paris may follow.
        text: The request that each run gets. It sees nothing of this conversation, so say it all.
        folders: All that it needs to read or change, and no more. By default the workspace, or
            just the folder that it watches.
        steps: Edits and commands that one run may take unasked. 0 if it only reads.
    """
    book, state = context.schedules(), context.conversation.state
    given = [await context.resolve(folder) for folder in folders]
    settings = context.settings()
    model = state.model or settings.model
    if model == "auto" and state.locality != "cloud":  # what was said here has stayed local so far
        model = next(iter(state.auto_choice), model)

    def draft() -> "Schedule":
        watches = when.strip().lower().startswith("when")
        return book.draft_work(
            when,
            text,
            context.workspace.root,
            model=model,
            folders=given or (() if watches else context.conversation.workspace.folders),
            steps=steps,
            cost_cap=settings.cost_cap,
        )

    return await _adding(context, await asyncio.to_thread(draft), "Add this schedule")


@tool(effect=Effect.READ, family="schedules")
async def list_schedules(context: ToolContext) -> Action:
    """List the schedules and reminders, with their ids."""
    from desktop_agent.schedules import wording

    def listing() -> str:
        return "\n\n".join(
            f"id {each.id}{f' ({each.paused})' * bool(each.paused)}\n{wording.described(each)}"
            for each in context.schedules().schedules()
        )

    async def show() -> str:
        return await asyncio.to_thread(listing) or "There are no schedules."

    return Action(Effect.READ, "List the schedules", running(show))


@tool(effect=Effect.SENSITIVE, family="schedules")
async def change_schedule(context: ToolContext, id: str, action: str) -> Action:
    """Remove, pause or resume a schedule or reminder. To alter one, remove it and add another.

    Args:
        action: "remove", "pause" or "resume".
    """
    from desktop_agent.schedules import wording

    book = context.schedules()
    operations: dict[str, Callable[[str], None]] = {
        "remove": book.remove,
        "pause": book.pause,
        "resume": book.resume,
    }
    if action not in operations:
        raise Problem('The action is "remove", "pause" or "resume".')
    detail = await asyncio.to_thread(lambda: wording.described(book.find(id)))
    change = running(lambda: asyncio.to_thread(operations[action], id))
    return Action(Effect.SENSITIVE, f"{action.capitalize()} this schedule", change, detail)


async def _adding(context: ToolContext, draft: "Schedule", title: str) -> Action:
    from desktop_agent.schedules import wording

    folders = [Path(folder) for folder in draft.folders]
    if any(holds_secrets(folder) or folder == folder.parent for folder in folders):
        raise Problem("A schedule cannot be given the whole disk, or a folder of keys.")

    def add() -> str:
        added = context.schedules().add(draft)
        terms = "\n".join(f"{name}: {value}" for name, value in wording.terms(added))
        return f"Added, with the id {added.id}.\n{terms}\n{wording.NEEDS_THE_APP}"

    beyond = [wording.folder(str(f)) for f in folders if not context.workspace.holds(f)]
    return Action(
        Effect.SENSITIVE,
        title,
        running(lambda: asyncio.to_thread(add)),
        await asyncio.to_thread(wording.described, draft),
        caution=f"Its runs could read and change all of {listed(beyond)}." if beyond else "",
        undo_note="Undo does not take this back: remove it under Scheduled.",
    )
