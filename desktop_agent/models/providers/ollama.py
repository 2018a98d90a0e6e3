"""The provider for Ollama's own API, which unlike its copy of OpenAI's can set the window."""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress

from desktop_agent.core.errors import Problem
from desktop_agent.core.loop import check_calls
from desktop_agent.core.messages import ToolCall, Usage
from desktop_agent.core.model import Finish, ModelInfo, Part, Reasoning, Request
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.models.ollama_window import loaded_window
from desktop_agent.models.providers import encoding
from desktop_agent.models.providers.markup import MarkupSplitter
from desktop_agent.models.providers.server import ServerProvider
from desktop_agent.models.server_model import ServerModel
from desktop_agent.models.transport.connection import LOCAL_TIMEOUT, Connection, Json
from desktop_agent.models.transport.errors import cut_short, garbled
from desktop_agent.models.transport.fields import field_of, merged
from desktop_agent.models.transport.sse import LineParser


class OllamaAdapter:
    """Turns a request into a call of /api/chat, and its stream into parts."""

    def __init__(self, connection: Connection, model: str, info: ModelInfo) -> None:
        self.info = info
        self._connection = connection
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        pictures = await encoding.load_pictures(request.messages) if self.info.vision else {}
        reply = _ReplyBuilder(MarkupSplitter(() if request.schema else request.tools))
        url = self._connection.native_url("api/chat")
        events = self._connection.events(url, self._body(request, pictures), LineParser)
        async with aclosing(events):
            async for batch in events:
                for event in batch:
                    try:
                        parts = reply.read(event)
                    except (AttributeError, TypeError, LookupError):
                        raise garbled(self._connection.title) from None
                    for part in parts:
                        yield part
        for part in reply.markup.end():
            yield part
        if not reply.reason:
            raise cut_short(self._connection.title)
        yield reply.finish(self.info.name)

    def _body(self, request: Request, pictures: dict[str, str]) -> Json:
        info = self.info
        body = {
            "model": self._model,
            "messages": list(self._messages(request, pictures)),
            "tools": encoding.function_tools(request.tools) or None,
            "format": request.schema,
            "stream": True,
            # Or it would drop the start of the conversation without a word.
            "truncate": False,
            "shift": False,
        }
        if request.effort and info.thinking:
            body["think"] = request.effort if info.thinking == "levels" else request.effort != "low"
        temperature = encoding.temperature(request, info, self._connection.options.temperature)
        return merged(
            body,
            field_of("options.num_ctx", info.window),
            field_of("options.num_predict", encoding.reply_limit(request, info)),
            field_of("options.temperature", temperature),
        )

    def _messages(self, request: Request, pictures: dict[str, str]) -> Iterator[Json]:
        if request.system:
            yield {"role": "system", "content": request.system}
        ids = encoding.CallIds()
        for message in encoding.move_result_pictures(request.messages, pictures):
            text, urls = encoding.text_and_pictures(message, pictures)
            sent: Json = {"role": message.role, "content": text}
            if message.call:
                name = encoding.function_call(message.call)["name"]
                sent |= {"tool_name": name, "tool_call_id": ids.of_result(message)}
            elif urls:
                sent["images"] = [url.partition(",")[2] for url in urls]
            if thinking := encoding.replay_for(self.info.name, message).get("thinking"):
                sent["thinking"] = thinking
            if message.calls:
                sent["tool_calls"] = [
                    {"id": ids.of_call(call), "function": _function(call)} for call in message.calls
                ]
            yield sent


class OllamaProvider(ServerProvider):
    adapter = OllamaAdapter

    async def open(self, name: str, report: Report | None) -> ServerModel:
        """Have the model loaded first, since that can take a minute and should be told."""
        model = await super().open(name, report)
        server, model_id = self.context.servers.split(name)
        connection, window = await self.context.servers.connection(server), model.info.window
        if report and model.info.local and not await loaded_window(connection, model_id):
            report(Progress(f"Loading {model_id}"))
            empty = {"model": model_id, "stream": False, "options": {"num_ctx": window}}
            with suppress(Problem):  # the request itself will meet it
                body = merged(empty, connection.options.fields)
                await connection.ask(connection.native_url("api/generate"), body, LOCAL_TIMEOUT)
        return model


def _function(call: ToolCall) -> Json:
    return {**encoding.function_call(call), "arguments": json.loads(call.arguments)}


class _ReplyBuilder:
    """Gathers the lines of one reply."""

    def __init__(self, markup: MarkupSplitter) -> None:
        self.markup = markup
        self.reason = ""
        self._thinking: list[str] = []
        self._calls: list[ToolCall] = []
        self._usage: Usage | None = None

    def read(self, event: Json) -> list[Part]:
        message, parts = event.get("message") or {}, list[Part]()
        if thinking := message.get("thinking"):
            self.markup.expect_no_reasoning()
            self._thinking.append(thinking)
            parts.append(Reasoning(thinking))
        for call in message.get("tool_calls") or ():
            arguments = json.dumps(call["function"].get("arguments") or {}, ensure_ascii=False)
            self._calls.append(ToolCall(call.get("id") or "", call["function"]["name"], arguments))
            check_calls(len(self._calls))
        if event.get("done"):
            self.reason = event.get("done_reason") or "stop"
            self._usage = Usage(event.get("prompt_eval_count") or 0, event.get("eval_count") or 0)
        return parts + self.markup.feed(message.get("content") or "")

    def finish(self, origin: str) -> Finish:
        calls = encoding.distinct_calls(self._calls or self.markup.calls)
        replay = {"origin": origin, "thinking": "".join(self._thinking)} if self._thinking else None
        return Finish(tuple(calls.values()), self._usage, replay, self.reason == "length")
