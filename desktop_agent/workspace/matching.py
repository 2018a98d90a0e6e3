"""Finds the text that an edit quotes, or says how the file differs from it."""

import re
from difflib import get_close_matches
from itertools import islice

from desktop_agent.core.errors import Problem
from desktop_agent.system import lookalikes

Splice = tuple[int, int, str]  # the start and end of some text, and what takes its place
_LISTED = 10


def find(text: str, old: str, new: str, name: str, *, everywhere: bool) -> list[Splice]:
    """Where `old` stands. If it stands nowhere exactly, text that only looks like it will do."""
    pattern = re.compile(re.escape(old))
    if old not in text and lookalikes.as_seen(old).strip():
        pattern = lookalikes.pattern_for(old)
    if not (first := pattern.search(text)):
        raise Problem(f"The text to replace is not in {name}.{_nearest(text, old)}")
    if not everywhere:
        _check_is_alone(first, name)
    found = list(pattern.finditer(text)) if everywhere else [first]
    spelled = {
        stored: new if stored == old else lookalikes.respelled(new, old, stored)
        for stored in {match[0] for match in found}
    }
    return [(*match.span(), spelled[match[0]]) for match in found]


def _check_is_alone(match: re.Match[str], name: str) -> None:
    text, places = match.string, [match.start()]
    while len(places) <= _LISTED and (more := match.re.search(text, places[-1] + 1)):
        places.append(more.start())
    if len(places) > 1:
        lines = dict.fromkeys(str(text.count("\n", 0, at) + 1) for at in places[:_LISTED])
        raise Problem(
            f"The text to replace is in {name} more than once (lines {', '.join(lines)}"
            f"{' and more' if len(places) > _LISTED else ''}); add neighbouring text to pick one, "
            "or set replace_all."
        )


def _nearest(text: str, old: str) -> str:
    wanted, lines = old.split("\n"), text.split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    target = wanted[anchor].strip()[:200]
    words = set(re.findall(r"\w+", target))
    keys = [line.strip()[:200] for line in lines]
    related = (key for key in keys if any(word in key for word in words))
    close = [target] if target in keys else get_close_matches(target, islice(related, 2000), 1, 0.5)
    if not close or not target:
        return " Read the file again, and copy the text exactly."
    start = max(keys.index(close[0]) - anchor, 0)
    found = "\n".join(lines[start : start + len(wanted)])[:2000]
    difference = _hidden_difference(found, old, start + 1)
    return f"{difference} The nearest text starts at line {start + 1}:\n{found}"


def _hidden_difference(found: str, old: str, first_line: int) -> str:
    """Names the first character that differs, if it is one that a reader may take for another."""
    begin = 0 if old[0].isspace() else max(found.find(old[:4], 0, len(found.split("\n")[0])), 0)
    pairs = enumerate(zip(found[begin:], old, strict=False))
    same = next((at for at, (stored, quoted) in pairs if stored != quoted), len(old))
    pair = found[begin + same : begin + same + 1] + old[same : same + 1]
    if len(pair) < 2 or (pair.isascii() and not pair.isspace()):
        return ""
    line = first_line + old.count("\n", 0, same)
    stored, quoted = map(lookalikes.spelled_out, pair)
    return f" Line {line} has {stored} where yours has {quoted}."
