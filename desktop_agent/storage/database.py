"""SQLite on a thread of its own, with writes that wait in memory until the disk takes them."""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import counted
from desktop_agent.storage import wal
from desktop_agent.storage.migrations import migrate
from desktop_agent.storage.salvage import is_damage, salvage
from desktop_agent.system.paths import default_workspace

T = TypeVar("T")
Write = Callable[[sqlite3.Connection], object]

RETRY_AFTER = 5  # seconds between tries while saving fails


class Database:
    """The history's file. `report` is told of failures that no caller is waiting for."""

    def __init__(self, path: Path, report: Callable[[Problem], None]) -> None:
        self._path = path
        self._report = report
        self._thread = ThreadPoolExecutor(1, "history")
        self._db: sqlite3.Connection | None = None
        self._inode = 0  # of the file that was opened
        self._writes: dict[Hashable, Write] = {}
        self._saver: asyncio.Task[None] | None = None
        self._saving = asyncio.Lock()
        self._settler = ThreadPoolExecutor(1, "history-log")
        self._settle_timer: asyncio.TimerHandle | None = None
        self._settling: asyncio.Future[None] | None = None

    def write(self, key: Hashable, write: Write) -> None:
        """Queue a write, in place of any with the same key that is still waiting."""
        self._writes[key] = write
        if self._saver is None or self._saver.done():
            self._saver = asyncio.ensure_future(self._save())

    def waiting(self, key: Hashable) -> Write | None:
        return self._writes.get(key)

    def last_saved(self) -> int:
        return wal.witnessed(self._path)

    async def flush(self) -> None:
        async with self._saving:
            batch = dict(self._writes)
            if batch:
                await self._call(lambda db: wal.witness(self._path, _commit(db, batch)), "saved")
                self._settle_soon()
            for key, write in batch.items():
                if self._writes[key] is write:
                    del self._writes[key]

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a query after the writes queued so far. A full disk doesn't stop reading."""
        with suppress(Problem):  # the saver reports it
            await self.flush()
        return await self._call(query, "read")

    async def close(self) -> None:
        try:
            await self.flush()
        finally:
            if self._saver:
                self._saver.cancel()
            if self._settle_timer:
                self._settle_timer.cancel()
            if self._settling:
                await self._settling
            if self._db:
                await self._call(sqlite3.Connection.close, "closed")
            self._thread.shutdown(wait=False)
            self._settler.shutdown(wait=False)

    async def _save(self) -> None:
        told = False
        while self._writes:
            try:
                await self.flush()
            except Problem as problem:
                if not told:
                    self._report(Problem(f"{problem} It is kept until it can be, or you quit."))
                told = True
                await asyncio.sleep(RETRY_AFTER)

    def _settle_soon(self) -> None:
        loop = asyncio.get_running_loop()

        def settle() -> None:
            with suppress(sqlite3.Error, OSError), self._alone():  # else after the next save
                if self._inode == _inode(self._path):
                    wal.settle(self._path)

        def begin() -> None:
            self._settle_timer = None
            self._settling = loop.run_in_executor(self._settler, settle)

        self._settle_timer = self._settle_timer or loop.call_later(wal.SETTLE_AFTER, begin)

    async def _call(self, work: Callable[[sqlite3.Connection], T], verb: str) -> T:
        loop = asyncio.get_running_loop()

        def tell(sentence: str) -> None:
            if sentence:
                loop.call_soon_threadsafe(self._report, Problem(sentence))

        def run() -> T:
            try:
                return work(self._connection(tell))
            except (sqlite3.Error, ValueError) as error:
                if not is_damage(error):
                    raise
            tell(self._repair())
            return work(self._connection(tell))

        try:
            return await loop.run_in_executor(self._thread, run)
        except (sqlite3.Error, OSError) as error:
            cause = str(as_problem(error) if isinstance(error, OSError) else error).rstrip(".")
            raise Problem(f"Your history could not be {verb}: {cause}.") from error

    def _connection(self, tell: Callable[[str], None]) -> sqlite3.Connection:
        if self._inode != _inode(self._path):  # another process has mended it
            self._disconnect()
        if not self._db:
            with self._alone():
                if not self._path.exists():
                    self._path.touch(0o600)  # SQLite gives its other files the same mode
                    wal.witness(self._path, 0)
                self._inode = _inode(self._path)
                self._db = _connect(self._path)
                tell(wal.lost(self._db, self._path))
        return self._db

    def _disconnect(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    def _alone(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        # SQLite does not wait its turn when two processes switch a new file to WAL.
        return FileLock(f"{self._path}.lock")

    def _repair(self) -> str:
        """Keep the file aside, and go on with what can be read of it. Says what was done."""
        self._disconnect()
        path, folder = self._path, self._path.parent
        with self._alone(), TemporaryDirectory(dir=folder, prefix="mending-") as scratch:
            if self._inode != _inode(path):
                return ""
            new = Path(scratch, path.name)
            new.touch(0o600)
            with closing(_connect(new)) as db:
                saved = salvage(path, db, new.parent, default_workspace(folder, None))
            aside = f"{path.stem}-damaged-{time.strftime('%Y%m%d-%H%M%S')}-{self._inode}.db"
            shutil.copy(path, folder / aside)  # at no moment is there no history
            for ending in ("-wal", "-shm"):
                with suppress(FileNotFoundError):
                    Path(f"{path}{ending}").rename(folder / f"{aside}{ending}")
            new.replace(path)
            wal.witness(path, 0)
        return (
            f"Your history was damaged, and {counted(saved, 'message')} could be saved from it. "
            f"The damaged file is kept as {aside}."
        )


def _inode(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return 0


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=10, isolation_level=None)
    try:
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
            db.execute(f"PRAGMA {pragma}")
        migrate(db)
    except BaseException:
        db.close()
        raise
    return db


def _commit(db: sqlite3.Connection, writes: dict[Hashable, Write]) -> int:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for write in writes.values():
            write(db)
        return wal.stamp(db)
