"""The agent loop: build a prompt, stream a reply, run its calls, repeat."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace

from desktop_agent.core.calls import Calls
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Overflow, Problem
from desktop_agent.core.events import ReasoningDelta, Retrying, TextDelta
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Finish, Model, Reasoning, Request, Text, WasReasoning
from desktop_agent.core.prompt import Prompt

TRIES = 4
BACKOFF = 1.0  # seconds before the first retry
LONGEST_WAIT = 60  # seconds; a server that wants more is reported instead
REPEATED_FAILURES = 3
REPEATED_RESULTS = 6
UNWATCHED_REPLIES = 100  # in one turn without approved steps


@dataclass(frozen=True)
class Loop:
    conversation: Conversation
    prompt: Prompt
    calls: Calls
    model: Callable[[], Awaitable[Model]]  # asked for each reply, so that it can be switched

    async def turn(self) -> Message:
        """Work until the model answers without a call."""
        run, seen = new_id(), Counter[tuple[object, ...]]()
        unwatched = 0
        while (reply := await self._reply()).calls:
            for result in await self.calls.run(reply.calls, run):
                _check_repeats(result, seen)
            unwatched = 0 if self.calls.gate.budget.open else unwatched + 1
            if unwatched >= UNWATCHED_REPLIES:
                raise Problem(
                    f"Paused after {unwatched} steps without an answer.", fix=Fix.CONTINUE
                )
        return reply

    async def _reply(self) -> Message:
        """One reply, tried again after an overflow or a passing failure."""
        reply = _Reply(self.conversation)
        try:
            for attempt in range(1, TRIES + 1):
                model = request = None
                try:
                    model = await self.model()
                    request = await self.prompt.build(model)
                    return await reply.stream(model, request)
                except Problem as problem:
                    if attempt == TRIES:
                        raise
                    if model and isinstance(problem, Overflow):
                        reply.withdraw()
                        await self.prompt.shrink(model.info, problem, request)
                    else:
                        await self._wait(problem, attempt)
            raise AssertionError("the last try returns or raises")
        except BaseException as error:
            reply.abandon(stopped=isinstance(error, asyncio.CancelledError))
            raise

    async def _wait(self, problem: Problem, attempt: int) -> None:
        if problem.retry_after is None or problem.retry_after > LONGEST_WAIT:
            raise problem
        seconds = max(problem.retry_after, BACKOFF * 2 ** (attempt - 1) * random.uniform(0.7, 1))
        self.conversation.emit(Retrying(str(problem), seconds, attempt))
        await asyncio.sleep(seconds)


class _Reply:
    """The message that successive tries stream into."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._id = ""

    async def stream(self, model: Model, request: Request) -> Message:
        conversation, name = self._conversation, model.info.name
        # What an earlier try wrote stays until this one has something better.
        stale = bool(self._id)
        id = self._id = (
            self._id or conversation.add(Message("assistant", state="running", model=name)).id
        )
        async with aclosing(model.stream(request)) as parts:
            async for part in parts:
                if stale:
                    stale = False
                    conversation.change(id, text="", reasoning="", model=name)
                match part:
                    case Text(text):
                        conversation.grow(TextDelta(id, text))
                    case Reasoning(text):
                        conversation.grow(ReasoningDelta(id, text))
                    case WasReasoning():
                        so_far = conversation.message(id)
                        conversation.change(id, text="", reasoning=so_far.reasoning + so_far.text)
                    case Finish():
                        return self._finish(part)
        raise Problem("The reply was cut short.", fix=Fix.RETRY, retry_after=0)

    def withdraw(self) -> None:
        """Leave the message blank, so that the next try comes after any summary made for it."""
        if self._id:
            self._conversation.change(self._id, text="", reasoning="", state="done")
        self._id = ""

    def abandon(self, stopped: bool) -> None:
        if self._id and self._conversation.message(self._id).state == "running":
            self._conversation.change(self._id, state="stopped" if stopped else "failed")

    def _finish(self, finish: Finish) -> Message:
        calls = _distinct(finish.calls)
        empty = not (calls or self._conversation.message(self._id).text.strip())
        reply = self._conversation.change(
            self._id,
            state="failed" if empty else "done",
            calls=calls,
            usage=finish.usage,
            replay=finish.replay,
        )
        if finish.cut and not calls:
            raise Problem("The reply reached the model's length limit.", fix=Fix.CONTINUE)
        if empty:
            raise Problem("The model sent an empty reply.", fix=Fix.RETRY)
        return reply


def _distinct(calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    if len({call.id for call in calls} - {""}) == len(calls):
        return calls
    return tuple(replace(call, id=f"call_{new_id()}") for call in calls)


def _check_repeats(result: Message, seen: Counter[tuple[object, ...]]) -> None:
    """Stop a model that goes round in circles. A change to the files is a fresh start."""
    assert result.call and result.card
    if result.state == "done" and result.card.changed:
        seen.clear()
    failed = result.state != "done"
    key = (result.call.name, result.call.arguments, failed or result.text)
    seen[key] += 1
    if seen[key] >= (REPEATED_FAILURES if failed else REPEATED_RESULTS):
        what = "failing step" if failed else "step with the same result"
        raise Problem(
            f"Stopped: the model repeated the same {what} {seen[key]} times.", fix=Fix.CONTINUE
        )
