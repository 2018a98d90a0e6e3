"""Conversations, their messages and state, and the notes that outlive them."""

import json
import sqlite3
import time
from dataclasses import dataclass, replace
from typing import Any

from desktop_agent.core.messages import Message
from desktop_agent.core.text import headline, well_formed
from desktop_agent.storage.database import Database
from desktop_agent.storage.records import to_json, to_message


@dataclass(frozen=True, slots=True)
class Listed:
    id: str
    title: str
    updated: float
    pinned: bool = False
    workspace: str = ""
    begun: bool = True  # else the title is the start of its draft


@dataclass(frozen=True, slots=True)
class Found:
    conversation: str
    message: str
    excerpt: str


@dataclass(frozen=True, slots=True)
class Note:
    number: int
    text: str


_STATE = "(SELECT {} FROM state WHERE conversation = c.id AND key = '{}')"
# As bytes, since a folder's name need not be valid text.
_TEXT = "CAST(substr(json_extract(value, '{}'), 1, 5000) AS BLOB)"
_LIST = f"""
    SELECT id, updated, {_STATE.format("value = 'true'", "pinned")},
        {_STATE.format(_TEXT.format("$"), "title")},
        {_STATE.format(_TEXT.format("$[0]"), "folders")},
        {_STATE.format(_TEXT.format("$"), "draft")}
    FROM conversation c
    WHERE {_STATE.format("1", "owner")} IS NULL AND (
        EXISTS (SELECT 1 FROM message WHERE conversation = c.id)
        OR EXISTS (SELECT 1 FROM state WHERE conversation = c.id
            AND key IN ('draft', 'memory', 'tasks') AND value NOT IN ('""', '[]', 'null')))
    ORDER BY updated DESC"""
_EXCERPT = "substr(m.text, max(instr(lower(m.text), lower(:first)) - 30, 1), 120)"


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put_message(self, conversation: str, message: Message) -> None:
        def write(db: sqlite3.Connection) -> None:
            searchable = message.role in ("user", "assistant") and message.state != "running"
            rest = to_json(replace(message, text=""))
            db.execute(
                "INSERT INTO conversation VALUES (?1, ?2)"
                " ON CONFLICT DO UPDATE SET updated = max(updated, ?2)",
                (conversation, message.created),
            )
            db.execute(
                "INSERT INTO message (conversation, id, searchable, text, rest)"
                " VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT DO UPDATE SET searchable = ?3, text = ?4, rest = ?5",
                (conversation, message.id, searchable, well_formed(message.text), rest),
            )

        self._database.write((conversation, "message", message.id), write)

    def put_state(self, conversation: str, key: str, value: Any) -> None:
        now = time.time()

        def write(db: sqlite3.Connection) -> None:
            db.execute("INSERT OR IGNORE INTO conversation VALUES (?, ?)", (conversation, now))
            db.execute(
                "INSERT OR REPLACE INTO state VALUES (?, ?, ?)", (conversation, key, to_json(value))
            )

        self._database.write((conversation, "state", key), write)

    async def flush(self) -> None:
        await self._database.flush()

    async def conversations(self) -> list[Listed]:
        """Newest first, without those that hold nothing or belong to another conversation."""

        def read(db: sqlite3.Connection) -> list[Listed]:
            listed = []
            for id, updated, pinned, *texts in db.execute(_LIST):
                title, root, draft = (
                    (text or b"").decode(errors="surrogatepass") for text in texts
                )
                listed.append(
                    Listed(id, title or headline(draft), updated, bool(pinned), root, bool(title))
                )
            return listed

        return await self._database.read(read)

    async def state(self, conversation: str) -> dict[str, Any]:
        query = "SELECT key, value FROM state WHERE conversation = ?"
        return await self._database.read(
            lambda db: {key: json.loads(value) for key, value in db.execute(query, (conversation,))}
        )

    async def messages(self, conversation: str) -> list[Message]:
        """Of every branch, oldest first."""
        query = "SELECT text, rest FROM message WHERE conversation = ? ORDER BY number"

        def read(db: sqlite3.Connection) -> list[Message]:
            rows = db.execute(query, (conversation,)).fetchall()
            return [to_message(json.loads(rest) | {"text": text}) for text, rest in rows]

        return await self._database.read(read)

    async def delete(self, conversation: str) -> None:
        query = """DELETE FROM conversation WHERE id = ?1 OR id IN (
            SELECT conversation FROM state WHERE key = 'owner' AND value = json_quote(?1))"""
        await self._change(query, conversation)

    async def search(self, text: str, most: int = 100) -> list[Found]:
        """The newest messages that hold every word."""
        words = well_formed(text).replace("\0", " ").split()[:20]
        if not words:
            return []
        # The index knows nothing shorter than a trigram.
        indexed = " ".join('"' + word.replace('"', '""') + '"' for word in words if len(word) > 2)
        short = {f"w{n}": word for n, word in enumerate(words) if len(word) <= 2}
        source, order = "message m WHERE searchable", "m.number"
        if indexed:
            source = "search s JOIN message m ON m.number = s.rowid WHERE search MATCH :indexed"
            order = "s.rowid"
        also = "".join(f" AND instr(lower(m.text), lower(:{name}))" for name in short)
        query = f"""SELECT conversation, id, {_EXCERPT} FROM {source}{also}
            ORDER BY {order} DESC LIMIT :most"""
        values = {"indexed": indexed, "first": words[0], "most": most, **short}
        rows = await self._database.read(lambda db: db.execute(query, values).fetchall())
        return [Found(conversation, id, " ".join(part.split())) for conversation, id, part in rows]

    async def typed(self, most: int = 200) -> list[str]:
        """What the person has lately sent, oldest first."""
        query = """SELECT text FROM message m WHERE rest LIKE '{"role":"user"%' AND NOT EXISTS (
            SELECT 1 FROM state WHERE conversation = m.conversation AND key = 'owner')
            ORDER BY number DESC LIMIT ?"""
        rows = await self._database.read(lambda db: db.execute(query, (most,)).fetchall())
        return [text for (text,) in reversed(rows)]

    async def notes(self) -> list[Note]:
        query = "SELECT number, text FROM note ORDER BY number"
        return await self._database.read(lambda db: [Note(*row) for row in db.execute(query)])

    async def add_note(self, text: str) -> None:
        await self._change("INSERT INTO note (text) VALUES (?)", well_formed(text))

    async def delete_note(self, number: int) -> None:
        await self._change("DELETE FROM note WHERE number = ?", number)

    async def _change(self, query: str, value: object) -> None:
        self._database.write(object(), lambda db: db.execute(query, (value,)))
        await self._database.flush()
