"""Turns the calls that a journal reports into the rows of a step's log."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from desktop_agent.core.journal import Call
from desktop_agent.workspace.undo import closing, git
from desktop_agent.workspace.undo.by_folder import ByFolder, parents, renamed
from desktop_agent.workspace.undo.folder_times import FolderTimes
from desktop_agent.workspace.undo.keeping import Kept
from desktop_agent.workspace.undo.steplog import LINKED, Kind, Row, StepLog
from desktop_agent.workspace.undo.versions import Version, examine, look, untouched

SOON, LATER = 0.02, 0.5  # seconds until a row is looked at again; later, if its file is still open
SURELY_OVER = 1.0  # seconds after which a call has returned, though its thread was never seen idle

# Keeps the version at a path, which is about to go away if the flag is set. Raises `OSError`.
Keep = Callable[[str, Version, bool], Kept]


@dataclass(slots=True)
class _Touch:
    """The last row of a path, and the last call that it stands for."""

    row: Row
    call: Call
    time: float
    continues: bool  # further calls on the path may join the row
    due: float = 0  # when to try settling it, while it is not settled

    def is_over(self, patience: float = SURELY_OVER) -> bool:
        return self.call.is_over() or time.monotonic() - self.time > patience


class _NoCall:
    def is_over(self) -> bool:
        return True


_NO_CALL = _NoCall()


class Recorder:
    """An `Observer` that writes a log whose rows, flipped in reverse order, undo the action.

    Calls on one file share a row, for as long as nothing else has changed the file and no folder
    above it has come, gone or moved. A row is *settled* once its calls are over and the file is
    closed: what is there then is the action's work, and any later difference is someone else's.
    """

    def __init__(self, log: StepLog, keep: Keep, records: Callable[[str], bool]) -> None:
        self.log = log
        self._keep = keep
        self._in_scope = records
        self._adopted: set[str] = set()  # what it has moved out of that scope
        self._touches = ByFolder[dict[str, _Touch]]()  # and by name
        self._unsettled: dict[Row, _Touch] = {}
        self._watched: dict[Row, _Touch] = {}  # those of them whose closing can be seen
        self._folder_times = FolderTimes()
        self._linked: set[str] = set()  # files that have got a further name
        self._move: tuple[list[Row], _Touch, list[_Touch]] | None = None  # and the files open below

    def expect(self, paths: Iterable[str]) -> None:
        """Keep files that the app itself is about to write, with the folders that it must make."""
        for path in filter(self._records, paths):
            missing = takewhile(lambda folder: not folder.exists(), Path(path).parents)
            for each in (*map(str, reversed(list(missing))), path):
                found = look(each)
                if not self._last_touch(each) and not (found and found.is_folder):
                    self._add("content", each, found, _NO_CALL, continues=each == path)

    def write(self, path: str, call: Call) -> None:
        if self._begin(path):
            if path in self._linked:
                self._seal(path)
            if not self._continue(path, "content", call):
                found = look(path)
                if found and found.links > 1 and found.is_file:  # its other names change too
                    self._settle_now([t for t in self._watched.values() if _is_of(t.row, found)])
                if not found or found.is_file:
                    self._add("content", path, found, call)

    def create(self, path: str, call: Call) -> None:
        if self._begin(path) and not os.path.lexists(path):
            self._seal(path)
            self._add("content", path, None, call, continues=False)

    def link(self, source: str, path: str, call: Call) -> None:
        self._linked.add(source)
        self.create(path, call)
        if self._records(path) and not git.is_object(path):
            self.log.write(("twin", path, source))

    def remove(self, path: str, call: Call) -> None:
        if self._begin(path) and (found := look(path)):
            self._remove(path, found, call)

    def change_attributes(self, path: str, call: Call) -> None:
        if self._begin(path) and not self._continue(path, "attributes", call):
            found, _ = examine(path, path, read=False)
            if found:
                self._add("attributes", path, found, call, continues=not found.is_folder)

    def move(self, source: str, path: str, call: Call) -> None:
        if not self._begin(path):
            if not self._records(source):
                return
            self._adopted.add(path)  # or `mv thesis ~/.cache/t; rm ~/.cache/t` would lose it
        if not (moved := look(source)):
            if os.path.lexists(source):  # a socket, which counts as nothing
                self.remove(path, call)
            return
        if (target := look(path)) and target.inode == moved.inode:
            if source == path or (moved.is_file and moved.links > 1):
                return  # two names of one file, which a rename leaves as they are
            target = None  # only the case of its name changes
        if target and target.is_folder != moved.is_folder:
            return
        was_writing = self._last_touch(source)
        is_draft = moved.is_file and (target or not (was_writing and was_writing.row.before))
        if is_draft and self._continue(source, "content", call, _identity(moved)):
            # The action wrote this file, as when it saves through a draft: so it writes the target.
            if not self._continue(path, "content", call):
                self._add("content", path, target, call, going=True)
            return
        open_below = self._seal_tree(source)
        for touch in self._seal_tree(path):  # a folder with files in it cannot be replaced
            self._track(touch)
        if was_writing and moved.is_file and examine(source, source, read=False)[1]:
            self._add("content", source, moved, _NO_CALL)  # for what it writes after the move
            open_below += filter(None, [self._last_touch(source, take=True)])
        if target:
            self._add("content", path, target, call, removing=True, continues=False)
        self._add_moves([(source, path, moved)], call, open_below)

    def swap(self, one: str, other: str, call: Call) -> None:
        first, second = look(one), look(other)
        if (self._begin(one) or self._records(other)) and first and second:
            for path in (one, other):
                self._settle_now(self._seal_tree(path))
            aside = f"{one}.swap-{os.urandom(4).hex()}"
            moves = [(one, aside, first), (other, one, second), (aside, other, first)]
            self._add_moves(moves, call, [])

    def miss(self, why: str) -> None:
        if why not in self.log.gaps:
            self.log.write(("gap", why))

    def settle(self) -> float | None:
        now = time.monotonic()
        if self._move and not self._move[1].is_over():
            return SOON
        self._finish_move()
        due = [t for t in self._watched.values() if t.due <= now and t.is_over()]
        for touch in self._settle(due):
            touch.due = now + LATER
        waits = (max(touch.due - now, SOON) for touch in self._watched.values())
        return min(waits, default=None)

    def close(self, open_files: Collection[str] = (), successor: "Recorder | None" = None) -> None:
        """Settle all rows, and drop those that came to nothing.

        The action's processes still have `open_files`. A `successor` has just kept those, and
        records them from there on.
        """
        self._finish_move()
        handed = {r.path: r.before for r in successor.log.rows.values()} if successor else {}
        for row in [row for row in self._unsettled if row.path in handed]:
            version = handed[row.path]
            self._write_afters([(row, version and version._replace(kept=""))])
        for touch in self._settle(list(self._unsettled.values()), for_good=True):
            if touch.row.path not in open_files and touch.row.number in self.log.rows:
                self.log.write(("uncertain", touch.row.number, True))  # its writer is someone else
        closing.tidy(self.log, self._folder_times.pairs())

    def _records(self, path: str) -> bool:
        if self._in_scope(path):
            return True
        return bool(self._adopted) and not self._adopted.isdisjoint((path, *parents(path)))

    def _begin(self, path: str) -> bool:
        if self._move:
            self._finish_move()
        return self._records(path)

    def _remove(self, path: str, found: Version, call: Call) -> None:
        if found.is_folder:
            self._seal(path)
        if found.is_folder or not self._continue(path, "content", call, _identity(found)):
            self._add("content", path, found, call, removing=True, continues=not found.is_folder)

    def _continue(
        self, path: str, kind: Kind, call: Call, removing: list[int] | None = None
    ) -> bool:
        """Let the path's last row stand for this call too, if it can. If not, it is sealed."""
        if not (touch := self._last_touch(path)):
            return False
        row = touch.row
        if not row.settled and (row.removing or _is_linked(row)):
            self._settle_now([touch])
        if not (
            touch.continues
            and row.number in self.log.rows
            and (row.kind == "content" or kind == "attributes")
            and not (removing and row.before and row.before.is_file and row.before.links > 1)
            and (not row.settled or untouched(row.after, look(path)))
        ):
            self._seal(path)
            return False
        if row.settled or removing:
            self.log.write(("reopen", row.number, removing))
        touch.call, touch.time, touch.due = call, time.monotonic(), 0
        self._unsettled[row] = self._watched[row] = touch
        return True

    def _add(
        self,
        kind: Kind,
        path: str,
        found: Version | None,
        call: Call,
        *,
        going: bool = False,
        removing: bool = False,
        continues: bool = True,
    ) -> None:
        data, has_writer = None, None
        if found and kind == "content":
            found, data, has_writer = self._keep(path, found, going or removing)
        shared = bool(has_writer) and not (going or removing or call.is_over())
        doomed = _identity(found) if found and removing else None
        row = self.log.add(kind, path, found, data, removing=doomed, uncertain=shared)
        self._track(_Touch(row, call, time.monotonic(), continues))

    def _track(self, touch: _Touch) -> None:
        folder, name = os.path.split(touch.row.path)
        if folder not in self._touches:
            self._touches.put(folder, {})
            self._folder_times.note(folder)
        self._touches[folder][name] = self._unsettled[touch.row] = self._watched[touch.row] = touch

    def _add_moves(
        self, moves: list[tuple[str, str, Version]], call: Call, open_below: list[_Touch]
    ) -> None:
        for source, path, _ in moves:
            self._folder_times.note(os.path.dirname(source))
            self._folder_times.note(os.path.dirname(path))
        rows = [self.log.add("move", path, moved, source=source) for source, path, moved in moves]
        self._move = rows, _Touch(rows[-1], call, time.monotonic(), False), open_below

    def _finish_move(self) -> None:
        """Learn whether the last move succeeded, before anything else can hide that."""
        if not self._move:
            return
        rows, touch, open_below = self._move
        while not (closing.has_arrived(rows[-1]) or touch.is_over()):
            time.sleep(0.0002)
        self._move = None
        moved = closing.settle_moves(self.log, rows)
        for row in rows if moved else ():
            if row.before and row.before.is_folder:
                self._folder_times.moved(row.source, row.path)
        for touch in open_below:  # their rows go on under the folder's new name
            if moved:
                old, path = touch.row, renamed(touch.row.path, rows[0].source, rows[0].path)
                touch.row = self.log.add(old.kind, path, old.before, uncertain=old.uncertain)
                self.log.write(("drop", old.number))
                self._forget(old)
            self._track(touch)

    def _last_touch(self, path: str, *, take: bool = False) -> _Touch | None:
        folder, name = os.path.split(path)
        touches = self._touches.get(folder, _NONE)
        return touches.pop(name, None) if take else touches.get(name)

    def _seal(self, path: str) -> None:
        """End the row of a path, and those of the closed files directly in it."""
        if own := self._last_touch(path, take=True):
            self._settle_now([own])
        if inside := self._touches.pop(path, None):
            for touch in self._settle_now(list(inside.values()), for_good=False):
                self._track(touch)

    def _seal_tree(self, path: str) -> list[_Touch]:
        """End the rows of a path and of all below it. Those of open files below are returned."""
        below = [t for touches in self._touches.pop_tree(path).values() for t in touches.values()]
        self._seal(path)
        return self._settle_now(below, for_good=False)

    def _settle_now(self, touches: list[_Touch], *, for_good: bool = True) -> list[_Touch]:
        waiting = [touch for touch in touches if touch.row in self._unsettled]
        for touch in waiting:
            while not touch.is_over(SOON):
                time.sleep(0.0002)
        still_open = self._settle(waiting, for_good=for_good)
        return [] if for_good else still_open

    def _settle(self, touches: Iterable[_Touch], *, for_good: bool = False) -> list[_Touch]:
        """Settle the rows, and return those whose file is open. `for_good` settles those too."""
        afters, still_open = [], []
        for touch in touches:
            after, has_writer = closing.outcome(touch.row)
            if has_writer and touch.row.removing:  # it did not go, and may yet be written
                self.log.write(("reopen", touch.row.number, None))
            if has_writer is None:  # someone else's, or on a network drive: it waits for the end
                self._watched.pop(touch.row, None)
            if has_writer or (has_writer is None and not for_good):
                still_open.append(touch)
            if for_good or has_writer is False:
                afters.append((touch.row, after))
        self._write_afters(afters)
        return still_open

    def _write_afters(self, afters: list[tuple[Row, Version | None]]) -> None:
        closing.settle(self.log, afters)
        for row, _ in afters:
            self._forget(row)

    def _forget(self, row: Row) -> None:
        self._unsettled.pop(row).call = _NO_CALL
        self._watched.pop(row, None)


_NONE: dict[str, _Touch] = {}


def _identity(version: Version) -> list[int]:
    """What tells this file from one that takes its place, even on the same inode."""
    return [version.inode, 0 if version.is_folder else version.mtime]


def _is_of(row: Row, file: Version) -> bool:
    return bool((found := look(row.path)) and found.inode == file.inode)


def _is_linked(row: Row) -> bool:
    return bool(row.before and row.before.kept.endswith(LINKED))
