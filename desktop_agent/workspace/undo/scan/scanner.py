"""One scan from its start to its rows, and the upkeep of the copies. Everything here blocks."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import closing
from desktop_agent.workspace.undo.keeping import Room
from desktop_agent.workspace.undo.scan import attribution, baseline, rows, turns
from desktop_agent.workspace.undo.scan.baseline import IN_INDEX, Baseline, Drift
from desktop_agent.workspace.undo.scan.coverage import Coverage, some
from desktop_agent.workspace.undo.scan.listing import Listing, Root, walk
from desktop_agent.workspace.undo.scan.scope import foreseen, is_broad, within
from desktop_agent.workspace.undo.scope import recorded
from desktop_agent.workspace.undo.steplog import Header, StepLog, origin_from
from desktop_agent.workspace.undo.versions import (
    Version,
    examine,
    is_in_the_cloud,
    look,
    same_content,
)

MOST_IN_WORKSPACE, MOST_ELSEWHERE = 1_000_000, 100_000  # files in one folder and below it


class Scan:
    """The scan of one scope. Take its `turn`, `refresh`, `begin`, let the action run, `record`."""

    def __init__(self, folder: Path, scope: ScanScope, turn: turns.Turn | None = None) -> None:
        self.scope = scope
        self.coverage = Coverage()
        self.stop = threading.Event()  # ends a refresh early
        paths = [str(path) for path in (*scope.folders, *scope.others)]
        self.turn = turn or turns.Turn(folder / "turns", paths)
        self.since = 0  # the moment at which the baseline was last brought up to date
        self._folder = folder
        self._records = recorded(folder.parents[1], map(str, scope.folders))
        self._roots: list[Root] = []
        self._times: dict[str, int] = {}  # of the folders that the roots lie in
        self._began: float | None = None

    @property
    def header(self) -> Header:
        fields = self.turn.note["header"]
        return Header(**fields | {"origin": origin_from(fields["origin"])})

    def refresh(self, room: Room, now: int, conversation: str = "") -> None:
        """Copy what is new since the last scan of these folders."""
        began, self.since = time.monotonic(), now
        with baseline.opened(self._folder) as base:
            copied = self._refresh(base, room, conversation)
            if copied and time.monotonic() - began > attribution.QUICK:
                self._refresh(base, room, conversation)  # what came meanwhile is not the step's
        above = {os.path.dirname(root.path) for root in self._roots}
        self._times = {folder: found.mtime for folder in above if (found := look(folder))}

    def begin(self, header: Header) -> None:
        """From here on, the step is finished even after a crash."""
        note = {"roots": self._roots, "since": self.since, "times": self._times}
        self.turn.leave_note(note | {"header": asdict(header), "closed": self.coverage.unreadable})
        alone = not header.job and self.turn.is_alone()  # or else a background job is at work
        self._began = time.monotonic() if alone else None

    @classmethod
    def resumed(cls, folder: Path, turn: turns.Turn) -> "Scan":
        """The scan that a killed process had begun. None of its changes is certain."""
        folders = tuple(map(Path, turn.note["header"]["origin"]["folders"]))
        scan = cls(folder, ScanScope(folders), turn)
        scan._roots = [Root(*root) for root in turn.note["roots"]]
        scan.since, scan._times = turn.note["since"], turn.note["times"]
        scan.coverage.unreadable = turn.note["closed"]
        return scan

    def endangered(self) -> list[str]:
        """The files without a copy that the action may change."""
        if self.scope.predicted:
            return list(filter(within(self.scope.at_risk), self.coverage.uncopied))
        expected, open_ended = foreseen(self.scope), not self.scope.complete
        return [
            path
            for path in self.coverage.uncopied
            if expected(path) or (open_ended and os.access(path, os.W_OK))
        ]

    def record(self, log: StepLog, others: Iterable[StepLog]) -> None:
        """Write the differences as rows. `others` are the steps that changed files meanwhile."""
        quick = self._began is not None and time.monotonic() - self._began < attribution.QUICK
        quick = quick and self.scope.declared and not self.scope.complete
        with baseline.opened(self._folder) as base:
            drift = Drift()
            for root in self._roots:
                base.compare(root, walk(root, self._records), drift)
            all_found = self._differences(base, drift, log.header.job, quick)
            found = attribution.without_recorded(all_found, others, self.since)
            for operation in rows.operations(found):
                rows.write(log, operation, partial(_supply, base, log))
        self._write_gaps(log)
        worked_in = {
            os.path.dirname(p) for row in log.rows.values() for p in (row.path, row.source)
        }
        times: dict[str, list[int | None]] = {
            folder: [self._times.get(folder, now.mtime), now.mtime]
            for folder in worked_in
            if (now := look(folder)) and now.is_folder
        }
        closing.tidy(log, times | rows.folder_times(found))

    def release_copies(self, log: StepLog) -> None:
        """Let go of the copies that a closed step now has, since an Undo moves them into place."""
        if paths := [
            row.path
            for row in log.rows.values()
            if row.before and row.before.kept and not row.before.kept.startswith("@")
        ]:
            with baseline.opened(self._folder) as base:
                base.release(paths)

    def _refresh(self, base: Baseline, room: Room, conversation: str) -> bool:
        drift, self._roots = Drift(), []
        for root, listings in self._walk():
            self._roots.append(root)
            base.compare(root, listings, drift, uncopied=True)
        base.note_use(self._roots, conversation)
        shallow = [root.path for root in self._roots if not root.deep]
        uncopied, at_risk = base.update(drift, room, self._check), within(self.scope.at_risk)
        # What is only in the cloud is never copied, and is no news unless it is to be lost.
        spared = {path for path in uncopied if not at_risk(path) and is_in_the_cloud(path)}
        uncopied = [path for path in uncopied if path not in spared]
        self.coverage = Coverage(uncopied, drift.unreadable, shallow, sorted(spared))
        return bool(drift.pairs)

    def _walk(self) -> Iterator[tuple[Root, list[Listing]]]:
        """Each root, outermost first. One that holds too much is scanned without its subfolders."""
        own, deep = self.scope.folders, list[Path]()
        for path in sorted({*own, *self.scope.others}, key=lambda path: path.parts):
            if (deep and path.is_relative_to(deep[-1])) or not self._records(str(path)):
                continue
            root, most = Root(str(path)), MOST_IN_WORKSPACE if path in own else MOST_ELSEWHERE
            listings = None if path not in own and is_broad(path) else self._list(root, most)
            if listings is None:
                root = Root(str(path), deep=False)
                listings = list(walk(root, self._records))
            else:
                deep.append(path)
            yield root, listings

    def _list(self, root: Root, most: int) -> list[Listing] | None:
        listings = []
        for listing in walk(root, self._records):
            self._check()
            if (most := most - len(listing.names or ())) < 0:
                return None
            listings.append(listing)
        return listings

    def _check(self) -> None:
        if self.stop.is_set():
            raise Problem("The scan was stopped.")

    def _differences(
        self, base: Baseline, drift: Drift, job: bool, quick: bool
    ) -> Iterator[rows.Difference]:
        expected, place = foreseen(self.scope), host.files.stable_paths()
        # What a folder held while it could not be read is not known, and must not count as new.
        unknown = tuple(os.path.join(folder, "") for folder in self.coverage.unreadable)
        for path, (old, seen) in drift.pairs.items():
            if path.startswith(unknown):
                continue
            new, has_writer, rewritten = seen, None, True
            with suppress(OSError):
                new, has_writer = examine(place(path), path) if seen else (None, False)
                rewritten = not (old and new and _has_same_bytes(base, old, new, place(path)))
            presumed = quick and os.path.dirname(path) not in self.coverage.shallow
            own = expected(path) or (presumed and not attribution.is_live_database(path))
            uncertain = job or not own or bool(has_writer)
            yield rows.Difference(path, old, new, rewritten, uncertain)

    def _write_gaps(self, log: StepLog) -> None:
        workspace = Workspace(tuple(map(Path, log.header.origin.folders)))
        lost = [
            row.path
            for row in log.rows.values()
            if row.kind == "content" and row.before and row.before.is_file and not row.before.kept
        ]
        if lost:
            log.write(("gap", f"Undo had no copy of {some(lost, workspace)}."))
        expected, told = foreseen(self.scope), bool(log.rows) or not log.header.job
        left_out = Coverage(
            unreadable=list(filter(expected, self.coverage.unreadable)),
            shallow=self.coverage.shallow if told and not self.scope.complete else [],
        )
        for sentence in left_out.sentences(workspace):
            log.write(("gap", sentence))


class Scanner:
    """The scans' folder in the store."""

    def __init__(self, folder: Path) -> None:
        # By request: the files that the person has agreed to go on without, so as to ask once.
        self.accepted: dict[str, set[str]] = defaultdict(set)
        self._folder = folder

    def new_scan(self, scope: ScanScope) -> Scan:
        private_folder(self._folder.parent)
        return Scan(private_folder(self._folder), scope)

    def abandoned(self) -> Iterator[Scan]:
        """The scans of steps whose process was killed. Each one's turn is now ours."""
        for turn in turns.abandoned(self._folder / "turns"):
            if turn.note:
                yield Scan.resumed(self._folder, turn)
            else:
                turn.end()

    def size(self) -> int:
        if not self._folder.is_dir():
            return 0
        with baseline.opened(self._folder) as base:
            return base.size()

    def forget(self, conversation: str | None) -> None:
        """Drop the copies of the folders that a conversation has scanned, or of all."""
        self._drop("?1 IS NULL OR max(conversation = ?1)", conversation)

    def prune(self, unused_for: float) -> None:
        self._drop("max(time) < ?", time.time() - unused_for)

    def _drop(self, condition: str, value: object) -> None:
        """Folders that are being scanned stay."""
        if not self._folder.is_dir():
            return
        with baseline.opened(self._folder) as base:
            for root in (roots := base.roots(condition, value)):
                self._if_free(root, partial(base.drop, root))
            if roots:
                self._if_free("", base.sweep)

    def _if_free(self, path: str, work: Callable[[], None]) -> None:
        turn = turns.Turn(self._folder / "turns", [path])
        try:
            if turn.take() and turn.is_alone():
                work()
        finally:
            turn.end()


def _has_same_bytes(base: Baseline, old: Version, new: Version, place: str) -> bool:
    large = old.is_file and new.is_file and not new.digest
    if large and base.copies.has(old) and not is_in_the_cloud(place):
        return old.size == new.size and base.copies.equals(old, place)
    return same_content(old, new)


def _supply(base: Baseline, log: StepLog, path: str, old: Version) -> tuple[Version, bytes | None]:
    if old.kept == IN_INDEX:
        return old._replace(kept=""), base.read(path)
    return old._replace(kept=base.copies.hand_over(old, log) if base.copies.has(old) else ""), None
