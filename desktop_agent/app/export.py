"""A conversation as Markdown, for people to read."""

import re
from collections.abc import Iterable

from desktop_agent.core.messages import Message
from desktop_agent.core.text import counted

_FENCE = re.compile(r"^(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def markdown(messages: Iterable[Message], title: str = "") -> str:
    parts = (f"# {title}" if title else "", *map(_section, messages))
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(message: Message) -> str:
    if card := message.card:
        shown = "\n".join(
            filter(None, (card.command and f"$ {card.command}", card.diff, card.output))
        )
        state = ", ".join(filter(None, (message.state, card.status, "undone" * card.undone)))
        return _fenced("\n".join(filter(None, (card.title, shown.rstrip(), f"[{state}]"))))
    if not (message.text or message.images):
        return ""
    if message.role == "notice":
        return _fenced(message.text)
    who = {"user": "You", "summary": "Summary"}.get(message.role, message.model or "Agent")
    pictures = f"[{counted(len(message.images), 'picture')}]" if message.images else ""
    state = f"[{message.state}]" if message.state != "done" else ""
    return "\n\n".join(filter(None, (f"## {who}", _closed(message.text), pictures, state)))


def _closed(text: str) -> str:
    """A block of code that was left open would swallow every later message."""
    opening = ""
    for fence, rest in _FENCE.findall(text):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    return f"{text}\n{opening}" if opening else text


def _fenced(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 3)
    return f"{fence}\n{text}\n{fence}"
