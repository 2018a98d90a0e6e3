"""Whose change a difference is: this step's, another step's, or perhaps the person's."""

import os
from collections.abc import Iterable

from desktop_agent.workspace.undo.scan.rows import Difference
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import Version, alike

QUICK = 2.0  # seconds; a person is unlikely to save in the very moment that they approve
_DATABASE_LOGS = ("-wal", "-shm", "-journal")


def without_recorded(
    differences: Iterable[Difference], logs: Iterable[StepLog], since: int
) -> list[Difference]:
    """The differences, less those that these steps or their Undo have made after a moment."""
    left: dict[str, Version | None] = {}
    moved_folders: list[str] = []
    rows = (row for log in logs for row in log.rows.values() if row.settled and row.moment > since)
    for row in sorted(rows, key=lambda row: row.moment):
        if row.kind != "move":
            left[row.path] = row.live
        elif row.before and row.before.is_folder:
            moved_folders += (os.path.join(row.source, ""), os.path.join(row.path, ""))
        else:
            source, target = (row.path, row.source) if row.undone else (row.source, row.path)
            left[source], left[target] = None, row.before
    moved = tuple(moved_folders)
    return [
        each
        for each in differences
        if not (each.path in left and alike(left[each.path], each.new))
        and not f"{each.path}{os.sep}".startswith(moved)
    ]


def is_live_database(path: str) -> bool:
    """Whether it is part of a database that some program still has open."""
    if path.endswith(_DATABASE_LOGS):
        return os.path.lexists(path)
    return os.path.lexists(f"{path}-wal")
