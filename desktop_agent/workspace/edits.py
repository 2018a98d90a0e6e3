"""Edits that are shown as a diff first, and then change nothing else about the file.

All of it blocks. Text comes from a model, so it is matched with "\\n" for any line ending, and
new lines get the ending that the file has at that place. Paths come resolved, and are not resolved
again: the file that was checked against the workspace must be the one that changes.
"""

import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.text import Decoded, decode
from desktop_agent.workspace.rewrite import LARGEST, current_bytes, overwrite, rewrite
from desktop_agent.workspace.unified_diff import split_lines, unified


@dataclass(frozen=True, slots=True)
class Edit:
    """A prepared change to one file, which nothing has written yet."""

    path: Path  # the file that changes, with symlinks resolved
    diff: str  # empty when the text stays the same
    before: bytes | None = field(repr=False)  # None for a new file
    after: bytes = field(repr=False)
    old_text: str = field(repr=False)
    new_text: str = field(repr=False)
    span: tuple[int, int]  # the characters of `old_text` that it replaces
    links: int  # the file's other names

    def apply(self, *, in_place: bool = True) -> None:
        """Write it, unless the file has changed. Without `in_place`, hard links are split off."""
        self._check()
        if self.after == self.before:
            return
        if in_place and self.links and self.before is not None:
            overwrite(self.path, self.before, self.after)
        else:
            rewrite(self.path, self.after, self._check)

    def _check(self) -> None:
        relinked = os.path.realpath(self.path) != str(self.path)
        if relinked or current_bytes(self.path) != self.before:
            raise Problem(f"{self.path.name} has changed since the diff was made; read it again.")


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    name: str
    data: bytes | None
    decoded: Decoded

    @property
    def text(self) -> str:
        return self.decoded.text

    def ending(self, at: int) -> str:
        """The ending of the line at this place, or else of the one before; "" without any."""
        found = self.text.find("\n", at)
        found = self.text.rfind("\n") if found < 0 else found
        return "" if found < 0 else "\r\n" if self.text[found - 1 : found] == "\r" else "\n"

    def splice(self, start: int, end: int, new: str) -> Edit:
        if ending := self.ending(start):
            # A line that is only repeated keeps its own ending, in a file that mixes them.
            kept = {_bare(line): line for line in split_lines(self.text[start:end])}
            new = "".join(
                kept.get(line) or line.replace("\n", ending) for line in split_lines(_bare(new))
            )
        text = self.text[:start] + new + self.text[end:]
        after = self._encode(text, start, end, new)
        if len(after) > LARGEST:
            raise Problem(f"{self.name} would be over {LARGEST >> 20} MiB, too big to edit.")
        diff = unified(None if self.data is None else self.text, text, self.name)
        links = 0 if self.data is None else self.path.stat().st_nlink - 1
        return Edit(self.path, diff, self.data, after, self.text, text, (start, end), links)

    def _encode(self, text: str, start: int, end: int, new: str) -> bytes:
        encoding = self.decoded.encoding
        try:
            if self.data is None or self.decoded.encode(self.text) == self.data:
                return self.decoded.encode(text)
            # Some encodings have two spellings of one character: keep the bytes around the edit.
            head, tail = self.decoded.encode(self.text[:start]), self.text[end:].encode(encoding)
            data = self.data[: len(head)] + new.encode(encoding)
            data += self.data[len(self.data) - len(tail) :]
        except UnicodeEncodeError as error:
            raise Problem(
                f"{self.name} is stored as {encoding}, which cannot hold "
                f"{error.object[error.start]!r}; use another character or an escape."
            ) from None
        if data[len(self.decoded.bom) :].decode(encoding, "replace") != text:
            raise Problem(f"{self.name} cannot be edited without changing its other bytes.")
        return data


def write(path: Path, content: str, *, name: str = "") -> Edit:
    """Create a file, or replace all its text. `name` is what the diff and errors call it."""
    file = _open(path, name, create=True)
    if file.text.endswith("\n") and content and not content.endswith("\n"):
        content += "\n"
    if file.decoded.bom:
        content = content.removeprefix("\ufeff")
    return file.splice(0, len(file.text), content)


def replace(path: Path, old: str, new: str, *, name: str = "") -> Edit:
    """Replace the one place where `old` stands."""
    file = _open(path, name)
    if not old:
        raise Problem("The text to replace is empty; give text that is in the file.")
    if _bare(old) == _bare(new):
        raise Problem("The old and the new text are the same, so there is nothing to change.")
    text, old = _bare(file.text), _bare(old)
    places = [at := text.find(old)]
    if at < 0:
        raise Problem(f"The text to replace is not in {file.name}.{_nearest(text, old)}")
    while len(places) <= 10 and (at := text.find(old, at + 1)) >= 0:
        places.append(at)
    if len(places) > 1:
        lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, at) + 1) for at in places[:10]))
        raise Problem(
            f"The text to replace is in {file.name} more than once (lines {lines}"
            f"{' and more' if len(places) > 10 else ''}); add neighbouring text to pick one."
        )
    start, end = (_place(file.text, text, at) for at in (places[0], places[0] + len(old)))
    return file.splice(start, end, new)


def append(path: Path, content: str, *, name: str = "") -> Edit:
    """Add lines at the end, creating the file if need be."""
    file = _open(path, name, create=True)
    if content and file.text:
        content = _lines(content) if file.text.endswith("\n") else "\n" + content
    return file.splice(len(file.text), len(file.text), content)


def prepend(path: Path, content: str, *, name: str = "") -> Edit:
    """Add lines at the start, creating the file if need be."""
    file = _open(path, name, create=True)
    return file.splice(0, 0, _lines(content) if file.text else content)


def replace_lines(path: Path, first: int, last: int, content: str, *, name: str = "") -> Edit:
    """Replace lines `first` to `last`, counted from 1. Empty content deletes them."""
    file = _open(path, name)
    lines = split_lines(file.text)
    if not 1 <= first <= last <= len(lines):
        raise Problem(f"{file.name} has {len(lines)} lines, so {first} to {last} is not a range.")
    start, end = sum(map(len, lines[: first - 1])), sum(map(len, lines[:last]))
    ended = lines[last - 1].endswith("\n")
    return file.splice(start, end, _lines(content) if ended else _bare(content).removesuffix("\n"))


def _open(path: Path, name: str, *, create: bool = False) -> _File:
    name = name or path.name
    data = current_bytes(path)
    if data is None and not create:
        raise Problem(f"{name} does not exist.")
    return _File(path, name, data, decode(data, name) if data else Decoded("", "utf-8"))


def _bare(text: str) -> str:
    return text.replace("\r\n", "\n")


def _lines(content: str) -> str:
    return content if not content or content.endswith("\n") else content + "\n"


def _place(text: str, bare: str, at: int) -> int:
    """Map an offset in the text with normalised line endings to the text itself."""
    if len(text) == len(bare) or not (line := bare.count("\n", 0, at)):
        return at
    column = at - bare.rfind("\n", 0, at) - 1
    return len(text) - len(text.split("\n", line)[-1]) + column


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
    return f" The nearest text starts at line {start + 1}:\n{found}"
