"""The agent loop: build a prompt, stream a reply, run its calls, repeat."""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol, TypeVar

from desktop_agent.core.calls import CallRunner
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Fix, Overflow, Problem
from desktop_agent.core.events import ReasoningDelta, Retrying, TextDelta
from desktop_agent.core.history import call_identity
from desktop_agent.core.messages import Message, ToolCall, new_id
from desktop_agent.core.model import Finish, Model, Reasoning, Request, Text
from desktop_agent.core.prompt import PromptBuilder
from desktop_agent.core.toolbox import unwrapped

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIES = 4
BACKOFF = 1.0  # seconds before the first retry
LONGEST_WAIT = 60  # seconds; a server that wants more is reported instead
LONGEST_REPLY = 2_000_000  # characters, reasoning included
MOST_CALLS = 200  # in one reply
REPEATED_FAILURES = 3
REPEATED_RESULTS = 6
FAILURES_IN_A_ROW = 10  # replies, whatever they tried
UNWATCHED_REPLIES = 100  # in a row that take no approved step; reads take none


class ModelSource(Protocol):
    """Where the loop gets a model."""

    async def open(self) -> Model:
        """The model for the next reply. Raises `Problem` once a limit on spending is reached."""

    def fall_back(self, problem: Problem) -> bool:
        """Whether `open` will now give another model than the one that failed so."""


@dataclass(frozen=True)
class Loop:
    """The loop of one agent."""

    conversation: Conversation
    prompt: PromptBuilder
    calls: CallRunner
    models: ModelSource
    hear: Callable[[], Awaitable[None]]  # takes in what the person has sent meanwhile
    loop_back: bool = True  # the model gets to answer the results of its calls
    quiet: bool = False  # the text of its answer is only returned, and neither shown nor stored

    async def turn(self) -> Message:
        """Work until the model answers without a call."""
        seen = Counter[tuple[object, ...]]()
        unwatched = failures = 0
        budget = self.calls.gate.budget
        while (reply := await self._reply()).calls:
            taken = budget.taken
            results = await self.calls.run([unwrapped(call) for call in reply.calls])
            if not self.loop_back:
                break
            if self.calls.gate.steered():  # the person is watching, and the calls did not fail
                seen.clear()
                unwatched = failures = 0
                continue
            for result in results:
                _check_repeats(result, seen)
            failures = 0 if any(result.state == "done" for result in results) else failures + 1
            if failures >= FAILURES_IN_A_ROW:
                raise Problem(f"Stopped: {failures} steps in a row have failed.", fix=Fix.CONTINUE)
            unwatched = 0 if budget.taken > taken else unwatched + 1
            if unwatched >= UNWATCHED_REPLIES:
                raise Problem(
                    f"Paused after {unwatched} steps without an answer.", fix=Fix.CONTINUE
                )
        return reply

    async def with_retries(self, attempt: Callable[[Model, Request], Awaitable[T]]) -> T:
        """Try with the next request, and again after an overflow or a passing failure."""
        tries = 0
        while True:
            model = request = None
            tries += 1
            with suppress(Problem):  # a full disk is reported elsewhere, and stops no reply
                await self.conversation.save()  # so that a crash cannot lose what was asked
            try:
                model = await self.models.open()
                request = await self.prompt.build(model)
                sizes = (len(request.messages), len(request.tools))
                log.debug("Asking %s, with %d messages and %d tools", model.info.name, *sizes)
                return await attempt(model, request)
            except Problem as problem:
                if model and isinstance(problem, Overflow) and tries < TRIES:
                    await self.prompt.shrink(model.info, problem, request)
                elif self.models.fall_back(problem):
                    tries = 0
                else:
                    await self._wait(problem, tries)

    async def _reply(self) -> Message:
        await self.hear()
        reply = _Reply(self.conversation, self.prompt, self.quiet)
        try:
            return await self.with_retries(reply.stream)
        except BaseException as error:
            reply.abandon(stopped=isinstance(error, asyncio.CancelledError))
            raise

    async def _wait(self, problem: Problem, tries: int) -> None:
        if tries >= TRIES or problem.retry_after is None or problem.retry_after > LONGEST_WAIT:
            raise problem
        seconds = max(problem.retry_after, BACKOFF * 2 ** (tries - 1) * random.uniform(0.7, 1))
        log.info("%s Trying again in %.0f s.", problem, seconds)
        self.conversation.emit(Retrying(str(problem), seconds, tries))
        await asyncio.sleep(seconds)


class _Reply:
    """The message that successive tries stream into."""

    def __init__(self, conversation: Conversation, prompt: PromptBuilder, quiet: bool) -> None:
        self._conversation = conversation
        self._prompt = prompt
        self._quiet = quiet
        self._withheld: list[str] = []  # the text so far, if it is quiet
        self._id = ""
        self._unshown: list[Text | Reasoning] = []

    async def stream(self, model: Model, request: Request) -> Message:
        conversation, name = self._conversation, model.info.name
        self._show()
        self._withheld.clear()
        if self._id and conversation.messages[-1].id != self._id:
            # A summary or a notice has come since the last try, and the reply belongs after it.
            conversation.change(self._id, text="", reasoning="", state="done")
            self._id = ""
        # What an earlier try wrote stays until this one has something better.
        stale, size = bool(self._id), 0
        reply = Message("assistant", state="running", model=name, cloud=not model.info.local)
        id = self._id = self._id or conversation.add(reply).id
        async with aclosing(model.stream(request)) as parts:
            async for part in parts:
                if stale:
                    stale = False
                    conversation.change(id, text="", reasoning="", model=name, cloud=reply.cloud)
                if isinstance(part, Text | Reasoning):
                    if (size := size + len(part.text)) > LONGEST_REPLY:
                        raise Problem("The reply was too long, and was ended.", fix=Fix.RETRY)
                    # All that one read of the network has brought goes out as one event.
                    if not self._unshown:
                        asyncio.get_running_loop().call_soon(self._show)
                    self._unshown.append(part)
                    continue
                self._show()
                if isinstance(part, Finish):
                    return self._finish(part)
                so_far = conversation.message(id)  # which has turned out to be reasoning
                text, self._withheld = so_far.text + "".join(self._withheld), []
                conversation.change(id, text="", reasoning=so_far.reasoning + text)
        raise Problem("The reply was cut short.", fix=Fix.RETRY, retry_after=0)

    def _show(self) -> None:
        parts, self._unshown = self._unshown, []
        for kind, run in groupby(parts, type):
            text = "".join(part.text for part in run)
            if kind is Text and self._quiet:
                self._withheld.append(text)
            else:
                delta = TextDelta if kind is Text else ReasoningDelta
                self._conversation.append(delta(self._id, text))

    def abandon(self, stopped: bool) -> None:
        self._show()
        if self._id and self._conversation.message(self._id).state == "running":
            state = "stopped" if stopped else "failed"
            self._conversation.change(self._id, state=state, briefing=self._prompt.briefing)

    def _finish(self, finish: Finish) -> Message:
        check_calls(len(finish.calls))
        calls = _distinct(finish.calls)
        text = self._conversation.message(self._id).text + "".join(self._withheld)
        empty = not (calls or text.strip())
        reply = self._conversation.change(
            self._id,
            text="" if self._quiet and not calls else text,
            state="failed" if empty else "done",
            calls=calls,
            usage=finish.usage,
            replay=finish.replay,
            briefing=self._prompt.briefing,
        )
        log.info("%s replied: %s", reply.model, finish.usage or "no usage given")
        if finish.cut and not calls:
            raise Problem("The reply reached the model's length limit.", fix=Fix.CONTINUE)
        if empty:
            raise Problem("The model sent an empty reply.", fix=Fix.RETRY)
        return replace(reply, text=text)


def check_calls(count: int) -> None:
    if count > MOST_CALLS:
        raise Problem(f"The reply has too many calls, over {MOST_CALLS}.", fix=Fix.RETRY)


def _distinct(calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    if len({call.id for call in calls} - {""}) == len(calls):
        return calls
    return tuple(replace(call, id=f"call_{new_id()}") for call in calls)


def _check_repeats(result: Message, seen: Counter[tuple[object, ...]]) -> None:
    """Stop a model that goes round in circles. A change to the files is a fresh start."""
    assert result.card
    if result.state == "done" and result.card.changed:
        seen.clear()
    failed = result.state != "done"
    key = (call_identity(result), failed or result.text)
    seen[key] += 1
    if seen[key] >= (REPEATED_FAILURES if failed else REPEATED_RESULTS):
        what = "failing step" if failed else "step with the same result"
        raise Problem(
            f"Stopped: the model repeated the same {what} {seen[key]} times.", fix=Fix.CONTINUE
        )
