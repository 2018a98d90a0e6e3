"""Folds the files of a commit, a package, a virtual environment or a cache into one row each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.folding import git, leftovers, node, python
from desktop_agent.workspace.folding.groups import Files, Group, Reader, folders_above

_MACHINERY = re.compile(r"[/\\](\.git|node_modules|(site|dist)-packages|__pycache__)[/\\]")
_DESCRIBING = re.compile(
    r"[/\\](\.git[/\\](logs[/\\]HEAD|index(\.lock)?)|package\.json|[^/\\]+\.dist-info[/\\]RECORD[^/\\]*)$"
)


def is_machinery(path: str) -> bool:
    """Whether a real path lies where changes are usually folded."""
    return bool(_MACHINERY.search(path))


def describes_group(path: str) -> bool:
    """Whether `fold` may ask for the bytes of a path for which `is_machinery` holds."""
    return bool(_DESCRIBING.search(path))


def fold(changes: Sequence[Change], read: Reader, workspace: Workspace) -> list[Change]:
    """The rows for these changes: the person's own files first, and deletions first among them."""
    files = Files(changes, read, workspace)
    for claim in (python.claim, node.claim, git.claim, leftovers.claim):
        claim(files)
    rows = files.unclaimed()
    if files.groups:
        holders = _holders(files.groups, rows)
        rows = [row for row in rows if not _joins_a_package(row, holders)]
        groups = sorted(files.groups, key=lambda group: (group.path, group.label))
        rows += [_row(group, holders) for group in groups if group.members]
    return sorted(rows, key=_rank)


_Holders = dict[str, dict[Group | None, None]]


def _holders(groups: Sequence[Group], plain: Sequence[Change]) -> _Holders:
    """For each folder, the groups that have a change below it. None stands for a plain row."""
    holders: _Holders = defaultdict(dict)
    members = ((group, change) for group in groups for change, _ in group.members)
    files = ((None, row) for row in plain if not (row.folder and is_machinery(f"/{row.path}/")))
    for group, change in chain(members, files):
        for folder in folders_above(change.path):
            if group in holders[folder]:
                break
            holders[folder][group] = None
    return dict(holders)


def _joins_a_package(row: Change, holders: _Holders) -> bool:
    """Count a folder that only holds groups, like node_modules itself, with the first of them."""
    if not row.folder or row.kind not in ("created", "deleted") or row.path not in holders:
        return False
    first = next(iter(held := holders[row.path]))
    if not first or None in held or not is_machinery(f"/{row.path}/"):
        return False
    first.members.append((row, row.path))
    return True


def _row(group: Group, holders: _Holders) -> Change:
    parts: dict[str, None] = {}
    for change, root in group.members:
        # Its root, or the first thing on the way down from there that it shares with no other row.
        path, end = change.path, len(root)
        while len(holders.get(path[:end], ())) > 1 and end < len(path):
            end = slash if (slash := path.find("/", end + 1)) > 0 else len(path)
        if holders.get(path[:end], {group: None}).keys() == {group}:
            parts[path[:end]] = None
    return Change(
        group.kind,
        group.path,
        group.moved_from,
        folder=True,
        uncertain=any(change.uncertain for change, _ in group.members),
        undone=all(change.undone for change, _ in group.members),
        group=group.name,
        label=group.label,
        count=len(group.members),
        parts=tuple(parts) or (group.members[0][0].path,),
    )


def _rank(row: Change) -> tuple[int, bool]:
    stays = row.kind != "deleted"
    if row.group == "git" and not stays:  # a whole history, which no long list may hide
        return -1, stays
    return ("", "git", "environment", "package", "temporary").index(row.group), stays
