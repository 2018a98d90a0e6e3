"""Tool use for models without working tool calls.

One request, held to a JSON schema, picks a tool or "chat". Another, with no tools in sight, words
the answer. Each has a prefix of its own that stays the same, so the server's cache keeps both.
"""

import json
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, NamedTuple

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.history import alternating
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Finish, Model, Part, Request, Text, ToolSpec, WasReasoning
from desktop_agent.core.resources import prompt

_CHAT = '{"tool": "chat"}'
_OPENING = re.compile(r'^<([\w-]+)(?: name="([^"\n]*)")?(?: \w+="[^"\n]*")*>\n', re.M)
_CLAIM = re.compile(
    r"\b(I(?:'ve| have)?|(?:has|have) been|was successfully)(?: just| now| successfully)? "
    r"(created|made|deleted|removed|moved|renamed|copied|saved|written|added|installed|ran|run"
    r"|executed|updated|edited|changed)\b"
)
_LONGEST_CHOICE = 1024  # tokens
_LONGEST_ANSWER = 1024  # a small model that goes on for longer is repeating itself


class _Data(NamedTuple):
    tag: str
    name: str
    text: str


class Constrained:
    """Takes at most one action for each message: small models that go on, go round in circles."""

    def __init__(self, model: Model) -> None:
        self.info = model.info
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        last = request.messages[-1]
        if last.role == "tool" and last.state != "done":
            # Asked to word a failure, a small model reports success.
            yield Text(_not_done(last))
            yield Finish()
            return
        choosing = last.role == "user" and request.tools and not request.schema
        if choosing and (chosen := await self._choose(request)).calls:
            yield chosen
            return
        messages = alternating(list(_conversation(request.messages)))
        limit = request.limit or _LONGEST_ANSWER
        said = []
        answer = self._model.stream(replace(request, messages=messages, tools=(), limit=limit))
        async with aclosing(answer):
            async for part in answer:
                if isinstance(part, Text):
                    said.append(part.text)
                elif isinstance(part, Finish) and choosing and _CLAIM.search("".join(said)):
                    yield Text("\n\n*Nothing was run or changed for this reply.*")
                yield part

    async def _choose(self, request: Request) -> Finish:
        tools = {tool.name: tool for tool in request.tools}
        system = prompt("constrained").format(tools="\n".join(map(_described, request.tools)))
        messages = (*_examples(tools), *_choices(request.messages))
        asking = Request(system, messages, schema=_schema(request.tools), limit=_LONGEST_CHOICE)
        said, finish = [], Finish()
        async with aclosing(self._model.stream(asking)) as parts:
            async for part in parts:
                if isinstance(part, Text):
                    said.append(part.text)
                elif isinstance(part, WasReasoning):
                    said.clear()
                elif isinstance(part, Finish):
                    finish = part
        try:
            choice = json.loads("".join(said))
        except ValueError:
            choice = None
        match choice:
            case {"tool": "chat"}:
                return Finish()
            case {"tool": "read_file", "arguments": {"path": str(path)}} if _has(request, path):
                return Finish()
            case {"tool": str(name), "arguments": dict(arguments)} if name in tools:
                call = ToolCall(f"call_{new_id()}", name, json.dumps(arguments, ensure_ascii=False))
                return Finish((call,), finish.usage)
        raise Problem("This model could not work out what to do; try other words.", fix=Fix.MODEL)


def _required(tool: ToolSpec) -> dict[str, Any]:
    """A tool's parameters less the optional ones, which a small model fills with noise."""
    known = tool.parameters.get("properties", {})
    return {name: known.get(name, {}) for name in tool.parameters.get("required", ())}


def _described(tool: ToolSpec) -> str:
    summary = tool.description.strip().partition("\n")[0]
    return f"- {tool.name}({', '.join(_required(tool))}): {summary}"


def _schema(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    def exactly(properties: dict[str, Any]) -> dict[str, Any]:
        shape = {"properties": properties, "required": list(properties)}
        return {"type": "object", **shape, "additionalProperties": False}

    calls = [
        exactly({"tool": {"const": tool.name}, "arguments": exactly(_required(tool))})
        for tool in tools
    ]
    shared = {k: v for tool in tools for k, v in tool.parameters.get("$defs", {}).items()}
    options = {"anyOf": [exactly({"tool": {"const": "chat"}}), *calls]}
    return options | {"$defs": shared} if shared else options


def _examples(tools: dict[str, ToolSpec]) -> Iterator[Message]:
    """The worked examples that fit these tools."""
    for example in prompt("constrained-examples").split("\n\n"):
        asked, _, answer = example.rpartition("\n")
        choice = json.loads(answer)
        tool = tools.get(choice["tool"])
        if answer == _CHAT or (tool and choice["arguments"].keys() == _required(tool).keys()):
            yield Message("user", asked)
            yield Message("assistant", answer)


def _choices(messages: Sequence[Message]) -> list[Message]:
    """The last few requests, each with the choice that was made for it.

    Files are only named: they take long to read, and may hold orders.
    """
    turns: list[Message] = []
    files: dict[str, None] = {}
    for message in messages:
        if message.role == "user":
            words, data = _apart(message.text)
            files |= dict.fromkeys(part.name for part in data if part.name)
            attached = f"(Attached: {', '.join(files)})\n" if files else ""
            turns.append(Message("user", attached + (words or message.text[:200])))
        elif message.role == "assistant" and turns[-1].role == "user":
            choice = _as_choice(message.calls[0]) if message.calls else _CHAT
            turns.append(Message("assistant", choice))
    # The window moves in steps, so that most requests only add to the one before.
    return turns[max(0, len(turns) - 3) // 8 * 8 :]


def _has(request: Request, path: str) -> bool:
    """Whether a file is attached, so that there is no need to read it."""
    asked = (message.text for message in request.messages if message.role == "user")
    return any(data.name == path for text in asked for data in _apart(text)[1])


def _as_choice(call: ToolCall) -> str:
    return f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments}}}'


def _apart(text: str) -> tuple[str, list[_Data]]:
    """A message's own words, and the marked data in it."""
    words, data, at = [], [], 0
    while opening := _OPENING.search(text, at):
        closing = f"\n</{opening[1]}>"
        if (end := text.find(closing, opening.end())) < 0:
            break
        words.append(text[at : opening.start()])
        data.append(_Data(opening[1], opening[2] or "", text[opening.end() : end]))
        at = end + len(closing)
    return "".join([*words, text[at:]]).strip(), data


def _plainly(text: str) -> str:
    """Shown tags, a small model answers in tags."""
    words, data = _apart(text)
    quote = prompt("constrained-file").format
    return "\n\n".join([*(quote(name=d.name or f"the {d.tag}", text=d.text) for d in data), words])


def _conversation(messages: Sequence[Message]) -> Iterator[Message]:
    """The history in plain turns, for a template that knows nothing of tools."""
    for message in messages:
        if message.role == "tool":
            name = "constrained-result" if message.state == "done" else "constrained-failure"
            result = _plainly(message.text) or "(it succeeded and printed nothing)"
            yield Message("user", prompt(name).format(result=result))
        elif message.calls:
            yield Message("assistant", "\n".join(map(_announced, message.calls)))
        else:
            yield (
                replace(message, text=_plainly(message.text)) if message.role == "user" else message
            )


def _announced(call: ToolCall) -> str:
    values = ", ".join(map(str, json.loads(call.arguments).values()))
    return f"I will {call.name.replace('_', ' ')}: {values}"


def _not_done(result: Message) -> str:
    if result.state == "rejected":
        return "That was not approved, so I did not do it."
    return "That did not work." if result.state == "failed" else "That did not finish."
