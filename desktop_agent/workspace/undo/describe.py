"""The net effect of some rows, as the changes that people read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.comparison import Comparison
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import SMALL, Version, same_content
from desktop_agent.workspace.undo.walk import Item


@dataclass(frozen=True, slots=True)
class _Side:
    """A version, with the log that may have its bytes."""

    version: Version
    log: StepLog
    content: object  # equal for two sides of a change that left the content alone

    @property
    def mode(self) -> int:
        return self.version.mode

    @property
    def size(self) -> int:
        return self.version.size

    @property
    def mtime(self) -> int:
        return self.version.mtime


class _Net:
    """Each path's first and last state, by folder and name, so that a folder can move cheaply."""

    def __init__(self) -> None:
        self.sides: dict[str, dict[str, list[_Side | None]]] = {}
        self.moved_folders: dict[str, str] = {}  # where each came from
        self.uncertain: set[str] = set()

    def change(self, path: str, old: _Side | None, new: _Side | None) -> None:
        folder, name = os.path.split(path)
        self.sides.setdefault(folder, {}).setdefault(name, [old, new])[1] = new
        if not new and path in self.moved_folders:
            self._deleted_after_moving(path, self.moved_folders.pop(path))

    def _deleted_after_moving(self, path: str, origin: str) -> None:
        """Tell of a folder as deleted where it was. Installers set one aside before deleting it."""
        folder, name = os.path.split(path)
        pending = [(path, self.sides[folder].pop(name)[0])]
        while pending:
            gone, old = pending.pop()
            inside = self.sides.pop(gone, {})
            pending += [(os.path.join(gone, name), sides[0]) for name, sides in inside.items()]
            if old:
                folder, name = os.path.split(origin + gone[len(path) :])
                self.sides.setdefault(folder, {}).setdefault(name, [old, None])[0] = old

    def last(self, path: str) -> list[_Side | None] | None:
        folder, name = os.path.split(path)
        return self.sides.get(folder, {}).get(name)

    def move(self, source: str, target: str, moved: _Side) -> None:
        known = self.last(source)
        if not moved.version.is_folder or (known and not known[0]):
            moved = (known and known[1]) or moved
            self.change(source, moved, None)
            self.change(target, None, moved)
        elif (origin := self.moved_folders.pop(source, source)) != target:
            self.moved_folders[target] = origin
        inside = f"{source}{os.sep}"
        if moved.version.is_folder:
            for folder in [f for f in self.sides if f == source or f.startswith(inside)]:
                for name, (old, new) in self.sides.pop(folder).items():
                    self.change(os.path.join(target + folder[len(source) :], name), old, new)

    def pairs(self) -> Iterator[tuple[str, _Side | None, _Side | None]]:
        for folder in sorted(self.sides):
            for name, (old, new) in sorted(self.sides[folder].items()):
                yield os.path.join(folder, name), old, new


def describe(
    items: Iterable[Item], workspace: Workspace, *, backwards: bool = False
) -> tuple[Change, ...]:
    """What these rows did, in this order; with `backwards`, what undoing each of them did."""
    net = _Net()
    for log, row in items:
        content = row if row.kind == "attributes" else None
        old, new = (v and _Side(v, log, content) for v in (row.before, row.after))
        if row.uncertain:
            net.uncertain.add(workspace.name(Path(row.path)))
        if row.kind == "move" and old:
            net.move(*((row.path, row.source) if backwards else (row.source, row.path)), old)
        elif not row.trivial:
            net.change(row.path, *((new, old) if backwards else (old, new)))
    comparison = Comparison(workspace, _same, _read)
    files = [
        Change("moved", workspace.name(Path(path)), workspace.name(Path(origin)), folder=True)
        for path, origin in net.moved_folders.items()
    ]
    files += comparison.files(net.pairs)
    return comparison.rows(
        [replace(c, uncertain=True) if c.path in net.uncertain else c for c in files]
    )


def _same(a: _Side, b: _Side) -> bool:
    old, new = a.version, b.version
    if old.attributes != new.attributes and old.inode == new.inode:
        return False
    if a.content and a.content is b.content:
        return (old.owner, old.group) == (new.owner, new.group)
    rewritten = old.is_file and not old.digest and old.inode == new.inode and old.ctime != new.ctime
    return same_content(old, new) and not (rewritten and bool(old.kept))


def _read(side: _Side) -> bytes | None:
    version = side.version
    if not version.is_file:
        return os.fsencode(version.digest)
    if version.size > SMALL and version.kept[:1] not in ("", "@"):
        with suppress(OSError):
            return (side.log.folder / version.kept).read_bytes()
    return side.log.read(version)
