"""The provider for Anthropic's Messages API, with prompt caching and signed thinking."""

import json
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from itertools import groupby

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.loop import check_calls
from desktop_agent.core.messages import Message, ToolCall, Usage
from desktop_agent.core.model import Finish, ModelInfo, Part, Reasoning, Request, Text, ToolSpec
from desktop_agent.core.resources import prompt
from desktop_agent.models.providers import encoding
from desktop_agent.models.providers.server import ServerProvider
from desktop_agent.models.transport.connection import Connection, Json
from desktop_agent.models.transport.errors import Refusal, cut_short, garbled
from desktop_agent.models.transport.fields import field_of, merged

LONGEST_REPLY = 64_000  # tokens
UNLISTED_LONGEST_REPLY = 32_000
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_576}  # tokens of thinking
_CACHE = {"type": "ephemeral"}
_LOOKBACK = 20  # blocks before a cache marker that the server searches for an earlier entry
_THINKING = ("thinking", "redacted_thinking")
_BAD_THINKING = re.compile(r"thinking`? block|signature")


class MessagesAdapter:
    """Turns a request into a call of Messages, and its stream into parts."""

    def __init__(self, connection: Connection, model: str, info: ModelInfo) -> None:
        self.info = info
        self._connection = connection
        self._model = model
        self._origin = f"{connection.preset.address} {model}"

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        await self._connection.sdk()  # in a thread, before the next line imports from it
        request = _with_strict_schema(request)
        pictures = await encoding.load_pictures(request.messages) if self.info.vision else {}
        for without_thinking in (False, True):
            history = _History(self._origin, request, pictures, without_thinking)
            reply = _ReplyBuilder()
            try:
                events = self._connection.events("messages", self._body(request, history))
                async with aclosing(events):
                    async for batch in events:
                        for event in batch:
                            if part := self._read(reply, event):
                                yield part
                break
            except Refusal as refusal:  # such as thinking that was signed for another organisation
                if not (history.has_thinking and _BAD_THINKING.search(refusal.said)):
                    raise
        if not reply.reason:
            raise cut_short(self._connection.title)
        if reply.reason == "refusal":
            raise Problem(f"{self._model} declined to go on with this request.", fix=Fix.MODEL)
        prefix = str(history.prefix)
        yield reply.finish({"origin": self._origin, "prefix": prefix, "first": without_thinking})

    def _read(self, reply: "_ReplyBuilder", event: Json) -> Part | None:
        try:
            return reply.read(event)
        except (AttributeError, TypeError, LookupError):
            raise garbled(self._connection.title) from None

    def _body(self, request: Request, history: "_History") -> Json:
        longest = min(self.info.longest_reply or UNLISTED_LONGEST_REPLY, LONGEST_REPLY)
        limit = min(encoding.reply_limit(request, self.info) or longest, longest)
        # A short answer beside the conversation, such as a summary, is never asked for again.
        cache = {} if request.limit else {"cache_control": _CACHE}
        # A marker of its own lets the next conversation use the tools and the system prompt.
        system = [{"type": "text", "text": request.system, **cache}] if request.system else None
        body = {
            "model": self._model,
            "max_tokens": limit,
            "system": system,
            "tools": history.tools or None,
            "messages": _within_lookback(history.messages) if cache else history.messages,
            "stream": True,
            **cache,
        }
        shape = request.schema and {"type": "json_schema", "schema": request.schema}
        return merged(
            body,
            self._thinking(request, limit),
            field_of("output_config.format", shape),
            field_of("temperature", self._connection.options.temperature),
        )

    def _thinking(self, request: Request, limit: int) -> Json:
        if self.info.thinking == "budget":
            budget = min(_BUDGETS[request.effort], limit // 2) if request.effort else 0
            asked = {"type": "enabled", "budget_tokens": budget}
            return {"thinking": asked} if budget >= 1024 else {}
        adaptive = {"type": "adaptive", "display": "summarized"} if self.info.thinking else None
        return {"thinking": adaptive, **field_of(self._connection.preset.effort, request.effort)}


class MessagesProvider(ServerProvider):
    adapter = MessagesAdapter


class _History:
    """A request's tools and messages, with the thinking whose signature still fits."""

    def __init__(
        self, origin: str, request: Request, pictures: dict[str, str], without_thinking: bool
    ) -> None:
        self.tools = list(map(_tool, request.tools))
        self.messages: list[Json] = []
        self.has_thinking = False
        self.prefix = encoding.PrefixDigest()
        self.prefix.add([request.system, self.tools])
        self._ids = encoding.CallIds()
        # Once the server has refused earlier thinking, all before that reply is left out for good.
        replays = [encoding.replay_for(origin, message) for message in request.messages]
        first = max((at for at, replay in enumerate(replays) if replay.get("first")), default=0)
        first = len(replays) if without_thinking else first
        turns = groupby(enumerate(request.messages), lambda each: each[1].role == "assistant")
        for own, turn in turns:
            content: list[Json] = []
            for at, message in turn:
                replay = replays[at] if at >= first else {}
                content += (
                    self._assistant(message, replay) if own else self._user(message, pictures)
                )
            self.messages.append({"role": "assistant" if own else "user", "content": content})
            self.prefix.add(self.messages[-1])

    def _user(self, message: Message, pictures: dict[str, str]) -> list[Json]:
        text, urls = encoding.text_and_pictures(message, pictures)
        words = [{"type": "text", "text": text}] if text.strip() else []
        content = [*words, *map(_image, urls)] or [{"type": "text", "text": "[Empty.]"}]
        if message.role != "tool":
            return content
        failed = {"is_error": True} if message.state == "failed" else {}
        result = {"tool_use_id": self._ids.of_result(message), "content": content, **failed}
        return [{"type": "tool_result", **result}]

    def _assistant(self, message: Message, replay: Json) -> list[Json]:
        calls = (
            {"type": "tool_use", "id": self._ids.of_call(call)}
            | {"name": encoding.function_call(call)["name"], "input": json.loads(call.arguments)}
            for call in message.calls
        )
        kept = [{"type": "text", "text": message.text}] if message.text.strip() else []
        if replay.get("prefix") == str(self.prefix):
            kept, self.has_thinking = replay["blocks"], True
        # Calls come from the message, where they have been repaired; None marks their places.
        blocks = [*filter(None, (block or next(calls, None) for block in kept)), *calls]
        while blocks[-1]["type"] in _THINKING:  # refused if it leads to nothing
            blocks.pop()
        return blocks


def _tool(tool: ToolSpec) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _image(url: str) -> Json:
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _with_strict_schema(request: Request) -> Request:
    """Fit the answer's schema to what Anthropic can enforce, or else ask for it in words."""
    from anthropic import transform_schema

    if not request.schema:
        return request
    if not _has_free_object(request.schema):
        with suppress(ValueError, AssertionError):
            return replace(request, schema=transform_schema(request.schema))
    asked = prompt("json-answer").format(schema=json.dumps(request.schema))
    return replace(request, system=f"{request.system}\n\n{asked}".strip(), schema=None)


def _has_free_object(part: object) -> bool:
    """Whether a schema allows an object with any fields, which enforcing would leave empty."""
    match part:
        case {"type": "object", **rest} if not rest.get("properties"):
            return rest.get("additionalProperties") is not False
        case dict():
            return any(map(_has_free_object, part.values()))
    return isinstance(part, list) and any(map(_has_free_object, part))


def _within_lookback(messages: Sequence[Json]) -> Sequence[Json]:
    """After a step of many calls, mark where the last request ended, or its cache is not found."""
    if len(messages) < 3 or sum(len(m["content"]) for m in messages[-2:]) < _LOOKBACK:
        return messages
    *blocks, last = messages[-3]["content"]
    marked = {"role": "user", "content": [*blocks, {**last, "cache_control": _CACHE}]}
    return [*messages[:-3], marked, *messages[-2:]]


class _ReplyBuilder:
    """Gathers the events of one reply."""

    def __init__(self) -> None:
        self.reason = ""
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = {}  # of each block's text, thinking or arguments
        self._counts: Json = {}
        self._shown: dict[type, int] = {}  # the block that each kind of part last came from

    def read(self, event: Json) -> Part | None:
        match event:
            case {"type": "content_block_delta", "index": at, "delta": delta}:
                return self._read_delta(at, delta)
            case {"type": "content_block_start", "index": at, "content_block": dict(block)}:
                self._blocks[at], self._pieces[at] = block, []
                check_calls(sum(each["type"] == "tool_use" for each in self._blocks.values()))
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                self._counts = counts
            case {"type": "message_delta", "delta": delta}:
                self.reason = delta.get("stop_reason") or self.reason
                self._counts |= {k: n for k, n in (event.get("usage") or {}).items() if n}
        return None

    def finish(self, source: Json) -> Finish:
        calls, blocks = [], list[Json | None]()
        for at, block in self._blocks.items():
            text = "".join(self._pieces[at])
            match block:
                case {"type": "tool_use", "id": id, "name": name}:
                    calls.append(ToolCall(id, name, text or json.dumps(block.get("input") or {})))
                    blocks.append(None)
                case {"type": "text"} if text.strip():
                    blocks.append({"type": "text", "text": text})
                case {"type": "thinking", "signature": signature} if signature:
                    blocks.append({"type": "thinking", "thinking": text, "signature": signature})
                case {"type": "redacted_thinking"}:
                    blocks.append(block)
        signed = source["first"] or any(block and block["type"] in _THINKING for block in blocks)
        return Finish(
            tuple(encoding.distinct_calls(calls).values()),
            self._usage(),
            source | {"blocks": blocks} if signed else None,
            self.reason in ("max_tokens", "model_context_window_exceeded"),
        )

    def _read_delta(self, at: int, delta: Json) -> Part | None:
        match delta:
            case {"text": str(text)} | {"thinking": str(text)} if text:
                self._pieces[at].append(text)
                kind = Text if "text" in delta else Reasoning
                gap = "\n\n" * (self._shown.get(kind, at) != at)
                self._shown[kind] = at
                return kind(gap + text)
            case {"partial_json": str(text)}:
                self._pieces[at].append(text)
            case {"signature": str(signature)}:
                self._blocks[at]["signature"] = signature
        return None

    def _usage(self) -> Usage | None:
        names = ("input", "cache_read_input", "cache_creation_input", "output")
        fresh, cached, written, output = (self._counts.get(f"{n}_tokens") or 0 for n in names)
        usage = Usage(fresh + cached + written, output, cached, written=written)
        return usage if self._counts else None
