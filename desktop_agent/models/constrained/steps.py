"""The steps for one message: a checked choice, and then perhaps an edit or a query."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.mentions import Mentions
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Request
from desktop_agent.core.rehearsal import RealPaths
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained import choices, editing, forms, queries, rows
from desktop_agent.models.constrained.checks import UNASKED, Checker, confirmed
from desktop_agent.models.constrained.choices import Asker
from desktop_agent.models.constrained.forms import Paths
from desktop_agent.models.constrained.marked_data import split_marked
from desktop_agent.models.constrained.plans import (
    TO_EDIT,
    TO_EXTEND,
    Choice,
    Planner,
    Unusable,
    call,
    steps_of,
)

TRIES = 3
REVERTING = ("undo", "redo")
_MOST_EARLIER = 12  # paths


@dataclass(frozen=True)
class Step:
    """What comes next. With neither calls nor a refusal, it is the answer."""

    calls: Sequence[ToolCall] = ()
    refusal: str = ""  # why no plan will do
    kept: dict[str, Any] | None = None  # with the reply, for later steps and requests


async def first_step(asker: Asker, request: Request) -> Step:
    """Have the model choose, and choose again while its plan does not pass the checks."""
    wish, rehearser = choices.wish_of(request.messages[-1]), request.rehearser
    real = _with_memory(await rehearser.paths(wish) if rehearser else RealPaths(), request.messages)
    earlier = _earlier_paths(request.messages)
    paths, mentions = Paths.of(wish, real, earlier), Mentions(wish)
    planner = Planner(request.tools, paths, mentions)
    checker = Checker(asker, rehearser, wish, paths, mentions)
    names, asked = _names(request, paths, mentions), choices.with_paths(wish, real, earlier)
    asking, problems, tried = choices.choosing(request, asked), list[str](), list[str]()
    pattern = None  # the request's own, which a further try may not widen
    for _ in range(TRIES):
        choice = await asker.json(replace(asking, schema=forms.schema(names, request.tools, paths)))
        # It may say what is wanted, and then slip into another tool.
        meant = choices.form_for(choice.get(forms.INTENT))
        if meant in forms.FORMS and meant not in choice:
            if meant not in names:
                break
            choice = await asker.json(
                replace(asking, schema=forms.schema([meant], request.tools, paths))
            )
        choice = await confirmed(
            asker, wish, await _picked(asker, asking, request, planner, choice)
        )
        written = json.dumps(choice, ensure_ascii=False)
        try:
            calls = planner.calls(choice)
        except Unusable:
            told = "That is not one of the tools."
        else:
            name, given = steps_of(choice)[0]
            if pattern and not (isinstance(given, dict) and given.get("files") == pattern):
                break
            if not (told := await checker.problem(choice, calls)):
                kept = {"asked": asked, "choice": written, "paths": _paths_in(choice, paths)}
                return Step(calls, kept=kept | {"to": planner.table_to_save(given, calls)})
            problems.append(told)
            if told != UNASKED and checker.selects_as_asked(given):
                if not (pattern := given.get("files")):
                    break
                names = [name]
            elif told == UNASKED or written in tried:
                names = [each for each in names if each != name]
            if not (names := [each for each in names if each not in ("chat", *REVERTING)]):
                break
        tried.append(written)
        again = Message("user", prompt("constrained-again").format(problem=clip(told, 300)))
        asking = replace(asking, messages=(*asking.messages, Message("assistant", written), again))
    if not problems:
        raise Problem("This model could not work out what to do; try other words.", fix=Fix.MODEL)
    return Step(refusal=problems[0])


async def later_step(asker: Asker, request: Request, turn: Sequence[Message]) -> Step:
    """What follows the results so far. `turn` starts with the person's message.

    A file's text can bring about nothing but the edit or the query that was chosen before.
    """
    wish, last = choices.wish_of(turn[0]), turn[-1]
    match last:
        case Message(state="failed", call=ToolCall(name="write_file") as write, text=why) if (
            "with read_file" in why
            and len(turn) == 3
            and forms.has_form("edit_file", request.tools)
        ):  # the file is there already, and it has not seen it
            path = json.loads(write.arguments)["path"]
            return Step([call("read_file", {"path": path}, TO_EDIT)])
        case Message(state="done", call=ToolCall(id=id)) if id.startswith(TO_EDIT):
            return Step([await editing.edit(asker, wish, last)])
        case Message(state="done", call=ToolCall(id=id)) if id.startswith(TO_EXTEND):
            return Step([await rows.addition(asker, wish, last)])
        case Message(state="done" | "failed", call=ToolCall(name="query_table")):
            results = [message for message in turn if message.call]
            following = await queries.next_call(
                asker, wish, results, (turn[1].replay or {}).get("to")
            )
            return Step([following] if following else [])
    return Step()


async def _picked(
    asker: Asker, asking: Request, request: Request, planner: Planner, choice: Choice
) -> Choice:
    """A weak model takes all of Downloads, or one file, for some files. It is made to say which."""
    paths = planner.paths
    match steps_of(choice):
        case [("move" | "copy" | "delete" | "zip" as name, {"path": str(path)})] if folder := (
            path if path in paths.real.usual else planner.folder_of_alike(path)
        ):
            schema = forms.schema([name], request.tools, paths, among=folder)
            picked = await asker.json(replace(asking, schema=schema))
            some = picked.get(name)
            if isinstance(some, dict) and (some.get("files") != "*" or some.keys() & forms.LIMITS):
                return picked
    return choice


def _names(request: Request, paths: Paths, mentions: Mentions) -> list[str]:
    """The choices on offer. Left to chat about a file that it has not seen, it makes one up."""
    has_acted = any(message.role == "tool" for message in request.messages)
    names = [name for name in forms.offered(request.tools) if has_acted or name not in REVERTING]
    files = (p for p in paths.real.shown if p[-1] != "/" and "." in forms.name_of(p))
    spelt = any(mentions.spells(forms.name_of(p)) and p not in paths.real.attached for p in files)
    return names if spelt and "read_file" in names else [*names, "chat"]


def _with_memory(real: RealPaths, messages: Sequence[Message]) -> RealPaths:
    """Pages and piped text are attached too, though they have no path."""
    data = (each for m in messages if m.role == "user" for each in split_marked(m.text)[1])
    known = {"", *map(forms.name_of, real.attached)}
    names = dict.fromkeys(d.name for d in data if d.tag == "file" and d.name not in known)
    return replace(real, attached=(*real.attached, *names))


def _paths_in(choice: object, paths: Paths) -> list[str]:
    if isinstance(choice, dict):
        return [path for value in choice.values() for path in _paths_in(value, paths)]
    return [choice] if isinstance(choice, str) and choice in (*paths.files, *paths.folders) else []


def _earlier_paths(messages: Sequence[Message]) -> list[str]:
    """What "it" can mean: the files that the last request made or found, or else chose."""
    found: list[str] = []
    for message in reversed(messages[:-1]):
        if message.role == "user":
            break
        if card := message.card:
            changes = [c for c in card.changes if c.kind != "deleted" and not card.undone]
            found += (change.path + "/" * change.folder for change in changes)
            if message.call and message.call.name == "find_files":
                found += (line.partition("\t")[0] for line in card.output.split("\n")[1:])
        found = found or [*(message.replay or {}).get("paths", ())]
    return list(dict.fromkeys(found))[:_MOST_EARLIER]
