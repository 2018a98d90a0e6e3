"""The blocking side of `Checkpoints`. Each call runs in a thread, on a connection of its own."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.checkpoints import coverage
from desktop_agent.workspace.checkpoints.database import (
    connect,
    index_identity,
    transaction,
    worded,
)
from desktop_agent.workspace.checkpoints.drafts import Drafts
from desktop_agent.workspace.checkpoints.ledger import Header, Ledger
from desktop_agent.workspace.checkpoints.plan import Plan, plan
from desktop_agent.workspace.checkpoints.prune import prune
from desktop_agent.workspace.checkpoints.restore import restore
from desktop_agent.workspace.checkpoints.results import Checkpoint, Last, Undone
from desktop_agent.workspace.checkpoints.turns import Turn, overlap


class Store:
    def __init__(self, folder: Path, budget: int, limit: int) -> None:
        self._folder = folder.resolve()
        self._budget = budget
        self._limit = limit
        # Kept open between calls: closing the last connection waits for the disk.
        self._idle: list[tuple[sqlite3.Connection, int]] = []
        weakref.finalize(self, _close, self._idle)

    def turn(self, folders: Sequence[Path]) -> Turn:
        return Turn(self._folder, folders)

    def take(self, turn: Turn) -> bool:
        with worded(self._folder):
            return turn.take()

    def open(
        self,
        checkpoint: Checkpoint,
        workspace: Workspace,
        label: str,
        run: str,
        only: Sequence[Path],
        stop: threading.Event,
    ) -> None:
        with self._ledger() as ledger:
            ledger.recover(workspace.folders)
            if not only:
                trees = ledger.refresh(workspace, partial(_check, stop))
                checkpoint.uncopied = coverage.uncopied(trees)
            checkpoint.id = ledger.open(workspace, label, run, _with_new_folders(only)).id

    def close(self, checkpoint: Checkpoint, *, uncertain: bool) -> None:
        with self._ledger() as ledger:
            header = ledger.find(checkpoint.id)
            checkpoint.changes = ledger.close(header, uncertain=uncertain)
            prune(ledger.db, self._folder, self._limit, header.run)

    def crashed(self) -> bool:
        """Whether any checkpoint is open, as those are that a crash has left."""
        if not index_identity(self._folder):
            return False
        with self._ledger() as ledger:
            return any(ledger.headers("open = 1"))

    def recover(self, workspace: Workspace) -> None:
        with self._ledger() as ledger:
            ledger.recover(workspace.folders)

    def gaps(self, workspace: Workspace, stop: threading.Event) -> tuple[str, ...]:
        with self._ledger() as ledger:
            ledger.recover(workspace.folders)
            return coverage.gaps(workspace, ledger.refresh(workspace, partial(_check, stop)))

    def last(self, workspace: Workspace) -> Last | None:
        with self._ledger() as ledger:
            ledger.recover(workspace.folders)
            for header in ledger.headers("changed AND NOT undone AND undoes = ''"):
                folders = header.workspace.folders
                if any(map(workspace.holds, folders)) or (
                    overlap(folders, workspace.folders)
                    and any(workspace.holds(Path(row[0])) for row in list(ledger.rows(header)))
                ):
                    return Last(header.id, header.label)
        return None

    def workspace(self, checkpoints: Sequence[str]) -> Workspace:
        with self._ledger() as ledger:
            folders = [path for name in checkpoints for path in ledger.find(name).workspace.folders]
        return Workspace(tuple(dict.fromkeys(folders)))

    def undo(
        self, workspace: Workspace, checkpoints: Sequence[str], *, force: bool, skip: bool
    ) -> Undone:
        with self._ledger() as ledger:
            ledger.recover(workspace.folders)
            headers = sorted(map(ledger.find, set(checkpoints)), key=lambda one: -one.number)
            # Asked for alone, an undone checkpoint is tried again, for the paths that were skipped.
            headers = [header for header in headers if len(headers) == 1 or not header.undone]
            made = plan(ledger, headers, force=force)
            conflicts = tuple(
                (workspace.name(Path(path)), why) for path, why in made.conflicts.items()
            )
            if conflicts and not (force or skip):
                return Undone(conflicts=conflicts)
            names = [header.id for header in headers]
            undone = Undone(conflicts=conflicts)
            if headers and (made.wanted or not conflicts):
                undone = replace(_carry_out(ledger, workspace, headers, made), conflicts=conflicts)
            with transaction(ledger.db):
                for name in names:
                    ledger.mark(name, undone=True)
            return undone

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        with worded(self._folder):
            db, identity = self._connection()
            try:
                yield Ledger(db, self._folder, self._folder.parent, self._budget)
            except BaseException:
                db.close()
                raise
            self._idle.append((db, identity))

    def _connection(self) -> tuple[sqlite3.Connection, int]:
        """Never to an index that has since been deleted, or set aside as damaged."""
        with suppress(IndexError):
            while True:
                db, identity = self._idle.pop()
                if identity == index_identity(self._folder):
                    return db, identity
                db.close()
        return connect(self._folder), index_identity(self._folder)


def _carry_out(
    ledger: Ledger, workspace: Workspace, headers: Sequence[Header], made: Plan
) -> Undone:
    names = [header.id for header in headers]
    earlier = next(ledger.headers("undoes = ? AND NOT undone", " ".join(names)), None)
    label = f"Undo {headers[-1].label}"
    own = ledger.open(workspace, label, headers[0].run, list(made.wanted), names)
    if earlier and (earlier.uncertain or not made.wanted):  # it was cut short, or went unnoticed
        ledger.carry_on(own, earlier)
    try:
        restore(made, ledger.contents, Drafts(own.id))
    except BaseException:
        with suppress(OSError, sqlite3.Error):
            ledger.close(own, uncertain=True)
        raise
    return Undone(own.id, ledger.close(own, uncertain=False, restored=made.wanted))


def _check(stop: threading.Event) -> None:
    if stop.is_set():
        raise Problem("The checkpoint was stopped.")


def _close(connections: list[tuple[sqlite3.Connection, int]]) -> None:
    for db, _ in connections:
        db.close()


def _with_new_folders(files: Sequence[Path]) -> list[str]:
    """The files, what they link to, and the folders that writing them would create or touch."""
    paths = []
    for file in files:
        for path in (Path(os.path.realpath(file.parent), file.name), Path(os.path.realpath(file))):
            paths.append(path)
            for parent in path.parents:
                paths.append(parent)
                if parent.exists():
                    break
    return [str(path) for path in dict.fromkeys(paths)]
