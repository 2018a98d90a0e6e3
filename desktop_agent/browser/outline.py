"""What the model sees of a tab: its outline, frames included, or what has changed in it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from desktop_agent.browser.devtools import Refused
from desktop_agent.browser.frame import Frame
from desktop_agent.browser.tab import Tab
from desktop_agent.core.text import counted

BUDGET = 4000  # characters of one look at a long page
ALWAYS_WHOLE = 1500  # a shorter outline is easier to read than its changes
MOST_FRAMES = 8
_FRAME = re.compile(r"\0(\d+)\0")


async def outline(
    tab: Tab, frame: Frame, may_read: Callable[[str], bool], depth: int = 0
) -> list[str]:
    """The lines of a document. A frame from a site that may not be read is only named."""
    found = await frame.outline(BUDGET >> min(depth, 1))
    if not depth:
        tab.set_title(found["title"])
    lines, frames = [], 0
    for line in found["lines"]:
        for at, part in enumerate(_FRAME.split(line)):
            if at % 2 == 0:
                lines += [part] if part.strip() else []
                continue
            frames += 1
            with suppress(Refused):  # it has gone, or is not there yet
                inner = await tab.child(frame, int(part))
                await inner.call("describe", 0)
                if not may_read(inner.site) or depth > 3 or frames > MOST_FRAMES:
                    lines.append(f"[e{part}] frame of {inner.site}: read it to see inside")
                    continue
                inside = await outline(tab, inner, may_read, depth + 1)
                if inside and may_read(inner.site):  # it may have moved on meanwhile
                    lines += [f"[e{part}] frame:", *(f" {each}" for each in inside)]
    return lines


async def places(frame: Frame, words: str) -> list[str]:
    """How often a document has these words, and a line for each of the first places."""
    found = await frame.call("find", words)
    more = " Scroll to a ref for what follows it." * bool(found["count"])
    return [f'"{words}" is in {counted(found["count"], "place")}.{more}', *found["lines"]]


def news(before: list[str], now: list[str]) -> str:
    """The whole outline, or its changes if those are much shorter."""
    whole = "\n".join(now)
    if len(whole) <= ALWAYS_WHOLE:
        return whole or "[The page is empty.]"
    if not (changes := "\n".join(_changes(before, now))):
        return "[Nothing on the page has changed.]"
    heading = "[Changed lines, - gone and + new; the rest is as before:]"
    return f"{heading}\n{changes}" if len(changes) < len(whole) * 0.6 else whole


def _changes(before: list[str], now: list[str]) -> Iterator[str]:
    for kind, start, end, first, last in SequenceMatcher(None, before, now, False).get_opcodes():
        if kind == "equal":
            continue
        if first and kind == "insert":
            yield f"  {now[first - 1][:60]}"
        yield from (f"- {line[:60]}{'…' * (len(line) > 60)}" for line in before[start:end])
        yield from (f"+ {line}" for line in now[first:last])
