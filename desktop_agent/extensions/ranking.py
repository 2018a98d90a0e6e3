"""Finds the few tools or skills, among hundreds, that fit some words."""

import math
import re
from collections import Counter
from collections.abc import Mapping

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[\u3040-\u9fff]|[^\W\d_]+")


def best_matches(query: str, described: Mapping[str, str], most: int) -> list[str]:
    """The names that fit, best first. Rare words count for more, and so do those in a name."""
    wanted = _words(query)
    hits = {name: wanted & _words(f"{name} {text}") for name, text in described.items()}
    spread = Counter(word for words in hits.values() for word in words)

    def score(name: str) -> tuple[bool, float, int]:
        named = _words(name)
        weights = (math.log(1 + len(hits) / spread[w]) * (1 + (w in named)) for w in hits[name])
        return name == query.strip(), math.fsum(weights), -len(named)

    fitting = (name for name in hits if hits[name] or name == query.strip())
    return sorted(fitting, key=score, reverse=True)[:most]


def _words(text: str) -> set[str]:
    """The words of a text, cut short so that "calendars" finds "calendar"."""
    return {word.casefold().removesuffix("s")[:6] for word in _WORD.findall(text[:2000])}
