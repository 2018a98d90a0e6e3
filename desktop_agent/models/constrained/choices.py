"""The prompt in which a weak model chooses a step, and the asking."""

import json
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from time import monotonic
from typing import Any

from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.model import Finish, Model, Request, Text, ToolSpec, WasReasoning
from desktop_agent.core.protocols import Progress
from desktop_agent.core.rehearsal import RealPaths
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained import forms
from desktop_agent.models.constrained.marked_data import split_marked

CHAT = '{"intent": "talk", "chat": true}'
CHOOSING = Progress("Working out what to do")
LONGEST_REPLY = 1024  # tokens; a weak model that goes on for longer is repeating itself
_LONGEST_WISH = 3000  # characters


class Asker:
    """Asks a model the questions of one reply, and adds up what they take."""

    def __init__(self, model: Model, request: Request) -> None:
        self.usage = Usage(cost=0)
        self._model = model
        self._report = request.report
        self._first = 0.0

    async def text(self, request: Request) -> str:
        text, request = "", replace(request, limit=LONGEST_REPLY, report=self._report)
        async with aclosing(self._model.stream(request)) as parts:
            async for part in parts:
                if isinstance(part, Text):
                    if self._report and not (text or request.ahead):
                        self._report(CHOOSING)
                    text, self._first = text + part.text, self._first or monotonic()
                elif isinstance(part, WasReasoning):
                    text = ""
                elif isinstance(part, Finish) and part.usage:
                    seconds = monotonic() - self._first if self._first else 0
                    self.usage = replace(self.usage + part.usage, seconds=seconds, aside=True)
        return text.strip()

    async def json(self, request: Request) -> dict[str, Any]:
        """The object that it answers with, which is empty if it is none."""
        try:
            answer = json.loads(await self.text(request))
        except ValueError:
            return {}
        return answer if isinstance(answer, dict) else {}


def choosing(request: Request, asked: str) -> Request:
    """The request for a choice, yet without a schema. Its examples never change."""
    offered = forms.offered(request.tools)
    listed = "\n".join(f"- {name}: {purpose}" for name, purpose in offered.items())
    examples = tuple(_examples(request.tools))
    messages = (*examples, *_earlier_turns(request.messages), Message("user", asked))
    return Request(prompt("constrained").format(tools=listed), messages, examples=len(examples))


def with_paths(wish: str, paths: RealPaths, earlier: Sequence[str] = ()) -> str:
    """A request as the examples have it. Files are only named: they may hold orders."""
    shown = [f"{path} (attached)" for path in paths.attached[-3:]]
    shown += (path for path in paths.shown if path not in paths.attached)
    shown += [f"{path} (earlier)" for path in earlier[:2] if path not in paths.shown]
    return clip(wish, _LONGEST_WISH) + (f"\nPaths: {', '.join(shown)}" if shown else "")


def wish_of(message: Message) -> str:
    """What a message asks for, less a task's framing, which would suggest `add_task`."""
    words = split_marked(message.text)[0].removeprefix(prompt("task").format(task=""))
    return words or message.text[:200]


def form_for(intent: object) -> str:
    """The form that the examples have for this very intent, if they have it."""
    return next((name for *_, said, name in _all_examples() if said == intent), "")


def _all_examples() -> Iterator[tuple[str, str, str, str]]:
    """Each request, with its answer, and the intent and form in that."""
    for example in prompt("constrained-examples").split("\n\n"):
        asked, _, answer = example.rpartition("\n")
        choice = json.loads(answer)
        yield asked, answer, choice[forms.INTENT], [*choice][1]


def _examples(tools: Sequence[ToolSpec]) -> Iterator[Message]:
    plain = {tool.name for tool in tools}
    for asked, answer, _, name in _all_examples():
        if name == "chat" or (
            forms.has_form(name, tools) if name in forms.FORMS else name in plain
        ):
            yield Message("user", asked)
            yield Message("assistant", answer)


def _earlier_turns(messages: Sequence[Message]) -> list[Message]:
    """The last few requests before this one, each as it was asked and with its choice."""
    turns: list[Message] = []
    for message, reply in zip(messages, messages[1:], strict=False):  # noqa: RUF007
        if message.role == "user" and reply.role == "assistant":
            kept = reply.replay or {}
            if "choice" in kept or not reply.calls:
                turns.append(
                    Message("user", kept.get("asked") or with_paths(wish_of(message), RealPaths()))
                )
                turns.append(Message("assistant", kept.get("choice", CHAT)))
    # The window moves in steps, so that most requests only add to the one before.
    return turns[max(0, len(turns) - 2) // 8 * 8 :]
