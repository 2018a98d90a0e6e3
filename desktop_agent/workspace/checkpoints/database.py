"""The stored format. docs/undo.md describes it."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from desktop_agent.core.errors import Problem
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

VERSION = 1
_INDEX = "index.sqlite"
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trees (id INTEGER PRIMARY KEY, root BLOB UNIQUE, used REAL);
CREATE TABLE IF NOT EXISTS listings (
    tree INTEGER REFERENCES trees ON DELETE CASCADE, folder BLOB, digest BLOB,
    PRIMARY KEY (tree, folder)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (
    tree INTEGER REFERENCES trees ON DELETE CASCADE, folder BLOB, name BLOB,
    entry TEXT, content TEXT, kept TEXT, size INTEGER,
    PRIMARY KEY (tree, folder, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_kept ON files (tree, kept, size);
CREATE TABLE IF NOT EXISTS contents (key TEXT PRIMARY KEY, kept TEXT, size INTEGER, data BLOB);
CREATE TABLE IF NOT EXISTS checkpoints (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, label TEXT, run TEXT, time REAL,
    folders TEXT, only INTEGER, undoes TEXT, open INTEGER DEFAULT 1, changed INTEGER DEFAULT 0,
    uncertain INTEGER DEFAULT 0, undone INTEGER DEFAULT 0);
CREATE INDEX IF NOT EXISTS checkpoints_open ON checkpoints (open);
CREATE TABLE IF NOT EXISTS changes (
    checkpoint INTEGER REFERENCES checkpoints ON DELETE CASCADE, path BLOB,
    before TEXT, after TEXT, content TEXT, PRIMARY KEY (checkpoint, path)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS upkeep (one INTEGER PRIMARY KEY, pruned REAL, grown INTEGER);
INSERT OR IGNORE INTO upkeep VALUES (1, strftime('%s'), 0);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_BATCH_SECONDS = 0.25

T = TypeVar("T")


def connect(folder: Path) -> sqlite3.Connection:
    path = folder / _INDEX
    private_folder(private_folder(folder) / "contents")
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise Problem("The checkpoints were made by a newer version of Desktop Agent.")
        if version == 0:
            # SQLite does not wait its turn when two processes switch a new file to WAL.
            with FileLock(folder / "index.lock", mode=0o600):
                db.executescript(_SCHEMA)
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db


def index_identity(folder: Path) -> int:
    """Changes when the index is replaced, and is 0 while there is none."""
    with suppress(OSError):
        return (folder / _INDEX).stat().st_ino
    return 0


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def batched(db: sqlite3.Connection, items: Iterable[T]) -> Iterator[T]:
    """Within a transaction, commit now and then between items, so that others get to write."""
    began = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - began > _BATCH_SECONDS:
            db.commit()
            time.sleep(_BATCH_SECONDS / 10)
            db.execute("BEGIN IMMEDIATE")
            began = time.monotonic()


@contextmanager
def worded(folder: Path) -> Iterator[None]:
    """Turn failures of the disk and of the index into sentences.

    A damaged index is set aside, or it would stop every command and edit from then on.
    """
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Problem(f"The checkpoint could not be saved or read: {error}.") from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        for ending in ("-wal", "-shm", ""):
            with suppress(OSError):
                (folder / f"{_INDEX}{ending}").replace(folder / f"damaged.sqlite{ending}")
        raise Problem(
            "The checkpoints were damaged, so earlier changes can no longer be undone. "
            "New ones begin: try again."
        ) from error
    except OSError as error:
        name = host.files.display_name(str(error.filename or ""))
        cause = f"{error.strerror}{f' ({name})' if name else ''}"
        raise Problem(f"The checkpoint could not be saved or restored: {cause}.") from error
