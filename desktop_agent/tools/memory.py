"""Memory files, web pages, and notes that outlive a conversation."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import StateChanged
from desktop_agent.core.messages import marked
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.documents.sources import is_address
from desktop_agent.tools.context import ToolContext, running
from desktop_agent.tools.files import page

SEARCH_TOKENS = 3000


@tool(effect=Effect.READ, family=USUAL)
async def search_memory(context: ToolContext, query: str) -> str:
    """Find more passages in the large files and folders that the user has put into memory."""
    return await context.memory.search(query, SEARCH_TOKENS)


@tool(effect=Effect.EXTERNAL, family=USUAL)
async def read_page(context: ToolContext, url: str, start_line: int = 1, column: int = 1) -> Action:
    """Read the main content of a web page."""

    async def read(asked: bool) -> Result:
        document = await context.library.read(url, asked=asked)
        text, status, _ = await asyncio.to_thread(page, document.text, start_line, 2000, column)
        text = replace(document, text=text).for_model
        return Result(marked("page", text, url=url), status=status, output=text)

    return fetching(context, url, "Read", read)


@tool(effect=Effect.READ, family="memory")
async def remember_file(context: ToolContext, path: str) -> Action:
    """Put a file, folder or web address into memory, so that you always see it as it is now."""

    async def add(source: str | Path, asked: bool = False) -> str:
        evicted = await context.memory.add(source, asked=asked)
        dropped = "".join(f" {entry.name} was dropped to make room." for entry in evicted)
        return f"{path} is in memory.{dropped}"

    if is_address(path):
        return fetching(context, path, "Remember", lambda asked: add(path, asked))
    real = await context.resolve(path)
    return context.reading(real, "Remember", lambda: add(real))


@tool(effect=Effect.READ, family="memory")
async def forget_file(context: ToolContext, name: str) -> str:
    """Take a file out of memory. The file itself stays."""
    source = name if is_address(name) else str(await context.resolve(name))
    for entry in context.memory.entries:
        if name == entry.name or source == entry.source:
            if entry.pinned:
                raise Problem(f"The user has pinned {entry.name}.")
            context.memory.remove(entry.source)
            return f"{entry.name} is no longer in memory."
    raise Problem(f"{name} is not in memory.")


@tool(effect=Effect.PRIVATE, family="memory")
async def keep_note(context: ToolContext, text: str) -> Action:
    """Keep a short note that you will see in every conversation, such as a preference."""
    note = await context.history.checked_note(text)

    async def keep() -> str:
        await context.history.add_note(note)
        context.conversation.emit(StateChanged("notes"))
        return "Noted."

    return Action(Effect.PRIVATE, "Keep this note for all conversations", running(keep), note)


@tool(effect=Effect.PRIVATE, family="memory")
async def delete_note(context: ToolContext, number: int) -> Action:
    """Delete a note that no longer holds."""
    note = next((note for note in await context.history.notes() if note.number == number), None)
    if note is None:
        raise Problem(f"There is no note {number}.")

    async def delete() -> None:
        await context.history.delete_note(number)
        context.conversation.emit(StateChanged("notes"))

    return Action(Effect.PRIVATE, "Delete a note", running(delete), note.text)


def fetching(
    context: ToolContext, url: str, verb: str, fetch: Callable[[bool], Awaitable[object]]
) -> Action:
    """Only an address that the person gave is fetched unasked, or may be a private one."""
    try:
        site = urlsplit(url).hostname if is_address(url) else None
    except ValueError:
        site = None
    if not site:
        raise Problem(f"{url} is not an http or https address.")
    asked = url.rstrip("/") in context.conversation.state.addresses
    effect = Effect.READ if asked else Effect.EXTERNAL
    return Action(effect, f"{verb} {site}", running(lambda: fetch(asked)), url, scope=site)
