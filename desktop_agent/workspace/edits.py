"""Edits that are shown as a diff first, and then change nothing else about the file.

All of it blocks. Text comes from a model, so it is matched with "\\n" for any line ending, and
new lines get the ending that the file has at that place. Paths come resolved, and are not resolved
again: the file that was checked against the workspace must be the one that changes.
"""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers
from desktop_agent.system.text import Decoded, decode
from desktop_agent.workspace.matching import Splice, find
from desktop_agent.workspace.rewrite import LARGEST, current_bytes, rewrite
from desktop_agent.workspace.unified_diff import split_lines, unified

Read = Callable[[Path], bytes | None]  # gives the content that is to be edited

_WRITTEN_AS_TEXT = (".eml", ".rtf")
_MAKERS = {
    ".doc": "make_document or edit_word (in the documents family)",
    ".xls": "set_cells (in the documents family)",
    ".pdf": "make_document (in the documents family)",
    ".ppt": "make_slides or edit_slides (in the slides family)",
}


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    replace_all: bool = False


@dataclass(frozen=True, slots=True)
class Edit:
    """A prepared change to one file, which nothing has written yet."""

    path: Path  # the file that changes, with symlinks resolved
    diff: str  # empty when the text stays the same
    before: bytes | None = field(repr=False)  # None for a new file
    after: bytes = field(repr=False)
    old_text: str = field(repr=False)
    new_text: str = field(repr=False)
    span: tuple[int, int]  # of `old_text`, from the first character that it replaces to the last
    links: int  # the file's other names
    scattered: bool = False  # it changes several places, and leaves text between them

    def apply(self) -> None:
        """Write it, unless the file has changed."""
        self._check()
        if self.after != self.before:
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
        return self.edit_to(self.spliced([(start, end, new)]), (start, end))

    def edit_to(self, changed: "_File", span: tuple[int, int], *, scattered: bool = False) -> Edit:
        text, after = changed.text, changed.data or b""
        diff = unified(None if self.data is None else self.text, text, self.name)
        links = self.path.stat().st_nlink - 1 if self.data is not None and self.path.exists() else 0
        return Edit(self.path, diff, self.data, after, self.text, text, span, links, scattered)

    def spliced(self, splices: Sequence[Splice]) -> "_File":
        """The file as it would be. The splices are in order, and do not overlap."""
        if len(self.text) + sum(len(new) - end + start for start, end, new in splices) > LARGEST:
            raise self._too_big()
        pieces, at = [], 0  # by turns the text that stays, the text that goes, and the new text
        for start, end, new in splices:
            old = self.text[start:end]
            pieces.append((self.text[at:start], old, self._with_endings(start, old, new)))
            at = end
        pieces.append((self.text[at:], "", ""))
        text = "".join(kept + new for kept, _, new in pieces)
        if len(data := self._encode(text, pieces)) > LARGEST:
            raise self._too_big()
        for _, old, new in pieces:
            self._check_encoding_is_known(old, new)
        decoded = Decoded(text, self.decoded.encoding, self.decoded.bom, self.decoded.guessed)
        return _File(self.path, self.name, data, decoded)

    def _too_big(self) -> Problem:
        return Problem(f"{self.name} would be over {LARGEST >> 20} MiB, too big to edit.")

    def _with_endings(self, start: int, old: str, new: str) -> str:
        if "\n" not in new or not (ending := self.ending(start)):
            return new
        # A line that is only repeated keeps its own ending, in a file that mixes them.
        kept = {_bare(line): line for line in split_lines(old)}
        lines = split_lines(_bare(new))
        return "".join(kept.get(line) or line.replace("\n", ending) for line in lines)

    def _check_encoding_is_known(self, old: str, new: str) -> None:
        """Refuse new characters whose bytes would depend on a guess."""
        if not self.decoded.guessed:
            return
        encoding, added = self.decoded.encoding, Counter(new) - Counter(old)
        if odd := [c for c in added if not c.isascii() or encoding.startswith("utf-16")]:
            raise Problem(
                f"Nothing was written: {self.name} is not valid UTF-8, and {encoding} is only a "
                f"guess at its encoding, so {odd[0]!r} could be stored wrongly. Do without such "
                "characters, or ask the user whether to convert the file to UTF-8 first."
            )

    def _encode(self, text: str, pieces: Sequence[tuple[str, str, str]]) -> bytes:
        encoding, at = self.decoded.encoding, len(self.decoded.bom)
        try:
            if self.data is None or self.decoded.encode(self.text) == self.data:
                return self.decoded.encode(text)
            damaged = encoding == "utf-8" and self.decoded.guessed
            if damaged and not any("\ufffd" in new for *_, new in pieces):
                return _around_strays(self.data, at, pieces)
            # Some encodings have two spellings of one character: keep the bytes around the edits.
            data = bytearray(self.decoded.bom)
            for kept, old, new in pieces:
                end = at + len(kept.encode(encoding))
                data += self.data[at:end] + new.encode(encoding)
                at = end + len(old.encode(encoding))
        except UnicodeEncodeError as error:
            raise Problem(
                f"{self.name} is stored as {encoding}, which cannot hold "
                f"{error.object[error.start]!r}; use another character or an escape."
            ) from None
        if (
            at != len(self.data)
            or data[len(self.decoded.bom) :].decode(encoding, "replace") != text
        ):
            raise Problem(f"{self.name} cannot be edited without changing its other bytes.")
        return bytes(data)


def write(path: Path, content: str, *, name: str = "", read: Read = current_bytes) -> Edit:
    """Create a file, or replace all its text. `name` is what the diff and errors call it."""
    file = _open(path, name, read, create=True)
    if file.text.endswith("\n") and content and not content.endswith("\n"):
        content += "\n"
    if file.decoded.bom:
        content = content.removeprefix("\ufeff")
    return file.splice(0, len(file.text), content)


def replace(path: Path, old: str, new: str, *, name: str = "") -> Edit:
    """Replace the one place where `old` stands."""
    return replace_each(path, [Replacement(old, new)], name=name)


def replace_each(
    path: Path, replacements: Sequence[Replacement], *, name: str = "", read: Read = current_bytes
) -> Edit:
    """Make all the replacements, each in the text that the one before leaves; or none."""
    original = file = _open(path, name, read)
    head = tail = len(file.text)  # the characters at each end that stay
    places = 0
    for number, replacement in enumerate(replacements, 1):
        try:
            splices = _splices(file, replacement)
            head, tail = min(head, splices[0][0]), min(tail, len(file.text) - splices[-1][1])
            file, places = file.spliced(splices), places + len(splices)
        except Problem as problem:
            if len(replacements) == 1:
                raise
            failed = f"Edit {number} of {len(replacements)} failed, so none was made."
            raise Problem(f"{failed} {problem}") from None
    return original.edit_to(file, (head, len(original.text) - tail), scattered=places > 1)


def _splices(file: _File, replacement: Replacement) -> list[Splice]:
    old, new = _bare(replacement.old), _bare(replacement.new)
    if not old:
        raise Problem("The text to replace is empty; give text that is in the file.")
    if old == new:
        raise Problem("The old and the new text are the same, so there is nothing to change.")
    found = find(_bare(file.text), old, new, file.name, everywhere=replacement.replace_all)
    # Where each "\r" was taken out, by which places are mapped back to the text itself.
    taken = [match.start() - n for n, match in enumerate(re.finditer("\r\n", file.text))]
    return [(a + bisect_left(taken, a), b + bisect_left(taken, b), text) for a, b, text in found]


def append(path: Path, content: str, *, name: str = "", read: Read = current_bytes) -> Edit:
    """Add lines at the end, creating the file if need be."""
    file = _open(path, name, read, create=True)
    if content and file.text:
        content = _lines(content) if file.text.endswith("\n") else "\n" + content
    return file.splice(len(file.text), len(file.text), content)


def prepend(path: Path, content: str, *, name: str = "", read: Read = current_bytes) -> Edit:
    """Add lines at the start, creating the file if need be."""
    file = _open(path, name, read, create=True)
    return file.splice(0, 0, _lines(content) if file.text else content)


def replace_lines(
    path: Path, first: int, last: int, content: str, *, name: str = "", read: Read = current_bytes
) -> Edit:
    """Replace lines `first` to `last`, counted from 1. Empty content deletes them."""
    file = _open(path, name, read)
    lines = split_lines(file.text)
    if not 1 <= first <= last <= len(lines):
        raise Problem(f"{file.name} has {len(lines)} lines, so {first} to {last} is not a range.")
    start, end = sum(map(len, lines[: first - 1])), sum(map(len, lines[:last]))
    ended = lines[last - 1].endswith("\n")
    return file.splice(start, end, _lines(content) if ended else _bare(content).removesuffix("\n"))


def _open(path: Path, name: str, read: Read, *, create: bool = False) -> _File:
    name = name or path.name
    data = read(path)
    if data is None and not create:
        raise Problem(f"{name} does not exist.")
    _check_is_text(path.suffix.lower(), name, exists=bool(data))
    if not data:
        return _File(path, name, data, Decoded("", "utf-8"))
    decoded = decode(data, name)
    if not decoded.encoding.startswith("utf") and _may_be_damaged_utf8(data):
        decoded = Decoded(decoded.text, decoded.encoding, guessed=True)
    return _File(path, name, data, decoded)


def _check_is_text(suffix: str, name: str, *, exists: bool) -> None:
    """Refuse a format that plain text would only damage, or that is never shown as it is stored."""
    is_text = not (readers.is_converted(suffix) or readers.is_refused(suffix))
    if not (is_text or (suffix in _WRITTEN_AS_TEXT and not exists)):
        maker = next((how for start, how in _MAKERS.items() if suffix.startswith(start)), "")
        raise Problem(
            f"Nothing was written: {name} would not be a working {suffix[1:].upper()} file, since "
            f"this tool writes plain text. Use {maker or 'a script or a program for that format'}, "
            "or write a .md, .csv or .html file instead."
        )


def _around_strays(data: bytes, start: int, pieces: Sequence[tuple[str, str, str]]) -> bytes:
    """Edit UTF-8 that has stray bytes, each of which is one character of its text."""
    stored, text, at = data[start:].decode(errors="surrogateescape"), "", 0
    for kept, old, new in pieces:
        text += stored[at : at + len(kept)] + new
        at += len(kept) + len(old)
    return data[:start] + text.encode(errors="surrogateescape")


def _may_be_damaged_utf8(data: bytes) -> bool:
    """Whether so few bytes are not UTF-8 that they may be strays, however well they fit a guess."""
    text = data.decode(errors="replace")
    strays = text.count("\ufffd")
    return strays <= max(len(text) - len(text.encode("ascii", "ignore")) - strays, 3)


def _bare(text: str) -> str:
    return text.replace("\r\n", "\n")


def _lines(content: str) -> str:
    return content if not content or content.endswith("\n") else content + "\n"
