"""How a choice of tool is written: {"name": its only argument, or an object of them}."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.resources import prompt
from desktop_agent.models.constrained.marked_data import split_marked

CHAT = '{"chat": true}'
# These are taught by the last examples alone, once there is a step to take back. All before that
# stays the same, and so stays cached.
REVERTING = ("undo", "redo")


def system_prompt(tools: Sequence[ToolSpec]) -> str:
    def described(tool: ToolSpec) -> str:
        summary = tool.description.strip().partition("\n")[0]
        return f"- {tool.name}({', '.join(_required(tool))}): {summary}"

    listed = (described(tool) for tool in tools if tool.name not in REVERTING)
    return prompt("constrained").format(tools="\n".join(listed))


def schema(tools: Sequence[ToolSpec], *, chat: bool) -> dict[str, Any]:
    """Build the JSON schema of a choice among these tools, and of `chat` if that is allowed."""

    def takes(tool: ToolSpec) -> Any:
        required = _required(tool)
        return next(iter(required.values())) if len(required) == 1 else _object_schema(required)

    calls = [_object_schema({tool.name: takes(tool)}) for tool in tools]
    shared = {k: v for tool in tools for k, v in tool.parameters.get("$defs", {}).items()}
    options = {"anyOf": [_object_schema({"chat": {"const": True}}), *calls] if chat else calls}
    return options | {"$defs": shared} if shared else options


def _object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    shape = {"properties": properties, "required": list(properties)}
    return {"type": "object", **shape, "additionalProperties": False}


def arguments(tool: ToolSpec, given: object) -> dict[str, Any] | None:
    """Return a choice's arguments by name, or None if they do not fit the tool."""
    names = _required(tool).keys()
    if len(names) == 1:
        return dict.fromkeys(names, given)
    return given if isinstance(given, dict) and given.keys() == names else None


def examples(tools: Mapping[str, ToolSpec]) -> Iterator[Message]:
    """The worked examples that fit these tools."""
    for example in prompt("constrained-examples").split("\n\n"):
        asked, _, answer = example.rpartition("\n")
        ((name, given),) = json.loads(answer).items()
        if answer == CHAT or (name in tools and arguments(tools[name], given) is not None):
            yield Message("user", asked)
            yield Message("assistant", answer)


def recent_turns(messages: Sequence[Message]) -> list[Message]:
    """The last few requests, each with the first choice that was made for it.

    Files are only named: they take long to read, and may hold orders.
    """
    turns: list[Message] = []
    files: dict[str, None] = {}
    for message in messages:
        if message.role == "user":
            files |= dict.fromkeys(part.name for part in split_marked(message.text)[1] if part.name)
            attached = f"(Attached: {', '.join(files)})\n" if files else ""
            turns.append(Message("user", attached + (request_text(message) or message.text[:200])))
        elif message.role == "assistant" and turns[-1].role == "user":
            turns.append(
                Message("assistant", _as_choice(message.calls[0]) if message.calls else CHAT)
            )
    # The window moves in steps, so that most requests only add to the one before.
    return turns[max(0, len(turns) - 3) // 8 * 8 :]


def request_text(message: Message) -> str:
    """Return what a message asks for, less a task's framing, which would suggest `add_task`."""
    return split_marked(message.text)[0].removeprefix(prompt("task").format(task=""))


def _required(tool: ToolSpec) -> dict[str, Any]:
    """A tool's parameters less the optional ones, which a weak model fills with noise."""
    known = tool.parameters.get("properties", {})
    return {name: known.get(name, {}) for name in tool.parameters.get("required", ())}


def _as_choice(call: ToolCall) -> str:
    given = json.loads(call.arguments)
    short = next(iter(given.values())) if len(given) == 1 else given
    return json.dumps({call.name: short}, ensure_ascii=False)
