"""Joins the texts of segments, saying once what two overlapping segments both heard."""

import re
from difflib import SequenceMatcher

_UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Thai, Lao, Japanese, Chinese
_WORD = re.compile(rf"(?=\w)[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w'’])+")
_NO_SPACE = re.compile(rf"[{_UNSPACED}]{{2}}")
_SHARED = 14  # the most words that an overlap can hold
_GARBLED = 3  # words beside a cut that can be misheard


class Transcript:
    def __init__(self) -> None:
        self._parts: list[str] = []

    def add(self, text: str, overlaps: bool) -> None:
        if overlaps and self._parts and (overlap := _find_overlap(self._parts[-1], text)):
            self._parts[-1] = self._parts[-1][: overlap[0]]
            self._parts.append(text[overlap[1] :])
        elif text:
            if self._parts and not _NO_SPACE.match(self._parts[-1][-1:] + text[0]):
                self._parts.append(" ")
            self._parts.append(text)

    @property
    def text(self) -> str:
        return "".join(self._parts)


def _find_overlap(before: str, after: str) -> tuple[int, int] | None:
    """Where one word that both heard ends in each. Without one, a repeat is better than a loss."""
    tail = list(_WORD.finditer(before))[-_SHARED:]
    head = list(_WORD.finditer(after))[:_SHARED]
    old, new = ([word[0].casefold() for word in words] for words in (tail, head))
    runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    runs = [run for run in runs if run.size]
    if not runs:
        return None
    i, j, size = max(runs, key=lambda run: run.size)
    dropped = max(len(old) - i - size, j)
    # One short word in common, far from the cut, is more likely chance than the overlap.
    if dropped > min(size, _GARBLED) + size - 1:
        return None
    return tail[i + size - 1].end(), head[j + size - 1].end()
