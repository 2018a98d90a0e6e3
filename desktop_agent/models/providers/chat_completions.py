"""The provider for the Chat Completions API, as the many servers that copy it speak it."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

from desktop_agent.core.loop import check_calls
from desktop_agent.core.messages import Message, ToolCall, Usage
from desktop_agent.core.model import Finish, ModelInfo, Part, Reasoning, Request
from desktop_agent.models.providers import encoding
from desktop_agent.models.providers.encoding import PrefixDigest
from desktop_agent.models.providers.markup import MarkupSplitter
from desktop_agent.models.providers.server import ServerProvider
from desktop_agent.models.transport.connection import DONE, Connection, Json
from desktop_agent.models.transport.errors import cut_short, filtered, garbled
from desktop_agent.models.transport.fields import field_of, merged


class ChatCompletionsAdapter:
    """Turns a request into a call of Chat Completions, and its stream into parts."""

    def __init__(self, connection: Connection, model: str, info: ModelInfo) -> None:
        self.info = info
        self._connection = connection
        self._preset = connection.preset
        self._model = model
        self._is_claude = "claude" in model
        # The embedded model has a new port at each start.
        self._origin = info.name if info.local else f"{self._preset.address} {model}"

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        pictures = await encoding.load_pictures(request.messages) if self.info.vision else {}
        reply = _ReplyBuilder(MarkupSplitter(() if request.schema else request.tools))
        prefix = PrefixDigest()
        events = self._connection.events("chat/completions", self._body(request, pictures, prefix))
        async with aclosing(events):
            async for batch in events:
                try:
                    for event in batch:
                        self._observe(event, request)
                        reply.read(event)
                except (AttributeError, TypeError, LookupError):
                    raise garbled(self._connection.title) from None
                finally:  # what came before a failure is kept
                    for part in reply.take():
                        yield part
        for part in reply.markup.end():
            yield part
        title, reason = self._connection.title, reply.reason.partition(":")[0]  # Gemini adds why
        if reason in ("", "error", "abort", "function_call_filter"):
            raise cut_short(title)
        if reason == "content_filter":
            raise filtered(title)
        yield reply.finish({"origin": self._origin, "prefix": str(prefix)})

    def _observe(self, event: Json, request: Request) -> None:
        """Act on what one kind of server adds to its events."""

    def _body(self, request: Request, pictures: dict[str, str], prefix: PrefixDigest) -> Json:
        tools = encoding.function_tools(request.tools)
        prefix.add(tools)
        body: Json = {
            "model": self._model,
            "messages": self._messages(request, pictures, prefix),
            "stream": True,
            "stream_options": {"include_usage": True},
            "tools": tools or None,
        }
        if request.schema:
            shape = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        chosen = self._connection.options.temperature
        return merged(
            body,
            self._preset.extra,
            self._preset.extra_for.get(self._model.lstrip("~").partition("/")[0], {}),
            field_of("max_tokens", encoding.reply_limit(request, self.info)),
            field_of("temperature", encoding.temperature(request, self.info, chosen)),
            field_of(self._preset.effort, request.effort),
        )

    def _messages(
        self, request: Request, pictures: dict[str, str], prefix: PrefixDigest
    ) -> list[Json]:
        sent: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        prefix.add(sent)
        ids = encoding.CallIds()
        for message in encoding.move_result_pictures(request.messages, pictures):
            text, urls = encoding.text_and_pictures(message, pictures)
            if message.role == "assistant":
                sent.append(self._assistant(message, ids, prefix))
            elif message.role == "tool":
                sent.append(
                    {"role": "tool", "tool_call_id": ids.of_result(message), "content": text}
                )
            elif urls:
                images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
                sent.append({"role": "user", "content": [{"type": "text", "text": text}, *images]})
            else:
                sent.append({"role": "user", "content": text})
            if self._is_claude:
                prefix.add(sent[-1])
        return sent

    def _assistant(self, message: Message, ids: encoding.CallIds, prefix: PrefixDigest) -> Json:
        replay = encoding.replay_for(self._origin, message)
        if self._is_claude and replay.get("prefix") != str(prefix):
            replay = {}
        sent: Json = {"role": "assistant", "content": message.text, **replay.get("message", {})}
        if message.calls:
            extras = replay.get("calls", {})
            unsigned = {} if replay else self._preset.foreign_call
            signed = "reasoning_details" in sent
            sent["tool_calls"] = [
                {"id": ids.of_call(call, signed), "type": "function"}
                | {"function": encoding.function_call(call)}
                | extras.get(call.id, unsigned)
                for call in message.calls
            ]
        return sent


class ChatCompletionsProvider(ServerProvider):
    adapter = ChatCompletionsAdapter


@dataclass(slots=True)
class _PartialCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class _ReplyBuilder:
    """Gathers the chunks of one reply."""

    def __init__(self, markup: MarkupSplitter) -> None:
        self.markup = markup
        self.reason = ""
        self._parts: list[Part] = []
        self._text = ""  # comes after the parts
        self._usage: Usage | None = None
        self._calls: list[_PartialCall] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._signed: Json = {}

    def read(self, event: Json) -> None:
        if event is DONE and all(map(_is_whole, self._calls)):  # some servers give no reason
            self.reason = self.reason or "stop"
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached, written = (details.get(k) or 0 for k in ("cached_tokens", "cache_write_tokens"))
            used, made = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            made = max(made, (usage.get("total_tokens") or 0) - used)  # Gemini leaves thinking out
            self._usage = Usage(used, made, cached, usage.get("cost"), written=written)
        if not (choices := event.get("choices")):
            return
        self.reason = str(choices[0].get("finish_reason") or self.reason)
        delta = choices[0].get("delta") or {}
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if reasoning := delta.get(name):
            self._parts = self.take()
            self.markup.expect_no_reasoning()
            self._reasoning.setdefault(name, []).append(reasoning)
            self._parts.append(Reasoning(reasoning))
        if text := delta.get("content") or delta.get("refusal"):
            self._text += (
                text if isinstance(text, str) else "".join(p.get("text", "") for p in text)
            )
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        if signature := delta.get("extra_content"):
            self._signed["extra_content"] = signature

    def take(self) -> list[Part]:
        """The parts that were read since the last time."""
        parts, text, self._parts, self._text = self._parts, self._text, [], ""
        return parts + self.markup.feed(text) if text else parts

    def finish(self, source: Json) -> Finish:
        made = [ToolCall(c.id, c.name, "".join(c.arguments)) for c in self._calls]
        distinct = encoding.distinct_calls(made or self.markup.calls)
        calls = tuple(distinct.values())
        extras = {
            distinct[at].id: c.extra
            for at, c in enumerate(self._calls)
            if c.extra and at in distinct
        }
        message = self._signed | {name: "".join(text) for name, text in self._reasoning.items()}
        if self._details:
            message["reasoning_details"] = self._details
        replay = source | {"message": message, "calls": extras}
        cut = self.reason == "length"
        return Finish(calls, self._usage, replay if message or extras else None, cut)

    def _read_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call = self._call_continued_by(piece, function)
        if call is None:
            call = _PartialCall(piece.get("id") or "", piece.get("index"))
            self._calls.append(call)
            check_calls(len(self._calls))
        call.name = call.name or function.get("name") or ""
        if arguments := function.get("arguments"):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            if not (text.startswith("{") and call.arguments and _repeats(call, text)):
                call.arguments.append(text)
        if signature := piece.get("extra_content"):
            call.extra["extra_content"] = signature

    def _call_continued_by(self, piece: Json, function: Json) -> _PartialCall | None:
        """The call that a piece belongs to. Servers leave out the index, or always send 0."""
        name, index = piece.get("id"), piece.get("index")
        for call in reversed(self._calls):
            if index in (None, call.index) and name in (None, "", call.id):
                # With nothing else to tell calls apart, a name after whole arguments starts one.
                again = (
                    function.get("name")
                    and function.get("arguments")
                    and _has_complete_arguments(call)
                )
                return None if again else call
        return None

    def _read_detail(self, detail: Json) -> None:
        """A signature covers a whole block of reasoning, so its pieces are joined again."""
        last = self._details[-1] if self._details else {}
        key = next((key for key in ("text", "summary") if key in last), None)
        if key and all(last.get(same) == detail.get(same) for same in ("type", "index")):
            joined = (last[key] or "") + (detail.get(key) or "")
            last.update({name: value for name, value in detail.items() if value}, **{key: joined})
        else:
            self._details.append(detail)


def _repeats(call: _PartialCall, piece: str) -> bool:
    """Whether a piece is all of a call's arguments once more."""
    return _has_complete_arguments(call) and "".join(call.arguments) == piece


def _is_whole(call: _PartialCall) -> bool:
    return not call.arguments or _has_complete_arguments(call)


def _has_complete_arguments(call: _PartialCall) -> bool:
    if not call.arguments or not call.arguments[-1].rstrip().endswith("}"):
        return False
    try:
        json.loads("".join(call.arguments))
    except ValueError:
        return False
    return True
