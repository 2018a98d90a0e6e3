"""Where a link in a reply leads: to which file, and to which place in it."""

import asyncio
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from desktop_agent.app import change_wording
from desktop_agent.core.documents import format_of
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import working_folder
from desktop_agent.core.messages import Message
from desktop_agent.core.text import clip, visible
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Workspace
from desktop_agent.memory.files import Location

if TYPE_CHECKING:
    from desktop_agent.app.chat import Chat

# Besides our own scheme, models write those that they know from elsewhere.
_OF_FILE = re.compile(r"memory:|sandbox:|attachment:|file:(//(localhost)?(?=/))?", re.I)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+-]+:", re.I)
_LINE = re.compile(r"(?::|#L)(\d{1,9})(?:[-:]L?\d+)?$")  # main.py:9, main.py#L9-L12
_LABEL = re.compile(r"\[(?:(?:page|slide) (\d+)\b.*|(?:hidden )?sheet (.*))\]$")
# What a reader adds to a document's words: marks of headings and lists, addresses and remarks.
_NOTATION = re.compile(r"^\s*(#+ )?(- |\S{1,8}[.)] )?|\]\(\S*\)|\[[^]]*\](?!\()")
_WORD = re.compile(r"[^\W_]+")
_QUOTED_WORDS = 12


def file_name(link: str) -> str:
    """The name or path in a link to a file; nothing for any other link."""
    target = _LINE.sub("", link).partition("#")[0]
    if scheme := _OF_FILE.match(target):
        target = target[scheme.end() :]
    elif _OTHER_SCHEME.match(target):
        return ""
    return re.sub(r"^/(?=[A-Za-z]:[/\\])", "", unquote(target)).replace("\0", "")


def not_found(name: str) -> Problem:
    where = "which is not among this conversation's files"
    return Problem(f"That link leads to {visible(clip(name, 200))}, {where}.")


async def locate(chat: "Chat", link: str) -> Location | None:
    """Find a link's file in memory, in the workspace, or among those that were made or read."""
    if not (name := file_name(link)):
        return None
    line = _LINE.search(link)
    fragment = f"line={line[1]}" if line else link.partition("#")[2]
    if known := chat.memory.locate(f"memory:{quote(name)}#{fragment}"):
        return known
    conversation = chat.conversation
    used = _used_files(list(conversation.messages), list(chat.requests), conversation.workspace)
    starts = (conversation.workspace.root, working_folder(conversation))
    path = await asyncio.to_thread(_find, name, starts, conversation.workspace, used)
    return Location.at(str(path), fragment) if path else None


def on_pages(text: str, location: Location) -> Location:
    """A line of a document's text as the page, words or cell at which a viewer shows it."""
    *before, rest = text.split("\n", max((location.line or 1) - 1, 0))
    line = next((line for line in rest.split("\n", 20) if _words(line)), "")
    above = [*before, rest.partition("\n")[0]]
    label = next(filter(None, map(_LABEL.match, reversed(above))), None)
    if format_of(location.source) == "workbook":
        row = re.match(r"(\d+): ", line)
        sheet = label[2] or "" if label else ""
        return replace(location, sheet=sheet, cell=f"A{row[1]}" if row else "")
    words = " ".join(_words(line)[:_QUOTED_WORDS])
    if label and label[1]:
        return replace(location, page=int(label[1]), words=words)
    earlier = "".join(word for each in before for word in _words(each))
    skip = earlier.casefold().count(words.replace(" ", "").casefold())
    return replace(location, words=words, skip=skip)


def offset_of(text: str, location: Location) -> int:
    """Where a place is in the text of its file; at the start if it is not found."""
    if location.line:
        return len(text) - len(text.split("\n", location.line - 1)[-1])
    row = re.search(r"\d+", location.cell)
    steps = (
        location.page and rf"^\[(?:page|slide) {location.page}\]$",
        location.sheet and rf"^\[(?:hidden )?sheet {re.escape(location.sheet)}\]$",
        row and rf"^{row[0]}: ",
        r"[\W_]*".join(_WORD.findall(location.words)),
    )
    offset = 0
    for step in steps:
        if step and (found := re.compile(step, re.M | re.I).search(text, offset)):
            offset = found.start()
    return offset


def _words(line: str) -> list[str]:
    return _WORD.findall(_NOTATION.sub(" ", line))


def _find(
    name: str, starts: Iterable[Path], workspace: Workspace, used: Iterable[Path]
) -> Path | None:
    """No other path is so much as looked at: one on a network would tell its server."""
    known = dict.fromkeys(Path(os.path.normpath(path)) for path in used)
    named = (Path(os.path.normpath(start / os.path.expanduser(name))) for start in starts)
    exact = [path for path in named if workspace.holds(path) or path in known]
    alike = [path for path in known if path.name == Path(name).name]
    # A name with a folder of its own means no file in another folder, unless that is made up.
    if not name.startswith("/mnt/data/"):
        alike = [path for path in alike if path.as_posix().endswith(f"/{name}")]
    return next(filter(os.path.isfile, (*exact, *alike)), None)


def _used_files(
    messages: Sequence[Message], requests: Sequence[RequestCard], workspace: Workspace
) -> Iterator[Path]:
    """The files that were made, and then those that tools were allowed to use; the latest first."""
    for card in reversed(requests):
        yield from (Path(change_wording.root(card), change.path) for change in card.changes)
    for message in reversed(messages):
        if message.call and message.card and message.state == "done":
            names = [change.path for change in message.card.changes]
            with suppress(ValueError, RecursionError):
                names += _paths_in(json.loads(message.call.arguments))
            yield from (workspace.root / os.path.expanduser(n) for n in names if "\0" not in n)


def _paths_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield from (path for name, inner in value.items() for path in _paths_in(inner, name))
    elif isinstance(value, list):
        yield from (path for inner in value for path in _paths_in(inner, key))
    elif isinstance(value, str) and key in ("path", "paths"):
        yield value
