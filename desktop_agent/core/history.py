"""Turns stored messages into a history that every server accepts, whatever was interrupted."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message, ToolCall, marked

UNFINISHED = (
    "Interrupted before there was a result. It may have run in part: check before repeating."
)


def parse_arguments(call: ToolCall) -> dict[str, Any]:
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


def model_history(messages: Sequence[Message]) -> list[Message]:
    """The messages as a model gets them, with exactly one result for each call."""
    told: list[Message] = []
    results: dict[str, int] = {}  # where in `told` each open call's result goes
    for message in _since_summary(messages):
        if message.role == "user":
            text = f"{message.data}\n\n{message.text}"
            told.append(replace(message, text=text, data="") if message.data else message)
        elif message.role == "assistant" and told and message.calls:
            told.append(replace(message, calls=tuple(map(_with_json, message.calls))))
            results = {call.id: len(told) + n for n, call in enumerate(message.calls)}
            told += (
                Message("tool", UNFINISHED, message.id, state="interrupted", call=call)
                for call in message.calls
            )
        elif message.role == "assistant" and told and message.text.strip():
            if message.state != "running":  # else it is the reply that is being tried again
                told.append(message)
        elif message.call and (at := results.pop(message.call.id, None)):
            told[at] = _tool_result(message)
    return told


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
    if not summary.text:
        return rest
    if not any(message.role == "user" for message in rest):
        # The turn is still running, and what it was asked must stay word for word.
        asked = [message for message in messages[:start] if message.role == "user"][-1:]
        rest[:0] = [replace(message, id=summary.covers) for message in asked]
    return [Message("user", marked("summary", summary.text), summary.covers), *rest]


def _tool_result(result: Message) -> Message:
    if result.card and (result.card.undone or result.card.partly_undone):
        part = "" if result.card.undone else "some of "
        note = f"[The user has since undone {part}its file changes.]"
        return replace(result, text=f"{result.text}\n{note}")
    return result if result.text else replace(result, text=UNFINISHED)


def _with_json(call: ToolCall) -> ToolCall:
    try:
        return call if parse_arguments(call) else replace(call, arguments="{}")
    except Problem:
        return replace(call, arguments="{}")
