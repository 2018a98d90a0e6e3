"""The history's schema. Append only: a released step never changes."""

import sqlite3
from collections.abc import Sequence

from desktop_agent.core.errors import Problem

STEPS: Sequence[Sequence[str]] = (
    (
        # All after `updated` follows from the other tables: see listing.py.
        """CREATE TABLE conversation (
            id TEXT PRIMARY KEY, updated REAL NOT NULL,
            shown INTEGER, pinned INTEGER, title BLOB, root BLOB, draft BLOB)""",
        """CREATE TABLE state (
            conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,
            key TEXT NOT NULL,
            value TEXT NOT NULL,
            PRIMARY KEY (conversation, key))""",
        """CREATE TABLE message (
            number INTEGER PRIMARY KEY,
            conversation TEXT NOT NULL REFERENCES conversation ON DELETE CASCADE,
            id TEXT NOT NULL,
            searchable INTEGER NOT NULL,
            text TEXT NOT NULL,
            rest TEXT NOT NULL,
            UNIQUE (conversation, id))""",
        "CREATE INDEX child ON message (conversation, json_extract(rest, '$.parent'))",
        "CREATE TABLE saved AS SELECT 0 AS at",  # see wal.py
        "CREATE TABLE note (number INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)",
        """CREATE TABLE spending (
            month TEXT NOT NULL, model TEXT NOT NULL, input INTEGER NOT NULL,
            output INTEGER NOT NULL, cached INTEGER NOT NULL, cost REAL,
            passed INTEGER NOT NULL, failed INTEGER NOT NULL,
            PRIMARY KEY (month, model))""",
        # Trigrams find part of a word, and words in scripts that have no spaces.
        """CREATE VIRTUAL TABLE search USING fts5(
            text, content=message, content_rowid=number, tokenize=trigram)""",
        """CREATE TRIGGER message_added AFTER INSERT ON message WHEN new.searchable BEGIN
            INSERT INTO search (rowid, text) VALUES (new.number, new.text);
        END""",
        """CREATE TRIGGER message_changed AFTER UPDATE ON message BEGIN
            INSERT INTO search (search, rowid, text)
                SELECT 'delete', old.number, old.text WHERE old.searchable;
            INSERT INTO search (rowid, text) SELECT new.number, new.text WHERE new.searchable;
        END""",
        """CREATE TRIGGER message_deleted AFTER DELETE ON message WHEN old.searchable BEGIN
            INSERT INTO search (search, rowid, text) VALUES ('delete', old.number, old.text);
        END""",
    ),
)


def migrate(db: sqlite3.Connection, steps: Sequence[Sequence[str]] = STEPS) -> None:
    """Bring the schema up to date, wholly or not at all."""
    if _version(db) == len(steps):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        version = _version(db)  # again: another process may have got here first
        if version > len(steps):
            raise Problem(
                "Your history was saved by a newer Desktop Agent. Please update this one."
            )
        for step in steps[version:]:
            for statement in step:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(steps)}")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
