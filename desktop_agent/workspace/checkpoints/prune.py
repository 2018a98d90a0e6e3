"""Keeps the store within its size by dropping what was used longest ago."""

import json
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from desktop_agent.workspace.checkpoints.database import transaction
from desktop_agent.workspace.checkpoints.turns import Turn

_DAY = 86_400
KEEP_DAYS = 30
_SPARED = "open OR run = :run OR run = (SELECT run FROM checkpoints WHERE changed AND undoes = ''"
_SPARED += " ORDER BY number DESC LIMIT 1)"


def prune(db: sqlite3.Connection, folder: Path, limit: int, run: str) -> None:
    """Costs nothing until a day has passed or a twentieth of the limit may have been added."""
    pruned, grown = db.execute("SELECT pruned, grown FROM upkeep").fetchone()
    if grown <= limit // 20 and time.time() - pruned < _DAY:
        return
    db.execute("UPDATE upkeep SET pruned = ?, grown = 0", (time.time(),))
    oldest_first = db.execute(
        f"SELECT time, number, NULL FROM checkpoints WHERE NOT ({_SPARED})"
        " UNION ALL SELECT used, id, root FROM trees ORDER BY 1",
        {"run": run},
    ).fetchall()
    expiry = time.time() - KEEP_DAYS * _DAY
    dropping = sum(used < expiry for used, _, _ in oldest_first)
    while True:
        for _, number, root in oldest_first[:dropping]:
            if root is None:
                db.execute("DELETE FROM checkpoints WHERE number = ?", (number,))
            else:
                _drop_tree(db, folder, number, Path(os.fsdecode(root)))
        del oldest_first[:dropping]
        _sweep(db, folder / "contents")
        if not oldest_first or _size(db, folder / "contents") <= limit:
            return
        dropping = 1 + len(oldest_first) // 8


def _drop_tree(db: sqlite3.Connection, folder: Path, number: int, root: Path) -> None:
    turn = Turn(folder, [root])
    try:
        # A checkpoint that a crash left open still needs its tree, as does one being taken.
        quoted = json.dumps(str(root))
        query = "SELECT 1 FROM checkpoints WHERE open = 1 AND instr(folders, ?)"
        if turn.take() and not db.execute(query, (quoted,)).fetchall():
            db.execute("DELETE FROM trees WHERE id = ?", (number,))
    finally:
        turn.end()


def _sweep(db: sqlite3.Connection, contents: Path) -> None:
    with transaction(db):
        db.execute(
            "DELETE FROM contents WHERE key IN (SELECT key FROM contents"
            " EXCEPT SELECT content FROM files EXCEPT SELECT content FROM changes)"
        )
        for name in os.listdir(contents):
            if not db.execute("SELECT 1 FROM contents WHERE key = ?", (name,)).fetchall():
                with suppress(OSError):
                    os.unlink(contents / name)
    db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")


def _size(db: sqlite3.Connection, contents: Path) -> int:
    """A link or a reflink takes room only once the workspace no longer has the file."""
    (size,) = db.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    ).fetchone()
    shared = {key for (key,) in db.execute("SELECT content FROM files WHERE kept = 'clone'")}
    with os.scandir(contents) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                found = os.lstat(entry)
                size += found.st_size if found.st_nlink == 1 and entry.name not in shared else 0
    return int(size)
