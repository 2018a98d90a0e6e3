"""The net effect of some rows, as the changes that people read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.comparison import Comparison
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import Version, same_content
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
    changes = Comparison(workspace, _same, _read).changes(net.pairs)
    if net.uncertain:
        changes = tuple(replace(c, uncertain=c.path in net.uncertain) for c in changes)
    folders = (
        Change("moved", workspace.name(Path(path)), workspace.name(Path(origin)), folder=True)
        for path, origin in net.moved_folders.items()
    )
    return (*folders, *changes)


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
    return side.log.read(version) if version.is_file else os.fsencode(version.digest)
