"""Shows as one move what a trial renamed, though it is a folder or was also edited."""

import os
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.comparison import MOST_DIFFS, Comparison
from desktop_agent.workspace.preview.differences import File, Pair, read, same

_EDITED = "Its content changes too.\n"


def join_moves(
    rows: Sequence[Change], pairs: Sequence[Pair], workspace: Workspace
) -> tuple[Change, ...]:
    """These rows, with one in place of the deletion and the creation of the very same thing."""
    arrived = {path: new for path, _, new in pairs if new and new.origin not in ("", path)}
    olds = {path: old for path, old, _ in pairs if old} if arrived else {}
    gone = {(row.path, row.folder) for row in rows if row.kind == "deleted" and not row.group}
    joined: dict[tuple[str, bool], Change] = {}  # by the deletion that each replaces
    diffs = 0
    for row in rows:
        path = os.path.join(workspace.root, row.path)
        if row.kind != "created" or row.group or not (new := arrived.get(path)):
            continue
        source = workspace.name(Path(new.origin))
        if (key := (source, row.folder)) in gone and key not in joined:
            diffs += not row.folder
            diff = _EDITED if diffs > MOST_DIFFS else _diff(path, olds[new.origin], new, workspace)
            diff = "" if row.folder else diff
            joined[key] = Change("moved", row.path, source, row.folder, diff, edited=bool(diff))
    moves = {move.path: move for move in joined.values()}
    return tuple(
        moves.get(row.path, row) if row.kind == "created" and not row.group else row
        for row in rows
        if row.kind != "deleted" or row.group or (row.path, row.folder) not in joined
    )


def _diff(path: str, old: File, new: File, workspace: Workspace) -> str:
    comparison = Comparison(workspace, same, read)
    edits = comparison.rows(comparison.files(lambda: [(path, old, new)]))
    return "".join(edit.diff or _EDITED for edit in edits)
