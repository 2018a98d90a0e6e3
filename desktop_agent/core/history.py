"""Turns stored messages into a history that every server accepts, whatever was interrupted."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Briefing, Message, ToolCall, marked

UNFINISHED = (
    "Interrupted before there was a result. It may have run in part: check before repeating."
)
NO_REPLY = "[No reply was given.]"


def parse_arguments(call: ToolCall) -> dict[str, Any]:
    if call.cut:
        raise Problem(
            f"The reply reached the model's length limit in the middle of this call to {call.name},"
            " so it was not run. Do it in smaller parts."
        )
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise Problem(f"The arguments for {call.name} are not valid JSON ({error}).") from None
    if not isinstance(arguments, dict):
        raise Problem(f"The arguments for {call.name} must be a JSON object.")
    return arguments


def call_identity(result: Message) -> object:
    """A key that two calls share if they do the same, even when their reasons differ."""
    assert result.call
    if result.card and result.card.command:
        return result.card.command
    try:
        return result.call.name, json.dumps(parse_arguments(result.call), sort_keys=True)
    except Problem:
        return result.call.name, result.call.arguments


class ModelHistory:
    """The messages as a model gets them, with exactly one result for each call.

    A reply's briefing moves to the message before it, which was the newest of its request.
    """

    def __init__(self) -> None:
        self._given: list[Message] = []
        self._told: list[Message] = []
        self._results: dict[str, int] = {}  # where in `_told` each open call's result goes

    def of(self, messages: Sequence[Message]) -> list[Message]:
        """Only what has been added since the last call is worked on, if the rest is as it was."""
        given = [
            m for m in _since_summary(messages) if m.state != "running" or m.role != "assistant"
        ]
        if given[: len(self._given)] != self._given:
            self._given, self._told, self._results = [], [], {}
        for message in given[len(self._given) :]:
            self._add(message)
        self._given = given
        return list(self._told)

    def _add(self, message: Message) -> None:
        told = self._told
        if message.role == "user":
            if told and told[-1].role == "user" and told[-1].briefing:
                # Joining the two would change a message that has been sent.
                told.append(Message("assistant", NO_REPLY, id=""))
            text = f"{message.data}\n\n{message.text}"
            told.append(replace(message, text=text, data="") if message.data else message)
        elif message.role == "assistant" and told:
            if briefing := message.briefing:
                told[-1] = replace(told[-1], briefing=_joined(told[-1].briefing, briefing))
            if calls := tuple(map(_with_json, message.calls)):
                told.append(replace(message, calls=calls, briefing=None))
                self._results = {call.id: len(told) + n for n, call in enumerate(calls)}
                told += (
                    Message("tool", UNFINISHED, message.id, state="interrupted", call=call)
                    for call in calls
                )
            elif message.text.strip():
                told.append(replace(message, briefing=None) if briefing else message)
        elif message.call and (at := self._results.pop(message.call.id, None)):
            told[at] = _result(message, told[at])


def alternating(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Join neighbours of one role: many chat templates insist that the two take turns."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role != "tool":
            text, images = (
                f"{joined[-1].text}\n\n{message.text}",
                joined[-1].images + message.images,
            )
            joined[-1] = replace(message, text=text, images=images, replay=None)
        else:
            joined.append(message)
    return tuple(joined)


def _since_summary(messages: Sequence[Message]) -> Sequence[Message]:
    summary = next((m for m in reversed(messages) if m.role == "summary"), None)
    if summary is None:
        return messages
    start = next((at + 1 for at, m in enumerate(messages) if m.id == summary.covers), 0)
    rest = list(messages[start:])
    text = "\n\n".join(
        filter(None, (summary.text and marked("summary", summary.text), summary.data))
    )
    if not text:
        return rest
    if not any(message.role == "user" for message in rest):
        # The turn is still running, and what it was asked must stay word for word.
        asked = [message for message in messages[:start] if message.role == "user"][-1:]
        rest[:0] = [replace(message, id=summary.covers) for message in asked]
    return [Message("user", text, summary.covers, created=summary.created), *rest]


def _joined(first: Briefing | None, second: Briefing) -> Briefing:
    """The briefings of two requests with no message between them."""
    if not first:
        return second
    kept = (each for each in first.news if each.event or not second.opening)
    return Briefing((*kept, *second.news), second.opening or first.opening)


def _result(result: Message, awaited: Message) -> Message:
    """A result under the call that the model wrote, which `use_tool` may have wrapped."""
    if result.text and result.call == awaited.call:
        return result
    return replace(result, text=result.text or UNFINISHED, call=awaited.call)


def _with_json(call: ToolCall) -> ToolCall:
    try:
        return call if parse_arguments(call) else replace(call, arguments="{}")
    except Problem:
        return replace(call, arguments="{}")
