"""Ranks the stored conversations for a model's search, and tells which have stayed local."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from desktop_agent.storage.listing import decoded

# A reply that was stored before replies had `cloud` shows it by its cost: a local one costs 0.
_LOCAL_REPLY = """searchable AND json_extract(rest, '$.model') IS NOT NULL
    AND json_extract(rest, '$.cloud') IS NULL AND (json_extract(rest, '$.model') GLOB 'local/*'
        OR json_type(rest, '$.usage') IS NULL OR json_extract(rest, '$.usage.cost') IS 0)"""
_UNANSWERED = """rest LIKE '{"role":"user"%' AND NOT EXISTS (
    SELECT 1 FROM message WHERE conversation = ?1 AND json_extract(rest, '$.parent') = +m.id)"""
_ALL_WENT_TO_THE_CLOUD = f"""SELECT 1 FROM state
    WHERE conversation = ?1 AND key = 'reach' AND value = '"cloud"' AND NOT EXISTS (
        SELECT 1 FROM message m WHERE conversation = ?1 AND ({_LOCAL_REPLY} OR {_UNANSWERED}))"""
_INDEXED = """SELECT conversation, id FROM search JOIN message ON number = search.rowid
    WHERE search MATCH ? ORDER BY search.rowid DESC"""
_SCANNED = """SELECT conversation, id FROM message
    WHERE searchable AND instr(lower(text), ?) AND ' ' || lower(text) || ' ' GLOB ?
    ORDER BY number DESC"""


@dataclass(frozen=True, slots=True)
class Match:
    """A conversation that a search has found."""

    conversation: str
    title: str
    words: int  # how many of the search's words it holds
    messages: tuple[str, ...]  # the ids of those that hold any, the best first
    local: bool  # some of it may never have left this computer


def search(
    db: sqlite3.Connection, words: Sequence[str], hidden: Collection[str], most: int
) -> list[Match]:
    """The best conversations first; with no words, the newest.

    There are up to `most` that are local and `most` that are not. A rank depends on no other
    conversation, so leaving the local ones out leaves no trace of them.
    """
    query = "SELECT id, updated FROM conversation WHERE shown"
    updated = {id: when for id, when in db.execute(query) if id not in hidden}
    held: dict[str, dict[str, list[str]]] = defaultdict(dict)  # words, by conversation and message
    for word in words:
        for conversation, message in _holding(db, word):
            held[conversation].setdefault(message, []).append(word)

    def rank(id: str) -> tuple[int, int, int, float]:
        found = set().union(*held[id].values())
        together = max(map(len, held[id].values()), default=0)
        return len(found), together, sum(map(len, found)), updated[id]  # long words are rarer

    def matches(ranked: Iterable[str]) -> Iterator[Match]:
        room = {True: most, False: most}
        for id in ranked:
            if room[local := _is_local(db, id)]:
                room[local] -= 1
                best = sorted(held[id], key=lambda message: -len(held[id][message]))
                yield Match(id, _title(db, id) or "", rank(id)[0], tuple(best), local)
            if not room[False]:
                return

    candidates = updated.keys() & held.keys() if words else updated
    return list(matches(sorted(candidates, key=rank, reverse=True)))


def named(db: sqlite3.Connection, id: str, hidden: Collection[str]) -> list[Match]:
    """The conversation with this id, if a search could find it."""
    title = None if id in hidden else _title(db, id)
    return [] if title is None else [Match(id, title, 0, (), _is_local(db, id))]


def _holding(db: sqlite3.Connection, word: str) -> Iterable[tuple[str, str]]:
    if len(word) > 2:
        return db.execute(_INDEXED, ('"' + word.replace('"', '""') + '"',))
    # The index knows nothing shorter than a trigram. "AI" is not to be found in "said".
    return db.execute(_SCANNED, (word, f"*[^a-z0-9]{word}[^a-z0-9]*" if word.isascii() else "*"))


def _is_local(db: sqlite3.Connection, id: str) -> bool:
    return not db.execute(_ALL_WENT_TO_THE_CLOUD, (id,)).fetchone()


def _title(db: sqlite3.Connection, id: str) -> str | None:
    row = db.execute("SELECT title FROM conversation WHERE shown AND id = ?", (id,)).fetchone()
    return decoded(row[0]) if row else None
