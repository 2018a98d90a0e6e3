"""Which rows to flip, to put back only some paths."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence

from desktop_agent.workspace.undo.steplog import Row, StepLog


def chooser(logs: Sequence[StepLog], paths: Collection[str]) -> Callable[[Row], bool]:
    """A test for the rows of these paths, of what lies below them, and of their other names."""
    names = set(paths)
    rows = [row for log in logs for row in log.rows.values()]
    moves = [row for row in rows if row.source]
    removed = {row.path for row in rows if row.before and row.before.is_folder and not row.after}
    # A folder that was set aside and then deleted, as in an upgrade, can only come back whole.
    around = {folder for name in names for folder in _upwards(name)}
    names.update(row.source for row in moves if row.path in removed and row.source in around)

    def is_named(path: str) -> bool:
        return not names.isdisjoint(_upwards(path))

    for row in (*reversed(moves), *moves):
        if is_named(row.path) or is_named(row.source):
            names.update((row.path, row.source))
    # A folder that came and went has to be there while a file passes back through it.
    made = {row.path for row in rows if not row.before} & removed
    passed = made.intersection(folder for name in names for folder in _upwards(name))
    return lambda row: row.path in passed or is_named(row.path)


def _upwards(path: str) -> Iterator[str]:
    """A path, and each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path
