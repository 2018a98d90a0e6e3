"""Conversations, their messages and state, and the notes that outlive them."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from desktop_agent.core.conversation import Conversation, branch_to
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.state import ConversationState
from desktop_agent.core.text import well_formed
from desktop_agent.storage import recall
from desktop_agent.storage.database import Database, Write
from desktop_agent.storage.listing import RELIST, Listed, listed, save_state
from desktop_agent.storage.lists import IDENTITY, ListWrite, with_lists
from desktop_agent.storage.records import to_json, to_message
from desktop_agent.system.scrubbing import scrub

LONGEST_NOTE = 500
MOST_NOTES = 100


@dataclass(frozen=True, slots=True)
class Found:
    conversation: str
    message: str
    excerpt: str


@dataclass(frozen=True, slots=True)
class Note:
    number: int
    text: str


@dataclass(frozen=True, slots=True)
class _UnlessDeleted:
    """A write that is dropped if it would bring a piece of a deleted conversation back."""

    write: Write
    deleted: Callable[[sqlite3.Connection], bool]

    def __call__(self, db: sqlite3.Connection) -> None:
        if not self.deleted(db):
            self.write(db)


_CHILDLESS = """number IN (SELECT number FROM message m WHERE conversation = ?1 AND NOT EXISTS (
    SELECT 1 FROM message WHERE conversation = ?1 AND json_extract(rest, '$.parent') = +m.id))"""
_FAMILY = """SELECT ?1 UNION
    SELECT conversation FROM state WHERE key = 'owner' AND value = json_quote(?1)"""
_MEDIA = """SELECT conversation, each.value AS path FROM message, json_each(rest, '$.images') each
    UNION ALL SELECT conversation, each.value FROM message, json_each(rest, '$.card.media') each
    UNION ALL SELECT conversation, each.value FROM state, json_each(state.value) each
    WHERE state.key = 'images'"""
_EXCERPT = "substr(m.text, max(instr(lower(m.text), lower(:first)) - 30, 1), 120)"


class History:
    """Reads and writes the history's tables."""

    def __init__(self, database: Database) -> None:
        self.deleting: set[str] = set()  # conversations that the person can still bring back
        self._database = database
        self._seen: dict[str, sqlite3.Connection] = {}  # conversations, and where each was stored

    def put_message(self, conversation: str, message: Message) -> None:
        def write(db: sqlite3.Connection) -> None:
            searchable = message.role in ("user", "assistant") and message.state != "running"
            rest = to_json(replace(message, text=""))
            db.execute(
                "INSERT INTO conversation (id, updated) VALUES (?1, ?2)"
                " ON CONFLICT DO UPDATE SET updated = max(updated, ?2)",
                (conversation, message.created),
            )
            db.execute(
                "INSERT INTO message (conversation, id, searchable, text, rest)"
                " VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT DO UPDATE SET searchable = ?3, text = ?4, rest = ?5",
                (conversation, message.id, searchable, well_formed(message.text), rest),
            )
            db.execute(f"{RELIST} WHERE id = ? AND shown IS NOT 1", (conversation,))

        self._put(conversation, ("message", message.id), write)

    def put_state(self, conversation: str, key: str, value: Any, before: Any = None) -> None:
        write: Write = partial(save_state, conversation=conversation, key=key, value=value)
        if key in IDENTITY:
            waiting = self._database.waiting((conversation, "state", key))
            if isinstance(waiting, _UnlessDeleted) and isinstance(waiting.write, ListWrite):
                before = waiting.write.before
            write = ListWrite(conversation, key, before or (), value)
        self._put(conversation, ("state", key), write)

    async def flush(self) -> None:
        await self._database.flush()

    def last_saved(self) -> int:
        """A number that changes whenever any process saves. It costs one look at a file."""
        return self._database.last_saved()

    async def conversations(self) -> list[Listed]:
        """Newest first, without those that hold nothing or belong to another conversation."""
        return await self._database.read(listed)

    async def conversation(self, id: str) -> Conversation | None:
        """A stored conversation, on its current branch."""
        state = await self.state(id)
        if not state.folders:
            return None
        return Conversation(id, self, state, branch_to(await self.messages(id), state.head))

    async def state(self, conversation: str) -> ConversationState:
        def read(db: sqlite3.Connection) -> ConversationState:
            query = "SELECT key, value FROM state WHERE conversation = ?"
            rows = {key: json.loads(value) for key, value in db.execute(query, (conversation,))}
            if rows:
                self._seen[conversation] = db
            return ConversationState.from_json(with_lists(rows))

        return await self._database.read(read)

    async def revision(self, conversation: str) -> str | None:
        """That one field of the stored state, which is quick to read. None if it is deleted."""

        def read(db: sqlite3.Connection) -> str | None:
            if not _exists(db, conversation):
                return None if self._deleted(conversation, db) else ""
            self._seen[conversation] = db
            query = "SELECT value FROM state WHERE conversation = ? AND key = 'revision'"
            row = db.execute(query, (conversation,)).fetchone()
            return str(json.loads(row[0])) if row else ""

        return await self._database.read(read)

    async def messages(self, conversation: str) -> list[Message]:
        """Of every branch, oldest first."""
        return await self._messages(conversation, "conversation = ?1")

    async def branch_ends(self, conversation: str) -> list[Message]:
        """The messages that none follows, oldest first."""
        return await self._messages(conversation, _CHILDLESS)

    async def delete(self, conversation: str) -> set[str]:
        """With those of its agents. Returns the pictures and recordings that only they showed."""
        query = f"SELECT path FROM ({_MEDIA})"
        own = f"{query} WHERE conversation IN ({_FAMILY})"
        await self.revision(conversation)  # once it has been seen, later writes are dropped
        paths = await self._database.read(lambda db: set(db.execute(own, (conversation,))))
        await self._change(f"DELETE FROM conversation WHERE id IN ({_FAMILY})", conversation)
        await self._database.read(lambda db: scrub(db, "search"))
        if paths:  # a fork shares them
            paths -= await self._database.read(lambda db: set(db.execute(query)))
        return {path for (path,) in paths}

    async def logs(self, conversation: str) -> set[int]:
        """The numbers of its commands' logs, and of its agents'."""
        query = f"""SELECT each.value FROM state, json_each(state.value) each
            WHERE state.key IN ('logs', 'all_logs') AND conversation IN ({_FAMILY})"""
        rows = await self._database.read(lambda db: db.execute(query, (conversation,)).fetchall())
        return {number for (number,) in rows}

    async def with_checkpoints(self) -> list[str]:
        """The conversations, those of agents too, in which a card may name a change."""
        query = """SELECT DISTINCT conversation FROM message WHERE instr(rest, '"checkpoints"')"""
        return await self._database.read(lambda db: [id for (id,) in db.execute(query)])

    async def memory_entries(self) -> list[Any]:
        """The stored entries of every conversation's memory."""
        query = "SELECT DISTINCT value FROM state WHERE key GLOB 'memory/*'"
        return await self._database.read(lambda db: [json.loads(v) for (v,) in db.execute(query)])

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

    async def matches(self, words: Sequence[str], own: str, most: int) -> list[recall.Match]:
        """What a model's search finds, besides its `own` conversation."""
        hidden = {own, *self.deleting}
        return await self._database.read(lambda db: recall.search(db, words, hidden, most))

    async def match_by_id(self, id: str, own: str) -> list[recall.Match]:
        hidden = {own, *self.deleting}
        return await self._database.read(lambda db: recall.named(db, id, hidden))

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

    async def checked_note(self, text: str, *, new: bool = True) -> str:
        """A note's text as it is kept. Raises `Problem` if it cannot be."""
        if not 0 < len(note := " ".join(well_formed(text).split())) <= LONGEST_NOTE:
            raise Problem(f"A note has 1 to {LONGEST_NOTE} characters.")
        if new and len(await self.notes()) >= MOST_NOTES:
            raise Problem(f"There are {MOST_NOTES} notes already; delete one first.")
        return note

    async def change_note(self, number: int, text: str) -> None:
        """One that was deleted meanwhile comes back, so that the new text is not lost."""
        await self._change("REPLACE INTO note VALUES (?, ?)", number, text)

    async def add_note(self, text: str) -> None:
        await self._change("INSERT INTO note (text) VALUES (?)", well_formed(text))

    async def delete_note(self, number: int) -> None:
        await self._change("DELETE FROM note WHERE number = ?", number)

    def _put(self, conversation: str, place: tuple[str, str], write: Write) -> None:
        guarded = _UnlessDeleted(write, partial(self._deleted, conversation))
        self._database.write((conversation, *place), guarded)

    def _deleted(self, conversation: str, db: sqlite3.Connection) -> bool:
        # A mended file has a new connection: what it lacks was lost, and may be written again.
        return self._seen.get(conversation) is db and not _exists(db, conversation)

    async def _messages(self, conversation: str, condition: str) -> list[Message]:
        query = f"SELECT text, rest FROM message WHERE {condition} ORDER BY number"

        def read(db: sqlite3.Connection) -> list[Message]:
            rows = db.execute(query, (conversation,)).fetchall()
            return [to_message(json.loads(rest) | {"text": text}) for text, rest in rows]

        return await self._database.read(read)

    async def _change(self, query: str, *values: object) -> None:
        self._database.write(object(), lambda db: db.execute(query, values))
        await self._database.flush()


def _exists(db: sqlite3.Connection, conversation: str) -> bool:
    return bool(db.execute("SELECT 1 FROM conversation WHERE id = ?", (conversation,)).fetchone())
