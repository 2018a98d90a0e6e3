"""The provider for OpenAI's Responses API, with nothing stored at the server."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from desktop_agent.core.messages import Message, ToolCall, Usage
from desktop_agent.core.model import Finish, ModelInfo, Part, Reasoning, Request, Text
from desktop_agent.models.providers import encoding
from desktop_agent.models.providers.server import ServerProvider
from desktop_agent.models.transport.connection import Connection, Json
from desktop_agent.models.transport.errors import cut_short, filtered, garbled
from desktop_agent.models.transport.fields import field_of, merged

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class ResponsesAdapter:
    """Turns a request into a call of Responses, and its stream into parts."""

    def __init__(self, connection: Connection, model: str, info: ModelInfo) -> None:
        self.info = info
        self._connection = connection
        self._model = model
        self._origin = f"{connection.preset.address} {model}"

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        pictures = await encoding.load_pictures(request.messages) if self.info.vision else {}
        items: list[Json] = []
        finish = None
        reasoned = wrote = False
        events = self._connection.events("responses", self._body(request, pictures))
        async with aclosing(events):
            async for batch in events:
                for event in batch:
                    match event.get("type"), event:
                        case kind, {"delta": str(text)} if kind in _TEXT:
                            wrote = True
                            yield Text(text)
                        case kind, {"delta": str(text)} if kind in _REASONING:
                            reasoned = True
                            yield Reasoning(text)
                        case "response.reasoning_summary_part.added", _ if reasoned:
                            yield Reasoning("\n\n")
                        case "response.output_item.added", {"item": {"type": "message"}} if wrote:
                            yield Text("\n\n")
                        case "response.output_item.done", {"item": dict(item)}:
                            items.append(item)
                        case "response.completed" | "response.incomplete", _:
                            try:
                                finish = self._finish(event["response"], items)
                            except (AttributeError, TypeError, LookupError):
                                raise garbled(self._connection.title) from None
                        case "response.failed", {"response": dict(response)}:
                            raise self._connection.failure(self._model, response.get("error"))
                        case "error", _:
                            raise self._connection.failure(self._model, event)
        if finish is None:
            raise cut_short(self._connection.title)
        yield finish

    def _finish(self, response: Json, items: list[Json]) -> Finish:
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise filtered(self._connection.title)
        usage = None
        if counts := response.get("usage"):
            details = counts.get("input_tokens_details") or {}
            cached, written = (details.get(k) or 0 for k in ("cached_tokens", "cache_write_tokens"))
            usage = Usage(counts["input_tokens"], counts["output_tokens"], cached, written=written)
        calls = encoding.distinct_calls(
            ToolCall(item["call_id"], item["name"], item["arguments"])
            for item in items
            if item["type"] == "function_call"
        )
        replay = {"origin": self._origin, "items": list(_replayable(items))}
        return Finish(tuple(calls.values()), usage, replay, cut=reason is not None)

    def _body(self, request: Request, pictures: dict[str, str]) -> Json:
        body: Json = {
            "model": self._model,
            "instructions": request.system,
            "input": list(self._input(request, pictures)),
            "stream": True,
            "store": False,
            **self._connection.preset.extra,
        }
        if request.tools:
            body["tools"] = [
                {"type": "function", "strict": False, **encoding.tool_declaration(tool)}
                for tool in request.tools
            ]
        if request.schema:
            shape = {"name": "answer", "schema": request.schema, "strict": False}
            body["text"] = {"format": {"type": "json_schema", **shape}}
        if request.limit:
            body["max_output_tokens"] = request.limit + encoding.REASONING_ALLOWANCE
        return merged(
            body,
            field_of("temperature", self._connection.options.temperature),
            field_of(self._connection.preset.effort, request.effort),
        )

    def _input(self, request: Request, pictures: dict[str, str]) -> Iterator[Json]:
        ids = encoding.CallIds()
        for message in request.messages:
            if message.role == "assistant":
                yield from self._assistant(message, ids)
                continue
            text, urls = encoding.text_and_pictures(message, pictures)
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            content = [{"type": "input_text", "text": text}, *images] if images else text
            if message.role == "tool":
                result = {"call_id": ids.of_result(message), "output": content}
                yield {"type": "function_call_output", **result}
            else:
                yield {"role": "user", "content": content}

    def _assistant(self, message: Message, ids: encoding.CallIds) -> list[Json]:
        plain = [{"role": "assistant", "content": message.text}] if message.text else []
        calls = (
            {"type": "function_call", "call_id": ids.of_call(call), **encoding.function_call(call)}
            for call in message.calls
        )
        # Calls come from the message, where they have been repaired; None marks their places.
        kept = encoding.replay_for(self._origin, message).get("items") or plain
        items = [*filter(None, (item or next(calls, None) for item in kept)), *calls]
        while items and items[-1].get("type") == "reasoning":  # refused if it leads to nothing
            items.pop()
        return items or plain


class ResponsesProvider(ServerProvider):
    adapter = ResponsesAdapter


def _replayable(items: list[Json]) -> Iterator[Json | None]:
    """Yield what the next request sends back of a reply. None stands for a call."""
    for item in items:
        match item["type"]:
            case "reasoning" if item.get("encrypted_content"):
                yield {key: item[key] for key in ("type", "id", "summary", "encrypted_content")}
            case "message":
                text = "".join(p.get("text") or p.get("refusal") or "" for p in item["content"])
                phase = {"phase": item["phase"]} if item.get("phase") else {}
                if text.strip():
                    yield {"role": "assistant", "content": text, **phase}
            case "function_call":
                yield None
