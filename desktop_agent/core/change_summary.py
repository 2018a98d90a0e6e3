"""Many changes to files in a few words, which name a file by its name."""

import posixpath
from collections.abc import Sequence

from desktop_agent.core.text import counted, lower_first, visible
from desktop_agent.core.workspace import Change

_VERBS = {"moved": "moved", "modified": "changed", "created": "created", "deleted": "deleted"}


def summarise(changes: Sequence[Change]) -> str:
    """Such as "Moved 41 files into 5 folders"."""
    groups = [visible(c.label) for c in changes if c.group and c.group != "temporary"]
    temporary = any(change.group == "temporary" for change in changes)
    changes = [change for change in changes if not change.group]
    # A folder that came or went with its files is no news of its own.
    filled = {folder for change in changes for folder in _folders_above(change.path)}
    emptied = {folder for change in changes for folder in _folders_above(change.moved_from)}
    implied = {"created": filled, "deleted": filled | emptied}
    told = [c for c in changes if not (c.folder and c.path in implied.get(c.kind, ()))]
    parts = [
        _moves(own) if kind == "moved" else f"{verb} {_things(own)}"
        for kind, verb in _VERBS.items()
        if (own := [change for change in told if change.kind == kind])
    ]
    labels = [*groups[:2], *[f"{len(groups) - 2:,} more"] * (len(groups) > 2)]
    said = "; ".join(filter(None, (_joined(parts), *map(lower_first, labels))))
    said = said or ("changed only temporary files" if temporary else "left the files as they were")
    return said[0].upper() + said[1:]


def _moves(moves: Sequence[Change]) -> str:
    if all(posixpath.dirname(c.path) == posixpath.dirname(c.moved_from) for c in moves):
        if len(moves) > 1:
            return f"renamed {_things(moves)}"
        return f"renamed {_name(moves[0].moved_from)} to {_name(moves[0].path)}"
    targets = {posixpath.dirname(change.path) for change in moves}
    into = counted(len(targets), "folder")
    if len(targets) == 1:
        into = _name(targets.pop()) or "the workspace"
    return f"moved {_things(moves)} into {into}"


def _things(changes: Sequence[Change]) -> str:
    if len(changes) == 1:
        return _name(changes[0].moved_from or changes[0].path)
    folders = sum(change.folder for change in changes)
    numbers = {"file": len(changes) - folders, "folder": folders}
    return _joined([counted(number, noun) for noun, number in numbers.items() if number])


def _name(name: str) -> str:
    return visible(posixpath.basename(name) or name)


def _folders_above(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "/"]


def _joined(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
