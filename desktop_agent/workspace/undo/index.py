"""The index of steps, in SQLite. It can be made again from their logs."""

import errno
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import Step, UndoState
from desktop_agent.system.paths import private_folder
from desktop_agent.workspace.undo.steplog import FORMAT, StepLog, origin_from

DAY = 86_400
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, conversation TEXT, request TEXT,
    origin TEXT, time REAL, job INTEGER, open INTEGER, state TEXT DEFAULT 'done',
    changed INTEGER DEFAULT 0, gaps TEXT DEFAULT '[]', size INTEGER DEFAULT 0,
    moment INTEGER DEFAULT 0, batch INTEGER DEFAULT 0, used REAL, age REAL);
CREATE INDEX IF NOT EXISTS steps_conversation ON steps (conversation);
CREATE INDEX IF NOT EXISTS steps_request ON steps (request);
CREATE INDEX IF NOT EXISTS steps_open ON steps (open);
CREATE INDEX IF NOT EXISTS steps_moment ON steps (moment);
CREATE TABLE IF NOT EXISTS summaries (request TEXT PRIMARY KEY, summary TEXT);
CREATE TABLE IF NOT EXISTS upkeep (one INTEGER PRIMARY KEY, time REAL, age REAL, pruned REAL);
-- Each step that was closed, flipped or removed, by when that last happened. The numbers start at
-- the time, so that they go on rising if the index is made again.
CREATE TABLE IF NOT EXISTS revisions (
    number INTEGER PRIMARY KEY, conversation TEXT, step TEXT UNIQUE);
CREATE INDEX IF NOT EXISTS revisions_conversation ON revisions (conversation, number);
INSERT OR IGNORE INTO revisions VALUES (CAST((julianday() - 2440587.5) * 864e8 AS INTEGER), '', '');
CREATE TRIGGER IF NOT EXISTS step_closed AFTER UPDATE ON steps WHEN NOT new.open BEGIN
    UPDATE revisions SET number = (SELECT max(number) + 1 FROM revisions) WHERE step = new.id;
    INSERT OR IGNORE INTO revisions VALUES (NULL, new.conversation, new.id);
END;
CREATE TRIGGER IF NOT EXISTS step_removed AFTER DELETE ON steps BEGIN
    UPDATE revisions SET number = (SELECT max(number) + 1 FROM revisions) WHERE step = old.id;
END;
INSERT OR IGNORE INTO upkeep VALUES (1, strftime('%s'), 0, 0);
COMMIT;
"""


class Index:
    """One connection, for any thread. Failures raise `OSError`.

    A missing or damaged index is made again from `logs`, which gives each with the number of its
    changes, or None if it is still open. `full` is called before a second try on a full disk.
    """

    def __init__(
        self,
        folder: Path,
        logs: Callable[[], Iterable[tuple[StepLog, int | None]]],
        full: Callable[[], None],
    ) -> None:
        self._path = folder / "index.sqlite"
        self._logs = logs
        self._full = full
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def run(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._connection().execute(query, values).fetchall()
            except sqlite3.OperationalError:
                self._full()
            except sqlite3.DatabaseError:
                self._discard()
            try:
                return self._connection().execute(query, values).fetchall()
            except sqlite3.Error as error:
                raise OSError(errno.ENOSPC, str(error)) from error

    def steps(self, condition: str = "1", *values: object, most: int = -1) -> list[Step]:
        """The steps that meet an SQL condition, newest first."""
        query = f"""SELECT id, origin, time, state, changed, job, gaps FROM steps
            WHERE {condition} ORDER BY number DESC LIMIT {most}"""
        return [
            Step(
                id,
                origin_from(json.loads(origin)),
                made,
                state,
                changed,
                bool(job),
                tuple(json.loads(gaps)),
            )
            for id, origin, made, state, changed, job, gaps in self.run(query, *values)
        ]

    def clock(self) -> int:
        """What to add to the time for a moment that is later than all so far."""
        ((last,),) = self.run("SELECT coalesce(max(moment), 0) FROM steps")
        return max(int(last) + 1 - time.time_ns(), 0)

    def mark_open(self, log: StepLog) -> None:
        """Note that a log is being written, so that a crash can be cleared up after."""
        header, origin = log.header, log.header.origin
        self.run(
            """INSERT INTO steps (id, conversation, request, origin, time, job, open)
            VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT (id) DO UPDATE SET open = 1""",
            *(header.id, origin.conversation, origin.request, json.dumps(asdict(origin))),
            *(header.time, header.job),
        )

    def mark_closed(self, log: StepLog, changed: int | None = None, batch: int = 0) -> None:
        """Bring a step's row up to date with its log. `batch` names the Undo that flipped it."""
        undone = {row.undone for row in log.rows.values() if not row.trivial}
        state: UndoState = (
            "partly undone" if len(undone) > 1 else "undone" if any(undone) else "done"
        )
        size = sum(entry.stat().st_size for entry in os.scandir(log.folder))
        self.run(
            """UPDATE steps SET open = 0, state = ?, changed = coalesce(?, changed), gaps = ?,
            size = ?, moment = ?, batch = max(batch, ?), used = ?, age = ? WHERE id = ?""",
            *(state, changed, json.dumps(log.gaps), size, log.last_moment, batch),
            *(time.time(), self.age(), log.header.id),
        )
        self.run("DELETE FROM summaries WHERE request = ?", log.header.origin.request)

    def remove(self, ids: Sequence[str]) -> None:
        among = "(SELECT value FROM json_each(?))"
        requests = f"(SELECT request FROM steps WHERE id IN {among})"
        self.run(f"DELETE FROM summaries WHERE request IN {requests}", json.dumps(ids))
        self.run(f"DELETE FROM steps WHERE id IN {among}", json.dumps(ids))

    def age(self) -> float:
        """Seconds that have surely passed since the store was made.

        A jump of the clock counts for a day at most, and a jump back takes that off again. So a
        clock that is wrong cannot make a change seem old.
        """
        query = """UPDATE upkeep SET age = age + max(min(?1 - time, ?2), -?2), time = ?1
            RETURNING age"""
        return float(self.run(query, time.time(), DAY)[0][0])

    def close(self) -> None:
        with self._lock:
            db, self._db = self._db, None
            if db:
                db.close()

    def _connection(self) -> sqlite3.Connection:
        if self._db and self._inode == _inode(self._path):
            return self._db
        self.close()
        # SQLite does not wait its turn when two processes switch a new file to WAL.
        with FileLock(private_folder(self._path.parent) / "index.lock", mode=0o600):
            if not self._path.exists():
                self._path.touch(0o600)
            db = self._db = sqlite3.connect(
                self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._inode = _inode(self._path)
            try:
                db.execute("PRAGMA synchronous = NORMAL")
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise Problem("The record of changes was made by a newer Desktop Agent.")
                if version == 0:
                    self._build(db)
            except BaseException:
                self.close()
                raise
        return db

    def _build(self, db: sqlite3.Connection) -> None:
        db.executescript(_SCHEMA)
        for log, changed in self._logs():
            self.mark_open(log)
            if changed is not None:
                self.mark_closed(log, changed, log.last_moment)
        db.execute(f"PRAGMA user_version = {FORMAT}")

    def _discard(self) -> None:
        self.close()
        for ending in ("-wal", "-shm", ""):
            with suppress(OSError):
                os.unlink(f"{self._path}{ending}")


def _inode(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_ino
    return 0
