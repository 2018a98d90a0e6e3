"""What the test server accepts and sends in Anthropic's Messages API, with its prompt cache."""

import hashlib
import json
from collections import Counter
from itertools import accumulate

from tests.support.protocols import call_id, history_fault, pieces, prompt_parts

LOOKBACK = 20  # blocks before a marker that are searched for an entry of the cache
SHORTEST_CACHED = 1024  # tokens
MOST_MARKERS = 4
THINKS = {"capabilities": {"thinking": {"types": {"adaptive": {"supported": True}}}}}


class Messages:
    """It signs thinking with all that came before, and caches only up to a marker."""

    def __init__(self):
        self.count = lambda part: len(json.dumps(part)) // 4
        self.organisation = "ours"
        self.billed = Counter()  # tokens, by how they are priced
        self._cache = set()

    def fault(self, body):
        """Why a request is invalid, or None."""
        if not (body.get("stream") and body.get("max_tokens")):
            return "stream and max_tokens are required"
        if len(_markers(body)) > MOST_MARKERS:
            return "there are too many cache markers"
        if body["messages"][-1]["role"] != "user":
            return "the model does not support prefill"
        messages = []
        for at, message in enumerate(body["messages"]):
            role, blocks = message["role"], message["content"]
            if not blocks or any(not b["text"].strip() for b in blocks if b["type"] == "text"):
                return "text content blocks must be non-empty"
            if blocks[-1]["type"] == "thinking":
                return "the final block of a message cannot be thinking"
            for block in (block for block in blocks if block["type"] == "thinking"):
                before = body | {"messages": body["messages"][:at]}
                if block["signature"] != self._signature(before, block["thinking"]):
                    return f"messages.{at}: invalid `signature` in `thinking` block"
            messages += _as_chat(role, blocks)
        return history_fault(messages)

    def events(self, reply, body):
        def block(start, *deltas):
            index = next(numbers)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for delta in deltas:
                event = {"type": "content_block_delta", "index": index, "delta": delta}
                yield event if isinstance(delta, dict) else delta
            yield {"type": "content_block_stop", "index": index}

        def deltas(kind, text):
            return [{"type": f"{kind}_delta", kind: piece} for piece in pieces(text)]

        numbers, (usage, made) = iter(range(10_000)), self._usage(reply, body)
        message = {"type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        yield {"type": "message_start", "message": message}
        if reply.reasoning or "thinking" in body:
            signature = self._signature(body, reply.reasoning)
            yield from block(
                {"type": "thinking", "thinking": "", "signature": ""},
                *deltas("thinking", reply.reasoning),
                {"type": "signature_delta", "signature": signature},
            )
        hold = [reply.hold] if reply.hold else []
        if text := [*deltas("text", reply.text), *hold, *deltas("text", reply.rest)]:
            yield from block({"type": "text", "text": ""}, *text)
        for each in reply.calls:
            halves = each.arguments[:5], each.arguments[5:]
            yield from block(
                {"type": "tool_use", "id": call_id(each), "name": each.name, "input": {}},
                *({"type": "input_json_delta", "partial_json": half} for half in halves),
            )
        if not (reply.cut or reply.drop):
            reason = "max_tokens" if reply.length else "tool_use" if reply.calls else "end_turn"
            delta = {"stop_reason": reason}
            yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": made}}
            yield {"type": "message_stop"}

    def output(self, reply):
        return self.count([reply.text, [(each.name, each.arguments) for each in reply.calls]])

    def _signature(self, before, thinking):
        return _digests([self.organisation, thinking, *prompt_parts(before)])[-1]

    def _usage(self, reply, body):
        if reply.usage:
            (whole, made, read), stored = reply.usage, 0
        else:
            parts = prompt_parts(body)
            digests, sizes = _digests(parts), list(accumulate(map(self.count, parts)))
            markers = [at for at in _markers(body) if sizes[at] >= SHORTEST_CACHED]
            near = (at for marker in markers for at in range(max(marker - LOOKBACK, 0), marker + 1))
            read = max((sizes[at] for at in near if digests[at] in self._cache), default=0)
            stored = sizes[max(markers)] - read if markers else 0
            self._cache.update(digests[at] for at in markers)
            whole, made = sizes[-1], self.output(reply)
        self.billed.update(fresh=whole - read - stored, written=stored, cached=read, output=made)
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": stored}
        return counts | {"input_tokens": whole - read - stored, "output_tokens": 1}, made


def _markers(body):
    """The positions, among the request's `prompt_parts`, up to which it asks to be cached."""
    blocks = [*body.get("system", ()), *(b for m in body["messages"] for b in m["content"])]
    marked = [at for at, block in enumerate(blocks, 2) if "cache_control" in block]
    return marked + [len(blocks) + 1] * ("cache_control" in body)


def _digests(parts):
    """A digest of each start of the list."""

    def extended(digest, part):
        return hashlib.sha256((digest + json.dumps(part, sort_keys=True)).encode()).hexdigest()

    return list(accumulate(parts, extended, initial=""))[1:]


def _as_chat(role, blocks):
    if role == "assistant":
        calls = [
            {"id": b["id"], "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
            for b in blocks
            if b["type"] == "tool_use"
        ]
        return [{"role": role, "content": blocks, "tool_calls": calls}]
    return [
        {"role": "tool", "tool_call_id": block["tool_use_id"]}
        if block["type"] == "tool_result"
        else {"role": role, "content": [block]}
        for block in blocks
    ]
