"""The words of one row in a list of changes, for front ends that lay out its parts."""

import os
import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from desktop_agent.app import undo_wording
from desktop_agent.core.text import visible
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Change

_MARKS = {"deleted": "Deleted", "modified": "Edited", "moved": "Moved", "created": "New"}
_RANKS = {kind: rank for rank, kind in enumerate(_MARKS)}


class ChangeWords(NamedTuple):
    mark: str  # what happened
    name: str
    place: str  # its folder; for a move, both


def words(change: Change, root: str = "") -> ChangeWords:
    """`root` is the folder in which a relative path starts, where that is known."""
    mark, name, place = _words(change, root)
    notes = ("predicted" * change.predicted, "also edited" * change.edited)
    place = ", ".join(filter(None, (*notes, place)))
    return ChangeWords("Undone" if change.undone else mark, name, place)


def _words(change: Change, root: str) -> ChangeWords:
    folder, name = _split(change.path, root)
    if change.group:
        return ChangeWords("", visible(change.label), folder if change.path else "")
    name += "/" * change.folder
    if not change.moved_from:
        return ChangeWords("Access" if change.mode_only else _MARKS[change.kind], name, folder)
    old_folder, old_name = _split(change.moved_from, root)
    if old_name != name.removesuffix("/"):
        name = f"{old_name} → {name}"
    if old_folder == folder:
        return ChangeWords("Renamed", name, folder)
    target = folder.removeprefix(f"{old_folder}/") if old_folder else folder
    return ChangeWords(_MARKS["moved"], name, f"{old_folder} → {target or '.'}".strip())


def gravest_first(changes: Iterable[Change]) -> list[Change]:
    """The order in which to list changes, so that a list which is cut still shows any loss."""
    return sorted(changes, key=lambda c: (c.group == "temporary", _RANKS[c.kind], c.folder))


def restoring(change: Change) -> tuple[str, str]:
    """The label of the button that undoes or redoes this change alone, and what to say then."""
    if change.group:
        verb, past = ("Redo", "Redid") if change.undone else ("Undo", "Undid")
        return f"{verb} this change", f"{past} “{visible(change.label)}”."
    name = visible(posixpath.basename(change.moved_from or change.path))
    if change.undone:
        return "Redo this change", f"Redid the change to {name}."
    verb = "Remove" if change.kind == "created" else "Restore"
    label = f"{verb} this {'folder' if change.folder else 'file'}"
    return label, f"{verb}d {name}. Redo takes that back."


def root(card: RequestCard) -> str:
    """The folder in which the relative paths of a request's changes start."""
    return "".join(card.steps[-1].origin.folders[:1])


def whole(path: str, root: str) -> str:
    """A change's path from the top of its drive, with / between its names."""
    return os.path.join(root, path).replace(os.sep, "/")


def _split(path: str, root: str) -> tuple[str, str]:
    folder, name = posixpath.split(whole(path, root))
    return undo_wording.path(folder), visible(name)
