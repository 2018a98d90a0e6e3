"""The last known state of one workspace folder, and how it is brought up to date.

Each folder's listing has a digest, so an unchanged tree costs a stat walk and no reading.
"""

import hashlib
import marshal
import math
import os
import sqlite3
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host
from desktop_agent.workspace.checkpoints.contents import Allowance, Contents
from desktop_agent.workspace.checkpoints.database import batched, transaction
from desktop_agent.workspace.checkpoints.entry import Entry, Glance, Stamp, dump, load, stamp

MOST_FILES = 1_000_000
_CHUNK = 4096  # entries digested in one call, which holds the GIL
_TINY = 16_384  # files below this are taken folder by folder, which is quicker than by size
_ABOVE = ""  # stands for the folder whose only entry is the root

Listing = list[tuple[str, Stamp]]
Record = Callable[[str, Entry | None, Entry | None], None]


@dataclass(slots=True)
class _Differences:
    # (folder, name, stored entry, stamp), by order of size, so that small files are copied first
    by_size: dict[int, list[tuple[str, str, str | None, Stamp | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    digests: dict[str, bytes | None] = field(default_factory=dict)


class Tree:
    def __init__(self, db: sqlite3.Connection, contents: Contents, root: Path, home: Path) -> None:
        self._db = db
        self._contents = contents
        self._root = str(root)
        self._home = str(home)
        self.unreadable: list[str] = []
        with transaction(db):
            key = os.fsencode(root)
            db.execute("INSERT OR IGNORE INTO trees (root) VALUES (?)", (key,))
            db.execute("UPDATE trees SET used = ? WHERE root = ?", (time.time(), key))
            (self._id,) = db.execute("SELECT id FROM trees WHERE root = ?", (key,)).fetchone()

    def update(self, budget: int, check: Callable[[], None], record: Record | None = None) -> None:
        """Keep what is new, and `record` each difference. `check` raises to stop the work."""
        # An action that has run is recorded whatever it made.
        found = self._compare(check, math.inf if record else MOST_FILES)
        if not found.digests:
            return
        db = self._db
        query = "SELECT total(size) FROM files WHERE tree = ? AND kept = 'copy'"
        allowance = Allowance(budget, int(db.execute(query, (self._id,)).fetchone()[0]))
        pending = chain.from_iterable(found.by_size.pop(size) for size in sorted(found.by_size))
        grown, held = 0, host.files.stable_paths()
        with transaction(db):
            # Should this stop halfway, the next update must find these folders and compare them.
            self._save_digests((folder, b"") for folder in found.digests)
            for folder, name, stored, now in batched(db, pending):
                check()
                old = load(stored)
                if old and old.is_file and not old.is_sampled:
                    allowance.used -= old.size
                new = self._keep(folder, name, now, allowance, held)
                if now and not (new and new.ctime):
                    found.digests[folder] = b""
                if record:
                    record(os.path.join(folder, name), old, new)
                grown += max(old.size if old else 0, new.size if new else 0)
            self._save_digests(iter(found.digests.items()))
            db.execute("UPDATE upkeep SET grown = grown + ?", (grown,))

    def files(self, kept: str) -> Iterator[str]:
        """The files that are kept in this way, smallest first."""
        query = "SELECT folder, name FROM files INDEXED BY files_kept"
        rows = self._db.execute(f"{query} WHERE tree = ? AND kept = ?", (self._id, kept))
        return (os.fsdecode(os.path.join(folder, name)) for folder, name in rows)

    def _keep(
        self,
        folder: str,
        name: str,
        now: Stamp | None,
        allow: Allowance,
        held: Callable[[str], str],
    ) -> Entry | None:
        key = (self._id, os.fsencode(folder), os.fsencode(name))
        if now:
            try:
                place = held(os.path.join(folder, name))
                new, kept = self._contents.keep(place, Entry(*now), allow)
            except (FileNotFoundError, NotADirectoryError):
                pass  # gone since the walk
            else:
                row = (*key, dump(new), new.content if new.is_file else None, kept, new.size)
                self._db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)
                return new
        self._db.execute("DELETE FROM files WHERE tree = ? AND folder = ? AND name = ?", key)
        return None

    def _save_digests(self, digests: Iterator[tuple[str, bytes | None]]) -> None:
        for folder, digest in digests:
            key = (self._id, os.fsencode(folder))
            if digest is None:
                self._db.execute("DELETE FROM listings WHERE tree = ? AND folder = ?", key)
            else:
                self._db.execute("REPLACE INTO listings VALUES (?, ?, ?)", (*key, digest))

    def _compare(self, check: Callable[[], None], most: float) -> _Differences:
        query = "SELECT folder, digest FROM listings WHERE tree = ?"
        known = {os.fsdecode(row[0]): row[1] for row in self._db.execute(query, (self._id,))}
        found = _Differences()
        for folder, listing in self._walk():
            check()
            if (most := most - len(listing)) < 0:
                raise Problem(f"Undo cannot cover a workspace of over {MOST_FILES:,} files.")
            digest = hashlib.sha256()
            for at in range(0, len(listing), _CHUNK):
                digest.update(marshal.dumps(listing[at : at + _CHUNK], 2))
            if known.pop(folder, None) != digest.digest():
                found.digests[folder] = digest.digest()
                self._compare_folder(folder, listing, found)
        closed = tuple(folder + os.sep for folder in self.unreadable)
        for folder in known:
            if not (folder + os.sep).startswith(closed):
                found.digests[folder] = None
                self._compare_folder(folder, [], found)
        return found

    def _compare_folder(self, folder: str, listing: Listing, found: _Differences) -> None:
        query = "SELECT name, entry FROM files WHERE tree = ? AND folder = ?"
        rows = self._db.execute(query, (self._id, os.fsencode(folder)))
        stored = {os.fsdecode(name): entry for name, entry in rows}
        for name, now in listing:
            text = stored.pop(name, None)
            if not (old := load(text)) or old[:-1] != now:
                found.by_size[(now[1] // _TINY).bit_length()].append((folder, name, text, now))
        for name, text in stored.items():
            found.by_size[-1].append((folder, name, text, None))

    def _walk(self) -> Iterator[tuple[str, Listing]]:
        self.unreadable = []
        root = Glance().at(self._root)
        yield _ABOVE, [(self._root, root[:-1])] if root else []
        pending = [self._root] if root and root.is_folder else []
        while pending:
            folder = pending.pop()
            try:
                listing = self._list(folder, pending)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                self.unreadable.append(folder)
                continue
            yield folder, listing

    def _list(self, folder: str, pending: list[str]) -> Listing:
        listing: Listing = []
        with host.files.scan(folder) as entries:
            for entry in entries:
                try:
                    now = stamp(entry.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue
                if now and stat.S_ISDIR(now[0]):
                    if (path := os.path.join(folder, entry.name)) == self._home:
                        continue
                    pending.append(path)
                if now:
                    listing.append((entry.name, now))
        return listing
