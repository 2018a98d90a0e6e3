"""Short ways to ask a model and to read its reply."""

from dataclasses import dataclass

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Finish, Reasoning, Request, Text, ToolSpec, WasReasoning
from tests.support.server import Raw

APIS = ("mine/mock", "openai/mock", "anthropic/mock", "ollama/mock")
every_api = pytest.mark.parametrize("name", APIS)


def tool(name, description, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return ToolSpec(name, description, schema)


TOOLS = (
    tool("run_command", "Run a shell command.", "command"),
    tool("read_file", "Read a text file or a document.", "path"),
    tool("write_file", "Create a file, or replace all its text.", "path", "content"),
    tool("edit_file", "Replace text in a file.", "path", "old", "new"),
    tool("add_task", "Add a task to the list that the user sees.", "title"),
)


@dataclass
class Heard:
    text: str = ""
    reasoning: str = ""
    finish: Finish | None = None

    @property
    def calls(self):
        return [(call.name, call.arguments) for call in self.finish.calls]

    def turn(self, result="ok", state="done"):
        """The reply as history, with a result for each call."""
        calls, replay = self.finish.calls, self.finish.replay
        results = (Message("tool", result, state=state, call=call) for call in calls)
        return Message("assistant", self.text, calls=calls, replay=replay), *results


def gather(parts):
    heard = Heard()
    for part in parts:
        match part:
            case Text(text):
                heard.text += text
            case Reasoning(text):
                heard.reasoning += text
            case WasReasoning():
                heard.reasoning, heard.text = heard.reasoning + heard.text, ""
            case Finish():
                heard.finish = part
    return heard


def request(*messages, system="Be brief.", **fields):
    told = (Message("user", m) if isinstance(m, str) else m for m in messages or ["Hi"])
    return Request(system, tuple(told), **fields)


def ignore(progress):
    pass


async def ask(models, name, *messages, **fields):
    model = await models.open(name, ignore)
    return gather([part async for part in model.stream(request(*messages, **fields))])


async def failing(models, name, *messages, **fields):
    with pytest.raises(Problem) as caught:
        await ask(models, name, *messages, **fields)
    return caught.value


def deltas(*pieces, finish="stop"):
    """A Chat Completions stream of exactly these deltas."""
    chunks = [{"choices": [{"index": 0, "delta": piece}]} for piece in pieces]
    return Raw(*chunks, {"choices": [{"delta": {}, "finish_reason": finish}]}, "[DONE]")
