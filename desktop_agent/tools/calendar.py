"""Calendar files, and mail drafts as files. Neither needs an account."""

import asyncio
from dataclasses import replace
from datetime import date

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.core.tools import tool
from desktop_agent.documents.making.specs import CalendarEvent, Made
from desktop_agent.tools.context import ToolContext
from desktop_agent.tools.making import Draft, document_tool


@tool(effect=Effect.READ, family="calendar")
async def read_calendar_file(context: ToolContext, path: str, first: date, last: date) -> Action:
    """What an .ics file has from the first day to the last, with repeats, in the user's time."""
    real = await context.resolve(path)
    if last < first:
        raise Problem("The last day comes before the first.")

    async def run() -> Result:
        text = await context.library.agenda(real, first, last)
        return Result(marked("calendar", text, name=context.workspace.name(real)), output=text)

    return context.reading(real, "Read the calendar", run)


@document_tool("calendar")
async def write_calendar_file(draft: Draft, path: str, events: list[CalendarEvent]) -> Action:
    """Write events to an .ics file, which the user opens to put them into their calendar. A file
    that exists keeps its events."""
    target = await draft.target(path, ".ics")
    made = await draft.make("calendar:add_events", await draft.read_if_there(path), events)
    return _showing(await draft.saving(made, target), "".join(made.notes).strip())


@document_tool("drafts")
async def write_mail_file(
    draft: Draft,
    path: str,
    to: list[str],
    subject: str,
    body: str,
    cc: list[str] | None = None,
    attachments: list[str] | None = None,
) -> Action:
    """Write a plain-text mail as an .eml file, which the user opens in their mail program to send.

    Args:
        to: Bare addresses, like ann@example.org.
        attachments: Paths of files.
    """
    from desktop_agent.documents.making.mail import Mail, draft_file

    target = await draft.target(path, ".eml")
    mail = Mail("", to, cc or (), subject, body, [await draft.read(a) for a in attachments or ()])
    made = Made((await asyncio.to_thread(draft_file, mail),), ("It has not been sent.",))
    return _showing(await draft.saving(made, target), mail.shown())


def _showing(action: Action, text: str) -> Action:
    """The action, with what it adds in words: nobody could check these formats as stored."""
    lines = text.split("\n")
    diff = "\n".join((f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)))
    changes = tuple(replace(change, versions=None, diff=diff) for change in action.changes)
    return replace(action, changes=changes, diff=diff)
