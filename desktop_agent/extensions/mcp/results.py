"""What a server answered, as text for the model and media for the card."""

import base64
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from desktop_agent.core.actions import Result
from desktop_agent.core.messages import marked, new_id
from desktop_agent.core.text import clip
from desktop_agent.extensions.mcp.secrets import hide
from desktop_agent.system.paths import private_folder

LONGEST = 200_000  # characters
MOST_MEDIA = 8
LARGEST_MEDIA = 20_000_000  # bytes

_SUFFIXES = {
    **{f"image/{kind}": f".{kind}" for kind in ("png", "jpeg", "gif", "webp")},
    "audio/wav": ".wav",
    "audio/mpeg": ".mp3",
    "audio/ogg": ".ogg",
}


def render(answer: dict[str, Any], server: str, secrets: Collection[str], folder: Path) -> Result:
    """Turn a tool's answer into a result, saving pictures and sound in `folder`. Blocking."""
    media: list[str] = []
    blocks, structured = answer.get("content", []), answer.get("structuredContent")
    parts = [_part(block, folder, media) for block in blocks]
    if structured is not None and not _repeats(structured, blocks):
        parts.append(json.dumps(structured, ensure_ascii=False))
    text = clip(hide("\n".join(parts), secrets), LONGEST)
    ok = not answer.get("isError")
    told = marked("result" if ok else "error", text, server=server)
    return Result(told, ok, output=text, media=tuple(media))


def _part(block: dict[str, Any], folder: Path, media: list[str]) -> str:
    if block["type"] == "resource_link":
        return f"[A link to {block['name']}: {block['uri']}] {block.get('description', '')}".strip()
    inner = block.get("resource", block)
    heading = f"[{inner['uri']}]\n" if "uri" in inner else ""
    if "text" in inner:
        return f"{heading}{inner['text']}"
    kind, encoded = (
        inner.get("mimeType", "an unknown type"),
        inner.get("data", inner.get("blob", "")),
    )
    size, fate = len(encoded.rstrip("=")) * 3 // 4, "left out"
    if kind in _SUFFIXES and size <= LARGEST_MEDIA and len(media) < MOST_MEDIA:
        with suppress(ValueError, OSError):  # the call has run, so the rest must still be told
            path = private_folder(folder) / f"{new_id()}{_SUFFIXES[kind]}"
            path.write_bytes(base64.b64decode(encoded))
            media.append(str(path))
            fate = "shown to the user"
    return f"{heading}[{size:,} bytes of {kind}, {fate}]"


def _repeats(structured: Any, blocks: list[dict[str, Any]]) -> bool:
    """Whether the structured data only repeats the blocks, as it does with most servers."""
    texts = [block["text"] for block in blocks if "text" in block]
    values = list(map(_as_json, texts))
    # The SDKs wrap what is not an object under one key.
    wrapped = isinstance(structured, dict) and list(structured) in (["result"], ["content"])
    inner = next(iter(structured.values())) if wrapped else structured
    return structured in values or inner in (blocks, texts, values, *texts, *values)


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
