"""Keeps the bytes of files: by reflink, else by copy within a budget, else by hard link."""

import hashlib
import os
import shutil
import sqlite3
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host
from desktop_agent.workspace.checkpoints.entry import Entry

SMALL = 256_000  # up to this size, bytes live in the index
_LARGEST_HASHED_CLONE = 16_000_000
_SAMPLE = 16_384
_HOLE = bytes(1 << 18)
_SPARE_DISK = 200_000_000
_READ = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))

Kept = Literal["copy", "clone", "link", "none", ""]


@dataclass(slots=True)
class Allowance:
    """Bytes that may be copied. Large files get only half, so new small ones still fit later."""

    budget: int
    used: int = 0

    def take(self, size: int) -> bool:
        fits = self.used + size <= (self.budget if size <= SMALL else self.budget // 2)
        self.used += size if fits else 0
        return fits or not size


class Contents:
    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db = db
        self._folder = folder / "contents"

    def keep(
        self, path: str, entry: Entry, allowance: Allowance, *, copy_linked: bool = False
    ) -> tuple[Entry, Kept]:
        """Fill in an entry's content, and say how it is kept. Call within a transaction."""
        if entry.is_folder:
            return entry, ""
        entry = entry.settled()
        if not entry.is_file:
            return entry._replace(content=os.readlink(path)), ""
        try:
            source = _open(path)
        except PermissionError:
            key = _sampled_key(None, entry)
            return self._link(path, entry._replace(content=key))
        with source:
            if entry.size <= SMALL and allowance.take(entry.size):
                data = source.read(entry.size + 1)
                key = hashlib.sha256(data).hexdigest()
                self._note(key, "copy", len(data), data)
                return entry._replace(content=key), "copy"
            sampled = entry._replace(content=_sampled_key(source, entry))
            known = self._kept(sampled.content)
            if known and not copy_linked and self.has(sampled):
                return sampled, known
            return self._duplicate(path, source, sampled, allowance) or self._link(path, sampled)

    def identify(self, path: str, entry: Entry, like: Entry | None) -> Entry:
        """Fill in an entry's content without keeping it, well enough to compare it with `like`."""
        if not entry.is_file:
            return entry if entry.is_folder else entry._replace(content=os.readlink(path))
        try:
            with _open(path) as source:
                cheap = entry.size <= SMALL or (like and like.size == entry.size)
                if cheap and not (like and like.is_sampled):
                    return entry._replace(content=_hash(source))
                return entry._replace(content=_sampled_key(source, entry))
        except PermissionError:
            return entry._replace(content=_sampled_key(None, entry))

    def has(self, entry: Entry) -> bool:
        """False if it was never kept, or is a hard link that has been written to since."""
        kept = self._kept(entry.content)
        if kept != "link":
            return bool(kept)
        try:
            path = self._folder / entry.content
            found = path.stat()
            now = entry._replace(size=found.st_size, mtime=found.st_mtime_ns)
            return self.identify(str(path), now, entry).content == entry.content
        except FileNotFoundError:
            return False

    def read(self, entry: Entry) -> bytes | None:
        if not entry.is_file:
            return os.fsencode(entry.content)
        query = "SELECT data FROM contents WHERE key = ?"
        row = self._db.execute(query, (entry.content,)).fetchone()
        return row[0] if row else None

    def extract(self, entry: Entry, target: str, name: str) -> None:
        """Make a new file with an entry's bytes, checked against its key."""
        if (data := self.read(entry)) is None:
            key = self._extract_large(entry, target, name)
        else:
            key = hashlib.sha256(data).hexdigest()
            with open(target, "xb", opener=_private) as file:
                file.write(data)
        if key != entry.content:
            raise Problem(f"The checkpoint is damaged: its copy of {name} has changed.")

    def _extract_large(self, entry: Entry, target: str, name: str) -> str:
        """Returns the key of what was written."""
        stored = self._folder / entry.content
        if not stored.exists():
            raise Problem(f"The checkpoint is damaged: its copy of {name} is missing.")
        if self._kept(entry.content) == "link":
            os.link(stored, target)
            return entry.content
        if not host.files.clone(stored, target):
            with _open(stored) as source:
                key = _copy(source, target)
            if not entry.is_sampled:
                return key
        written = entry._replace(size=os.stat(target).st_size)
        return self.identify(target, written, entry).content

    def _duplicate(
        self, path: str, source: BinaryIO, entry: Entry, allowance: Allowance
    ) -> tuple[Entry, Kept] | None:
        draft = self._folder / "draft"  # the transaction keeps other writers away from it
        kept: Kept = "clone"
        try:
            draft.unlink(missing_ok=True)
            if not host.files.clone(path, draft):
                roomy = shutil.disk_usage(self._folder).free > entry.size + _SPARE_DISK
                if not (roomy and allowance.take(entry.size)):
                    return None
                kept = "copy"
                source.seek(0)
                entry = entry._replace(content=_copy(source, draft))
            elif entry.size <= _LARGEST_HASHED_CLONE:
                with _open(draft) as copy:
                    entry = entry._replace(content=_hash(copy))
            draft.replace(self._folder / entry.content)
        finally:
            draft.unlink(missing_ok=True)
        self._note(entry.content, kept, entry.size)
        return entry, kept

    def _link(self, path: str, entry: Entry) -> tuple[Entry, Kept]:
        stored = self._folder / entry.content
        try:
            with suppress(FileExistsError):
                os.link(path, stored)
            found = stored.lstat()
        except OSError:  # another drive, one without hard links, or someone else's file
            return entry, "none"
        self._note(entry.content, "link", entry.size)
        # Linking has just changed the file's ctime.
        return entry._replace(ctime=entry.ctime and found.st_ctime_ns), "link"

    def _kept(self, key: str) -> Kept:
        row = self._db.execute("SELECT kept FROM contents WHERE key = ?", (key,)).fetchone()
        return row[0] if row else ""

    def _note(self, key: str, kept: Kept, size: int, data: bytes | None = None) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?)", (key, kept, size, data)
        )


def _open(path: str | Path) -> BinaryIO:
    """Open a plain file, even if a link or a pipe has just taken its place."""
    file = open(path, "rb", buffering=0, opener=lambda name, _: os.open(name, _READ))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise FileNotFoundError(path)
    return file


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _hash(source: BinaryIO) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(1 << 16):
        digest.update(chunk)
    return digest.hexdigest()


def _copy(source: BinaryIO, target: str | Path) -> str:
    """Returns the hash. Runs of zeros become holes, so a sparse file stays small."""
    digest = hashlib.sha256()
    with open(target, "xb", opener=_private) as file:
        while chunk := source.read(len(_HOLE)):
            digest.update(chunk)
            if chunk == _HOLE:
                file.seek(len(chunk), os.SEEK_CUR)
            else:
                file.write(chunk)
        file.truncate()
    return digest.hexdigest()


def _sampled_key(source: BinaryIO | None, entry: Entry) -> str:
    """Names a file that is too costly to read whole. What follows the @ tells twins apart."""
    digest = hashlib.sha256(b"%d %d " % (entry.size, entry.mtime))
    if source:
        for offset in range(0, entry.size, max(_SAMPLE, (entry.size - _SAMPLE) // 2)):
            source.seek(offset)
            digest.update(source.read(_SAMPLE))
    return f"{digest.hexdigest()[:32]}@{entry.inode}"
