"""Removes the remains of deleted rows from an SQLite file."""

import sqlite3
from contextlib import suppress


def scrub(db: sqlite3.Connection, search_table: str) -> None:
    """Rewrite the file, whose free pages, full-text index and log still hold what was deleted.

    It blocks. A step that finds the disk full or the file busy is left for the next time.
    """
    for statement in (
        f"INSERT INTO {search_table} ({search_table}) VALUES ('optimize')",
        "VACUUM",
        "PRAGMA wal_checkpoint(TRUNCATE)",
    ):
        with suppress(sqlite3.OperationalError):
            db.execute(statement).fetchall()
