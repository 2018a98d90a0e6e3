"""Whether the model has seen the text that it wants to replace, as that text is now.

It is worked out from the request that the model is answering, so whatever has been cleared,
summarised, cut short or left on another branch does not count. All of it blocks.
"""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from desktop_agent.core.messages import Message, Seen
from desktop_agent.workspace.edits import Edit

Span = tuple[int, int]

_FILE = re.compile(r'^<file name="[^\n]*>\n(.*?)\n</file>', re.M | re.S)
_ESCAPED_END = re.compile(r"(?i)<\\/(?=file\s*>)")
_LINE_NUMBER = re.compile(r"^\d+\| ", re.M)


def version(text: str) -> str:
    """A digest of a text, whatever its line endings."""
    return hashlib.sha256(as_read(text).encode(errors="replace")).hexdigest()[:32]


def as_read(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def written(edit: Edit) -> Seen:
    """What the model knows of a file for having made this edit."""
    start, end = _replaced(edit)
    grown = len(as_read(edit.new_text)) - len(as_read(edit.old_text))
    return Seen(version(edit.new_text), start, end + grown, version(edit.old_text), end - start)


def has_seen(edit: Edit, sent: Sequence[Message], messages: Sequence[Message]) -> bool:
    """Whether it has seen all that the edit replaces. `messages` are those of its conversation."""
    reached, end = _replaced(edit)
    if reached == end or edit.new_text == edit.old_text:
        return True
    for first, last in sorted(_known(sent, messages)[version(edit.old_text)]):
        if first <= reached:
            reached = max(reached, last)
    return reached >= end


def _replaced(edit: Edit) -> Span:
    start, end = (len(as_read(edit.old_text[:at])) for at in edit.span)
    return start, end


def _known(sent: Sequence[Message], messages: Sequence[Message]) -> dict[str, set[Span]]:
    """The characters that it knows of each version."""
    known: dict[str, set[Span]] = defaultdict(set)
    for text in _whole_files(sent):
        known[version(text)].add((0, sys.maxsize))
    for seen in _records(sent, messages):
        spans = {(seen.start, seen.end)}
        after = seen.start + seen.removed
        shift = seen.end - after
        for first, last in known[seen.before]:  # what it knew around its edit, it still knows
            spans |= {(first, min(last, seen.start)), (max(first, after) + shift, last + shift)}
        known[seen.version] |= {(first, last) for first, last in spans if first < last}
    return known


def _records(sent: Sequence[Message], messages: Sequence[Message]) -> Iterator[Seen]:
    """Of the reads whose results were sent uncut, and of the writes whose calls it has in view."""
    texts = {message.id: message.text for message in sent}
    this_reply = {m.id for m in takewhile(lambda m: m.role != "assistant", reversed(messages))}
    for message in messages:
        if not (seen := message.seen):
            continue
        own_write = seen.before and (message.id in texts or message.id in this_reply)
        if own_write or message.text in texts.get(message.id, ""):
            yield seen


def _whole_files(sent: Sequence[Message]) -> Iterator[str]:
    """Each text that a file from memory or `--r` may have had, going by how it was sent."""
    for message in sent:
        for body in _FILE.findall(message.text) if message.role != "assistant" else ():
            text = _ESCAPED_END.sub("</", body)
            for lines in {text, _LINE_NUMBER.sub("", text)}:
                yield from (lines, f"{lines}\n")
