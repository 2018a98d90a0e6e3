"""The net effect of some rows, as the changes that people read."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from desktop_agent.core.documents import format_of
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.comparison import Comparison
from desktop_agent.workspace.undo.by_folder import ByFolder
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import (
    SMALL,
    Version,
    look,
    open_plain,
    same_content,
    untouched,
)
from desktop_agent.workspace.undo.walk import Item


@dataclass(slots=True)
class _Side:
    """A version, with the log that may have its bytes."""

    version: Version
    log: StepLog
    content: object  # equal for two sides of a change that left the content alone
    path: str = ""  # where it may still be, if it is a document

    @property
    def mode(self) -> int:
        return self.version.mode

    @property
    def size(self) -> int:
        return self.version.size

    @property
    def mtime(self) -> int:
        return self.version.mtime


@dataclass(slots=True)
class _Place:
    """What became of one path."""

    old: _Side | None
    new: _Side | None
    # How the file that is here began, under whichever name. It outlasts a deletion, since many
    # programs save a file by putting a new one in its place.
    origin: _Side | None
    stands: bool = False  # one of the rows that led here is not undone


@dataclass(slots=True)
class _Net:
    """Each path's first and last state, by folder and name, so that a folder can move cheaply."""

    places: ByFolder[dict[str, _Place]] = field(default_factory=ByFolder)
    # Where each came from, and whether one of its moves stands.
    moved_folders: dict[str, tuple[str, bool]] = field(default_factory=dict)

    def change(self, path: str, old: _Side | None, new: _Side | None, stands: bool) -> None:
        place = self._place(path, old)
        if old and (moved := place.new) and moved is place.origin:
            # A move keeps no bytes; the first change after it does.
            moved.version, moved.log, moved.content = old.version, old.log, old.content
        place.new = new
        place.stands |= stands
        if not new and path in self.moved_folders:
            self._deleted_after_moving(path, *self.moved_folders.pop(path))

    def move(self, source: str, target: str, moved: _Side, stands: bool) -> None:
        folder, name = os.path.split(source)
        known = self.places.get(folder, {}).get(name)
        is_new = known and not known.old and source not in self.moved_folders
        if not moved.version.is_folder or is_new:
            left = self._place(source, moved)
            left.stands |= stands
            self._arrive(target, _Place(None, left.new or moved, left.origin, left.stands))
            left.new = left.origin = None
        else:
            origin, stood = self.moved_folders.pop(source, (source, False))
            if origin != target:
                self.moved_folders[target] = (origin, stands or stood)
        if moved.version.is_folder:
            for path, place in self._take_tree(source):
                self._arrive(target + path[len(source) :], place)

    def __iter__(self) -> Iterator[tuple[str, _Place]]:
        for folder in sorted(self.places):
            for name, place in sorted(self.places[folder].items()):
                yield os.path.join(folder, name), place

    def _place(self, path: str, old: _Side | None) -> _Place:
        """That of a path, which began as `old` if this is the first word of it."""
        folder, name = os.path.split(path)
        if (names := self.places.get(folder)) is None:
            names = self.places.put(folder, {})
        return names.get(name) or names.setdefault(name, _Place(old, None, old))

    def _arrive(self, path: str, arriving: _Place) -> None:
        place = self._place(path, arriving.old)
        place.new, place.origin = arriving.new, arriving.origin or place.origin
        place.stands |= arriving.stands

    def _take_tree(self, top: str) -> list[tuple[str, _Place]]:
        tree = self.places.pop_tree(top)
        return [(os.path.join(f, name), place) for f in tree for name, place in tree[f].items()]

    def _deleted_after_moving(self, path: str, origin: str, stands: bool) -> None:
        """Tell of a folder as deleted where it was. Installers set one aside before deleting it."""
        folder, name = os.path.split(path)
        for gone, was in [(path, self.places[folder].pop(name)), *self._take_tree(path)]:
            if was.old:
                place = self._place(origin + gone[len(path) :], was.old)
                place.old = was.old
                place.stands |= stands or was.stands


def describe(
    items: Iterable[Item],
    workspace: Workspace,
    *,
    backwards: bool = False,
    marked: bool = False,
    documents: bool = False,
) -> tuple[Change, ...]:
    """What these rows did, in this order; with `backwards`, what undoing each of them did.

    With `marked`, a change says so if all the rows that made it are undone. With
    `documents`, those have their versions.
    """
    net, uncertain = _Net(), set[str]()

    def name(path: str) -> str:
        return workspace.name(Path(path))

    for log, row in items:
        content = row if row.kind == "attributes" else None
        old, new = (v and _Side(v, log, content) for v in (row.before, row.after))
        stands = not (marked and row.undone)
        if row.uncertain:
            uncertain.add(name(row.path))
        if row.kind == "move" and old:
            source, target = (row.path, row.source) if backwards else (row.source, row.path)
            net.move(source, target, old, stands)
        elif not row.trivial:
            net.change(row.path, *((new, old) if backwards else (old, new)), stands)
    places = list(net)
    for path, place in places if documents else ():
        if place.new and format_of(path):
            place.new.path = path
    comparison = Comparison(workspace, _same, _read)
    files = [
        Change("moved", name(path), name(origin), folder=True, undone=not stands)
        for path, (origin, stands) in net.moved_folders.items()
    ]
    files += comparison.files(
        lambda: ((path, place.old, place.new) for path, place in places),
        origins={path: place.origin for path, place in places if place.origin},
        undone={path for path, place in places if not place.stands},
    )
    return comparison.rows(
        [replace(c, uncertain=True) if c.path in uncertain else c for c in files],
        documents=documents,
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
    if side.path and not version.kept and untouched(version, look(side.path)):
        with suppress(OSError), open(open_plain(side.path), "rb") as file:
            return file.read(version.size)
    return side.log.read(version)
