"""Typed tools for a weak model, for the work that others do with a command."""

import asyncio
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted, size_text, visible
from desktop_agent.core.toolbox import SIMPLE
from desktop_agent.core.tools import tool
from desktop_agent.tools import bulk
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace import archives
from desktop_agent.workspace.bulk.duplicates import identical
from desktop_agent.workspace.bulk.filters import Filter
from desktop_agent.workspace.bulk.kinds import is_folder, split_name
from desktop_agent.workspace.bulk.rules import Match, Rule, Verb, day_of

Show = Literal["all", "count", "total size", "largest", "smallest", "newest", "oldest"]
_MOST_LISTED, _MOST_RANKED = 30, 5


@tool(effect=Effect.READ, family=SIMPLE)
async def find_files(context: ToolContext, which: Filter, show: Show = "all") -> Action:
    """Find or count files by name, kind, age and size."""
    root = await context.resolve(which.folder)

    def find() -> Result:
        found = replace(which, duplicates=False).matches(root, projects=True)
        text = _duplicates(found, root) if which.duplicates else _found(found, which, show, root)
        return Result(marked("files", text), output=text)

    return context.reading(root, "Look for files in", lambda: asyncio.to_thread(find))


@tool(effect=Effect.READ, family=SIMPLE)
async def list_archive(context: ToolContext, path: str) -> Action:
    """List the files in a ZIP or tar archive."""
    real = await context.resolve(path)

    def listing() -> Result:
        with archives.members(real) as (members, _):
            lines = [f"{visible(m.name)}\t{_size(m.size)}" for m in members if not m.folder]
        text = _listing(f"{counted(len(lines), 'file')} in {real.name}", lines)
        return Result(marked("files", text), output=text)

    return context.reading(real, "Look into", lambda: asyncio.to_thread(listing))


@tool(effect=Effect.READ, family=SIMPLE)
async def count_text(
    context: ToolContext,
    path: str,
    unit: Literal["lines", "words", "characters", "pages"],
    containing: str = "",
) -> Action:
    """Count a file's lines, words, characters or pages."""
    real = await context.resolve(path)

    async def count() -> str:
        document = await context.memory.unlocking(real, lambda: context.library.read(real))
        found = await asyncio.to_thread(_count, document.text, unit, containing)
        return f"{real.name} has {found}. {document.unread}".strip()

    return context.reading(real, "Count in", count)


@tool(effect=Effect.EDIT, family=SIMPLE)
async def organise_files(context: ToolContext, action: Verb, which: Filter, to: str = "") -> Action:
    """Move, copy or delete the files that fit a filter."""
    root = await context.resolve(which.folder)
    try:
        paths = [match.path for match in await chosen(which, root)]
    except Problem as problem:
        return context.refusing(root, problem)
    paths = [path for path in paths if Path(path) not in context.workspace.folders] or paths
    if to:  # what has arrived already stays where it is
        inside = os.path.join(target := await context.resolve(to), "")
        paths = [
            p for p in paths if root.is_relative_to(target) or not p.startswith(inside)
        ] or paths
    return await _proposed(context, root, [Rule(action, path, to or None) for path in paths])


@tool(effect=Effect.EDIT, family=SIMPLE)
async def rename_files(
    context: ToolContext,
    which: Filter,
    name: str = "{name}",
    old: str = "",
    new: str = "",
    letters: Literal["", "lower", "upper"] = "",
) -> Action:
    """Rename files. `name` may hold {name}, {n} and {date}; or `old` in each becomes `new`."""
    root = await context.resolve(which.folder)
    try:
        found = await chosen(which, root)
    except Problem as problem:
        return context.refusing(root, problem)
    rules = []
    for number, match in enumerate(found, 1):
        folder, before = os.path.split(match.path)
        after = _renamed(before, name, number, match.status)
        if old:
            after = re.sub(re.escape(old), lambda _: new, after, flags=re.I)
        stem, extension = split_name(after.lower() if letters == "lower" else after)
        after = (stem.upper() if letters == "upper" else stem).strip() + extension
        if "/" in after or after[:1] in ".":
            raise Problem(f"That would leave {before} without a proper name.")
        rules.append(Rule("move", match.path, os.path.join(folder, after)))
    return await _proposed(context, root, rules, "refuse")


async def chosen(which: Filter, root: Path) -> list[Match]:
    """The files that fit, of which there must be some."""
    if not (found := await asyncio.to_thread(which.matches, root)):
        raise Problem(f"No file in {which.folder} fits {which}.")
    return found


async def _proposed(
    context: ToolContext, root: Path, rules: list[Rule], if_taken: str = "number"
) -> Action:
    action: Action = await bulk.manage_files(context, rules, if_taken)
    return replace(action, reads=(*action.reads, root))


def _renamed(before: str, template: str, number: int, status: os.stat_result) -> str:
    """The extension stays, unless the template has one."""
    stem, extension = split_name(before)
    template = template.removesuffix(".{ext}").removesuffix("{ext}")
    values = {"{n}": str(number), "{name}": stem, "{date}": str(day_of(status))}
    after = re.sub(r"\{\w+\}", lambda field: values.get(field[0], field[0]), template)
    return after if re.search(r"\.[A-Za-z]\w{0,4}\Z", template) else after + extension


def _count(text: str, unit: str, containing: str) -> str:
    label = re.compile(r"^\[(?:page|slide) (\d+)\]\n", re.M)
    if unit == "pages":
        if pages := label.findall(text):
            return counted(max(map(int, pages)), "page")
        return f"no fixed pages, and {_count(text, 'words', '')}"
    text, wanted = label.sub("", text), containing.casefold()
    if unit == "lines":
        lines = text.splitlines()
        if wanted:
            return (
                f"{counted(sum(wanted in x.casefold() for x in lines), 'line')} with {containing}"
            )
        empty = sum(not line.strip() for line in lines)
        return counted(len(lines) - empty, "line") + f" of text, and {empty:,} empty" * bool(empty)
    if wanted:
        return f"{containing} {counted(text.casefold().count(wanted), 'time')}"
    return counted(len(text.split() if unit == "words" else text), unit.removesuffix("s"))


def _found(found: list[Match], which: Filter, show: Show, root: Path) -> str:
    """A sentence, and then a line for each file."""
    place = _with_tilde(str(root)) + f" ({which})" * (str(which) != "*")
    if not found:
        return f"Nothing in {place}."
    if show in ("largest", "smallest"):
        found.sort(key=lambda match: match.status.st_size, reverse=show == "largest")
    elif show in ("newest", "oldest"):
        found.sort(key=lambda match: match.status.st_mtime, reverse=show == "newest")
    folders = Counter(is_folder(match.status) for match in found)
    nouns = {False: "file", True: "folder"}
    amount = " and ".join(
        counted(folders[key], noun) for key, noun in nouns.items() if folders[key]
    )
    if not folders[True]:
        place += f", {_size(sum(match.status.st_size for match in found))} in all"
    if show == "all":
        return _listing(f"{amount} in {place}", [*map(_line, found)])
    if show in ("count", "total size"):
        deeper = sum(os.path.dirname(match.path) != str(root) for match in found)
        return f"{amount} in {place}." + f" {deeper:,} of them in subfolders." * bool(deeper)
    most = _MOST_LISTED if which.over_mb else _MOST_RANKED
    return _listing(f"{amount} in {place}, {show} first", [*map(_line, found)], most)


def _duplicates(found: list[Match], root: Path) -> str:
    place, lines = _with_tilde(str(root)), list[str]()
    for original, *copies in identical(found):
        same = visible(os.path.relpath(original.path, root))
        lines += (f"{_line(copy)}, the same as {same}" for copy in copies)
    if not lines:
        return f"No duplicates among {counted(len(found), 'file')} in {place}."
    return _listing(f"{counted(len(lines), 'duplicate')} in {place}", lines)


def _listing(heading: str, lines: list[str], most: int = _MOST_LISTED) -> str:
    return "\n".join((heading + f"; the first {most}" * (len(lines) > most) + ":", *lines[:most]))


def _line(match: Match) -> str:
    path, status = _with_tilde(match.path).replace("\n", " "), match.status
    day = day_of(status)
    return f"{path}/\t{day}" if is_folder(status) else f"{path}\t{_size(status.st_size)}, {day}"


def _size(size: int) -> str:
    return size_text(size) if size >= 1e6 else f"{-(-size // 1000)} kB"


def _with_tilde(path: str) -> str:
    home, real = Path.home().resolve(), Path(path)
    return (Path("~", real.relative_to(home)) if real.is_relative_to(home) else real).as_posix()
