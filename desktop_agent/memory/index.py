"""The cache of parsed documents, with their full-text index and vectors, in one SQLite file.

Each operation has its own connection, so any thread or process may use the file, or replace it.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.documents.content import Content, Section
from desktop_agent.memory import search_terms
from desktop_agent.memory.records import Near, Passage, Place, Record
from desktop_agent.system.paths import private_folder
from desktop_agent.system.scrubbing import scrub

# Raise the number when the schema, the terms, the vectors or a reader's output changes.
FILE_NAME = "index-6.sqlite"
CAPACITY = 500_000_000  # characters
MAX_EMBEDDED = 30_000  # passages of one conversation's memory
_EMBEDDED_ROWS = 20  # passages of a table, whose further rows mean the same
_FEW = 4
_HOUR = 3600
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, source INTEGER, size INTEGER, used INTEGER,
    tokens INTEGER,  -- none until it is complete
    lines INTEGER, unread TEXT, error TEXT, provisional INTEGER, title TEXT);
CREATE INDEX IF NOT EXISTS by_source ON documents (source);
CREATE TABLE IF NOT EXISTS parsed (id INTEGER PRIMARY KEY, content TEXT);  -- not yet indexed
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, document INTEGER, position INTEGER, text TEXT, tokens INTEGER,
    label TEXT, page INTEGER, line INTEGER, header TEXT, terms TEXT, UNIQUE (document, position));
CREATE TABLE IF NOT EXISTS vectors (
    document INTEGER, position INTEGER, vector BLOB, UNIQUE (document, position));
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    text, content = '', tokenize = "porter unicode61 categories 'L* N* M* Co'");
PRAGMA user_version = 1;
COMMIT;
"""
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_AT_PLACES = (
    "(document, position) IN"
    " (SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?))"
)
_PASSAGE = "document, position, passages.text, tokens, label, page, line, header"


def document_id(source: str, stamp: str = "") -> int:
    """Return the key for a version of a source, or with no stamp for the source itself."""
    key = f"{source}\0{stamp}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True)


class IndexLost(Problem):
    """The index has lost documents that it had. Reading the sources again mends that."""

    def __init__(self, sentence: str = "The memory index had to be rebuilt.") -> None:
        super().__init__(sentence, fix=Fix.RETRY)


@dataclass(frozen=True, slots=True)
class Index:
    """The index in `folder`. It holds no connection, so it can be sent to a child process."""

    folder: Path
    capacity: int = CAPACITY

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """Open the file. If it is damaged, delete it and raise `IndexLost`."""
        path = private_folder(self.folder) / FILE_NAME
        try:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = OFF")  # all of it can be made again
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    _create(db, path)
                yield db
        except sqlite3.DatabaseError as error:
            damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in damage:
                raise Problem(f"The memory index cannot be used: {error}.") from None
            for part in self.folder.glob(f"{FILE_NAME}*"):
                with suppress(OSError):
                    part.unlink()
            raise IndexLost from error

    def records(self, ids: Sequence[int]) -> dict[int, Record]:
        """Return the records of those documents that are completely indexed."""
        with self.connect() as db:
            _touch(db, json.dumps(ids))
            rows = db.execute(
                f"SELECT id, tokens, lines, unread, error, provisional FROM documents"
                f" WHERE id {_IN_LIST} AND tokens NOT NULL",
                [json.dumps(ids)],
            )
            return {row[0]: Record(*row) for row in rows}

    def text(self, document: int) -> str:
        with self.connect() as db:
            _begin_snapshot(db, [document])
            query = "SELECT text FROM passages WHERE document = ? ORDER BY position"
            return "".join(text for (text,) in db.execute(query, [document]))

    def store_parsed(self, document: int, source: int, content: Content) -> None:
        """Cache a parsed document, without the cost of indexing it."""
        with self.connect() as db, _transaction(db):
            _add_document(db, document, source, content.size)
            row = [document, json.dumps(astuple(content))]
            db.execute("INSERT OR IGNORE INTO parsed VALUES (?, ?)", row)
        self.prune()

    def parsed(self, document: int) -> Content | None:
        """Return what `store_parsed` cached, if it has not been indexed since."""
        with self.connect() as db:
            row = db.execute("SELECT content FROM parsed WHERE id = ?", [document]).fetchone()
        if not row:
            return None
        sections, *rest = json.loads(row[0])
        return Content([Section(*fields) for fields in sections], *rest)

    def search(
        self, ids: Sequence[int], question: str, limit: int, near: Near = ()
    ) -> list[Passage]:
        """The best passages of these documents, best first: by words, and those `near` it."""
        id_list = json.dumps(ids)
        expression = search_terms.fts_query(question)
        with self.connect() as db:
            _begin_snapshot(db, ids)
            scored = []
            if expression:
                # The CROSS JOIN and the + keep SQLite from running the match once per passage.
                scored = db.execute(
                    f"SELECT -bm25(words) AS score, {_PASSAGE} FROM words CROSS JOIN passages"
                    f" ON passages.id = words.rowid WHERE words MATCH ? AND +document {_IN_LIST}"
                    f" ORDER BY score DESC, document, position LIMIT ?",
                    [expression, id_list, limit * 4],
                ).fetchall()
            found = [Passage(*row[1:]) for row in scored if row[0] >= scored[0][0] * 0.3]
            if near:
                query = f"SELECT {_PASSAGE} FROM passages WHERE {_AT_PLACES}"
                known = {row[:2]: Passage(*row) for row in db.execute(query, [json.dumps(near)])}
                nearest = [known[place] for place in near if place in known]
                exact = _exact_matches(db, id_list, question)
                found = list(dict.fromkeys([*exact, *_fused(found, nearest)]))
            if pages := search_terms.pages_named(question):
                rows = db.execute(
                    f"SELECT {_PASSAGE} FROM passages WHERE document {_IN_LIST} AND page {_IN_LIST}"
                    f" ORDER BY page, position LIMIT ?",
                    [id_list, json.dumps(pages), limit],
                )
                named = [Passage(*row) for row in rows]
                both = [passage for passage in found if passage.page in pages]
                found = list(dict.fromkeys([*both, *found[:1], *named, *found]))
            return found[:limit]

    def openings(self, ids: Sequence[int], limit: int) -> list[Passage]:
        """The first passage of each document, then the second, and so on."""
        with self.connect() as db:
            rows = db.execute(
                f"SELECT {_PASSAGE} FROM passages WHERE document {_IN_LIST} AND position < ?",
                [json.dumps(ids[:limit]), limit],
            )
            found = [Passage(*row) for row in rows]
        return sorted(found, key=lambda p: (p.position, ids.index(p.document)))[:limit]

    def places_to_embed(self, ids: Sequence[int]) -> list[Place]:
        """The passages that are to have vectors, with the starts of all documents first."""
        with self.connect() as db:
            return db.execute(
                f"SELECT document, position FROM (SELECT document, position, header, row_number()"
                f" OVER (PARTITION BY document, header ORDER BY position) AS number FROM passages"
                f" WHERE document {_IN_LIST}) WHERE header = '' OR number <= ?"
                f" ORDER BY position, document LIMIT ?",
                [json.dumps(ids), _EMBEDDED_ROWS, MAX_EMBEDDED],
            ).fetchall()

    def titled_texts(self, places: Sequence[Place]) -> dict[Place, tuple[str, str]]:
        """These passages, each with its file's name, which is often all that says whose it is."""
        with self.connect() as db:
            rows = db.execute(
                f"SELECT document, position, title, header, text FROM passages"
                f" JOIN documents ON documents.id = document WHERE {_AT_PLACES}",
                [json.dumps(places)],
            )
            return {row[:2]: (f"{row[2]}\n{row[3][:200]}".strip(), row[4]) for row in rows}

    def store_vectors(self, vectors: Mapping[Place, bytes]) -> None:
        with self.connect() as db, _transaction(db):
            db.executemany(  # but none for a document that has been dropped meanwhile
                "INSERT OR IGNORE INTO vectors SELECT ?1, ?2, ?3 FROM documents WHERE id = ?1",
                [(*place, vector) for place, vector in vectors.items()],
            )

    def vector_places(self, ids: Sequence[int]) -> set[Place]:
        with self.connect() as db:
            query = f"SELECT document, position FROM vectors WHERE document {_IN_LIST}"
            return set(db.execute(query, [json.dumps(ids)]))

    def vectors(self, ids: Sequence[int]) -> dict[Place, bytes]:
        with self.connect() as db:
            query = f"SELECT document, position, vector FROM vectors WHERE document {_IN_LIST}"
            return {row[:2]: row[2] for row in db.execute(query, [json.dumps(ids)])}

    def prune(self) -> None:
        """Drop the documents unused for longest, but none that may be in use now."""
        with self.connect() as db:
            excess = db.execute("SELECT total(size) FROM documents").fetchone()[0] - self.capacity
            query = "SELECT id, size FROM documents WHERE used < ? ORDER BY used"
            old = db.execute(query, [time.time() - 2 * _HOUR]).fetchall() if excess > 0 else []
            dropped = []
            for document, size in old:
                if excess > 0:
                    dropped.append(document)
                    excess -= size
            if dropped:
                with _transaction(db):
                    _drop(db, dropped)

    def forget(self, ids: Iterable[int], *, traceless: bool = False) -> None:
        with self.connect() as db:
            with _transaction(db):
                _drop(db, ids)
            if traceless:
                scrub(db, "words")

    def keep_only(self, sources: Iterable[int]) -> None:
        """Drop all documents but those of these sources, and leave no remains of them."""
        with self.connect() as db:
            with _transaction(db):
                query = f"SELECT id FROM documents WHERE source NOT {_IN_LIST}"
                _drop(db, [id for (id,) in db.execute(query, [json.dumps(list(sources))])])
            scrub(db, "words")


class Writer:
    """Stores documents in transactions large enough to be fast, and short enough to share."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._begun: list[tuple[int, int, int]] = []
        self._titles: list[tuple[str, int]] = []
        self._rows: list[tuple[object, ...]] = []
        self._ended: list[Record] = []

    def begin(self, document: int, source: int, size: int) -> None:
        self._begun.append((document, source, size))

    def add(self, p: Passage, title: str) -> None:
        words = search_terms.for_index(f"{title}\n{p.text}" if p.position == 0 else p.text)
        if p.position == 0:
            self._titles.append((title, p.document))
        place = (p.label, p.page, p.line, p.header)
        self._rows.append(
            (p.document, p.position, p.text, p.tokens, *place, None if words is p.text else words)
        )
        if len(self._rows) >= 500:
            self.flush()

    def end(self, record: Record) -> None:
        self._ended.append(record)

    def flush(self) -> None:
        with _transaction(self._db) as db:
            for begun in self._begun:
                _add_document(db, *begun)
            db.executemany("UPDATE documents SET title = ? WHERE id = ?", self._titles)
            (last,) = db.execute("SELECT coalesce(max(id), 0) FROM passages").fetchone()
            # A cancelled reading, or another process, may have stored some of them already.
            # That process may also have dropped the document for a newer version.
            db.executemany(
                "INSERT OR IGNORE INTO passages SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9"
                " FROM documents WHERE id = ?1",
                self._rows,
            )
            db.execute(
                "INSERT INTO words (rowid, text)"
                " SELECT id, coalesce(terms, text) FROM passages WHERE id > ?",
                [last],
            )
            db.executemany(
                "UPDATE documents SET tokens = ?, lines = ?, unread = ?, error = ?,"
                " provisional = ? WHERE id = ?",
                [(r.tokens, r.lines, r.unread, r.error, r.provisional, r.id) for r in self._ended],
            )
            db.executemany("DELETE FROM parsed WHERE id = ?", [(r.id,) for r in self._ended])
        self._begun, self._titles, self._rows, self._ended = [], [], [], []


def _exact_matches(db: sqlite3.Connection, id_list: str, question: str) -> list[Passage]:
    """The passages that hold a question's numbers, or else all its words, if only a few do."""
    if not (expression := search_terms.exact_query(question)):
        return []
    rows = db.execute(
        f"SELECT {_PASSAGE} FROM words CROSS JOIN passages ON passages.id = words.rowid"
        f" WHERE words MATCH ? AND +document {_IN_LIST} ORDER BY bm25(words) LIMIT ?",
        [expression, id_list, _FEW + 1],
    ).fetchall()
    return [Passage(*row) for row in rows] if len(rows) <= _FEW else []


def _fused(by_words: list[Passage], by_meaning: list[Passage]) -> list[Passage]:
    """Merge by reciprocal rank. Sharing a word or two is the weaker sign, so it counts a third."""
    scores = {passage: 1 / (3 * rank) for rank, passage in enumerate(by_words, 1)}
    for rank, passage in enumerate(by_meaning, 1):
        scores[passage] = scores.get(passage, 0) + 1 / rank
    return sorted(scores, key=lambda passage: -scores[passage])


def _create(db: sqlite3.Connection, path: Path) -> None:
    from filelock import FileLock

    # SQLite does not wait for its turn to change the journal mode.
    with FileLock(path.with_suffix(".lock")):
        db.executescript(_SCHEMA)
    for outdated in path.parent.glob("index*"):  # what earlier readers made of the same files
        if not outdated.name.startswith(f"{path.stem}."):
            with suppress(OSError):
                outdated.unlink()


@contextmanager
def _transaction(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield db


def _add_document(db: sqlite3.Connection, document: int, source: int, size: int) -> None:
    query = "SELECT id FROM documents WHERE source = ? AND id != ?"
    if versions := [old for (old,) in db.execute(query, [source, document])]:
        _drop(db, versions)
    db.execute(
        "INSERT OR IGNORE INTO documents (id, source, size, used) VALUES (?, ?, ?, ?)",
        [document, source, size + 200, int(time.time())],  # a refusal takes room too
    )


def _touch(db: sqlite3.Connection, id_list: str) -> None:
    """Note the use, but only hourly, so that readers rarely need the write lock."""
    now = int(time.time())
    due = f"WHERE id {_IN_LIST} AND used < {now - _HOUR}"
    if db.execute(f"SELECT 1 FROM documents {due}", [id_list]).fetchall():
        db.execute(f"UPDATE documents SET used = {now} {due}", [id_list])


def _begin_snapshot(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Begin a snapshot in which all of these documents are complete."""
    id_list = json.dumps(ids)
    _touch(db, id_list)
    db.execute("BEGIN")
    query = f"SELECT count(tokens) FROM documents WHERE id {_IN_LIST}"
    if db.execute(query, [id_list]).fetchone()[0] < len(set(ids)):
        raise IndexLost


def _drop(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    id_list = [json.dumps(list(ids))]
    db.execute(
        "INSERT INTO words (words, rowid, text) SELECT 'delete', id, coalesce(terms, text)"
        f" FROM passages WHERE document {_IN_LIST} ORDER BY id",
        id_list,
    )
    for table in ("passages", "vectors"):
        db.execute(f"DELETE FROM {table} WHERE document {_IN_LIST}", id_list)
    for table in ("parsed", "documents"):
        db.execute(f"DELETE FROM {table} WHERE id {_IN_LIST}", id_list)
