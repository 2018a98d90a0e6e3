"""Copies what can still be read of a damaged history into a sound one."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from desktop_agent.storage.listing import RELIST
from desktop_agent.storage.records import to_json, to_message

_HEADER, _PAGE = 100, 4096  # bytes
_PAGE_COUNT = slice(28, 32)
_MOST_MISSES = 5000  # in a row, before the rest of a table is given up
_TABLES = ("conversation", "state", "message", "note", "spending")


def is_damage(error: BaseException) -> bool:
    """SQLite notices a broken page, but not a broken value on a page that looks sound."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return (
        code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
        or isinstance(error, json.JSONDecodeError)
        or str(error).startswith(("Could not decode to UTF-8", "malformed JSON"))
    )


def salvage(damaged: Path, new: sqlite3.Connection, scratch: Path, workspace: Path) -> int:
    """Returns how many messages were saved. `workspace` stands in where that was lost."""
    copy = scratch / "damaged.db"
    shutil.copyfile(damaged, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{damaged}-wal", f"{copy}-wal")
    start = bytearray(new.serialize()[:_PAGE])
    start[_PAGE_COUNT] = bytes(4)  # so that the length of the file counts, cut short or not
    with copy.open("r+b") as file:
        sound = start.startswith(file.read(16))
        file.seek(0)
        file.write(start[:_HEADER] if sound else start)  # the first page holds the schema
    with closing(sqlite3.connect(copy)) as old, new:
        with suppress(sqlite3.Error):
            old.execute("PRAGMA writable_schema = ON")  # which forgives a broken table
        new.execute("PRAGMA foreign_keys = OFF")
        new.execute("BEGIN")
        for table in _TABLES:
            for row in _rows(old, table):
                with suppress(sqlite3.IntegrityError, ValueError, TypeError):
                    _check(table, row)
                    new.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
        _reconnect(new, workspace)
        new.execute(RELIST)
    return int(new.execute("SELECT count(*) FROM message").fetchone()[0])


def _rows(db: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    """One at a time, so that a bad page costs only the rows that are on it."""
    query = f"SELECT rowid, * FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
    number = misses = 0
    while misses < _MOST_MISSES:
        try:
            found = db.execute(query, (number,)).fetchone()
        except sqlite3.DatabaseError:
            misses += 1
            number += 1 + misses // 100
            continue
        if found is None or found[0] < number:
            return
        number, misses = found[0] + 1, 0
        yield list(found[1:])


def _check(table: str, row: list[Any]) -> None:
    if table == "message":
        to_message(json.loads(row[-1]))
    elif table == "state":
        json.loads(row[-1])


def _reconnect(db: sqlite3.Connection, workspace: Path) -> None:
    """Bridge the gaps, or one lost row would hide all that came before it."""
    seen: set[tuple[str, str]] = set()
    latest: dict[str, str] = {}
    query = "SELECT number, conversation, id, rest FROM message ORDER BY number"
    for number, conversation, id, rest in db.execute(query).fetchall():
        record = json.loads(rest)
        if record.get("parent") and (conversation, record["parent"]) not in seen:
            record["parent"] = latest.get(conversation)
            db.execute("UPDATE message SET rest = ? WHERE number = ?", (to_json(record), number))
        seen.add((conversation, id))
        latest[conversation] = id
    heads = dict(db.execute("SELECT conversation, value FROM state WHERE key = 'head'"))
    for conversation, id in latest.items():
        head = json.loads(heads.get(conversation, '"lost"'))
        if head and (conversation, head) not in seen:
            db.execute("REPLACE INTO state VALUES (?, 'head', ?)", (conversation, to_json(id)))
    db.execute(
        "INSERT OR IGNORE INTO conversation (id, updated) SELECT conversation,"
        " max(json_extract(rest, '$.created')) FROM message GROUP BY conversation"
    )
    db.execute("INSERT OR IGNORE INTO conversation (id, updated) SELECT conversation, 0 FROM state")
    folders = to_json([str(workspace)])
    db.execute("INSERT OR IGNORE INTO state SELECT id, 'folders', ? FROM conversation", (folders,))
