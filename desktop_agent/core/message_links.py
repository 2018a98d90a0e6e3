"""Links to a message of a stored conversation, as a model cites them."""

import re

_LINK = re.compile(r"conversation:(?://)?([0-9a-f]{1,64})(?:[/#]([0-9a-f]{0,64}))?", re.IGNORECASE)


def message_link(conversation: str, message: str) -> str:
    return f"conversation:{conversation}/{message}"


def linked_message(link: str) -> tuple[str, str] | None:
    """The conversation and the message that a link names; None for any other link."""
    found = _LINK.fullmatch(link.strip())
    return (found[1].lower(), (found[2] or "").lower()) if found else None
