"""Runs one SQL query that can only read. For a child process, which keeps the last file loaded."""

import re
import sqlite3
import time
from collections.abc import Generator
from dataclasses import replace

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import extras
from desktop_agent.documents.notation import row
from desktop_agent.documents.parsing import with_limits
from desktop_agent.documents.readers import File
from desktop_agent.documents.readers.stored_values import as_text
from desktop_agent.documents.tables.loading import FIRST, Database, load
from desktop_agent.system.platform import host

MAX_ROWS = 200
MAX_CHARACTERS = 12_000
MAX_SECONDS = 30
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_READING |= {sqlite3.SQLITE_RECURSIVE}
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|--.*|"((?:[^"]|"")*)\"""")

_loaded: dict[int, Database] = {}


def query(file: File, version: int, sql: str) -> Generator[Progress, None, str]:
    """A query's result as text; with no query, the tables and their first rows.

    `version` differs whenever the file does.
    """
    if version not in _loaded:
        _loaded.clear()
        _loaded[version] = yield from with_limits(_load(file))
    database = _loaded[version]
    tables = "Tables (rowid is the row's number in the file):\n" + "\n".join(database.schema)
    try:
        result = _run(database.connection, sql.strip() or f"SELECT * FROM {FIRST} LIMIT 5")
    except (sqlite3.Error, ValueError) as error:
        causes = {"interrupted": f"it took over {MAX_SECONDS} seconds"}
        causes |= dict.fromkeys(
            ["not authorized", "authorization denied"], "only SELECT is allowed"
        )
        cause = causes.get(str(error), str(error).removesuffix("."))
        raise Problem(f"The query failed: {cause}.\n{tables}") from None
    return "\n".join(
        [result if sql.strip() else f"{tables}\nFirst rows:\n{result}", *database.notes]
    )


def _load(file: File) -> Generator[Progress, None, Database]:
    yield Progress(f"Loading {file.name}")
    with host.files.stable_file(file.path) as path:
        while True:
            try:
                database = load(replace(file, path=path))
                break
            except extras.NotInstalled as missing:
                yield from extras.install(missing.libraries)
    database.connection.commit()
    database.connection.execute("PRAGMA temp_store = MEMORY")
    database.connection.isolation_level = None
    database.connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
    )
    return database


def _run(connection: sqlite3.Connection, sql: str) -> str:
    deadline = time.monotonic() + MAX_SECONDS
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    cursor = connection.execute(_QUOTED.sub(_strictly_quoted, sql))
    lines = [row(name.replace("`", '"') for name, *_ in cursor.description or ())]
    size = 0
    for values in cursor:
        if len(lines) > MAX_ROWS or size > MAX_CHARACTERS:
            lines.append("[There are more rows: narrow the query, or use LIMIT and OFFSET.]")
            break
        line = row("NULL" if value is None else as_text(value) for value in values)
        lines.append(line if len(line) <= MAX_CHARACTERS else f"{line[:MAX_CHARACTERS]}…")
        size += len(line)
    cursor.close()
    return "\n".join(lines if lines[1:] else [*lines, "[No rows.]"])


def _strictly_quoted(token: re.Match[str]) -> str:
    """SQLite takes a misspelt "name" for a string, and would sum it to 0. Backticks are strict."""
    if token[1] is None:
        return token[0]
    return "`{}`".format(token[1].replace('""', '"').replace("`", "``"))
