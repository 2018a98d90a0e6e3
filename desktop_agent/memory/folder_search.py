"""Searching the files and documents below a folder for a regular expression. It blocks."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from desktop_agent.core.errors import Problem
from desktop_agent.documents import readers
from desktop_agent.documents.sources import printable, stat_source, suffix_of
from desktop_agent.memory.folders import relative, walk
from desktop_agent.system.globs import Glob
from desktop_agent.system.platform import host

if TYPE_CHECKING:
    import regex

SEARCH_SECONDS = 10
MOST_CONTEXT = 20  # lines on each side
_LARGEST = 5_000_000  # bytes of a text file

# Gives the text of the document at a path, within so many seconds.
ReadDocument = Callable[[str, float], str]


@dataclass(frozen=True, slots=True)
class Query:
    pattern: str  # case matters only if it has a capital
    glob: str = ""  # for names; with a slash, for paths; after "!", for those to leave out
    context: int = 0
    limit: int = 100


def search_folder(root: Path, query: Query, read: ReadDocument, name: str = ".") -> str:
    """Matching lines as `path:line: text`, and then what was not searched.

    `root` is resolved, and may be one file. Paths start with `name`, which stands for it.
    """
    wanted = _compile(query.pattern)
    stat_source(str(root))
    deadline = time.monotonic() + SEARCH_SECONDS

    def seconds_left() -> float:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    lines: list[str] = []
    skipped: dict[str, list[str]] = defaultdict(list)
    ending, room, files = [], query.limit, 0
    try:
        for path, shown in _files(root, name, query.glob):
            files += 1
            text, why = _text(path, read, seconds_left(), named=path == str(root))
            if why:
                skipped[why].append(shown)
            hits: dict[int, int] = {}
            try:
                for number, column in _hits(wanted, text, seconds_left):
                    if (room := room - 1) < 0:
                        break
                    hits[number] = column
            finally:
                lines += _shown(shown, text, hits, min(max(query.context, 0), MOST_CONTEXT))
            if room < 0:
                ending.append(f"(stopped at {query.limit} matches; there are more)")
                break
    except TimeoutError:
        ending.append(f"(stopped after {SEARCH_SECONDS} seconds, before the end)")
    for why, names in skipped.items():
        ending.append(f"({len(names):,} {why} not searched, such as {', '.join(names[:3])})")
    nothing = "(no matches)" if files or not query.glob else f"(no file fits {query.glob})"
    return "\n".join([*(lines or [nothing]), *ending]).removeprefix("--\n")


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex  # unlike re it takes a time limit, and lets other threads run meanwhile

    flags = regex.MULTILINE | (regex.IGNORECASE if pattern == pattern.lower() else 0)
    try:
        return regex.compile(normalize("NFC", pattern), flags)
    except (regex.error, RecursionError) as error:
        raise Problem(f"The pattern is not a valid regular expression: {error}.") from None


def _files(root: Path, name: str, glob: str) -> Iterator[tuple[str, str]]:
    """Each path and how it is shown. Documents come last, since they are slow to read."""
    if not root.is_dir():
        yield str(root), printable(root.name if name == "." else name)
        return
    pattern = glob.removeprefix("!").removeprefix("./") or "*"
    fitting = Glob(pattern if "/" in pattern else f"**/{pattern}")
    documents = []
    for path in (entry.path for entry in walk(root) if not entry.is_folder):
        shown = relative(path, str(root), name)
        fits = any(fitting.match(each) is not None for each in (relative(path, str(root)), shown))
        if fits == glob.startswith("!"):
            continue
        if readers.is_converted(suffix_of(path)):
            documents.append((path, shown))
        else:
            yield path, shown
    yield from documents


def _text(path: str, read: ReadDocument, seconds: float, *, named: bool) -> tuple[str, str]:
    """A file's text as `read_file` gives it; or else what kind of file it is."""
    from desktop_agent.documents.readers.text import text_of

    suffix = suffix_of(path)
    try:
        if not readers.is_searched(suffix):
            return "", "pictures, archives or files of other formats"
        if not named and host.files.is_placeholder(os.lstat(path)):
            return "", "files that are only in the cloud"
        if readers.is_converted(suffix):
            return read(path, seconds), ""
        if os.path.getsize(path) > _LARGEST:
            return "", "large files"
        with host.files.stable_file(path) as held:
            return text_of(readers.File(held, path, suffix)), ""
    except TimeoutError:
        raise
    except (Problem, OSError):
        return "", "binary or unreadable files"


def _hits(
    wanted: "regex.Pattern[str]", text: str, seconds_left: Callable[[], float]
) -> Iterator[tuple[int, int]]:
    """The index of each line that matches, with the column of its first match."""
    if not text.isascii():  # what looks like the pattern is found too
        text = normalize("NFC", text)
        text = text.replace("\u00a0", " ").replace("\u202f", " ") if " " in wanted.pattern else text
    at = number = 0
    while at < len(text) and (
        hit := wanted.search(text, at, concurrent=True, timeout=seconds_left())
    ):
        start = text.rfind("\n", 0, hit.start()) + 1
        number += text.count("\n", at, start)
        yield number, hit.start() - start
        at, number = text.find("\n", hit.start()) % (len(text) + 1) + 1, number + 1


def _shown(name: str, text: str, hits: dict[int, int], context: int) -> Iterator[str]:
    """As grep shows them: `-` marks a line of context, and `--` a gap."""
    lines = text.removesuffix("\n").split("\n") if hits else []
    near = {at for hit in hits for at in range(hit - context, hit + context + 1)}
    for at in sorted(at for at in near if 0 <= at < len(lines)):
        if context and (at == 0 or at - 1 not in near):
            yield "--"
        column, mark = hits.get(at, 0), ":" if at in hits else "-"
        line = lines[at][max(column - 100, 0) : column + 200]
        yield f"{name}{mark}{at + 1}{mark} {line.rstrip() if context else line.strip()}"
