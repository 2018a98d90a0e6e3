"""Turns the differences between two states of some folders into the rows of a step's log."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from desktop_agent.workspace.undo.by_folder import renamed
from desktop_agent.workspace.undo.steplog import Kind, StepLog
from desktop_agent.workspace.undo.versions import Version, same_attributes, same_content


class Difference(NamedTuple):
    path: str
    old: Version | None
    new: Version | None
    rewritten: bool = True  # False if both are there with the same content
    uncertain: bool = False


class Operation(NamedTuple):
    """What becomes one row."""

    kind: Kind
    path: str
    before: Version | None
    after: Version | None
    uncertain: bool
    source: str = ""
    former: str = ""  # the path that `before` had, if a folder above it has changed its case


# Puts the bytes of a path's version into the step's folder, or returns them for its log.
Supply = Callable[[str, Version], tuple[Version, bytes | None]]


def operations(differences: Sequence[Difference]) -> list[Operation]:
    """An order in which the differences could have come about, so that each can be reversed."""
    by_path = {each.path: each for each in sorted(differences, key=lambda each: each.path)}
    renames = list(_change_case(by_path))
    by_path = dict(sorted(by_path.items()))
    sources = _moves(list(by_path.values()))
    moved = set(sources.values())
    deleted, made_folders, removed_folders, written, adjusted = (
        list[Operation]() for _ in range(5)
    )
    for path, old, new, rewritten, uncertain in by_path.values():
        before, after = None if path in moved else old, None if path in sources else new
        if before and after and before.is_folder == after.is_folder:
            if rewritten and not before.is_folder:
                written.append(Operation("content", path, before, after, uncertain))
            elif _attributes_differ(before, after):
                adjusted.append(Operation("attributes", path, before, after, uncertain))
            continue
        if before:
            removal = Operation("content", path, before, None, uncertain)
            (removed_folders if before.is_folder else deleted).append(removal)
        if after:
            creation = Operation("content", path, None, after, uncertain)
            (made_folders if after.is_folder else written).append(creation)
    gone = {each.path for each in removed_folders}
    set_aside, direct, brought_back = [], [], []
    for path, source in sources.items():
        file, uncertain = by_path[path].new, by_path[path].uncertain and by_path[source].uncertain
        if by_path[source].new or path in gone:  # it is in the way, or its own way is not yet free
            aside = _spare_name(source, gone)
            set_aside.append(Operation("move", aside, file, file, uncertain, source))
            brought_back.append(Operation("move", path, file, file, uncertain, aside))
        else:
            direct.append(Operation("move", path, file, file, uncertain, source))
    ordered = [
        *(*deleted, *set_aside, *made_folders, *direct, *reversed(removed_folders)),
        *(*brought_back, *written, *reversed(adjusted)),
    ]
    return [*renames, *(each._replace(former=_former(each.path, renames)) for each in ordered)]


def folder_times(differences: Sequence[Difference]) -> dict[str, list[int | None]]:
    """The times of the folders among them, as `StepLog.times` has them."""
    times = {
        path: [version.mtime if version and version.is_folder else None for version in (old, new)]
        for path, old, new, *_ in differences
    }
    return {path: pair for path, pair in times.items() if pair != [None, None]}


def write(log: StepLog, operation: Operation, supply: Supply | None) -> int:
    """Add a settled row, with the bytes that `supply` has of its `before`. Returns its number."""
    kind, path, before, after, uncertain, source, _ = operation
    data = None
    if supply and before and before.is_file and kind == "content":
        before, data = supply(operation.former or path, before)
    elif before:
        before = before._replace(kept="")
    row = log.add(kind, path, before, data, source=source, uncertain=uncertain)
    log.write(("after", row.number, after and after._replace(kept="")))
    return row.number


def _change_case(by_path: dict[str, Difference]) -> Iterator[Operation]:
    """Rename the folders whose name changed only in case, here and in the differences.

    Where case is ignored, one of those cannot be made while the other is still there.
    """
    folders = ((path, each.old) for path, each in by_path.items() if not each.new)
    gone = {old.inode: path for path, old in folders if old and old.is_folder}
    for path, each in list(by_path.items()):
        new = None if each.old else each.new
        if not new or gone.get(new.inode, "").casefold() != path.casefold():
            continue
        source = os.path.join(os.path.dirname(path), os.path.basename(gone[new.inode]))
        if source == path or source not in by_path:
            continue
        yield Operation("move", path, new, new, each.uncertain, source)
        for former in [name for name in by_path if renamed(name, source, path) != name]:
            was, name = by_path.pop(former), renamed(former, source, path)
            now = by_path[name].new if name in by_path else None
            same = was.old and now and was.old.inode == now.inode and same_content(was.old, now)
            by_path[name] = was._replace(path=name, new=now, rewritten=not same)


def _former(path: str, renames: Sequence[Operation]) -> str:
    for rename in reversed(renames):
        path = renamed(path, rename.path, rename.source)
    return path


def _moves(differences: Sequence[Difference]) -> dict[str, str]:
    """Where each file that has only moved came from."""
    changed = [each for each in differences if each.rewritten]
    left = {
        old.inode: (path, old)
        for path, old, new, *_ in changed
        if old and not old.is_folder and old.inode and not (new and new.inode == old.inode)
    }
    sources = {}
    for path, _, new, *_ in changed:
        if new and new.inode in left:
            source, old = left[new.inode]
            if same_content(old, new) and not _attributes_differ(old, new):
                sources[path] = source
                del left[new.inode]
    return sources


def _attributes_differ(old: Version, new: Version) -> bool:
    if not same_attributes(old, new) or (old.owner, old.group) != (new.owner, new.group):
        return True
    return old.mtime != new.mtime and not old.is_folder


def _spare_name(path: str, gone: set[str]) -> str:
    """A free name near a path, in a folder that stays."""
    while (path := os.path.dirname(path)) in gone:
        pass
    return os.path.join(path, f".moving-{os.urandom(6).hex()}")
