"""The store of steps on disk. Everything here blocks."""

import json
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from desktop_agent.core.change_summary import summarise
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import CHANGES_ON_CARD
from desktop_agent.core.undo import FINISH, Conflicts, Origin, Step, Undone
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.paths import private_folder
from desktop_agent.workspace.undo import closing
from desktop_agent.workspace.undo.choosing import chooser
from desktop_agent.workspace.undo.describe import describe
from desktop_agent.workspace.undo.index import DAY, Index
from desktop_agent.workspace.undo.keeping import Room
from desktop_agent.workspace.undo.revert import finish_flips, revert
from desktop_agent.workspace.undo.scan.scanner import Scan, Scanner
from desktop_agent.workspace.undo.steplog import Header, StepLog
from desktop_agent.workspace.undo.walk import FORCEABLE

KEPT_FOR, ALWAYS_KEPT_FOR = 30 * DAY, 7 * DAY
# A condition on steps. One that only finishes another may come much later, and is no last change.
UNDOABLE = f"changed AND NOT open AND state != 'undone' AND id NOT LIKE '%{FINISH}'"
RESERVE = 2_000_000  # bytes that are set aside, and given up when the disk is full


class Store:
    """A folder for each step, and their index. It is pruned to `limit` bytes, bar the last week."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder = folder
        self.index = Index(folder, self._all_logs, self._release_reserve)
        self.scanner = Scanner(folder / "scan")
        self._steps = folder / "steps"
        self._limit = limit

    def new_log(self, id: str, origin: Origin, *, job: bool = False) -> StepLog:
        """The log of a new step, which leaves no trace unless something changes."""

        def opened(log: StepLog) -> None:
            self.set_reserve_aside()
            log.clock = self.index.clock()
            self.index.mark_open(log)

        header = Header(id, origin, time.time(), job)
        return StepLog(self._steps / id, header, opened, self._release_half)

    def room(self) -> Room:
        return Room(private_folder(self.folder), lambda: self._drop_old(0))

    def finish(self, log: StepLog, batch: int = 0) -> tuple[Change, ...]:
        """Close a step whose rows are all settled, and return what it changed."""
        if not log.started:
            return ()
        try:
            changes = describe([(log, row) for row in log.rows.values()], _workspace(log))
            if log.rows or log.gaps:
                self.index.mark_closed(log, len(changes), batch)
        finally:
            log.close()
        if not (log.rows or log.gaps):
            self.discard([log.header.id])
        return changes

    def now(self) -> int:
        """A moment after those of all rows so far."""
        return time.time_ns() + self.index.clock()

    def finish_scan(self, scan: Scan, log: StepLog) -> tuple[Change, ...]:
        """Write what a scan finds into a step's log, and close that."""
        self.make_room_to_close()
        meanwhile = self.index.steps("moment > ?", scan.since)
        scan.record(log, self._load([step.id for step in meanwhile]))
        changes = self.finish(log)
        scan.release_copies(log)
        return changes

    def finish_abandoned_scans(self) -> None:
        """Finish the scanned steps of killed processes. A log that is half written is made anew."""
        for scan in self.scanner.abandoned():
            header = scan.header
            log = self.new_log(header.id, header.origin, job=header.job)
            log.header = header
            try:
                if self.index.steps("id = ? AND NOT open", header.id):
                    scan.release_copies(*self._load([header.id]))
                else:
                    self.discard([header.id])
                    self.finish_scan(scan, log)
                scan.turn.end()
            finally:
                log.close()
                scan.turn.abandon()

    def revert(
        self,
        ids: Sequence[str],
        conflicts: Conflicts,
        *,
        redo: bool,
        paths: Collection[str] = (),
        dry: bool = False,
    ) -> Undone:
        """Undo or redo steps; with `paths`, only what they did to those and below them."""
        with self._alone():
            self._recover()
            known = self.find([*ids, *(f"{id}{FINISH}" for id in ids)])
            if ids and not known:
                raise Problem("That change can no longer be undone: it is no longer kept.")
            still_open = {step.id for step in self.index.steps("open")}
            logs = self._load([s.id for s in known if s.id not in still_open], writing=True)
            skip, force = conflicts == "skip", conflicts == "force"
            chosen = chooser(logs, paths) if paths else None
            try:
                done = revert(
                    logs, self.room(), redo=redo, skip=skip, force=force, chosen=chosen, dry=dry
                )
            finally:
                batch = max((log.last_moment for log in logs), default=0)
                for log in (log for log in logs if log.written):
                    log.close()
                    self.index.mark_closed(log, batch=0 if redo else batch)
        if not logs:
            return Undone()
        workspace = _workspace(logs[-1])
        return Undone(
            describe(done.flipped, workspace, backwards=not redo),
            tuple((workspace.name(Path(path)), why) for path, why in done.conflicts.items()),
            done.refused,
            any(why in FORCEABLE for why in done.conflicts.values()),
            tuple(workspace.name(Path(path)) for path in done.discarded),
            skippable=done.skippable,
            gaps=tuple(dict.fromkeys(gap for log in logs for gap in log.gaps if not redo)),
        )

    def find(self, ids: Sequence[str]) -> list[Step]:
        """Those of the steps that are still kept, oldest first."""
        return self.index.steps("id IN (SELECT value FROM json_each(?))", json.dumps(ids))[::-1]

    def paths(self, ids: Sequence[str]) -> frozenset[str]:
        """The real paths that these steps changed."""
        rows = (
            row for log in self._load([s.id for s in self.find(ids)]) for row in log.rows.values()
        )
        return frozenset(path for row in rows for path in (row.path, row.source) if path)

    def last_change(self, folder: Path, passed: Collection[str] = ()) -> Step | None:
        """The newest step made from this workspace that is not wholly undone."""
        steps = self.index.steps(UNDOABLE)
        return next((s for s in steps if s.id not in passed and self._is_from(s, folder)), None)

    def last_change_in(self, conversation: str, passed: Collection[str] = ()) -> Step | None:
        steps = self.index.steps(f"{UNDOABLE} AND conversation = ?", conversation)
        return next((step for step in steps if step.id not in passed), None)

    def last_undo(self, belongs: Callable[[Step], bool]) -> list[Step]:
        """The steps of the latest Undo that took back one for which `belongs` holds."""
        query = "SELECT id, batch FROM steps WHERE batch AND state != 'done' ORDER BY batch DESC"
        for id, batch in self.index.run(query):
            if any(map(belongs, self.find([id]))):
                return self.index.steps("batch = ?", batch)[::-1]
        return []

    def changes(self, ids: Sequence[str], *, documents: bool = False) -> tuple[Change, ...]:
        """The net changes of these steps, with diffs. Those that are undone say so."""
        logs = self._load([step.id for step in self.find(ids)])
        items = [(log, row) for log in logs for row in log.rows.values() if row.settled]
        return (
            describe(items, _workspace(logs[-1]), marked=True, documents=documents) if logs else ()
        )

    def paths_made(self, conversation: str) -> set[str]:
        self.recover()
        steps = self.index.steps("NOT open AND conversation = ?", conversation)
        logs = self._load([step.id for step in steps])
        return {row.path for log in logs for row in log.rows.values() if row.after}

    def summary(self, request: str) -> tuple[tuple[Change, ...], int, str, float]:
        """The first few net changes of a request, their number, a few words, and its revision."""
        if rows := self.index.run("SELECT summary FROM summaries WHERE request = ?", request):
            records, count, words, revision = json.loads(rows[0][0])
            return tuple(map(Change.from_json, records)), count, words, revision
        revised = "SELECT total(used) FROM steps WHERE request = ?1 AND NOT open"
        ((revision,),) = self.index.run(revised, request)
        steps = self.index.steps("request = ? AND NOT open", request)
        changes = self.changes([step.id for step in steps])
        first, words = changes[:CHANGES_ON_CARD], summarise(changes)
        summary = json.dumps([list(map(asdict, first)), len(changes), words, revision])
        with suppress(OSError):  # it only saves time
            query = f"REPLACE INTO summaries SELECT ?1, ?2 WHERE ({revised}) = ?3"
            self.index.run(query, request, summary, revision)
        return first, len(changes), words, revision

    def size(self) -> int:
        return self._size_of_steps() + self.scanner.size()

    def forget(self, condition: str = "1", *values: object) -> None:
        """Drop the steps that meet an SQL condition, but none that is being recorded."""
        with self._alone():
            self._recover()
            self.discard([s.id for s in self.index.steps(f"NOT open AND {condition}", *values)])
            with suppress(OSError):  # free pages and the log still hold commands and diffs
                self.index.run("VACUUM")
                self.index.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def recover(self) -> None:
        """Finish what a killed process left open."""
        with suppress(OSError):  # on a full disk, they wait
            self.finish_abandoned_scans()
        if any(not StepLog.is_locked(self._steps / step.id) for step in self.index.steps("open")):
            with self._alone():
                self._recover()

    def set_reserve_aside(self) -> None:
        reserve = self.folder / "reserve"
        with suppress(OSError):
            whole = reserve.exists() and reserve.stat().st_size == RESERVE
            if not whole and shutil.disk_usage(private_folder(self.folder)).free > 4 * RESERVE:
                reserve.write_bytes(os.urandom(RESERVE))  # which no file system can compress

    def make_room_to_close(self) -> None:
        """Give up the reserve if the action that has just ended has filled the disk."""
        if shutil.disk_usage(self.folder).free < RESERVE:
            self._release_reserve()

    def keep_up(self) -> None:
        """Set the reserve aside, and prune, if an hour has passed."""
        self.set_reserve_aside()
        if self.index.run(
            "UPDATE upkeep SET pruned = age WHERE abs(age - pruned) > 3600 RETURNING 1"
        ):
            self._drop_old(self._limit)
        self.scanner.prune(ALWAYS_KEPT_FOR)

    def _size_of_steps(self) -> int:
        return int(self.index.run("SELECT total(size) FROM steps")[0][0])

    def _is_from(self, step: Step, folder: Path) -> bool:
        folders = list(map(Path, step.origin.folders))
        if any(own.is_relative_to(folder) for own in folders):
            return True
        if not any(folder.is_relative_to(own) for own in folders):
            return False
        (log,) = self._load([step.id])
        return any(Path(row.path).is_relative_to(folder) for row in log.rows.values())

    def _drop_old(self, limit: int) -> None:
        """Drop requests that were not used for a month, and beyond `limit` those of over a week."""
        query = """SELECT request, total(size), max(used) FROM steps GROUP BY request
            HAVING NOT max(open) AND max(age) < ? ORDER BY max(number)"""
        size = self._size_of_steps()
        for request, own, used in self.index.run(query, self.index.age() - ALWAYS_KEPT_FOR):
            unused = time.time() - used
            if unused > KEPT_FOR or (size > limit and unused > ALWAYS_KEPT_FOR):
                self.discard([step.id for step in self.index.steps("request = ?", request)])
                size -= own

    def _recover(self) -> None:
        with suppress(OSError):
            self.finish_abandoned_scans()
        for step in self.index.steps("open"):
            if not StepLog.is_locked(self._steps / step.id):
                try:
                    (log,) = self._load([step.id], writing=True)
                except Problem:  # it was killed before its first record was whole
                    self.discard([step.id])
                    continue
                if any(row.flipping or row.undone for row in log.rows.values()) or step.changed:
                    finish_flips(log, self.room())
                    log.close()
                    self.index.mark_closed(log, batch=log.last_moment)
                else:
                    closing.recover(log)
                    self.finish(log)

    def _load(self, ids: Sequence[str], *, writing: bool = False) -> list[StepLog]:
        logs = [StepLog.load(self._steps / id) for id in ids]
        if writing:
            clock, opened = self.index.clock(), list[StepLog]()

            def opening(log: StepLog) -> None:
                while opened:  # a request can have more steps than a process has descriptors
                    opened.pop().close()
                opened.append(log)
                self.index.mark_open(log)

            for log in logs:
                log.opened, log.full, log.clock = opening, self._release_reserve, clock
        return logs

    def _all_logs(self) -> Iterator[tuple[StepLog, int | None]]:
        """Each log with the number of its changes, or None if it is open, to index them again."""
        logs = []
        for folder in self._steps.iterdir() if self._steps.is_dir() else ():
            with suppress(Problem, OSError):
                logs.append(StepLog.load(folder))
        for log in sorted(logs, key=lambda log: log.header.time):
            rows = log.rows.values()
            if StepLog.is_locked(log.folder) or any(r.flipping or not r.settled for r in rows):
                yield log, None
            else:
                yield log, len(describe([(log, row) for row in rows], _workspace(log)))

    def discard(self, ids: Sequence[str]) -> None:
        """Remove steps, whatever state they are in."""
        for id in ids:
            shutil.rmtree(self._steps / id, ignore_errors=True)
        self.index.remove(ids)

    def _release_half(self) -> None:
        """An action that still runs can use up what is released, so its Undo's share stays."""
        reserve = self.folder / "reserve"
        with suppress(OSError):
            os.truncate(reserve, min(reserve.stat().st_size, RESERVE // 2))

    def _release_reserve(self) -> None:
        with suppress(OSError):
            (self.folder / "reserve").unlink()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """One process or thread at a time changes steps that are closed."""
        with FileLock(private_folder(self.folder) / "undo.lock", mode=0o600):
            yield


def _workspace(log: StepLog) -> Workspace:
    return Workspace(tuple(map(Path, log.header.origin.folders)))
