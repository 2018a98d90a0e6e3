"""Turns differences between files into the changes that people read."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from desktop_agent.core.documents import LARGEST_COMPARED, TOO_LARGE, Versions
from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Change, ChangeKind, Workspace
from desktop_agent.system.paths import is_secret
from desktop_agent.system.text import decode
from desktop_agent.workspace.folding import fold
from desktop_agent.workspace.unified_diff import unified

_LARGEST_DIFFED = 256_000
LARGEST_DESCRIBING = 4_000_000  # bytes of a file that tells what a folded row is
MOST_DIFFS = 100
MOST_DOCUMENTS = 12  # of one list of changes, that are compared
_LONGEST_DIFF = 20_000
_TOO_MANY = Versions(missing=f"Only the first {MOST_DOCUMENTS} documents are.")


class State(Protocol):
    """A file, folder or link at one moment."""

    @property
    def mode(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def mtime(self) -> int: ...


S = TypeVar("S", bound=State)
# Gives each path with its state before and after. It is called for each pass.
Pairs = Callable[[], Iterable[tuple[str, S | None, S | None]]]


@dataclass(frozen=True, slots=True)
class Comparison(Generic[S]):
    """Describes the changes between states of files.

    `same` compares the contents of two states of one type; `read` gives a small one's bytes.
    """

    workspace: Workspace
    same: Callable[[S, S], bool]
    read: Callable[[S], bytes | None]
    _states: dict[str, tuple[S | None, S | None]] = field(default_factory=dict)  # by name

    def files(
        self, pairs: Pairs[S], origins: Mapping[str, S] = {}, undone: Container[str] = ()
    ) -> list[Change]:
        """A change for each file and folder, in the order of the pairs. Times alone are none.

        `origins` has, by path, the old state from which the file that is now there has come.
        """
        pairs = partial(_apart, pairs, self._moved_over(pairs))
        sources = self._moves(pairs, origins)
        moved = {source for source, _ in sources.values()}
        found: list[Change] = []
        for path, old, new in _steps(pairs):
            state = new or old
            if path not in sources and old and new and self._unchanged(old, new):
                continue
            if state is None or (new is None and path in moved):
                continue
            name, folder = self._name(path), stat.S_ISDIR(state.mode)
            if new and path in sources:
                source, was = sources[path]
                if edited := not self._unchanged(was, new):
                    self._states[name] = (was, new)
                found.append(
                    Change("moved", name, self._name(source), edited=edited, undone=path in undone)
                )
                continue
            kind: ChangeKind = "modified" if old and new else "created" if new else "deleted"
            change = Change(kind, name, folder=folder, undone=path in undone)
            if old and new and _rights_differ(old, new) and self.same(old, new):
                change = replace(change, mode_only=True)
            found.append(change)
            if not folder:
                self._states[name] = (old, new)
        return found

    def rows(self, files: Sequence[Change], *, documents: bool = False) -> tuple[Change, ...]:
        """What `files` gave, folded and ordered for people, and with the first diffs.

        With `documents`, the first documents have their `versions`, which must not be stored.
        """
        rows = fold(files, self._bytes, self.workspace)
        plain = (at for at, row in enumerate(rows) if not row.folder and self._has_states(row))
        for at in islice(plain, MOST_DIFFS):
            if not is_secret(self.workspace.root / (name := rows[at].path)):
                rows[at] = replace(rows[at], diff=self._diff(name, *self._states[name]))
        comparable = [
            at
            for at, row in enumerate(rows if documents else ())
            if row.is_document and not row.mode_only and self._has_states(row)
        ]
        comparable.sort(key=lambda at: rows[at].kind in ("created", "deleted"))
        for number, at in enumerate(comparable):
            versions = self._versions(rows[at].path) if number < MOST_DOCUMENTS else _TOO_MANY
            rows[at] = replace(rows[at], diff="", versions=versions)
        return tuple(rows)

    def _has_states(self, row: Change) -> bool:
        """Those under a plain move's name are of the file that it has replaced."""
        return row.path in self._states and (row.kind != "moved" or row.edited)

    def _moved_over(self, pairs: Pairs[S]) -> set[str]:
        """The files that another was moved over. That is no edit: it is they that are lost."""
        gone = {(o.size, o.mtime): o for _, o, new in pairs() if o and not new and _is_file(o)}
        return {
            path
            for path, old, new in (pairs() if gone else ())
            if old and new and _is_file(old) and (was := gone.get((new.size, new.mtime)))
            if self._unchanged(was, new) and not self._unchanged(old, new)
        }

    def _versions(self, name: str) -> Versions:
        sides = []
        for state in self._states[name]:
            if state and state.size > LARGEST_COMPARED:
                return Versions(missing=TOO_LARGE)
            readable = (
                state and stat.S_ISREG(state.mode) and not is_secret(self.workspace.root / name)
            )
            sides.append(self.read(state) if state and readable else None)
            if state and sides[-1] is None:
                return Versions(missing="One of its versions is not at hand.")
        return Versions(sides[0], sides[1])

    def _unchanged(self, old: S, new: S) -> bool:
        return old is new or (old.mode == new.mode and self.same(old, new))

    def _bytes(self, name: str, after: bool) -> bytes | None:
        state = self._states.get(name, (None, None))[after]
        return self.read(state) if state and state.size <= LARGEST_DESCRIBING else None

    def _name(self, path: str) -> str:
        # `Workspace.name` gives the same, ten times slower.
        inside = path.removeprefix(start := f"{self.workspace.root}{os.sep}")
        if inside == path and os.sep == "/" and start not in (f"{path}/", "//"):
            return path
        return inside.replace(os.sep, "/") if inside != path else self.workspace.name(Path(path))

    def _moves(self, pairs: Pairs[S], origins: Mapping[str, S]) -> dict[str, tuple[str, S]]:
        """Each new file's old path and state: as is known, or else one like it that is gone."""
        sources = _known_moves(pairs, origins)
        known = {source for source, _ in sources.values()}
        arrived = {(new.size, new.mtime) for _, old, new in _steps(pairs) if new and not old}
        gone: dict[tuple[int, int], dict[str, list[tuple[str, S]]]] = defaultdict(dict)
        for path, old, new in _steps(pairs) if arrived else ():
            if path in known:
                continue
            if old and not new and not stat.S_ISDIR(old.mode) and (old.size, old.mtime) in arrived:
                gone[old.size, old.mtime].setdefault(os.path.basename(path), []).append((path, old))
        for path, old, new in _steps(pairs) if gone else ():
            if old or not new or path in sources or not (named := gone.get((new.size, new.mtime))):
                continue
            name = os.path.basename(path) if os.path.basename(path) in named else next(iter(named))
            source, was = named[name][0]
            if self._unchanged(was, new):
                sources[path] = (source, was)
                del named[name][0]
                if not named[name]:
                    del named[name]
        return sources

    def _diff(self, name: str, old: S | None, new: S | None) -> str:
        modes = ""
        if old and new and old.mode != new.mode:
            modes = f"old mode {old.mode:o}\nnew mode {new.mode:o}\n"
        sides = []
        for state in (old, new):
            data = self.read(state) if state and state.size <= _LARGEST_DIFFED else None
            if state and (data is None or b"\0" in data):
                return modes
            try:
                sides.append(decode(data).text if data else "")
            except Problem:
                return modes
        text = unified(sides[0] if old else None, sides[1], name) if any(sides) else ""
        if len(text) > _LONGEST_DIFF:
            text = text[:_LONGEST_DIFF].rpartition("\n")[0] + "\n… the rest is not shown\n"
        return modes + text


def _known_moves(pairs: Pairs[S], origins: Mapping[str, S]) -> dict[str, tuple[str, S]]:
    """The source of each path whose origin, or else new state, is the very object another had.

    That tells equal files apart, and follows chains and swaps. A file whose old name gets a new
    file counts as a change of content.
    """
    olds = {id(old): (path, old, new) for path, old, new in pairs() if _is_file(old)}
    arrivals = {
        path: (olds[id(origin)], old)
        for path, old, new in pairs()
        if _is_file(new) and (origin := origins.get(path, new)) is not old and id(origin) in olds
    }
    left = {source for (source, _, _), _ in arrivals.values()}
    return {
        path: (source, was)
        for path, ((source, was, successor), old) in arrivals.items()
        if was and (not old or path in left) and (not successor or source in arrivals)
    }


def _is_file(state: State | None) -> bool:
    """Whether it is there, and no folder."""
    return state is not None and not stat.S_ISDIR(state.mode)


def _rights_differ(old: State, new: State) -> bool:
    return old.mode != new.mode and stat.S_IFMT(old.mode) == stat.S_IFMT(new.mode)


def _apart(pairs: Pairs[S], paths: Container[str]) -> Iterator[tuple[str, S | None, S | None]]:
    """The pairs, with a deletion and a creation for each of these paths."""
    for path, old, new in pairs():
        yield from ((path, old, None), (path, None, new)) if path in paths else [(path, old, new)]


def _steps(pairs: Pairs[S]) -> Iterator[tuple[str, S | None, S | None]]:
    """A folder in place of a file, or the reverse, is a deletion and a creation."""
    for path, old, new in pairs():
        if old and new and stat.S_ISDIR(old.mode) != stat.S_ISDIR(new.mode):
            yield from ((path, old, None), (path, None, new))
        else:
            yield path, old, new
