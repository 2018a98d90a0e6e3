"""schedules.db: schedules, their runs, and what each watcher has seen. Every call blocks."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from desktop_agent.core.errors import Problem
from desktop_agent.schedules.arrivals import File, Seen
from desktop_agent.schedules.records import Run, Schedule
from desktop_agent.schedules.triggers import Trigger

FORMAT = 1
KEPT_RUNS = 20  # of each schedule and of all that are over, besides those in the inbox

_TABLES = (
    "CREATE TABLE schedule (id TEXT PRIMARY KEY, record TEXT NOT NULL)",
    "CREATE TABLE seen (schedule TEXT PRIMARY KEY, record TEXT NOT NULL)",
    """CREATE TABLE run (id TEXT PRIMARY KEY, schedule TEXT NOT NULL, conversation TEXT NOT NULL,
        open INTEGER NOT NULL, record TEXT NOT NULL)""",
    "CREATE INDEX run_by_schedule ON run (schedule)",
    "CREATE INDEX open_runs ON run (open)",
    f"PRAGMA user_version = {FORMAT}",
)
_TRIGGERS = {kind.__name__: kind for kind in get_args(Trigger)}


class Tables:
    """The tables within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def schedules(self) -> list[Schedule]:
        rows = self._db.execute("SELECT record FROM schedule ORDER BY rowid")
        return [_schedule(json.loads(record)) for (record,) in rows]

    def schedule(self, id: str) -> Schedule | None:
        row = self._db.execute("SELECT record FROM schedule WHERE id = ?", (id,)).fetchone()
        return _schedule(json.loads(row[0])) if row else None

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM schedule").fetchone()[0])

    def put_schedule(self, schedule: Schedule) -> None:
        query = "INSERT INTO schedule VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2"
        self._db.execute(query, (schedule.id, json.dumps(_record(schedule))))

    def delete_schedule(self, id: str) -> None:
        self._db.execute("DELETE FROM schedule WHERE id = ?", (id,))
        self._db.execute("DELETE FROM seen WHERE schedule = ?", (id,))

    def open_runs(self) -> list[Run]:
        """Those that are unfinished or unread, oldest first."""
        return self._runs("open = 1")

    def runs_of(self, schedule: str) -> list[Run]:
        return self._runs("schedule = ?", schedule)

    def run(self, id: str) -> Run | None:
        return next(iter(self._runs("id = ?", id)), None)

    def run_in(self, conversation: str) -> Run | None:
        return next(iter(self._runs("conversation = ?", conversation)), None)

    def put_run(self, run: Run) -> None:
        record = json.dumps(asdict(run) | {"schedule": _record(run.schedule)})
        self._db.execute(
            "INSERT INTO run VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT DO UPDATE SET conversation = ?3, open = ?4, record = ?5",
            (run.id, run.schedule.id, run.conversation, run.unfinished or run.unread, record),
        )
        for among in ("schedule = :id", "schedule NOT IN (SELECT id FROM schedule)"):
            self._db.execute(
                f"""DELETE FROM run WHERE rowid IN (SELECT rowid FROM run WHERE {among} AND NOT open
                    ORDER BY rowid DESC LIMIT -1 OFFSET {KEPT_RUNS})""",
                {"id": run.schedule.id},
            )

    def delete_run(self, id: str) -> None:
        self._db.execute("DELETE FROM run WHERE id = ?", (id,))

    def seen(self, schedule: str) -> Seen:
        row = self._db.execute("SELECT record FROM seen WHERE schedule = ?", (schedule,)).fetchone()
        return Seen(
            *(tuple(map(File._make, files)) for files in json.loads(row[0] if row else "[]"))
        )

    def put_seen(self, schedule: str, seen: Seen) -> None:
        record = json.dumps([seen.present, seen.gone])
        self._db.execute("REPLACE INTO seen VALUES (?, ?)", (schedule, record))

    def _runs(self, condition: str, *values: str) -> list[Run]:
        rows = self._db.execute(f"SELECT record FROM run WHERE {condition} ORDER BY rowid", values)
        records = (_tupled(json.loads(record)) for (record,) in rows)
        return [Run(_schedule(record.pop("schedule")), **record) for record in records]


class Store:
    """The file has no write-ahead log, so one look at it shows whether anyone has written."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """Where there is no file yet, it gives empty tables and makes none."""
        with self._transaction(self.path if self.path.exists() else ":memory:", "") as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """One process at a time; all of its changes are stored, or none."""
        if not self.path.exists():  # since closing any file that names it would end SQLite's locks
            self.path.touch(0o600)
        with self._transaction(self.path, "IMMEDIATE") as tables:
            yield tables

    @contextmanager
    def _transaction(self, path: Path | str, kind: str) -> Iterator[Tables]:
        try:
            with closing(sqlite3.connect(path, timeout=20, isolation_level=None)) as db:
                db.execute("PRAGMA secure_delete = ON")
                self._prepare(db)
                db.execute(f"BEGIN {kind}")
                yield Tables(db)
                db.execute("COMMIT")
        except sqlite3.OperationalError as error:
            raise Problem(f"The schedules in {self.path} cannot be reached: {error}.") from None
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise Problem(
                f"{self.path} is damaged ({error}). Move it away to start anew."
            ) from None

    def _prepare(self, db: sqlite3.Connection) -> None:
        def version() -> int:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

        if (found := version()) > FORMAT:
            raise Problem(f"{self.path} was written by a newer Desktop Agent.")
        if not found:
            db.execute("BEGIN IMMEDIATE")
            for statement in () if version() else _TABLES:
                db.execute(statement)
            db.execute("COMMIT")


def _record(schedule: Schedule) -> dict[str, Any]:
    return asdict(schedule) | {"kind": type(schedule.trigger).__name__}


def _schedule(record: dict[str, Any]) -> Schedule:
    trigger = _TRIGGERS[record.pop("kind")](**_tupled(record["trigger"]))
    return Schedule(**_tupled(record) | {"trigger": trigger})


def _tupled(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
    }
