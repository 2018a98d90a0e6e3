"""The list of conversations. What it shows of each is copied into its row as it is saved."""

import sqlite3
import time
from typing import Any, NamedTuple

from desktop_agent.core.text import headline
from desktop_agent.storage.records import to_json

_STATE = "(SELECT {} FROM state WHERE conversation = c.id AND key = '{}')"
# As bytes, since a folder's name need not be valid text.
_TEXT = "CAST(substr(json_extract(value, '{}'), 1, 5000) AS BLOB)"
_SHOWN_PARTS = ("title", "draft", "folders", "pinned", "owner", "memory", "tasks")

RELIST = f"""UPDATE conversation AS c SET
    title = coalesce({_STATE.format(_TEXT.format("$"), "title")}, x''),
    draft = coalesce({_STATE.format(_TEXT.format("$"), "draft")}, x''),
    root = coalesce({_STATE.format(_TEXT.format("$[0]"), "folders")}, x''),
    pinned = {_STATE.format("value", "pinned")} IS 'true',
    shown = {_STATE.format("1", "owner")} IS NULL AND (
        EXISTS (SELECT 1 FROM message WHERE conversation = c.id)
        OR EXISTS (SELECT 1 FROM state WHERE conversation = c.id
            AND key IN ('draft', 'memory', 'tasks') AND value NOT IN ('""', '[]', 'null')))"""


class Listed(NamedTuple):  # of which thousands are made in half the time of dataclasses
    id: str
    title: str
    updated: float
    pinned: bool = False
    workspace: str = ""
    begun: bool = True  # else the title is the start of its draft


def save_state(db: sqlite3.Connection, conversation: str, key: str, value: Any) -> None:
    query = "INSERT OR IGNORE INTO conversation (id, updated) VALUES (?, ?)"
    db.execute(query, (conversation, time.time()))
    db.execute("REPLACE INTO state VALUES (?, ?, ?)", (conversation, key, to_json(value)))
    if key in _SHOWN_PARTS:
        db.execute(f"{RELIST} WHERE id = ?", (conversation,))


def listed(db: sqlite3.Connection) -> list[Listed]:
    query = """SELECT id, title, iif(title = x'', draft, NULL), updated, pinned, root
        FROM conversation WHERE shown ORDER BY updated DESC"""
    return [
        Listed(
            id,
            decoded(title) if title else headline(decoded(draft)),
            updated,
            pinned == 1,
            decoded(root),
            draft is None,
        )
        for id, title, draft, updated, pinned, root in db.execute(query)
    ]


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
