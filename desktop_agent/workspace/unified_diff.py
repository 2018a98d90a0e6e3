"""Unified diffs in near-linear time; difflib alone takes minutes on some big files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from io import StringIO

_CONTEXT = 3
_SMALL = 10_000  # pairs of lines that difflib may compare in one go

_Gap = tuple[int, int, int, int]  # a range of old lines, and the range of new ones in its place


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `splitlines`, a form feed does not end one."""
    return StringIO(text, newline="\n").readlines()


def unified(before: str | None, after: str, name: str) -> str:
    """The unified diff of two texts. `before` is None for a new file."""
    old, new = split_lines(before or ""), split_lines(after)
    hunks: list[list[_Gap]] = []
    for gap in _gaps(old, new, (0, len(old), 0, len(new)), depth=3):
        if hunks and gap[0] - hunks[-1][-1][1] <= 2 * _CONTEXT:
            hunks[-1].append(gap)
        else:
            hunks.append([gap])
    if not hunks and before is not None:
        return ""
    header = f"--- {'/dev/null' if before is None else f'a/{name}'}\n+++ b/{name}\n"
    return header + "".join(line for hunk in hunks for line in _hunk(old, new, hunk))


def _hunk(old: list[str], new: list[str], gaps: list[_Gap]) -> Iterator[str]:
    lead, trail = min(_CONTEXT, gaps[0][0]), min(_CONTEXT, len(old) - gaps[-1][1])
    at, end = gaps[0][0] - lead, gaps[-1][1] + trail
    yield f"@@ -{_range(at, end)} +{_range(gaps[0][2] - lead, gaps[-1][3] + trail)} @@\n"
    for a, b, c, d in gaps:
        yield _marked(" ", old[at:a]) + _marked("-", old[a:b]) + _marked("+", new[c:d])
        at = b
    yield _marked(" ", old[at:end])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> str:
    if not lines:
        return ""
    ending = "" if lines[-1].endswith("\n") else "\n\\ No newline at end of file\n"
    return sign + sign.join(lines) + ending


def _gaps(old: list[str], new: list[str], within: _Gap, depth: int) -> Iterator[_Gap]:
    a, b, c, d = within
    while a < b and c < d and old[a] == new[c]:
        a, c = a + 1, c + 1
    while a < b and c < d and old[b - 1] == new[d - 1]:
        b, d = b - 1, d - 1
    if a == b and c == d:
        return
    if 1 < (b - a) * (d - c) <= _SMALL:
        for kind, i, j, k, m in SequenceMatcher(None, old[a:b], new[c:d]).get_opcodes():
            if kind != "equal":
                yield a + i, a + j, c + k, c + m
    elif depth and (anchors := _anchors(old[a:b], new[c:d])):
        i, k = a, c
        for j, m in [*((a + j, c + m) for j, m in anchors), (b, d)]:
            if i < j or k < m:
                yield from _gaps(old, new, (i, j, k, m), depth - 1)
            i, k = j + 1, m + 1
    else:
        yield a, b, c, d


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest series of lines that occur once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_new[line] == 1 == in_old.get(line)}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    ends: list[int] = []
    ranks = []
    for _, place in pairs:
        ranks.append(rank := bisect_left(ends, place))
        ends[rank : rank + 1] = [place]
    series: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]
