"""The files of the scanned folders as they last were, with their contents.

It is brought up to date before an action, and only read after it. So a comparison that a crash cut
short can simply be made again. Whoever uses a part of it holds the turn for that part.
"""

import errno
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import git
from desktop_agent.workspace.undo.keeping import Room
from desktop_agent.workspace.undo.scan.copies import Allowance, Copies
from desktop_agent.workspace.undo.scan.listing import Listing, Root
from desktop_agent.workspace.undo.versions import (
    SMALL,
    Version,
    completed,
    is_in_the_cloud,
    look,
    open_plain,
    untouched,
)

IN_INDEX = "@"  # the `kept` of a small file
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = ON;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS uses (root BLOB, conversation TEXT, time REAL,
    PRIMARY KEY (root, conversation));
CREATE TABLE IF NOT EXISTS listings (folder BLOB PRIMARY KEY, digest BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (folder BLOB, name BLOB, version TEXT, kept TEXT, data BLOB,
    PRIMARY KEY (folder, name));
"""
_WITHIN = "(folder = ?1 OR (folder >= ?2 AND folder < ?3))"
_TICK, _COARSE_TICK = (
    0.03,
    2.0,
)  # seconds in which a file's times may stand still; the latter on FAT
_BATCH_SECONDS, _BATCH_BYTES = 0.5, 16_000_000

Pair = tuple[Version | None, Version | None]


@dataclass
class Drift:
    """How the disk differs from the baseline, as far as `lstat` tells."""

    pairs: dict[str, Pair] = field(default_factory=dict)  # by path: the old version, and the new
    digests: dict[str, bytes | None] = field(default_factory=dict)  # None for a folder that is gone
    unreadable: list[str] = field(default_factory=list)  # folders


@contextmanager
def opened(folder: Path) -> Iterator["Baseline"]:
    """Failures raise `OSError`. A damaged baseline is discarded, to be made anew."""
    path = private_folder(folder) / "baseline.sqlite"
    if not path.exists():
        path.touch(0o600)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.executescript(_SCHEMA)
            yield Baseline(db, path, Copies(folder / "copies"))
    except sqlite3.OperationalError as error:
        raise OSError(errno.EIO, str(error)) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        path.unlink(missing_ok=True)
        raise OSError(errno.EIO, "its copies were damaged, and will be made anew") from error


class Baseline:
    def __init__(self, db: sqlite3.Connection, path: Path, copies: Copies) -> None:
        self.copies = copies
        self._db = db
        self._path = path

    def compare(
        self, root: Root, listings: Iterable[Listing], drift: Drift, *, uncopied: bool = False
    ) -> None:
        """Add a root's differences to `drift`; with `uncopied`, also the files that lack a copy."""
        place = host.files.stable_paths()

        def compare(path: str, old: Version | None, exists: bool = True) -> None:
            new = None
            with suppress(OSError):
                new = look(place(path)) if exists else None
            if not untouched(old, new) or (uncopied and old and old.is_file and not old.kept):
                drift.pairs[path] = old, new

        compare(root.path, self._version(root.path))
        query = (
            f"SELECT folder, digest FROM listings WHERE {_WITHIN if root.deep else 'folder = ?'}"
        )
        rows = self._db.execute(query, _bounds(root.path)[: 3 if root.deep else 1]).fetchall()
        known = {os.fsdecode(folder): digest for folder, digest in rows}
        for folder, names, digest in listings:
            if names is None:
                drift.unreadable.append(folder)
            elif known.pop(folder, None) != digest:
                drift.digests[folder], stored = digest, self._versions(folder)
                for name in names:
                    compare(os.path.join(folder, name), stored.pop(name, None))
                for name, old in stored.items():
                    compare(os.path.join(folder, name), old, exists=False)
        closed = tuple(os.path.join(folder, "") for folder in drift.unreadable)
        for folder in (f for f in known if not os.path.join(f, "").startswith(closed)):
            drift.digests[folder] = None
            for name, old in self._versions(folder).items():
                drift.pairs[os.path.join(folder, name)] = old, None

    def update(self, drift: Drift, room: Room, check: Callable[[], None]) -> list[str]:
        """Take the differences in, small files first. Returns the files that could not be copied.

        `check` raises to stop the work, of which what is done stays done.
        """
        if not (drift.pairs or drift.digests):
            return []
        _outwait_clock([new for _, new in drift.pairs.values() if new and new.is_file])
        # Should this stop halfway, the next comparison must look into these folders.
        self._save_digests(dict.fromkeys(drift.digests, b""))
        self._distrust_folders_of(drift.pairs)
        reusable = self._release_copies(drift)
        allowance = Allowance(room, self._path.parent, self.size())
        place, uncopied = host.files.stable_paths(), []
        batch: list[tuple[str, Version | None, bytes | None]] = []
        began, size = time.monotonic(), 0
        try:
            for path, (_, new) in sorted(drift.pairs.items(), key=_by_size):
                check()
                version, data = new, None
                if new:
                    with suppress(OSError):
                        version, data = self._keep(place(path), path, allowance, reusable)
                if version and version.is_file and not version.kept:
                    uncopied.append(path)
                batch.append((path, version, data))
                size += len(data or b"")
                if size > _BATCH_BYTES or time.monotonic() - began > _BATCH_SECONDS:
                    self._save(batch)
                    began, size = time.monotonic(), 0
        finally:
            self._save(batch)
            for name in reusable.values():
                self.copies.remove(name)
        incomplete = set(map(os.path.dirname, uncopied))
        self._save_digests({f: d for f, d in drift.digests.items() if f not in incomplete})
        return uncopied

    def read(self, path: str) -> bytes | None:
        """The bytes of a small file."""
        query = "SELECT data FROM files WHERE folder = ? AND name = ?"
        rows = self._db.execute(query, _key(path)).fetchall()
        return rows[0][0] if rows else None

    def release(self, paths: Sequence[str]) -> None:
        """Give up the copies of these large files."""
        names = [version.kept for version in map(self._version, paths) if version and version.kept]
        with self._db as db:
            query = "UPDATE files SET kept = '' WHERE folder = ? AND name = ?"
            db.executemany(query, map(_key, paths))
        self._distrust_folders_of(paths)
        for name in names:
            self.copies.remove(name)

    def note_use(self, roots: Sequence[Root], conversation: str) -> None:
        rows = [(os.fsencode(root.path), conversation, time.time()) for root in roots]
        with self._db:
            self._db.executemany("REPLACE INTO uses VALUES (?, ?, ?)", rows)

    def roots(self, condition: str, *values: object) -> list[str]:
        """The roots whose uses, taken together, meet an SQL condition."""
        query = f"SELECT root FROM uses GROUP BY root HAVING {condition}"
        return [os.fsdecode(root) for (root,) in self._db.execute(query, values).fetchall()]

    def drop(self, root: str) -> None:
        """Forget a root and all that lies in it."""
        self._distrust_folders_of([root])
        own = f"{_WITHIN} OR (folder = ?4 AND name = ?5)"
        with self._db as db:
            query = f"DELETE FROM files WHERE {own} RETURNING kept"
            names = db.execute(query, (*_bounds(root), *_key(root))).fetchall()
            db.execute(f"DELETE FROM listings WHERE {_WITHIN}", _bounds(root))
            db.execute("DELETE FROM uses WHERE root = ?", (os.fsencode(root),))
        for name in {name for (name,) in names} - {"", IN_INDEX}:
            self.copies.remove(name)

    def sweep(self) -> None:
        """Remove the copies that a crash left unlisted. No scan may be at work."""
        listed = {name for (name,) in self._db.execute("SELECT kept FROM files")}
        for name in self.copies.statuses().keys() - listed:
            self.copies.remove(name)

    def size(self) -> int:
        used = self._db.execute("SELECT 1 FROM files LIMIT 1").fetchall()
        copies = sum(status.st_size for status in self.copies.statuses().values())
        return copies + (self._path.stat().st_size if used else 0)

    def _keep(
        self, place: str, path: str, allowance: Allowance, reusable: dict[object, str]
    ) -> tuple[Version | None, bytes | None]:
        if not (found := look(place)) or not found.is_file:
            return found and completed(found, place), None
        if is_in_the_cloud(place):
            return found, None
        file = open_plain(place)
        try:
            small = found.size <= SMALL or git.is_index(path)
            data = os.read(file, found.size + 1) if small else None
            version = completed(found, file, path, data)
            with suppress(OSError):
                if data is not None:
                    allowance.take(len(data))
                    return version._replace(kept=IN_INDEX), data
                name = reusable.pop(_identity(found), "")
                name = name or self.copies.add(place, file, version, allowance)
                return version._replace(kept=name), None
            return version, None
        finally:
            os.close(file)

    def _release_copies(self, drift: Drift) -> dict[object, str]:
        """Remove the copies that are out of date, and return those of files that only moved."""
        arrived = {_identity(new) for old, new in drift.pairs.values() if new and not old}
        reusable: dict[object, str] = {}
        outdated = [(p, old) for p, (old, _) in drift.pairs.items() if old and old.is_file]
        self._save([(path, None, None) for path, old in outdated if old.kept != IN_INDEX])
        for _, old in outdated:
            if (
                _identity(old) in arrived
                and _identity(old) not in reusable
                and self.copies.has(old)
            ):
                reusable[_identity(old)] = old.kept
            elif old.kept not in ("", IN_INDEX):
                self.copies.remove(old.kept)
        return reusable

    def _version(self, path: str) -> Version | None:
        query = "SELECT version, kept FROM files WHERE folder = ? AND name = ?"
        rows = self._db.execute(query, _key(path)).fetchall()
        return _loaded(*rows[0]) if rows else None

    def _versions(self, folder: str) -> dict[str, Version]:
        query = "SELECT name, version, kept FROM files WHERE folder = ? AND name != x''"
        rows = self._db.execute(query, (os.fsencode(folder),)).fetchall()
        return {os.fsdecode(name): _loaded(*stored) for name, *stored in rows}

    def _save(self, batch: list[tuple[str, Version | None, bytes | None]]) -> None:
        with self._db as db:
            for path, version, data in batch:
                if version:
                    row = (*_key(path), json.dumps(version[:-1]), version.kept, data)
                    db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)
                else:
                    db.execute("DELETE FROM files WHERE folder = ? AND name = ?", _key(path))
        batch.clear()

    def _distrust_folders_of(self, paths: Iterable[str]) -> None:
        with self._db as db:
            folders = {_key(path)[:1] for path in paths}
            db.executemany("UPDATE listings SET digest = x'' WHERE folder = ?", folders)

    def _save_digests(self, digests: dict[str, bytes | None]) -> None:
        with self._db as db:
            for folder, digest in digests.items():
                if digest is None:
                    db.execute("DELETE FROM listings WHERE folder = ?", (os.fsencode(folder),))
                else:
                    db.execute("REPLACE INTO listings VALUES (?, ?)", (os.fsencode(folder), digest))


def _loaded(version: str, kept: str) -> Version:
    return Version._make([*json.loads(version), kept])


def _key(path: str) -> tuple[bytes, bytes]:
    return os.path.split(os.fsencode(path))


def _bounds(root: str) -> tuple[bytes, bytes, bytes]:
    """A folder, and the range in which the paths below it sort."""
    inside = os.fsencode(os.path.join(root, ""))
    return os.fsencode(root), inside, inside[:-1] + bytes([inside[-1] + 1])


def _identity(version: Version) -> object:
    return version.inode, version.size, version.mtime


def _by_size(item: tuple[str, Pair]) -> int:
    new = item[1][1]
    return (new.size // SMALL).bit_length() if new else -1


def _outwait_clock(files: Sequence[Version]) -> None:
    """Wait until a further write to any of these files would change its times."""
    now, wait = time.time(), 0.0
    for file in files:
        tick = _TICK if file.mtime % 10**9 or file.ctime % 10**9 else _COARSE_TICK
        ages = (abs(now - stamp / 1e9) for stamp in (file.mtime, file.ctime))
        wait = max(wait, tick - min(ages))
    time.sleep(wait)
