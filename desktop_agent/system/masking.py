"""Masks secrets by their content, wherever they turn up in what a model is told."""

import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from urllib.parse import quote

from desktop_agent.core.errors import Problem
from desktop_agent.core.masks import mask_for
from desktop_agent.system.environment import withheld_variables
from desktop_agent.system.files import stamp
from desktop_agent.system.paths import HOME_SECRETS, is_secret
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import outermost
from desktop_agent.system.sandbox.scan import is_walking, scan_workspace
from desktop_agent.system.secret_values import (
    Found,
    is_common,
    looks_random,
    pairs,
    recognise,
    secrets_of_file,
)
from desktop_agent.system.text import decode

LARGEST_FILE = 4 << 20  # bytes
MOST_FILES = 200  # of one secrets folder
SHORTEST = 6  # a shorter value is masked only beside its name
FRAGMENT = 16  # characters of a key's start or end that are masked without the rest
QUICK_SCAN = 0.05  # seconds; a slower one gets at most a twentieth of the time

_DIFF = re.compile(r"^diff --(?:git|cc) .*", re.MULTILINE)
_HUNK_LINE = re.compile(r"^(?!\+\+\+ |--- )[-+ ](.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Secret:
    name: str
    value: str
    ordinary: bool = False  # it is also a word of ordinary output, so counts only beside its name

    def find(self, text: str) -> Iterator[Found]:
        value = self.value
        for at in _places(text, value):
            ahead, end = text[max(at - 100, 0) : at], at + len(value)
            if len(value) < 12 and _inside_a_word(ahead, text[end : end + 1]):
                continue
            if not self.ordinary or ahead.rstrip("\"' \t=:").endswith(self.name):
                yield at, end, self.name
        if len(value) > FRAGMENT:  # a search or `cut` shows a part of a line
            for at in _places(text, value[:FRAGMENT]):
                if looks_random(part := _common_start(value, text[at : at + 500]), 0):
                    yield at, at + len(part), self.name
            for at in _places(text, value[-FRAGMENT:]):
                end = at + FRAGMENT
                part = _common_start(value[::-1], text[max(end - 500, 0) : end][::-1])
                if looks_random(part, 0):
                    yield end - len(part), end, self.name


@dataclass(frozen=True, slots=True)
class Masker:
    """A `Mask` for these secrets and for all that look like one. Lines keep their numbers."""

    secrets: frozenset[Secret] = frozenset()
    shown: str = ""  # the text of the files that the person chose to show

    def __call__(self, text: str, before: str = "", after: str = "") -> str:
        whole, at, stop = before + text + after, len(before), len(before) + len(text)
        # Named ones come first, as of two in one place the first gives the mask its name.
        secrets = sorted({*self.secrets, *_in_diffs(whole)}, key=lambda secret: secret.name)
        found = [*(place for s in secrets for place in s.find(whole)), *recognise(whole)]
        parts: list[str] = []
        for start, end, name in sorted(found, key=lambda place: (place[0], -place[1])):
            if end > at and start < stop and whole[start:end] not in self.shown:
                if start >= at or not parts:
                    parts += [whole[at:start], mask_for(name)]
                at = end
        return "".join(parts) + whole[at:stop]


class SecretFinder:
    """The `Secrets` of some folders, the person's home and the app.

    None is forgotten, so a value stays masked when its file is changed, renamed or deleted.
    `shown` gives the sources that the person put into memory.
    """

    def __init__(
        self,
        home: Path,
        folders: Callable[[], Sequence[Path]],
        keys: Callable[[], Iterable[str]],
        shown: Callable[[], Iterable[str]],
    ) -> None:
        self.known = Masker()
        self._home = home
        self._folders = folders
        self._keys = keys
        self._shown = shown
        self._lock = Lock()
        self._read: dict[Path, tuple[int, ...]] = {}
        self._scanned: tuple[Path, ...] = ()
        self._files: list[Path] = []
        self._scan_seconds = self._next_scan = 0.0

    def current(self, shown: Sequence[Path] = (), *, wait: bool = True) -> Masker:
        with self._lock:
            folders = outermost(self._folders())
            names = {folder.name for folder in folders}
            variables = {**os.environ, **withheld_variables()}
            found = set(_of_app(tuple(variables.items()), tuple(self._keys())))
            postponed = not wait and is_walking(folders, self._home)
            in_folders = self._files if postponed else self._scan(folders)
            for path in _files([*in_folders, *_in_home(Path.home())]):
                if (now := stamp(path)) != self._read.get(path):
                    self._read[path] = now
                    found.update(_of_file(path.name, _text(path), names))
            in_memory = filter(is_secret, map(Path, self._shown()))
            known = Masker(self.known.secrets | found, "\n".join(map(_text, _files(in_memory))))
            self.known = known
        return Masker(known.secrets, "\n".join([known.shown, *map(_text, _files(shown))]))

    def _scan(self, folders: tuple[Path, ...]) -> list[Path]:
        """The secrets files. Where folders cannot be watched, each scan is a whole walk."""
        began = time.monotonic()
        if folders != self._scanned or began >= self._next_scan:
            self._files, self._scanned = scan_workspace(folders, self._home).secrets, folders
            seconds = time.monotonic() - began
            usual = min(seconds, self._scan_seconds)  # the first is a walk on every system
            self._scan_seconds = seconds
            self._next_scan = began + 20 * usual if usual > QUICK_SCAN else 0
        return self._files


@lru_cache(maxsize=1)
def _of_app(variables: tuple[tuple[str, str], ...], keys: tuple[str, ...]) -> list[Secret]:
    withheld = withheld_variables()
    named = [(name, value) for name, value in variables if name in withheld]
    named += [(name, value[a:b]) for name, value in variables for a, b, _ in recognise(value)]
    named += [("key", key) for key in keys]
    # A server that wants no key is often given some word as one.
    return list(_secrets(named, {v for _, v in named if v.isalpha() and len(v) < 12}))


def _of_file(name: str, text: str, ordinary: Iterable[str] = ()) -> Iterator[Secret]:
    found = set(secrets_of_file(name, text))
    # A password that is also the user's or the project's name.
    names = {v for k, v in pairs(name, text) if re.search("(?i)(user|name|db|database)$", k)}
    return _secrets(found, {*ordinary, *names})


def _secrets(named: Iterable[tuple[str, str]], ordinary: set[str]) -> Iterator[Secret]:
    """Each line of each value, as it is and as JSON or an address would have it."""
    for name, whole in named:
        for value in filter(None, map(str.strip, whole.splitlines())):
            plain = len(value) < SHORTEST or value in ordinary or is_common(value)
            spellings = {value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}
            with suppress(ValueError):
                spellings.add(json.loads(f'"{value}"'))
            yield from (Secret(name, one, plain) for one in spellings if "\n" not in one)


def _in_diffs(text: str) -> Iterator[Secret]:
    """The values that a diff shows of secrets files, which may have left those long ago."""
    headings = list(_DIFF.finditer(text))
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    for heading, end in zip(headings, ends, strict=False):
        path = Path(heading[0].rpartition(" b/")[2].removeprefix("diff --cc ").strip('"\r'))
        if is_secret(path):
            body = text[heading.end() : end].partition("\ncommit ")[0]
            yield from _of_file(path.name, "\n".join(_HUNK_LINE.findall(body)))


def _places(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def _common_start(one: str, other: str) -> str:
    return os.path.commonprefix([one, other])  # noqa: RUF071 (by characters, as wanted)


def _inside_a_word(ahead: str, behind: str) -> bool:
    return behind.isalnum() or (ahead[-1:].isalnum() and ahead[-2:-1] != "\\")


@lru_cache(maxsize=1)
def _in_home(home: Path) -> list[Path]:
    return [home / name for name in HOME_SECRETS]


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    """These files, and those in these folders."""
    for path in paths:
        with suppress(OSError, ValueError):
            if stat.S_ISDIR(path.stat().st_mode):
                inside = (Path(top, name) for top, _, names in os.walk(path) for name in names)
                yield from islice(inside, MOST_FILES)
            else:
                yield path


def _text(path: Path) -> str:
    """What a file says; nothing if it is binary, only in the cloud, or no plain file."""
    with suppress(OSError, Problem), host.files.stable_file(path.resolve()) as name:
        if os.path.isfile(name) and not host.files.is_placeholder(os.stat(name)):
            with open(name, "rb") as file:
                data = file.read(LARGEST_FILE)
            return data.decode() if data.isascii() and b"\0" not in data else decode(data).text
    return ""
