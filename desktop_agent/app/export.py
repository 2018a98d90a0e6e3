"""A conversation as Markdown, for people to read."""

import re
from collections.abc import Iterable

from desktop_agent.core.messages import Message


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
    if not message.text:
        return ""
    if message.role == "notice":
        return _fenced(message.text)
    who = {"user": "You", "summary": "Summary"}.get(message.role, message.model or "Agent")
    return f"## {who}\n\n{message.text}"


def _fenced(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 3)
    return f"{fence}\n{text}\n{fence}"
