"""Patterns for file names, which mean the same on every system."""

import re
from unicodedata import normalize

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?[^\]/]+\]|\{[^{}/]*,[^{}/]*\}|.", re.S)


def is_glob(text: str) -> bool:
    return any(len(token) > 1 or token in "*?" for token in _TOKEN.findall(text))


class Glob:
    """`*`, `?`, `[a-z]`, `{jpg,png}`, and `**` for any depth. Case does not matter."""

    def __init__(self, pattern: str) -> None:
        self._regex = re.compile(_translate(normalize("NFC", pattern)), re.I | re.S)

    def match(self, path: str) -> tuple[str, ...] | None:
        """What each `*` stands for, if the whole of this path with forward slashes fits."""
        found = self._regex.fullmatch(normalize("NFC", path))
        return found.groups("") if found else None


def _translate(pattern: str) -> str:
    return "".join(map(_translate_token, _TOKEN.findall(pattern)))


def _translate_token(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "([^/]*)" if token == "*" else "(?:.*/)?([^/]*)"
    if len(token) == 1:
        return {"?": "[^/]", " ": r"\s"}.get(token) or re.escape(token)
    if token.startswith("{"):
        return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
    ranges = re.findall(r"(.)(?:-(.))?", token[1:-1].removeprefix("!") or "!", re.S)
    inside = "".join("-".join(map(re.escape, sorted(filter(None, ends)))) for ends in ranges)
    # File names often hold brackets, so those also stand for themselves.
    return f"(?:[{'^/' * token.startswith('[!')}{inside}]|{re.escape(token)})"
