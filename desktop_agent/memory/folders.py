"""Walking and listing a folder, without what is ignored, secret or elsewhere.

These functions block: call them in a thread.
"""

import os
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.documents.sources import printable
from desktop_agent.system.files import FolderEntry, plain_entries
from desktop_agent.system.paths import app_home, is_secret, is_secret_name
from desktop_agent.system.platform import host

MAX_FILES = 50_000
_ALWAYS_SKIPPED = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".venv", ".tox", ".DS_Store"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)


class _IgnoreRules:
    """One .gitignore, under those of the folders above it."""

    def __init__(self, outer: "_IgnoreRules | None", folder: str, text: str) -> None:
        from pathspec import GitIgnoreSpec

        patterns: list[Any] = []
        for line in text.splitlines():
            try:
                patterns += GitIgnoreSpec.from_lines([line]).patterns
            except ValueError:  # git skips a malformed line too
                continue
        self._outer = outer
        self._start = len(os.path.join(folder, ""))
        self._spec = GitIgnoreSpec(patterns)
        # A folder in memory is walked after each change in it, and matching is most of the cost.
        self.ignores = lru_cache(MAX_FILES)(self._ignores)

    def _ignores(self, path: str) -> bool:
        verdict = self._spec.check_file(path[self._start :]).include
        if verdict is None:
            return self._outer is not None and self._outer.ignores(path)
        return verdict


_rules = lru_cache(256)(_IgnoreRules)


def _with_rules_of(folder: str, outer: _IgnoreRules | None) -> _IgnoreRules | None:
    path = os.path.join(folder, ".gitignore")
    if not os.path.isfile(path):
        return outer
    try:
        if host.files.is_placeholder(os.stat(path)):
            return outer
        with (
            host.files.stable_file(path) as held,
            open(held, encoding="utf-8-sig", errors="replace") as stream,
        ):
            return _rules(outer, folder, stream.read(200_000))
    except OSError:
        return outer


def _rules_above(root: Path) -> _IgnoreRules | None:
    """Return the rules of the repository around a folder, unless they ignore the folder itself."""
    rules = None
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules = _with_rules_of(str(folder), rules)
    return None if rules and rules.ignores(f"{root}/") else rules


def walk(root: Path) -> Iterator[FolderEntry]:
    """Yield the files and folders below a resolved path, shallow ones first, without links."""
    home = app_home()
    if root.is_relative_to(home) or is_secret(root):
        raise Problem(f"{printable(root.name)} holds secrets or the app's own data.")
    own = str(home)
    waiting = deque([(str(root), _rules_above(root))])
    while waiting:
        folder, rules = waiting.popleft()
        try:
            entries = sorted(plain_entries(folder, 4 * MAX_FILES))
        except OSError as error:
            if folder == str(root):
                raise Problem(f"{printable(folder)} cannot be listed: {error.strerror}.") from None
            continue
        rules = _with_rules_of(folder, rules)
        for entry in entries:
            if entry.name in _ALWAYS_SKIPPED or is_secret_name(entry.name):
                continue
            if entry.is_folder:
                if entry.path != own and not (rules and rules.ignores(f"{entry.path}/")):
                    waiting.append((entry.path, rules))
                    yield entry
            elif not (rules and rules.ignores(entry.path)):
                yield entry


def relative(path: str, root: str, name: str = ".") -> str:
    """A path below `root` as it is shown, starting with the `name` that stands for the root."""
    return printable(_start(name) + path[len(root) :].replace(os.sep, "/").lstrip("/"))


def _start(name: str) -> str:
    return "" if name == "." else f"{name.rstrip('/')}/"


def outline(names: Sequence[str], limit: int, start: str = "") -> str:
    """List the first of some relative paths, sorted, with a line on where the others are."""
    lines = sorted(start + name for name in names[:limit])
    if rest := names[limit:]:
        places = Counter(name.partition("/")[0] + "/" if "/" in name else "./" for name in rest)
        most = ", ".join(f"{n:,} in {place}" for place, n in places.most_common(3))
        lines.append(f"({len(rest):,} more not listed: {most}{', …' if len(places) > 3 else ''})")
    return "\n".join(lines) or "(no files)"


def list_folder(root: Path, limit: int = 200, name: str = ".") -> str:
    """List what lies below a resolved path, one a line. A folder's name ends with a slash."""
    names = [
        relative(entry.path, str(root)) + "/" * entry.is_folder
        for entry in islice(walk(root), MAX_FILES)
    ]
    more = f"\n(counting stopped at {MAX_FILES:,})" if len(names) == MAX_FILES else ""
    return outline(names, limit, printable(_start(name))) + more
