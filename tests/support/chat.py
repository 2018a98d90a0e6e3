"""A real app on a scripted server, and a person who answers its approvals."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.actions import Decision
from desktop_agent.core.events import ApprovalNeeded, QuestionAsked, RequestChanged, RequestRemoved
from tests.support.server import ModelServer, Reply, call

YES, NO = Decision(True), Decision(False)
CLI = [sys.executable, "-m", "desktop_agent"]


class Person:
    """Answers with the decisions in turn. Past the last, an approval stays open."""

    def __init__(self, chat):
        self.chat = chat
        self.events = []
        self.decisions = []
        self.runs_plans = True
        self.cards = {}  # of requests, as the events have told of them
        chat.conversation.subscribe(self._heard)

    def _heard(self, event):
        self.events.append(event)
        if isinstance(event, RequestChanged):
            self.cards[event.request.id] = event.request
        if isinstance(event, RequestRemoved):
            self.cards.pop(event.request, None)
        if isinstance(event, QuestionAsked) and event.question.plan and self.runs_plans:
            self.chat.answer(event.question.id, event.question.choices[0])
        if isinstance(event, ApprovalNeeded) and self.decisions:
            decision = self.decisions.pop(0)
            decision = decision(event.approval) if callable(decision) else decision
            self.chat.decide(event.approval.id, decision)

    async def say(self, text, *decisions):
        self.decisions = list(decisions)
        self.chat.send(text)
        await asyncio.wait_for(self.chat.wait(), 60)

    def saw(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def approvals(self):
        return [event.approval for event in self.saw(ApprovalNeeded)]

    @property
    def results(self):
        return [message for message in self.chat.conversation.messages if message.role == "tool"]

    @property
    def last(self):
        return self.chat.conversation.messages[-1]


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def quit_early(app):
    """Close the `app` fixture's app in the middle of a test."""
    await app.close()
    app.close = lambda: asyncio.sleep(0)


def commands(*texts):
    return Reply(calls=[call("run_command", command=text) for text in texts])


def using(name, /, **arguments):
    return Reply(calls=[call(name, **arguments)])


def sent(request):
    """All the text of a request's messages."""
    return "\n".join(message.get("content") or "" for message in request["messages"])


def as_typed(message):
    """The text of a user's message in a request, without the time that goes before it."""
    return re.sub(r"\A<time>\n.*\n</time>\n\n", "", message.get("content") or "")


def offered(request):
    """The names of the tools that a request lists, or describes in its messages."""
    listed = [tool["function"]["name"] for tool in request["tools"]]
    return listed + re.findall(r'^<tool name="(.*)">$', sent(request), re.M)


def is_planning(request):
    """Whether it asks for a goal's plan, which a call of `run_tasks` would have followed."""
    since = json.dumps(request["messages"]).rpartition("give the plan as JSON")
    ran = '"name": "run_tasks"' in since[2]
    return "response_format" in request or (bool(since[1]) and not ran)


def cli(*arguments, input="", cwd=None, **env):
    return subprocess.run(
        [*CLI, *map(str, arguments)],
        input=input,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | env,
        timeout=100,
    )


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server
    assert not server.rejected


@pytest.fixture
async def app(server, monkeypatch):
    monkeypatch.setattr("desktop_agent.core.loop.BACKOFF", 0.01)
    app = App()
    yield app
    await app.close()


@pytest.fixture
def every_command_asks(app):
    app.settings.change(ask_read_only=True)


@pytest.fixture
async def chat(app, folder):
    return app.new_chat(folder, "mock")


@pytest.fixture
async def person(chat):
    return Person(chat)
