"""What the test server accepts and sends in OpenAI's two APIs and in Ollama's."""

import copy
import json
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = None


def call(name, raw=None, /, **arguments):
    """A tool call with these arguments, or with `raw` as their exact, perhaps broken, text."""
    return Call(name, json.dumps(arguments) if raw is None else raw)


@dataclass(frozen=True)
class Reply:
    text: str | Sequence[str] = ""  # a str goes out word by word, a list piece by piece
    reasoning: str = ""
    calls: Sequence[Call] = ()
    delay: float = 0  # seconds after each chunk
    hold: threading.Event | None = None  # waited for after the text, before calls and completion
    rest: str = ""  # more text, after the hold
    cut: bool = False  # the stream ends cleanly, but without completion
    drop: bool = False  # the connection breaks instead
    length: bool = False  # the reply ran into the length limit
    usage: tuple[int, int, int] | None = None  # input, output, cached; else estimated


def pieces(text):
    return re.findall(r"\s*\S+|\s+", text) if isinstance(text, str) else list(text)


def _usage(reply, body):
    return reply.usage or (len(json.dumps(body)) // 4, len(pieces(reply.text)) + 1, 0)


def call_id(made):
    return made.id or f"call_{os.urandom(6).hex()}"


def chat_events(reply, body):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "model": body["model"], "choices": [choice]}

    yield chunk({"role": "assistant", "content": None})
    yield from (chunk({"reasoning_content": piece}) for piece in pieces(reply.reasoning))
    yield from (chunk({"content": piece}) for piece in pieces(reply.text))
    if reply.hold:
        yield reply.hold
    yield from (chunk({"content": piece}) for piece in pieces(reply.rest))
    for index, made in enumerate(reply.calls):
        start = {"name": made.name, "arguments": made.arguments[:5]}
        yield chunk({"tool_calls": [{"index": index, "id": call_id(made), "function": start}]})
        end = {"arguments": made.arguments[5:]}
        yield chunk({"tool_calls": [{"index": index, "function": end}]})
    if reply.cut or reply.drop:
        return
    yield chunk({}, "length" if reply.length else "tool_calls" if reply.calls else "stop")
    if body.get("stream_options", {}).get("include_usage"):
        used, made, cached = _usage(reply, body)
        counts = {"prompt_tokens": used, "completion_tokens": made}
        yield {
            "choices": [],
            "usage": counts | {"prompt_tokens_details": {"cached_tokens": cached}},
        }
    yield "[DONE]"


def responses_events(reply, body):
    def done(**item):
        return {"type": "response.output_item.done", "item": {"id": os.urandom(6).hex(), **item}}

    def deltas(kind, text):
        return ({"type": f"response.{kind}.delta", "delta": piece} for piece in pieces(text))

    yield {"type": "response.created", "response": {"status": "in_progress"}}
    if reply.reasoning:
        yield from deltas("reasoning_summary_text", reply.reasoning)
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        yield done(type="reasoning", summary=summary, encrypted_content="sealed")
    yield from deltas("output_text", reply.text)
    if reply.hold:
        yield reply.hold
    yield from deltas("output_text", reply.rest)
    if text := "".join(reply.text) + reply.rest:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        phase = "commentary" if reply.calls else "final_answer"
        yield done(type="message", role="assistant", content=content, phase=phase)
    for made in reply.calls:
        function = {"name": made.name, "arguments": made.arguments}
        yield done(type="function_call", call_id=call_id(made), **function)
    if reply.cut or reply.drop:
        return
    used, made, cached = _usage(reply, body)
    counts = {"input_tokens": used, "output_tokens": made, "total_tokens": used + made}
    response = {"id": "mock", "usage": counts | {"input_tokens_details": {"cached_tokens": cached}}}
    if reply.length:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield {
        "type": f"response.{'incomplete' if reply.length else 'completed'}",
        "response": response,
    }


def ollama_events(reply, body):
    def line(done=False, counts=(), **message):
        said = {"model": body["model"], "message": {"role": "assistant", "content": "", **message}}
        return json.dumps(said | {"done": done} | dict(counts)).encode() + b"\n"

    yield from (line(thinking=piece) for piece in pieces(reply.reasoning))
    yield from (line(content=piece) for piece in pieces(reply.text))
    if reply.hold:
        yield reply.hold
    yield from (line(content=piece) for piece in pieces(reply.rest))
    for made in reply.calls:
        function = {"name": made.name, "arguments": json.loads(made.arguments)}
        yield line(tool_calls=[{"id": call_id(made), "function": function}])
    if not (reply.cut or reply.drop):
        used, made, _ = _usage(reply, body)
        reason = "length" if reply.length else "stop"
        yield line(True, {"done_reason": reason, "prompt_eval_count": used, "eval_count": made})


def ollama_fault(body):
    """Why a request to Ollama's own API is invalid, or None."""
    if "num_ctx" not in body.get("options", {}):
        return "the window would be 4,096 tokens"
    if not all(isinstance(message["content"], str) for message in body["messages"]):
        return "content is not a string"
    messages = copy.deepcopy(body["messages"])
    for made in (made for message in messages for made in message.get("tool_calls", ())):
        made["function"]["arguments"] = json.dumps(made["function"]["arguments"])
    return history_fault(messages)


def prompt_parts(body):
    """A request of any of the four APIs as the list that a server caches the start of."""
    parts = [body.get("tools"), body.get("instructions")]
    if "messages" not in body:
        return parts + body["input"]
    blocks = [("system", block) for block in body.get("system", ())]
    for message in body["messages"]:
        listed = isinstance(message["content"], list)
        blocks += ((message["role"], b) for b in (message["content"] if listed else [message]))
    unmarked = ((role, {**block, "cache_control": None}) for role, block in blocks)
    return [*parts, *unmarked]


def chat_fault(body):
    """Why a Chat Completions request is invalid, or None."""
    if not body.get("stream"):
        return "only streams are served"
    if body.get("tools") == []:
        return "the list of tools is empty"
    return history_fault(body["messages"])


def responses_fault(body):
    """Why a Responses request is invalid, or None."""
    if body.get("store") is not False:
        return "the conversation would be stored"
    messages, items = [], body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        match item.get("type", "message"):
            case "reasoning" if not item.get("encrypted_content"):
                return "a reasoning item cannot be looked up"
            case "reasoning" if following.get("role") == "user" or not following:
                return "a reasoning item leads to nothing"
            case "message":
                messages.append(dict(item))
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                made = {"id": item["call_id"], "function": item}
                messages[-1].setdefault("tool_calls", []).append(made)
            case "function_call_output":
                result = {"tool_call_id": item["call_id"], "content": item["output"]}
                messages.append({"role": "tool", **result})
    return history_fault(messages)


def history_fault(messages):
    roles = [message["role"] for message in messages]
    if "system" in roles[1:]:
        return "a system message is not first"
    if next((role for role in roles if role != "system"), None) != "user":
        return "the conversation does not start with the user"
    seen, unanswered = set(), set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return f"result {message['tool_call_id']} answers no open call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            break
        calls = message.get("tool_calls") or ()
        content = message.get("content") or ""
        if not calls and not (content.strip() if isinstance(content, str) else content):
            return f"a turn of the {message['role']} is empty"
        for made in calls:
            if made["id"] in seen or not re.fullmatch(r"[\w-]{1,40}", made["id"], re.ASCII):
                return f"call id {made['id']!r} is repeated or malformed"
            if not re.fullmatch(r"[\w-]{1,64}", made["function"]["name"], re.ASCII):
                return f"tool name {made['function']['name']!r} is malformed"
            if not _is_object(made["function"]["arguments"]):
                return f"the arguments of {made['id']} are not a JSON object"
            seen.add(made["id"])
            unanswered.add(made["id"])
    return f"call {min(unanswered)} has no result" if unanswered else None


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False
