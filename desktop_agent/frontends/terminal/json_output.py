"""Events and other dataclasses as the JSON that `--json` prints."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from re import sub

from desktop_agent.core.events import Event

# Functions, what is kept for the model alone, and the contents of files.
_HIDDEN = {
    *("run", "describe", "restate", "operations"),
    *("replay", "briefing"),
    *("versions", "old_image", "new_image", "thumbnail", "picture"),
}


def event_json(event: Event, **more: object) -> str:
    """One line, whose `type` is the event's name in snake case."""
    name = sub(r"(?<!^)(?=[A-Z])", "_", type(event).__name__).lower()
    return json.dumps({"type": name, **plain(event), **more}, default=plain_value)


def plain(value: object) -> dict[str, object]:
    assert is_dataclass(value)
    return {f.name: getattr(value, f.name) for f in fields(value) if f.name not in _HIDDEN}


def plain_value(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return str(value) if isinstance(value, Path) else plain(value)
