"""Tool use for models without working tool calls.

One request, held to a JSON schema, picks a tool or "chat". Another, with no tools in sight, words
the answer. Each has a prefix of its own that stays the same, so the server's cache keeps both.
"""

import json
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Finish, Model, Part, Request, Text, ToolSpec, WasReasoning
from desktop_agent.core.resources import prompt

_CHAT = '{"tool": "chat"}'
_MARKED = re.compile(r'^<([\w-]+)((?: \w+="[^"\n]*")*)>\n', re.M)
_CLAIM = re.compile(
    r"\b(I(?:'ve| have)?|(?:has|have) been|was|were)(?: just| now| successfully)? "
    r"(created|made|deleted|removed|moved|renamed|copied|saved|written|added|installed|ran|run"
    r"|executed|updated|edited|changed)\b"
)
_LONGEST_CHOICE = 1024  # tokens
_LONGEST_ANSWER = 1024  # a small model that goes on for longer is repeating itself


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
        messages = tuple(_conversation(request.messages))
        limit = request.limit or _LONGEST_ANSWER
        said = []
        answer = self._model.stream(replace(request, messages=messages, tools=(), limit=limit))
        async with aclosing(answer):
            async for part in answer:
                if isinstance(part, Text):
                    said.append(part.text)
                elif isinstance(part, Finish) and choosing and _claims("".join(said), last):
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


def _choices(messages: Sequence[Message]) -> Iterator[Message]:
    """The last few requests, each with the choice that was made for it."""
    starts = [at for at, message in enumerate(messages) if message.role == "user"]
    # The window moves in steps, so that most requests only add to the one before.
    for at in starts[max(0, (len(starts) - 2) // 4 * 4) : -1]:
        if (reply := messages[at + 1]).role == "assistant":
            yield Message("user", _request(messages[at].text))
            yield Message("assistant", _as_choice(reply.calls[0]) if reply.calls else _CHAT)
    yield Message("user", _request(messages[-1].text))


def _as_choice(call: ToolCall) -> str:
    return f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments}}}'


def _request(text: str) -> str:
    """A message with its files by name only: they take long to read, and may hold orders."""
    words, names, at = [], [], 0
    while (opening := _MARKED.search(text, at)) and (
        end := text.find(closing := f"\n</{opening[1]}>", opening.end() - 1)
    ) >= 0:
        words.append(text[at : opening.start()])
        names += re.findall(r' name="([^"]*)"', opening[2])
        at = end + len(closing)
    asked = "".join([*words, text[at:]]).strip()
    return f"(Attached: {', '.join(names)})\n{asked}" if names else asked or text[:200]


def _conversation(messages: Sequence[Message]) -> Iterator[Message]:
    """The history in plain turns, for a template that knows nothing of tools."""
    for message in messages:
        if message.role == "tool":
            assert message.call
            name = "constrained-result" if message.state == "done" else "constrained-failure"
            yield Message("user", prompt(name).format(result=message.text))
        elif message.calls:
            yield Message("assistant", "\n".join(map(_announced, message.calls)))
        else:
            yield message


def _announced(call: ToolCall) -> str:
    values = ", ".join(map(str, json.loads(call.arguments).values()))
    return f"I will {call.name.replace('_', ' ')}: {values}"


def _not_done(result: Message) -> str:
    if result.state == "rejected":
        return "That was not approved, so I did not do it."
    return "That did not work." if result.state == "failed" else "That did not finish."


def _claims(answer: str, asked: Message) -> bool:
    """Whether an answer tells of work done, other than in the words of what it was given."""
    return any(
        claim[1].startswith("I") or (claim[2] not in asked.text and "?" not in asked.text[-200:])
        for claim in _CLAIM.finditer(answer)
    )
