"""Reads a store of format 1: one SQLite index, and a folder of large contents."""

import hashlib
import json
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from desktop_agent.system.platform import host
from desktop_agent.workspace.rewrite import draft_of, tag
from desktop_agent.workspace.undo import git
from desktop_agent.workspace.undo.scan.listing import Root, walk
from desktop_agent.workspace.undo.scope import recorded
from desktop_agent.workspace.undo.versions import SMALL, Version, alike, digest, examine, look

# A file's `kept` is the key of its content: its SHA-256, or "SAMPLE@INODE" if it was not all read.
Sides = tuple[Version | None, Version | None]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """One action; or with `undoes`, the undo of other checkpoints, which may be undos."""

    number: int
    id: str
    label: str
    run: str
    time: float
    folders: tuple[str, ...]
    only: bool  # it covered just the paths of its rows
    undoes: tuple[str, ...]
    open: bool  # a crash cut it short
    uncertain: bool


class OldStore:
    """Failures raise `OSError` or `sqlite3.Error`; damage may raise `ValueError` too."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._db = sqlite3.connect(folder / "index.sqlite", timeout=60, check_same_thread=False)

    def close(self) -> None:
        self._db.close()

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > 1:
            raise ValueError(f"format {version}")
        query = """SELECT number, id, label, run, time, folders, only, undoes, open, uncertain
            FROM checkpoints ORDER BY number"""
        found = []
        for row in self._db.execute(query).fetchall() if version else ():
            fields: list[Any] = [
                *row[:5],
                tuple(json.loads(row[5])),
                row[6],
                tuple(row[7].split()),
                *row[8:],
            ]
            found.append(Checkpoint(*fields))
        return found

    def changes(self, checkpoint: Checkpoint) -> dict[str, Sides]:
        """Each path before and after. One that a crash left open is compared with the disk."""
        query = "SELECT path, before, after FROM changes WHERE checkpoint = ?"
        found = {
            (path := os.fsdecode(name)): (self._version(path, old), self._version(path, new))
            for name, old, new in self._db.execute(query, (checkpoint.number,)).fetchall()
        }
        if not checkpoint.open:
            return found
        before = {path: old for path, (old, _) in found.items()}
        if checkpoint.only:
            _clear_drafts(checkpoint, list(before))
        else:
            before = dict(self._scanned(checkpoint.folders)) | before
        pairs = ((path, old, _present(path)) for path, old in before.items())
        return {path: (old, new) for path, old, new in pairs if not _identical(old, new)}

    def read(self, version: Version) -> bytes | None:
        """The bytes of a small file."""
        rows = self._db.execute("SELECT data FROM contents WHERE key = ?", (version.kept,))
        return next((data for (data,) in rows.fetchall()), None)

    def file(self, version: Version) -> Path | None:
        """Where a large file is kept. A hard link that was written to since does not count."""
        path = self._folder / "contents" / version.kept
        rows = self._db.execute("SELECT kept FROM contents WHERE key = ?", (version.kept,))
        linked, found = rows.fetchall() == [("link",)], look(str(path))
        if not (found and found.is_file and found.size == version.size):
            return None
        return None if linked and found.mtime != version.mtime else path

    def _version(self, path: str, entry: str | None) -> Version | None:
        if not entry:
            return None
        mode, size, mtime, ctime, inode, owner, group, content = json.loads(entry)
        version = Version(mode & host.files.mode_bits, size, mtime, ctime, inode, owner, group, 1)
        if stat.S_ISLNK(mode):
            return version._replace(digest=content)
        # Format 1 knew no extended attributes, so the present ones stand for those of the time.
        now = examine(path, path, read=False)[0]
        if now and now.is_folder == version.is_folder:
            version = version._replace(attributes=now.attributes)
        if version.is_folder:
            return version
        version = version._replace(kept=content)
        if git.is_index(path):
            return version._replace(digest=self._index_digest(path, version))
        return version._replace(digest=content if size <= SMALL and "@" not in content else "")

    def _index_digest(self, path: str, version: Version) -> str:
        """That of a git index goes by what is staged, so it needs the bytes."""
        with suppress(OSError):
            data = self.read(version) or (self.file(version) or Path(path)).read_bytes()
            if hashlib.sha256(data).hexdigest() == version.kept:
                return digest(path, data)
        return ""

    def _scanned(self, folders: tuple[str, ...]) -> Iterator[tuple[str, Version | None]]:
        """Each path that is or was in these folders, as it was at their last scan."""
        records = recorded(self._folder.parent, folders)
        query = "SELECT folder, name, entry FROM files JOIN trees ON tree = id WHERE root = ?"
        for root in folders:
            if not (rows := self._db.execute(query, (os.fsencode(root),)).fetchall()):
                continue  # it lies in another of them
            for folder, names, _ in walk(Root(root), records):
                yield from ((os.path.join(folder, name), None) for name in names or ())
            for folder, name, entry in rows:
                path = os.fsdecode(os.path.join(folder, name))
                yield path, self._version(path, entry)


def _present(path: str) -> Version | None:
    found = examine(path, path)[0] if _is_real(os.path.dirname(path)) else None
    if not found or stat.S_ISFIFO(found.mode):
        return None
    return found._replace(inode=found.inode % 2**64, links=1)  # as format 1 has them


def _is_real(folder: str) -> bool:
    return os.path.realpath(folder) == folder


def _identical(a: Version | None, b: Version | None) -> bool:
    return alike(a, b) and (a and a.mtime) == (b and b.mtime)


def _clear_drafts(checkpoint: Checkpoint, paths: list[str]) -> None:
    """Remove an edit's draft. An undo's whole drafts, which may be moved files, go into place."""
    for path in sorted(paths):
        prefix = f".undo-{checkpoint.id[:12]}-{tag(path)}-"
        with suppress(OSError):
            if not checkpoint.undoes:
                draft_of(Path(path)).unlink()
            elif not os.path.lexists(path) and _is_real(os.path.dirname(path)):
                for draft in (
                    d for folder in Path(path).parents for d in folder.glob(f"{prefix}*")
                ):
                    host.files.rename_new(str(draft), path)
