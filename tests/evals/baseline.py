"""What a model does without the product's prompts: one line, the same tools, a plain loop."""

import json
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.core.compaction import complete
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Finish, Request, Text
from desktop_agent.storage.profiles import Profile

PROMPT = "You are an assistant on the user's computer: use the tools to do what they ask."
MOST_ACTIONS = 2  # as in the product; then it has to answer
LONGEST_REPLY = 400  # tokens


@contextmanager
def bare():
    with patch("desktop_agent.models.server_model.Constrained", Bare):
        yield Overrides(lambda: Profile("bare", "", prompt=PROMPT))


class Bare:
    """For a model without tool calls: each reply is held to a schema, of a call or an answer."""

    def __init__(self, model):
        self.info = model.info
        self._model = model

    async def stream(self, request):
        tools = {t.name: (t.description, t.parameters["properties"]) for t in request.tools}
        tools["answer"] = ("Reply to the user, when done.", {"text": {"type": "string"}})
        listed = [f"- {name}({', '.join(takes)}): {does}" for name, (does, takes) in tools.items()]
        if sum(message.role == "tool" for message in request.messages) >= MOST_ACTIONS:
            tools = {"answer": tools["answer"]}
        shapes = [
            _object({"tool": {"const": name}, "arguments": _object(takes)})
            for name, (_, takes) in tools.items()
        ]
        system = "\n".join([request.system, "Reply in JSON with one tool:", *listed])
        messages = tuple(map(_plain, request.messages))
        asking = Request(system, messages, schema={"anyOf": shapes}, limit=LONGEST_REPLY)
        text, usage = await complete(self._model, asking)
        name, arguments = json.loads(text).values()
        if name == "answer":
            yield Text(arguments["text"])
            yield Finish(usage=usage)
        else:
            yield Finish((ToolCall(f"call_{new_id()}", name, json.dumps(arguments)),), usage)


def _object(properties):
    shape = {"properties": properties, "required": list(properties)}
    return {"type": "object", **shape, "additionalProperties": False}


def _plain(message):
    if message.role == "tool":
        return Message("user", f"Result: {message.text}")
    for call in message.calls:
        text = json.dumps({"tool": call.name, "arguments": json.loads(call.arguments)})
        return replace(message, text=text, calls=())
    return message
