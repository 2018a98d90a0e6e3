"""Whether a request mentions a file's name, in any language and with any ending."""

import re
from difflib import get_close_matches
from unicodedata import combining, normalize

_WORD = re.compile(r"[^\W\d_]+|\d+")
_UNSPACED = "\u0e00"  # from Thai on, scripts may have no spaces between words
_ACRONYM = re.compile(r"(?<![^\W\d_])[A-Z]{2,3}(?![^\W\d_])")
_TOKEN = re.compile(r"[^\s/,;:!?\"“”«»()]*[^\W_]")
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
        self._wish = wish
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
        """How much of a name it has, from 0 to 1.

        Short words count only with all the others, unless the name has them in capitals: "CV".
        """
        acronyms = {each.lower() for each in _ACRONYM.findall(name)}
        parts = words(name)
        found = [part for part in parts if self.has(part)]

        def weight(part: str) -> int:
            return 2 * _STEM if part in acronyms else len(part)

        if parts and (found == parts or "".join(parts) in self._words):
            return float(sum(map(weight, parts)) > 2 or parts[0] >= _UNSPACED)
        if not any(p.isalpha() and (weight(p) >= _STEM or p >= _UNSPACED) for p in found):
            return 0
        return sum(map(weight, found)) / sum(map(weight, parts))

    def as_written(self, name: str) -> str:
        """A new name as the request spells it, if the model has slipped by a letter or so."""
        stem = re.sub(r"\.[A-Za-z]\w{0,4}\Z", "", name)
        extension = name[len(stem) :]
        if all(map(self.has, words(stem))):
            return name
        tokens, length = _TOKEN.findall(self._wish), len(stem.split())
        runs = (" ".join(tokens[at : at + length]) for at in range(len(tokens)))
        fitting = [
            run.removesuffix(extension)
            for run in runs
            if re.findall(r"\d+", run.removesuffix(extension)) == re.findall(r"\d+", stem)
        ]
        return next(iter(get_close_matches(stem, fitting, 1, 0.8)), stem) + extension


def _alike(one: str, other: str) -> bool:
    if one[:_STEM] != other[:_STEM]:
        return False
    shared = sum(one[:end] == other[:end] for end in range(1, min(len(one), len(other)) + 1))
    lengths = sorted((len(one), len(other)))
    return shared >= max(_STEM, lengths[0] - 2, lengths[1] - 3)
