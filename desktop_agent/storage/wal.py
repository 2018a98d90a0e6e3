"""Keeps the write-ahead log short, and notices when its end has been lost.

SQLite takes a damaged log for a shorter one, and says nothing. So the time of each save goes both
into the history and into a file beside it, and the two are compared on opening.
"""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

SETTLE_AFTER = 2.0  # seconds

_STAMP = "UPDATE saved SET at = max(at + 1, ?) RETURNING at"  # the clock may be set back


def stamp(db: sqlite3.Connection) -> int:
    """Call it within a save, and `witness` with its result once that is committed."""
    return int(db.execute(_STAMP, (time.time_ns(),)).fetchall()[0][0])


def witness(path: Path, at: int) -> None:
    def in_place(name: str, flags: int) -> int:
        return os.open(name, flags & ~os.O_TRUNC, 0o600)

    with suppress(OSError), open(f"{path}-saved", "wb", 0, opener=in_place) as file:
        file.write(b"%020d" % at)


def witnessed(path: Path) -> int:
    """The time of the last save by any process, or 0."""
    try:
        return int(Path(f"{path}-saved").read_bytes())
    except (OSError, ValueError):
        return 0


def lost(db: sqlite3.Connection, path: Path) -> str:
    """A sentence, the first time that the history turns out to lack something that was saved."""
    latest = witnessed(path)  # first, since another process may be saving
    ((kept,),) = db.execute("SELECT at FROM saved")
    if kept >= latest:
        return ""
    witness(path, kept)
    since = (
        time.strftime("after %Y-%m-%d %H:%M:%S", time.localtime(kept / 1e9)) if kept else "in it"
    )
    return f"Your history has lost what was saved {since}, to a power cut or a damaged file."


def settle(path: Path) -> None:
    """Move the log into the history, and have the disk confirm it. It waits for no one."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=0, isolation_level=None, uri=True)) as db:
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # the slow part, which holds up no save
        # The sound start of a damaged log would otherwise be played over newer pages.
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        # Starting a log waits for the disk too, which the next Enter should not have to.
        db.execute("PRAGMA application_id = 0")
