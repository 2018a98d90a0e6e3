"""Typed tools for a weak model, for the work that others do with a command."""

import asyncio
import os
import re
from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Literal

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted, size_text
from desktop_agent.core.toolbox import SIMPLE
from desktop_agent.core.tools import tool
from desktop_agent.tools import bulk
from desktop_agent.tools.context import ToolContext
from desktop_agent.workspace.bulk.filters import FOLDERS, Filter
from desktop_agent.workspace.bulk.kinds import is_folder, split_name
from desktop_agent.workspace.bulk.rules import Match, Rule, Verb

Show = Literal["all", "count", "largest", "smallest", "newest", "oldest"]
_MOST_LISTED = 30


@tool(effect=Effect.READ, family=SIMPLE)
async def find_files(context: ToolContext, which: Filter, show: Show = "all") -> Action:
    """Find or count files by name, kind, age and size."""
    root = await context.resolve(which.folder)

    def find() -> Result:
        text = _found(which.matches(root, projects=True), which, show, root)
        return Result(marked("files", text), output=text)

    return context.reading(root, "Look for files in", lambda: asyncio.to_thread(find))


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
        paths = await chosen(which, root)
    except Problem as problem:
        return context.refusing(root, problem)
    if to:  # what has arrived already stays where it is
        inside = os.path.join(target := await context.resolve(to), "")
        paths = [
            p for p in paths if root.is_relative_to(target) or not p.startswith(inside)
        ] or paths
    return await _proposed(context, root, [Rule(action, path, to or None) for path in paths])


@tool(effect=Effect.EDIT, family=SIMPLE)
async def rename_files(
    context: ToolContext, which: Filter, name: str = "{name}", old: str = "", new: str = ""
) -> Action:
    """Rename files. `name` may hold {name} and {n}; or `old` in each name becomes `new`."""
    root = await context.resolve(which.folder)
    try:
        paths = await chosen(which, root)
    except Problem as problem:
        return context.refusing(root, problem)
    rules = []
    for number, path in enumerate(paths, 1):
        folder, before = os.path.split(path)
        after = _renamed(before, name, number)
        if old:
            after = re.sub(re.escape(old), lambda _: new, after, flags=re.I)
        if "/" in after or not after.strip("."):
            raise Problem(f"{name if not old else new!r} does not give a file's name.")
        rules.append(Rule("move", path, os.path.join(folder, after)))
    return await _proposed(context, root, rules, "refuse")


async def chosen(which: Filter, root: Path) -> list[str]:
    """The paths of the files that fit, of which there must be some."""
    if not (found := await asyncio.to_thread(which.matches, root)):
        raise Problem(f"No file in {which.folder} fits {which}.")
    return [match.path for match in found]


async def _proposed(
    context: ToolContext, root: Path, rules: list[Rule], if_taken: str = "number"
) -> Action:
    action: Action = await bulk.manage_files(context, rules, if_taken)
    return replace(action, reads=(*action.reads, root))


def _renamed(before: str, template: str, number: int) -> str:
    """The extension stays, unless the template has one."""
    stem, extension = split_name(before)
    template = template.removesuffix(".{ext}").removesuffix("{ext}")
    after = template.replace("{n}", str(number)).replace("{name}", stem)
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
    if show not in ("all", "count"):
        return f"The {show} of {amount} in {place}:\n{_line(found[0])}"
    if show == "count":
        size = f", {_size(sum(m.status.st_size for m in found))} in all" * (which.files != FOLDERS)
        deeper = sum(os.path.dirname(match.path) != str(root) for match in found)
        return f"{amount} in {place}{size}." + f" {deeper:,} of them in subfolders." * bool(deeper)
    first = f", of which the first {_MOST_LISTED}" * (len(found) > _MOST_LISTED)
    return "\n".join((f"{amount} in {place}{first}:", *map(_line, found[:_MOST_LISTED])))


def _line(match: Match) -> str:
    path, status = _with_tilde(match.path).replace("\n", " "), match.status
    day = date.fromtimestamp(max(status.st_mtime, 0))
    return f"{path}/\t{day}" if is_folder(status) else f"{path}\t{_size(status.st_size)}, {day}"


def _size(size: int) -> str:
    return size_text(size) if size >= 1e6 else f"{-(-size // 1000)} kB"


def _with_tilde(path: str) -> str:
    home, real = Path.home().resolve(), Path(path)
    return (Path("~", real.relative_to(home)) if real.is_relative_to(home) else real).as_posix()
