"""The detail text of an action in its parts, with none of it left out."""

import re
from typing import NamedTuple

from desktop_agent.app.approvals.wording import with_tilde
from desktop_agent.core.actions import Action

_FACTS = re.compile(r"(?:[A-Z][a-z]{1,11}: [^\n]*(?:\n|\Z)){2,8}(?:\n|\Z)")
_HEADING = re.compile(r"(?:\A|\n\n)── ([^\n]{1,80}) ──\n")


class Details(NamedTuple):
    facts: dict[str, str]
    texts: dict[str, str]  # by their titles, or by "" for one that has none


def detail_text(action: Action) -> str:
    if not action.reads:
        return action.detail
    detail = with_tilde(action.detail)
    return "" if detail in with_tilde(action.title) else detail  # it is only the path again


def split_details(text: str) -> Details:
    """Opening lines like a mail's headers become facts; `── Name ──` starts a titled text."""
    if not (head := _FACTS.match(text)):
        return Details({}, {"": text} if text else {})
    lines = [line.split(": ", 1) for line in head[0].split("\n") if line]
    if len(known := dict(lines)) < len(lines):
        return Details({}, {"": text})
    rest = text[head.end() :]
    first, *parts = _HEADING.split(rest)
    names = parts[::2]
    # A heading within a text, or a second of one name, is only part of that text.
    if first or len(set(names)) < len(names):
        return Details(known, {"": rest})
    return Details(known, dict(zip(names, parts[1::2], strict=True)))
