"""Reading, finding and changing files."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message, Seen, marked
from desktop_agent.core.operations import Write
from desktop_agent.core.text import counted
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import tool
from desktop_agent.core.workspace import Change
from desktop_agent.documents import tables
from desktop_agent.documents.pictures import is_picture
from desktop_agent.documents.readers import SOURCES
from desktop_agent.memory.folder_search import Query, search_folder
from desktop_agent.memory.folders import list_folder
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools import seen
from desktop_agent.tools.context import ToolContext, holds_secrets, running
from desktop_agent.workspace import edits
from desktop_agent.workspace.edits import Replacement
from desktop_agent.workspace.rewrite import LARGEST

PAGE = 30_000  # characters


@tool(effect=Effect.READ)
async def read_file(
    context: ToolContext,
    path: str,
    start_line: int = 1,
    lines: int = 2000,
    column: int = 1,
    formulas: bool = False,
) -> Action:
    """Read a text file, document or picture. `formulas` adds those, and Word's tracked changes."""
    real = await context.resolve(path)

    async def read() -> Result:
        whole, unread = await context.memory.unlocking(real, lambda: _read(context, real, formulas))
        room = min(
            PAGE, context.settings().tool_output_limit * 3 // 4
        )  # or its middle would be cut
        text, status, span = await asyncio.to_thread(page, whole, start_line, lines, column, room)
        if span[1] - span[0] < len(whole) and tables.is_table(real.name):
            unread = f"{unread} {tables.ADVICE}".strip()
        shown = f"{unread}\n{text}" if unread and text else unread or text
        told = shown.removesuffix(text) + await context.masked_page(real, whole, text, span)
        return Result(
            marked("file", told, name=context.workspace.name(real)),
            status=status,
            output=shown,
            seen=Seen(await asyncio.to_thread(seen.version, whole), *span),
        )

    async def look() -> Result:
        """A model that sees gets the picture, and any model the text in it."""
        copy = await context.picture(real)
        try:
            return replace(await read(), images=(copy,))
        except Problem as problem:
            return Result(f"Its text is unread. {problem}", images=(copy,))

    return context.reading(real, "Read", look if is_picture(real) else read)


@tool(effect=Effect.EDIT)
async def write_file(context: ToolContext, path: str, content: str) -> Action:
    """Create a file, or replace all its text."""
    return await _edit(context, path, partial(edits.write, content=content), unseen="all of it")


@tool(effect=Effect.EDIT)
async def edit_file(
    context: ToolContext,
    path: str,
    old: str,
    new: str,
    replace_all: bool = False,
    more: tuple[Replacement, ...] = (),
) -> Action:
    """Replace text in a file. `old` must match exactly one place, unless `replace_all`. `more` has
    further edits to it, made in order: all, or none.
    """
    replacements = [Replacement(old, new, replace_all), *more]
    return await _edit(context, path, partial(edits.replace_each, replacements=replacements))


@tool(effect=Effect.READ, family=USUAL)
async def list_files(context: ToolContext, path: str = ".") -> Action:
    """List a folder and all below it, without ignored files."""
    real = await context.resolve(path)
    name = context.workspace.name(real)
    return context.reading(real, "List", lambda: asyncio.to_thread(list_folder, real, name=name))


@tool(effect=Effect.READ, family=USUAL)
async def search_files(
    tools: ToolContext, pattern: str, path: str = ".", glob: str = "", context: int = 0
) -> Action:
    """Find the lines that match a regular expression, in a file or below a folder. Documents are
    searched too, ignored files not. `glob` is like *.{js,ts}; `context` adds lines around each.
    """
    real, loop = await tools.resolve(path), asyncio.get_running_loop()

    def read(document: str, seconds: float) -> str:
        text = tools.library.read(Path(document), figures=False)
        reading = asyncio.run_coroutine_threadsafe(text, loop)
        try:
            return reading.result(seconds).text
        finally:
            reading.cancel()

    query, name = Query(pattern, glob, context), tools.workspace.name(real)
    search = partial(asyncio.to_thread, search_folder, real, query, read, name)
    return tools.reading(real, f"Search for {pattern} in", search)


@tool(effect=Effect.EDIT, family="code")
async def append_file(context: ToolContext, path: str, content: str) -> Action:
    """Add lines at the end of a file."""
    return await _edit(context, path, partial(edits.append, content=content))


@tool(effect=Effect.EDIT, family="code")
async def prepend_file(context: ToolContext, path: str, content: str) -> Action:
    """Add lines at the start of a file."""
    return await _edit(context, path, partial(edits.prepend, content=content))


@tool(effect=Effect.EDIT, family="code")
async def replace_lines(
    context: ToolContext, path: str, first: int, last: int, content: str
) -> Action:
    """Replace lines `first` to `last` of a file, counted from 1. Empty content deletes them."""
    prepare = partial(edits.replace_lines, first=first, last=last, content=content)
    return await _edit(context, path, prepare, unseen=f"lines {first} to {last}")


@tool(effect=Effect.PRIVATE, family="memory")
async def open_folder(context: ToolContext, path: str) -> Action:
    """Ask the user to add a folder to the workspace, so that you can work in it."""
    if context.conversation.state.schedule:
        raise Problem("A scheduled run has only the folders that its schedule was given.")
    real = await context.resolve(path)
    if not await asyncio.to_thread(real.is_dir):
        raise Problem(f"{path} is not a folder.")

    async def add() -> str:
        state = context.conversation.state
        state.folders = tuple(dict.fromkeys((*state.folders, str(real))))
        return f"{real} is now part of the workspace."

    caution = "The agent could then read all of it, and change it under approved steps."
    return Action(
        Effect.PRIVATE,
        "Add a folder to the workspace",
        running(add),
        str(real),
        caution=caution,
        secret=holds_secrets(real),
    )


def page(
    text: str, start: int, count: int, column: int = 1, room: int = PAGE
) -> tuple[str, str, seen.Span]:
    """Some lines with a word on how to get the rest, a status for the card, and their span."""
    lines = text.removesuffix("\n").split("\n") if text else [""]
    first, skipped = max(start, 1) - 1, max(column, 1) - 1
    if first >= len(lines):
        raise Problem(f"There are only {counted(len(lines) * bool(text), 'line')}.")
    length, at = len(lines[first]), sum(map(len, lines[:first])) + first + skipped
    if skipped and skipped >= length:
        raise Problem(f"Line {first + 1:,} has only {counted(length, 'character')}.")
    if length - skipped > room:
        end = skipped + room
        status = f"characters {skipped + 1:,} to {end:,} of {length:,} in line {first + 1:,}"
        more = f"Use start_line={first + 1} and column={end + 1} for more."
        return f"{lines[first][skipped:end]}\n[These are {status}. {more}]", status, (at, at + room)
    last, size = first + 1, length - skipped
    while last < min(first + count, len(lines)) and (size := size + 1 + len(lines[last])) <= room:
        last += 1
    shown = "\n".join(lines[first:last])[skipped:]
    span = (at, at + len(shown) + 1)
    if last - first == len(lines) and not skipped:
        return shown, counted(len(lines) * bool(text), "line"), span
    status = f"lines {first + 1:,} to {last:,} of {len(lines):,}"
    more = f" Use start_line={last + 1} for more." if last < len(lines) else ""
    return f"{shown}\n[These are {status}.{more}]", status, span


async def _read(context: ToolContext, path: Path, details: bool = False) -> tuple[str, str]:
    """A file's text, and sentences on what may be missing from it."""

    def source() -> tuple[str, str] | None:
        if not path.is_file() or path.stat().st_size > LARGEST:
            return None
        with host.files.stable_file(path) as name:
            decoded = decode(Path(name).read_bytes(), path.name)
        return seen.as_read(decoded.text), decoded.doubt

    if path.suffix.lower() in SOURCES and (stored := await asyncio.to_thread(source)):
        return stored
    if details:
        return await context.library.read_details(path)
    document = await context.library.read(path)
    return document.text, document.unread


async def _has_seen(context: ToolContext, edit: edits.Edit) -> bool:
    planned = (Message("tool", seen=op.seen) for op in context.planned if isinstance(op, Write))
    messages = (*context.conversation.messages, *planned)
    return await asyncio.to_thread(seen.has_seen, edit, context.sent(), messages)


async def _check_seen(context: ToolContext, edit: edits.Edit, part: str) -> None:
    if await _has_seen(context, edit):
        return
    name = context.workspace.name(edit.path)
    if (await _read(context, edit.path))[0] != seen.as_read(edit.old_text):
        raise Problem(
            f"Nothing was written: {name} cannot be shown to you as it is stored, so you cannot "
            f"replace {part}. Change it with edit_file, or write a file of another name."
        )
    raise Problem(
        f"Nothing was written: {name} has text that you have not seen as it is now. Read {part} "
        "with read_file and then try again, keeping what should stay; or use edit_file."
    )


async def _edit(
    context: ToolContext, path: str, prepare: Callable[..., edits.Edit], unseen: str = ""
) -> Action:
    """`unseen` names what the edit replaces without quoting it, which the model must have seen."""
    real = await context.resolve(path)
    name = context.workspace.name(real)
    try:
        edit = await asyncio.to_thread(prepare, real, name=name, read=context.planned_content)
        if unseen:
            await _check_seen(context, edit, unseen)
    except Problem as problem:
        return context.refusing(real, problem)

    # To quote two places is not to know what lies between them.
    knows = not edit.scattered or await _has_seen(context, edit)
    known = await asyncio.to_thread(seen.written, edit) if knows else None

    async def write(_: Grant) -> Result:
        await to_the_end(edit.apply)
        said = "No change." if edit.after == edit.before else f"Saved {name}."
        return Result(said, output="", seen=known)

    action = context.writing(real, "Create" if edit.before is None else "Edit", write)
    links = f" and its {counted(edit.links, 'hard link')}" if edit.links else ""
    change = Change("created" if edit.before is None else "modified", name, diff=edit.diff)
    changes = () if edit.after == edit.before else (change,)
    action = replace(action, operations=(Write(real, edit.before, edit.after, known),))
    return replace(action, title=action.title + links, diff=edit.diff, changes=changes)
