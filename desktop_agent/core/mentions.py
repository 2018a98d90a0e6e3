"""Whether a request mentions a file's name, in any language and with any ending."""

import re
from unicodedata import combining, normalize

_WORD = re.compile(r"[^\W\d_]+|\d+")
_UNSPACED = "\u0e00"  # from Thai on, scripts may have no spaces between words
_STEM = 4  # letters that two forms of one word share at least


def folded(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in normalize("NFKD", text.casefold()) if not combining(c))


def words(text: str) -> list[str]:
    return _WORD.findall(folded(text))


class Mentions:
    """The words of one request."""

    def __init__(self, wish: str) -> None:
        self._text = folded(wish)
        self._words = set(_WORD.findall(self._text))
        self._known: dict[str, bool] = {}

    def spells(self, text: str) -> bool:
        """Whether it has exactly this text, and not as part of a longer word."""
        text = folded(text)
        before = "(?<![a-z0-9])" * text[:1].isalnum()
        after = "(?![a-z0-9])" * text[-1:].isalnum()
        return text in self._text and bool(re.search(before + re.escape(text) + after, self._text))

    def has(self, word: str) -> bool:
        """Whether it has a folded word, or another form of it."""
        if word not in self._known:
            self._known[word] = (
                word in self._words
                or (word >= _UNSPACED and len(word) > 1 and word in self._text)
                or (word.isalpha() and any(_alike(word, own) for own in self._words))
            )
        return self._known[word]

    def share(self, name: str) -> float:
        """How much of a name it has, from 0 to 1. Short words count only with all the others."""
        parts = words(name)
        found = [part for part in parts if self.has(part)]
        if parts and (found == parts or "".join(parts) in self._words):
            return float(len("".join(parts)) > 2 or parts[0] >= _UNSPACED)
        if not any(part.isalpha() and (len(part) >= _STEM or part >= _UNSPACED) for part in found):
            return 0
        return len("".join(found)) / len("".join(parts))


def _alike(one: str, other: str) -> bool:
    if one[:_STEM] != other[:_STEM]:
        return False
    shared = sum(one[:end] == other[:end] for end in range(1, min(len(one), len(other)) + 1))
    lengths = sorted((len(one), len(other)))
    return shared >= max(_STEM, lengths[0] - 2, lengths[1] - 3)
