"""Helpers that put messages, tools and calls into a form that any server accepts."""

import asyncio
import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path
from typing import Any

from desktop_agent.core.history import alternating
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import ModelInfo, Request, ToolSpec
from desktop_agent.core.resources import prompt

# The server's limit counts reasoning too, which would leave nothing for a short answer.
REASONING_ALLOWANCE = 4000
_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_INVALID_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MOST_REFERENCES = 50


class CallIds:
    """Gives calls ids that any server accepts, where another repeated them or made odd ones."""

    def __init__(self) -> None:
        self._used: set[str] = set()
        self._open: dict[str, list[str]] = {}

    def of_call(self, call: ToolCall, signed: bool = False) -> str:
        """Return the id to send. A `signed` call keeps an odd id, since its signature covers it."""
        sent, number = call.id, len(self._used)
        while sent in self._used or not (signed or _VALID_ID.fullmatch(sent)):
            sent, number = f"call{number:05}", number + 1
        self._used.add(sent)
        self._open.setdefault(call.id, []).append(sent)
        return sent

    def of_result(self, message: Message) -> str:
        assert message.call
        return self._open[message.call.id].pop(0)


class PrefixDigest:
    """A running digest of a request, since Claude's reasoning is signed with all that precedes it.

    After a compaction, say, older reasoning no longer fits, and would be refused.
    """

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, part: object) -> None:
        self._hash.update(json.dumps(part).encode())

    def __str__(self) -> str:
        return self._hash.hexdigest()[:24]


def tool_declaration(tool: ToolSpec) -> dict[str, Any]:
    parameters = (
        _inline_references(tool.parameters) if "$defs" in tool.parameters else tool.parameters
    )
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def function_tools(tools: Iterable[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool_declaration(tool)} for tool in tools]


def function_call(call: ToolCall) -> dict[str, str]:
    """Encode a call. A name that the model made up is changed to one that servers accept."""
    name = _INVALID_IN_NAME.sub("_", call.name[:64]) or "unnamed"
    return {"name": name, "arguments": call.arguments}


def distinct_calls(calls: Iterable[ToolCall]) -> dict[int, ToolCall]:
    """The calls of one reply by position, each with an id of its own.

    One that was sent again under the same id is left out, or it would run twice.
    """
    kept: dict[int, ToolCall] = {}
    seen: list[tuple[str, str, object]] = []
    for at, call in enumerate(calls):
        arguments = call.arguments.strip() or "{}"
        identity = call.id, call.name, _parsed(arguments)
        if not (call.id and identity in seen):
            taken = not call.id or any(call.id == id for id, *_ in seen)
            kept[at] = ToolCall(f"call_{new_id()}" if taken else call.id, call.name, arguments)
            seen.append(identity)
    return kept


def reply_limit(request: Request, info: ModelInfo) -> int | None:
    """The limit to send for a reply, with room to reason."""
    room = 0 if info.weak else min(REASONING_ALLOWANCE, info.window // 16)
    return request.limit + room if request.limit else None


def temperature(request: Request, info: ModelInfo, chosen: float | None) -> float | None:
    """The person's choice. Left to chance, a weak model picks wrong tools and makes up facts."""
    if info.weak and request.schema:
        return 0
    return 0.2 if chosen is None and info.weak else chosen


def replay_for(origin: str, message: Message) -> dict[str, Any]:
    """Return what this same server and model asked to have sent back with a message."""
    return message.replay if message.replay and message.replay.get("origin") == origin else {}


async def load_pictures(messages: Sequence[Message]) -> dict[str, str]:
    """The data URL of each picture that can still be read, by path."""
    paths = {path for message in messages for path in message.images}
    return await asyncio.to_thread(_data_urls, paths) if paths else {}


def text_and_pictures(message: Message, pictures: dict[str, str]) -> tuple[str, list[str]]:
    """A message's text and pictures. The model is told of those that it does not get."""
    if not message.images:
        return message.text, []
    urls = [pictures[path] for path in message.images if path in pictures]
    missing = "\n[A picture is attached that you cannot see.]" * (len(message.images) - len(urls))
    return message.text + missing, urls


def move_result_pictures(
    messages: Sequence[Message], pictures: dict[str, str]
) -> Sequence[Message]:
    """Move the pictures of tool results to a user's message, since a result holds only text."""
    if not pictures:
        return messages
    apart: list[Message] = []
    for role, group in groupby(messages, lambda message: message.role):
        apart += (same := list(group))
        if role == "tool" and (paths := [p for m in same for p in m.images if p in pictures]):
            apart.append(Message("user", prompt("result-pictures"), images=tuple(paths)))
    return alternating(apart)


def _parsed(arguments: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(arguments)
    return arguments


def _inline_references(schema: dict[str, Any]) -> dict[str, Any]:
    """Replace each $ref by its definition: Ollama drops them, and the model has to guess."""
    followed = count()

    def expand(part: Any) -> Any:
        match part:
            case {"$ref": str(reference), **rest}:
                if next(followed) == _MOST_REFERENCES:
                    raise RecursionError
                return expand(schema["$defs"][reference.removeprefix("#/$defs/")] | rest)
            case dict():
                return {key: expand(value) for key, value in part.items()}
            case list():
                return [expand(value) for value in part]
        return part

    try:
        return {key: expand(value) for key, value in schema.items() if key != "$defs"}
    except (LookupError, TypeError, RecursionError):  # it points elsewhere, or at itself
        return schema


def _data_urls(paths: Iterable[str]) -> dict[str, str]:
    urls = {}
    for path in paths:
        with suppress(OSError):
            data = Path(path).read_bytes()
            kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
            urls[path] = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return urls
