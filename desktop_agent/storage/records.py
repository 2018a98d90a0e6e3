"""Messages as JSON, for the database and for saved agents."""

import json
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from desktop_agent.core.messages import (
    Attachment,
    Briefing,
    Card,
    Message,
    Opening,
    Seen,
    ToolCall,
    Usage,
)
from desktop_agent.core.workspace import Change


def to_json(value: object) -> str:
    """Dataclasses leave out what is at its default."""
    return json.dumps(value, default=_given, separators=(",", ":"))


def to_message(record: dict[str, Any]) -> Message:
    record = dict(record)
    if "calls" in record:
        record["calls"] = tuple(ToolCall(**call) for call in record["calls"])
    if "call" in record:
        record["call"] = ToolCall(**record["call"])
    if "usage" in record:
        record["usage"] = Usage(**record["usage"])
    if "seen" in record:
        record["seen"] = Seen(**record["seen"])
    if "briefing" in record:
        record["briefing"] = _briefing(**record["briefing"])
    if "images" in record:
        record["images"] = tuple(record["images"])
    if "card" in record:
        card = Card(**record["card"])
        changes = tuple(Change.from_json(change) for change in record["card"].get("changes", ()))
        record["card"] = replace(
            card, changes=changes, media=tuple(card.media), checkpoints=tuple(card.checkpoints)
        )
    if record.get("state") == "waiting":
        record |= {"state": "stopped", "text": "Not run: the app was closed first."}
    elif record.get("state") == "running":
        record["state"] = "interrupted"
    return Message(**record)


def _briefing(
    news: Iterable[dict[str, Any]] = (), opening: dict[str, Any] | None = None
) -> Briefing:
    told = (replace(Attachment(**each), sources=tuple(each.get("sources", ()))) for each in news)
    return Briefing(tuple(told), Opening(**opening) if opening else None)


def _given(value: Any) -> dict[str, Any]:
    pairs = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: given for field, given in pairs if given != field.default}
