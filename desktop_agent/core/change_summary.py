"""Many changes to files in a few words, which name a file by its name."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from desktop_agent.core.text import counted, listed, lower_first, visible
from desktop_agent.core.workspace import Change

_DONE = {"moved": "moved", "modified": "changed", "created": "created", "deleted": "deleted"}
_TO_DO = {"deleted": "delete", "moved": "move", "modified": "edit", "created": "create"}
_GROUPS_TO_DO = {
    ("git", "created"): "make a git repository",
    ("git", "deleted"): "delete a git repository with its history",
    ("git", "moved"): "move a git repository",
    ("git", "modified"): "change git's records",
    ("environment", "created"): "make a Python environment",
    ("environment", "deleted"): "delete a Python environment",
    ("environment", "moved"): "move a Python environment",
}
_PACKAGES_TO_DO = {"deleted": "remove", "moved": "move", "modified": "update", "created": "install"}


def summarise(changes: Sequence[Change]) -> str:
    """Such as "Moved 41 files into 5 folders"."""
    groups = [_done(c) for c in changes if c.group and c.group != "temporary"]
    temporary = any(change.group == "temporary" for change in changes)
    labels = [*groups[:2], *[f"{len(groups) - 2:,} more"] * (len(groups) > 2)]
    parts = _files(changes, _DONE, "renamed", "changed")
    said = "; ".join(filter(None, (listed(parts), *map(lower_first, labels))))
    said = said or ("changed only temporary files" if temporary else "left the files as they were")
    return said[0].upper() + said[1:]


def foretell(changes: Sequence[Change]) -> str:
    """Such as "Move 41 files into 5 folders", for changes yet to be made. Losses come first."""
    parts = _files(changes, _TO_DO, "rename", "change")
    if edited := [change for change in changes if change.edited and not change.group]:
        parts.append(f"edit {'it' if len(edited) == len(changes) == 1 else _things(edited)}")
    for kind, verb in _PACKAGES_TO_DO.items():
        if count := sum((c.group, c.kind) == ("package", kind) for c in changes):
            parts.append(f"{verb} {counted(count, 'package')}")
    for change in changes:
        if words := _GROUPS_TO_DO.get((change.group, change.kind)):
            commits = re.match(r"[\d,]+ commits?", change.label)
            parts.append(f"make {commits[0]}" if commits else words)
    said = listed(list(dict.fromkeys(parts))) or "change installed files"
    return said[0].upper() + said[1:]


def _done(group: Change) -> str:
    """A row's label as part of a sentence, where a commit's count of files would say it twice."""
    commits = r"^([\d,]+ (?:amended )?commits?)(, [\d,]+ files?)?"
    return visible(re.sub(commits, r"made \1", group.label))


def _files(
    changes: Sequence[Change], verbs: Mapping[str, str], rename: str, alter: str
) -> list[str]:
    """A phrase for each kind of change to the person's own files."""
    changes = [change for change in changes if not change.group]
    # A folder that came or went with its files is no news of its own.
    filled = {folder for change in changes for folder in _folders_above(change.path)}
    emptied = {folder for change in changes for folder in _folders_above(change.moved_from)}
    implied = {"created": filled, "deleted": filled | emptied}
    told = [c for c in changes if not (c.folder and c.path in implied.get(c.kind, ()))]
    modes = [change for change in told if change.mode_only]
    told = [change for change in told if not change.mode_only]
    parts = [
        _moves(own, verb, rename) if kind == "moved" else f"{verb} {_things(own)}"
        for kind, verb in verbs.items()
        if (own := [change for change in told if change.kind == kind])
    ]
    return [*parts, f"{alter} the permissions of {_things(modes)}"] if modes else parts


def _moves(moves: Sequence[Change], move: str, rename: str) -> str:
    if all(posixpath.dirname(c.path) == posixpath.dirname(c.moved_from) for c in moves):
        if len(moves) > 1:
            return f"{rename} {_things(moves)}"
        return f"{rename} {_name(moves[0].moved_from)} to {_name(moves[0].path)}"
    targets = {posixpath.dirname(change.path) for change in moves}
    into = counted(len(targets), "folder")
    if len(targets) == 1:
        into = _name(targets.pop()) or "the workspace"
    return f"{move} {_things(moves)} into {into}"


def _things(changes: Sequence[Change]) -> str:
    if len(changes) == 1:
        return _name(changes[0].moved_from or changes[0].path)
    folders = sum(change.folder for change in changes)
    numbers = {"file": len(changes) - folders, "folder": folders}
    return listed([counted(number, noun) for noun, number in numbers.items() if number])


def _name(name: str) -> str:
    return visible(posixpath.basename(name) or name)


def _folders_above(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]
