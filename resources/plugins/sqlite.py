# /// script
# [tool.desktop-agent]
# version = "1"
# description = "Query a SQLite database"
# access = ["read"]
# ///
import asyncio
import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.actions import Action, Effect, Grant
from desktop_agent.core.messages import marked
from desktop_agent.core.text import clip, counted
from desktop_agent.system.paths import is_secret

MOST_ROWS = 200
LONGEST_VALUE = 2000  # characters
SECONDS = 30

# Opening a file read-only still allows ATTACH and VACUUM INTO, which reach other files.
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_READING |= {sqlite3.SQLITE_RECURSIVE}
_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}
_PRAGMAS |= {"foreign_key_list", "data_version"}


@tool(effect=Effect.READ)
def query_sqlite(context: Context, path: str, sql: str) -> Action:
    """Run a read-only query on a SQLite file. `select sql from sqlite_master` shows tables."""
    real = Path(os.path.realpath(context.workspace.root / os.path.expanduser(path)))
    if real.is_relative_to(context.home):
        raise Problem(f"{path} is the app's own data, which tools cannot reach.")
    secret = is_secret(real) or real.is_relative_to("/proc")
    caution = "" if context.workspace.holds(real) else "It lies outside the workspace."
    caution = "It may hold keys or passwords." if secret else caution

    async def run(_: Grant) -> Result:
        return await asyncio.to_thread(_query, real, sql)

    effect = Effect.PRIVATE if caution else Effect.READ
    title = f"Query {context.workspace.name(real)}"
    return Action(effect, title, run, f"{real}\n{sql}", caution=caution, secret=secret)


def _query(path: Path, sql: str) -> Result:
    if not path.is_file():
        raise Problem(f"{path.name} is not a file.")
    with path.open("rb") as file:
        logged = file.read(20)[18:] == b"\2\2"
    # A database in WAL mode that nobody has open would be left with two more files beside it.
    closed = logged and not os.path.exists(f"{path}-wal")
    deadline = time.monotonic() + SECONDS
    try:
        address = f"{path.as_uri()}?mode=ro&immutable={closed:d}"
        with closing(sqlite3.connect(address, uri=True)) as database:
            _check_opened(path)
            database.text_factory = lambda data: data.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100_000_000)
            database.set_authorizer(_authorize)
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            cursor = database.execute(sql)
            lines = [_line(column[0] for column in cursor.description or ())]
            lines += (_line(row) for _, row in zip(range(MOST_ROWS + 1), cursor, strict=False))
    except sqlite3.Error as error:
        cause = f"it took more than {SECONDS} seconds" if time.monotonic() > deadline else error
        raise Problem(f"The query failed: {cause}. Only reading is allowed.") from None
    status = counted(len(lines) - 1, "row")
    if len(lines) > MOST_ROWS + 1:
        status, lines[-1] = f"first {MOST_ROWS} rows", "[There are more rows; use OFFSET.]"
    text = "\n".join(lines)
    return Result(marked("rows", text, of=path.name), status=status, output=text)


def _check_opened(path: Path) -> None:
    """A background job may have put a link in the way since the path was checked."""
    if sys.platform == "linux" and str(path) not in (f.path for f in psutil.Process().open_files()):
        raise Problem(f"{path.name} has been moved or replaced by a link.")


def _authorize(action: int, subject: str | None, *_: object) -> int:
    describing = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _PRAGMAS
    # SQLite asks about this while it opens a virtual table, such as json_each or a text index.
    opening = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or describing or opening else sqlite3.SQLITE_DENY


def _line(values) -> str:
    def shown(value: object) -> object:
        if isinstance(value, bytes):
            return f"<{counted(len(value), 'byte')}>"
        return clip(value, LONGEST_VALUE) if isinstance(value, str) else value

    return json.dumps([shown(value) for value in values], ensure_ascii=False)
