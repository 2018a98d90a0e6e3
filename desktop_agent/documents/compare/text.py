"""Pairs the passages of two texts, and marks the words in which they differ."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import TypeVar

from desktop_agent.core.documents import Span, TextEdit, Verb

T = TypeVar("T")

_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|\w+|\s+|.", re.DOTALL)
_CONTEXT = 110  # characters on either side of a change
_LONGEST = 700  # characters of what was added or removed
_LOOKAHEAD = 12


def paired(
    old: Sequence[T], new: Sequence[T], key: Callable[[T], Sequence[Hashable]]
) -> Iterator[tuple[T | None, T | None]]:
    """Each item with the one that it became: an equal, or else the nearest that is like it."""
    keys = [[tuple(key(item)) for item in side] for side in (old, new)]
    steps = SequenceMatcher(None, keys[0], keys[1], len(new) > 3000).get_opcodes()
    for tag, a, a_end, start, b_end in steps:
        b = start
        if tag == "equal" or a_end - a == b_end - b:
            yield from zip(old[a:a_end], new[b:b_end], strict=True)
            continue
        for n in range(a, a_end):
            near = range(b, min(b + _LOOKAHEAD, b_end))
            scores = {m: SequenceMatcher(None, keys[0][n], keys[1][m]).quick_ratio() for m in near}
            best = max(scores, key=scores.__getitem__, default=None)
            if best is None or scores[best] < 0.45:
                yield old[n], None
            else:
                yield from ((None, item) for item in new[b:best])
                yield old[n], new[best]
                b = best + 1
        yield from ((None, item) for item in new[b:b_end])


def text_edit(place: str, old: str, new: str) -> TextEdit:
    verb: Verb = "changed" if old and new else "added" if new else "removed"
    before, after = _WORD.findall(old), _WORD.findall(new)
    spans, removed, added = list[Span](), "", ""
    steps = SequenceMatcher(None, before, after, len(after) > 3000).get_opcodes()
    for tag, a, a_end, b, b_end in steps:
        was, now = "".join(before[a:a_end]), "".join(after[b:b_end])
        # A space between two changed words belongs to the change.
        if tag != "equal" or (was.isspace() and (removed or added)):
            removed, added = removed + was, added + now
        else:
            spans += [Span(removed, "removed"), Span(added, "added"), Span(was)]
            removed = added = ""
    return TextEdit(
        verb, place, shortened([*spans, Span(removed, "removed"), Span(added, "added")])
    )


def line_edits(place: str, old: Sequence[str], new: Sequence[str]) -> Iterator[TextEdit]:
    pairs = paired(old, new, str.split)
    return (text_edit(place, was or "", now or "") for was, now in pairs if was != now)


def shortened(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The spans joined, with no more around a change than it takes to recognise the sentence."""
    groups = groupby((span for span in spans if span.text), lambda span: span.mark)
    joined = [Span("".join(span.text for span in own), mark) for mark, own in groups]
    for n, (text, mark) in enumerate(joined):
        head, tail = _CONTEXT * (n > 0 or len(joined) == 1), _CONTEXT * (n < len(joined) - 1)
        head, tail = (_LONGEST, 0) if mark else (head, tail)
        if len(text) > head + tail + 20:
            start = text[:head].rsplit(" ", 1)[0]
            end = text[len(text) - tail :].split(" ", 1)[-1]
            joined[n] = Span(f"{start}{' ' * bool(start)}…{' ' * bool(end)}{end}", mark)
    return (*joined[:60], Span(" … and more")) if len(joined) > 60 else tuple(joined)
