"""Text and file names that look the same, but differ in characters that cannot be seen."""

import os
import re
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from unicodedata import name, normalize

_UNSEEN = "\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff"
_ALIKE = {" ": "[ \u00a0\u2000-\u200a\u202f\u205f\u3000]", "-": "[-\u2010\u2011]", "\n": "[\n\r]"}


def as_seen(text: str) -> str:
    """One spelling for all texts that look like this one."""
    text = re.sub(f"[{_UNSEEN}]", "", text)
    for plain, alike in _ALIKE.items():
        text = re.sub(alike, plain, text)
    return normalize("NFC", text)


def spelled_out(character: str) -> str:
    known = {"\t": "TAB", "\n": "END OF LINE"}.get(character) or name(character, "")
    return f"U+{ord(character):04X} {known}".strip()


def pattern_for(text: str) -> re.Pattern[str]:
    """Matches whatever looks like this text, which must have something visible in it."""

    def spellings(letter: str) -> str:
        forms = dict.fromkeys((letter, normalize("NFD", letter)))
        return _ALIKE.get(letter) or f"(?:{'|'.join(map(re.escape, forms))})"

    letters = map(spellings, _letters(as_seen(text)))
    return re.compile(f"[{_UNSEEN}]*".join(letters) + "(?![\u0300-\u036f])")


def respelled(new: str, old: str, stored: str) -> str:
    """`new`, in the spelling of `stored` wherever it only repeats its lookalike `old`."""
    was, now, real = _letters(old), _letters(new), _letters(stored)
    if len(was) != len(real):
        return new
    matcher = SequenceMatcher(None, was, now, autojunk=len(now) > 1000)
    for source, target, size in matcher.get_matching_blocks():
        now[target : target + size] = real[source : source + size]
    return "".join(now)


def existing_path(path: Path) -> Path:
    """The path, with each missing name replaced by the only one that looks like it. Blocks."""
    if os.path.lexists(path) or path.parent == path:
        return path
    folder = existing_path(path.parent)
    if not os.path.lexists(folder / path.name):
        with suppress(OSError):
            wanted = as_seen(path.name)
            names = (n for n in os.listdir(folder) if n == wanted or not n.isascii())
            if len(alike := [n for n in names if as_seen(n) == wanted]) == 1:
                return folder / alike[0]
    return folder / path.name


def _letters(text: str) -> list[str]:
    """What a reader takes for single characters, each with the invisible ones that follow it."""
    import regex

    letters: list[str] = regex.findall(rf"\X[{_UNSEEN}]*", text)
    return letters
