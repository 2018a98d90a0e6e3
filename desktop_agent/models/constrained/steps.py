"""The steps for one message: a choice of tool, then perhaps an edit or another try."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from desktop_agent.core.compaction import complete
from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.masks import holds_mask
from desktop_agent.core.messages import Message, ToolCall, Usage, new_id
from desktop_agent.core.model import Finish, Model, Request, ToolSpec
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained import choices
from desktop_agent.models.constrained.marked_data import split_marked
from desktop_agent.models.constrained.questions import FILE_NAME, is_about_files, is_question

LONGEST_REWRITE = 2000  # characters; of a longer file, a weak model loses parts
_LONGEST_CHOICE = 1024  # tokens
_TO_EDIT = "edit"  # starts the id of a read that an edit is to follow
_IMPLIES_A_FILE = re.compile(r"\b(script|page|app|program|it)\b")
_CREATING = re.compile(r"\b(create|write|make|build|save|generate|new)\b", re.I)
_NEW_FOLDER = re.compile(r"\b(create|make)( a| the)?( new)? (folder|directory)\b", re.I)
_REPLACE_ONE = re.compile(r"\breplace\b(?! (every|all|each)\b)", re.I)
# JSON has no \; so a model that is held to it ends find's -exec with whatever may follow a \.
_BROKEN_EXEC = re.compile(r"""(-exec .*\{\}) (?:\\+[\n;]?|"(?=\s|$))""")
_RUN = re.compile(r"(please )?(run|execute)\b", re.I)
_BLOCK = re.compile(r"^```[^\n]*\n(.+?)\n```", re.M | re.S)
_NOT_TEXT = re.compile(r"\.(pdf|docx|xlsx|pptx|zip|tar|gz|jpe?g|png|mp[34])$")
_NAMES_LOCAL_FILES = re.compile(
    r"\b(this|my|current) (folder|directory|project|computer|machine|disk|files|notes)\b"
    r"|\w\.(txt|md|csv|json|log|ini|ya?ml|toml|py|sh|html|pdf|docx|xlsx|jpe?g|png|zip)\b"
)


async def next_step(model: Model, request: Request, results: Sequence[Message]) -> Finish | None:
    """Return the next call, given this turn's results so far, or None if it is time to answer."""
    if not any(message.role == "tool" for message in request.messages[: -len(results) or None]):
        tools = tuple(tool for tool in request.tools if tool.name not in choices.REVERTING)
        request = replace(request, tools=tools)
    match results:
        case []:
            return await _first_step(model, request)
        case [Message(state="failed", call=ToolCall(name="write_file") as write, text=why)] if (
            "with read_file" in why and any(tool.name == "read_file" for tool in request.tools)
        ):  # the file is there already, and it has not seen it
            path = json.loads(write.arguments)["path"]
            return _call("read_file", {"path": path}, Usage(cost=0), _TO_EDIT)
        case [*_, Message(state="done", call=ToolCall(id=id)) as read] if id.startswith(_TO_EDIT):
            return await _rewrite(model, request, read)
        case [Message(state="failed", call=ToolCall(name="run_command")) as failure]:
            return await _retry_command(model, request, failure)
    return None


async def _first_step(model: Model, request: Request) -> Finish | None:
    tools = {tool.name: tool for tool in request.tools}
    wanted = choices.request_text(request.messages[-1])
    sent = [data for m in request.messages if m.role == "user" for data in split_marked(m.text)[1]]
    if is_question(wanted) and is_about_files(wanted, sent):
        return None
    attached = {data.name for data in sent if data.name}
    # Left to chat about a file that it has not seen, it makes one up; and so with a command.
    needs_a_step = _RUN.match(wanted) or (_NAMES_LOCAL_FILES.search(wanted) and not attached)
    chat = not (needs_a_step and "run_command" in tools)
    schema = choices.schema(_suitable_tools(request.tools, wanted), chat=chat)
    choice, usage = await _choose(model, request, schema)
    match choice:
        case {"chat": True}:
            return None
        case {"read_file": str(path)} if path in attached:
            return None
        case _ if is_question(wanted) and any(name in str(choice) for name in attached):
            return None  # it would look into a file that it has
        case {"edit_file": {"path": str(path), "old": str(old), "new": str(new)}} if (
            "read_file" in tools and not _is_literal_replacement(old, new, wanted)
        ):  # it is guessing at what the file says
            return _call("read_file", {"path": path}, usage, _TO_EDIT)
    for name, given in choice.items():
        if name in tools and (arguments := choices.arguments(tools[name], given)) is not None:
            return _call(name, arguments, usage)
    raise _no_usable_choice()


def _is_literal_replacement(old: str, new: str, wanted: str) -> bool:
    """Whether the request names both texts. Told to set a port to 80, it would replace "port"."""
    return bool(_REPLACE_ONE.search(wanted) and old) and old in wanted and new in wanted


def _suitable_tools(tools: Sequence[ToolSpec], wanted: str) -> list[ToolSpec]:
    """Leave out file tools unless one file is meant: the model would use them on folders too."""
    names = set(FILE_NAME.findall(wanted))
    if not any(tool.name == "run_command" for tool in tools):
        return list(tools)
    unfit = set()
    if (
        len(names) > 1
        or _NEW_FOLDER.search(wanted)
        or not (names or _IMPLIES_A_FILE.search(wanted))
    ):
        unfit = {"read_file", "write_file", "edit_file"}
    elif any(map(_NOT_TEXT.search, names)):
        unfit = {"write_file", "edit_file"}
    elif not _CREATING.search(wanted):  # asked to add a line, it writes that line alone
        unfit = {"write_file"}
    return [tool for tool in tools if tool.name not in unfit]


async def _retry_command(model: Model, request: Request, failure: Message) -> Finish | None:
    """Ask for one more command, if the failure has said what was wrong."""
    shell = [tool for tool in request.tools if tool.name == "run_command"]
    card = failure.card
    if not (shell and card and card.status.startswith("exit") and card.output.strip()):
        return None
    error = failure.text if holds_mask(failure.text) else card.output.strip()
    told = Message("user", prompt("constrained-again").format(error=clip(error, 300)))
    choice, usage = await _choose(model, request, choices.schema(shell, chat=False), told)
    command = choice.get("run_command")
    if not command or command == card.command:
        return None
    return _call("run_command", {"command": command}, usage)


async def _rewrite(model: Model, request: Request, read: Message) -> Finish | None:
    """Ask for an edit of the file that was read. Its text can bring about no other call."""
    assert read.call
    path = json.loads(read.call.arguments)["path"]
    old = next((data.text for data in split_marked(read.text)[1]), None)
    if not old or len(old) > LONGEST_REWRITE or "```" in old:
        raise Problem(
            f"This model cannot rewrite {path}; say which text to replace, and with what.",
            fix=Fix.MODEL,
        )
    wanted = choices.request_text(next(m for m in reversed(request.messages) if m.role == "user"))
    asked = Message("user", prompt("constrained-edit").format(path=path, text=old, wish=wanted))
    # Not as JSON, in which it garbles quotes.
    answer, usage = await complete(model, Request("", (asked,), limit=_LONGEST_CHOICE))
    if not (blocks := _BLOCK.findall(answer)):
        raise _no_usable_choice()
    new = next((block for block in blocks if block != old), old)  # it may first quote the old
    # An edit, not a write: it keeps the line ends, and fails if the file has changed meanwhile.
    return _call("edit_file", {"path": path, "old": old, "new": new}, usage)


async def _choose(
    model: Model, request: Request, schema: dict[str, Any], *more: Message
) -> tuple[dict[str, Any], Usage]:
    """Ask the model for a choice that fits `schema`."""
    examples = choices.examples({tool.name: tool for tool in request.tools})
    messages = (*examples, *choices.recent_turns(request.messages), *more)
    system = choices.system_prompt(request.tools)
    asking = Request(system, messages, schema=schema, limit=_LONGEST_CHOICE)
    text, usage = await complete(model, asking)
    try:
        answer = json.loads(text)
    except ValueError:
        raise _no_usable_choice() from None
    if not isinstance(answer, dict):
        raise _no_usable_choice()
    if isinstance(command := answer.get("run_command"), str):
        answer["run_command"] = _BROKEN_EXEC.sub(r"\1 \\;", command)
    return answer, usage


def _call(name: str, arguments: dict[str, Any], usage: Usage, kind: str = "call") -> Finish:
    call = ToolCall(f"{kind}_{new_id()}", name, json.dumps(arguments, ensure_ascii=False))
    return Finish((call,), usage)


def _no_usable_choice() -> Problem:
    return Problem("This model could not work out what to do; try other words.", fix=Fix.MODEL)
