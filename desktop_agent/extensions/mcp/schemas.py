"""Mends tools' schemas: servers publish many that the protocol, or a provider, would refuse."""

import json
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

_BRANCHES = ("allOf", "anyOf", "oneOf")
# OpenAI refuses the whole request over one schema that starts with any of these.
_NOT_AT_TOP = ("$schema", "$ref", *_BRANCHES, "enum", "not")


def valid_tools(published: object) -> list[Json]:
    """The tools of a listing, cut down to what is used. One with no name is left out."""
    return [
        {
            "name": tool["name"],
            "description": _text(tool.get("description")) or _text(tool.get("title")),
            "inputSchema": _object(tool.get("inputSchema") or tool.get("input_schema")),
        }
        for tool in _list(published)
        if isinstance(tool, dict) and _text(tool.get("name"))
    ]


def for_model(schema: Json) -> Json:
    """A plain object schema, with the properties of any branches or reference at its top."""
    properties, required = _gathered(schema, schema, set())
    flat = {key: part for key, part in schema.items() if key not in (*_NOT_AT_TOP, "required")}
    flat |= {"type": "object", "properties": properties}
    mended: Json = _with_array_items(flat | {"required": required} if required else flat)
    return mended


def _object(schema: object) -> Json:
    if isinstance(schema, str):
        with suppress(ValueError, RecursionError):
            schema = json.loads(schema)
    given = _dict(schema)
    properties = {name: _dict(part) for name, part in _dict(given.get("properties")).items()}
    mended = {key: part for key, part in given.items() if key not in ("$schema", "required")}
    mended |= {"type": "object", "properties": properties}
    return mended | {"required": names} if (names := _required(given)) else mended


def _gathered(part: Json, whole: Json, seen: set[str]) -> tuple[Json, list[str]]:
    """The properties that a schema can have, and those that it must."""
    properties, required = dict(_dict(part.get("properties"))), _required(part)
    branches = [(key, _dict(each)) for key in _BRANCHES for each in _list(part.get(key))]
    if (reference := _text(part.get("$ref"))).startswith("#/") and reference not in seen:
        seen.add(reference)
        target = whole
        for name in reference.split("/")[1:]:
            target = _dict(target.get(name))
        branches.append(("allOf", target))
    for key, branch in branches:
        more, needed = _gathered(branch, whole, seen)
        for name, described in more.items():
            earlier = properties.setdefault(name, described)
            if key != "allOf" and earlier != described:
                properties[name] = {"anyOf": [earlier, described]}
        required += needed if key == "allOf" else ()
    return properties, list(dict.fromkeys(required))


def _required(schema: Json) -> list[str]:
    return [name for name in _list(schema.get("required")) if isinstance(name, str)]


def _with_array_items(schema: Any) -> Any:
    """The schema with `items` on every array, without which OpenAI refuses it."""
    if isinstance(schema, list):
        return [_with_array_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    mended = {key: _with_array_items(part) for key, part in schema.items()}
    return {"items": {}} | mended if schema.get("type") == "array" else mended


def _dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
