"""Edits to a request's body, in which "a.b" names the field b inside the field a."""

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

Json = dict[str, Any]

# A request is sent again without one of these if the server objects to it by name.
_OPTIONAL = (
    *("stream_options", "include", "max_tokens", "temperature", "cache_control", "think"),
    *("reasoning", "reasoning.summary", "reasoning.effort", "reasoning_effort"),
    "output_config.effort",
)


def merged(body: Mapping[str, Any], *changes: Mapping[str, Any]) -> Json:
    """The body with each change laid over it, objects field by field. None takes a field out."""
    result = dict(body)
    for name, value in (pair for change in changes for pair in change.items()):
        if isinstance(value, Mapping) and isinstance(result.get(name), Mapping):
            result[name] = merged(result[name], value) or None
        else:
            result[name] = value
    return {name: value for name, value in result.items() if value is not None}


def field_of(path: str, value: object) -> Json:
    """A change that sets one field, or no change if there is no value."""
    return {} if value is None else _nested(path, value)


def without(body: Json, paths: Iterable[str]) -> Json:
    return merged(body, *(_nested(path, None) for path in paths if _has(body, path)))


def objected_to(body: Json, said: str) -> list[str]:
    """The optional fields that a server's error names. An inner one spares the field around it."""
    words = set(re.findall(r"\w+", said))
    named = [path for path in _OPTIONAL if path.split(".")[-1] in words and _has(body, path)]
    return [path for path in named if not any(other.startswith(f"{path}.") for other in named)]


def _nested(path: str, value: object) -> Json:
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}


def _has(body: Json, path: str) -> bool:
    def inside(part: Any, name: str) -> Any:
        return part.get(name) if isinstance(part, Mapping) else None

    return reduce(inside, path.split("."), body) is not None
