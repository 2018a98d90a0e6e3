"""Decides, row by row, what a revert may flip and what it must leave or ask about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from desktop_agent.workspace.undo import git
from desktop_agent.workspace.undo.by_folder import parents
from desktop_agent.workspace.undo.disk import Overtaken
from desktop_agent.workspace.undo.steplog import Row, StepLog
from desktop_agent.workspace.undo.versions import Version, alike, same_content

CHANGED = "It has changed since."
UNCERTAIN = "Someone else may have made this change."
IN_USE = "A running program has it open."
HELD = "A running program has it open. Close it there, and try again."
REPOSITORY = "The repository has changed since, and its branches and index move only as one."
NOT_KEPT = "Its other version was not kept, or is damaged."
GONE = "It is no longer where it was moved to."
TAKEN = "Something else is now in the place that it came from."
OCCUPIED = "Something of another kind has taken its place."
BLOCKED = "Its folder has been replaced by a file or a link."
FORCEABLE = (CHANGED, UNCERTAIN, IN_USE, REPOSITORY)

_DATABASE_PART = re.compile(r"-(wal|shm|journal)\Z")

Item = tuple[StepLog, Row]


class Disk(Protocol):
    """The real disk, or a simulation of it."""

    def at(self, path: str) -> tuple[Version | None, bool | None]:
        """What is there, and whether it is open for writing."""

    def is_empty(self, path: str) -> bool: ...

    def is_held(self, path: str) -> bool:
        """Whether a program keeps it from being moved or replaced, as on Windows."""

    def flip(self, log: StepLog, row: Row, now: Version | None, *, forced: bool) -> None: ...

    def move(self, log: StepLog, row: Row, source: str, target: str) -> None: ...

    def mark(self, log: StepLog, row: Row, now: Version | None) -> None: ...


@dataclass
class Walk:
    """One pass over rows, newest first.

    Once a row is held back, so are the older ones that it depends on: those of its path, of what
    lies below it, and of its group. A group is a git repository, or a database with its logs.
    """

    disk: Disk
    force: bool
    conflicts: dict[str, str] = field(default_factory=dict)  # by path
    held_groups: set[str] = field(default_factory=set)
    flipped: list[Item] = field(default_factory=list)  # those that changed the disk
    _held: set[str] = field(default_factory=set)
    _above_held: set[str] = field(default_factory=set)
    _whole_repositories: set[str] = field(default_factory=set)

    def run(self, items: Sequence[Item]) -> None:
        self._whole_repositories = {
            row.path
            for _, row in items
            if row.kind == "content" and not row.saved and git.repository(row.path) == row.path
        }
        for log, row in items:
            if self._is_held(row):
                self._hold(row)
                continue
            try:
                why = self._move(log, row) if row.kind == "move" else self._flip(log, row)
            except Overtaken:
                why = CHANGED
            except OSError as error:
                why = f"{error.strerror}."
            if why:
                self._conflict(row, why)

    def _flip(self, log: StepLog, row: Row) -> str:
        """Flip a row of content or attributes, or return why not."""
        live, saved = row.live, row.saved
        now, has_writer = self.disk.at(row.path)
        if now and not saved and git.is_object(row.path) and not self._goes_whole(row.path):
            self.disk.mark(log, row, now)  # a tag or a branch of the person's may need it
        elif row.trivial:
            if now and live and alike(now, live) and now.mtime == live.mtime and not has_writer:
                self.disk.flip(log, row, now, forced=False)
            else:
                self.disk.mark(log, row, live)
        elif row.kind == "content" and any(v and v.is_folder for v in (live, saved)):
            return self._flip_folder(log, row, now)
        elif alike(now, saved) and not alike(now, live):
            self.disk.mark(log, row, now)  # it is back already
        elif row.kind == "attributes" and not now:
            self.disk.mark(log, row, live)
        elif why := self._obstacle(log, row, now):
            return why
        else:
            doubt = CHANGED if not alike(now, live) else UNCERTAIN * row.uncertain
            if (why := doubt or IN_USE * bool(has_writer)) and not self.force:
                return why
            self.disk.flip(log, row, now, forced=bool(why))
            self.flipped.append((log, row))
        return ""

    def _flip_folder(self, log: StepLog, row: Row, now: Version | None) -> str:
        if row.saved and now and not now.is_folder:
            return OCCUPIED
        if row.saved and not now and self._is_blocked(row.path):
            return BLOCKED
        if bool(row.saved) == bool(now and now.is_folder) and not (now and row.flipping):
            self.disk.mark(log, row, row.live)
        elif row.saved or self.disk.is_empty(row.path):
            self.disk.flip(log, row, now, forced=False)
            self.flipped.append((log, row))
        elif row.path in self._above_held:
            self._hold(row)
        elif self._goes_whole(row.path) and not self.force:
            return REPOSITORY
        else:
            self.disk.mark(log, row, row.live)  # it stays, for what others have put into it
        return ""

    def _obstacle(self, log: StepLog, row: Row, now: Version | None) -> str:
        """Why a row cannot be flipped, even by force."""
        saved = row.saved
        if now and now.is_folder != bool(saved and saved.is_folder):
            return OCCUPIED
        if now and now.is_file and self.disk.is_held(row.path):
            return HELD
        if row.kind == "attributes":
            return OCCUPIED * bool(now and saved and now.is_file != saved.is_file)
        if saved and saved.is_file and not log.has(row.path, saved):
            return NOT_KEPT
        return BLOCKED * bool(saved and not now and self._is_blocked(row.path))

    def _move(self, log: StepLog, row: Row) -> str:
        source, target = (row.source, row.path) if row.undone else (row.path, row.source)
        (now, _), (there, _), moved = self.disk.at(source), self.disk.at(target), row.before
        assert moved
        if not now or now.is_folder != moved.is_folder:
            if not (there and same_content(there, moved)):
                return GONE
            self.disk.mark(log, row, None)
            return ""
        if there and not (there.inode == now.inode and source.casefold() == target.casefold()):
            return TAKEN
        if self._is_blocked(target):
            return BLOCKED
        if self.disk.is_held(source):
            return HELD
        if not self.force and (why := CHANGED * (not same_content(now, moved))):
            return why
        if not self.force and row.uncertain:
            return UNCERTAIN
        self.disk.move(log, row, source, target)
        self.flipped.append((log, row))
        return ""

    def _is_blocked(self, path: str) -> bool:
        nearest = next((v for folder in parents(path) if (v := self.disk.at(folder)[0])), None)
        return bool(nearest and not nearest.is_folder)

    def _goes_whole(self, path: str) -> bool:
        return git.repository(path) in self._whole_repositories

    def _is_held(self, row: Row) -> bool:
        if not (self._held or self.held_groups):
            return False
        paths = [path for path in (row.path, row.source) if path]
        return any(
            _group(path) in self.held_groups
            or not self._held.isdisjoint((path, *parents(path)))
            or (row.kind == "move" and path in self._above_held)
            for path in paths
        )

    def _hold(self, row: Row) -> None:
        is_folder = any(v and v.is_folder for v in (row.before, row.after))
        for path in filter(None, (row.path, row.source)):
            if row.kind == "move" or not is_folder:
                self._held.add(path)
            self._above_held.update(parents(path))

    def _conflict(self, row: Row, why: str) -> None:
        path = row.source if row.source and row.undone else row.path
        if repository := git.repository(path):
            path, why = repository, REPOSITORY if why in FORCEABLE else why
        self.conflicts.setdefault(path, why)
        if _group(row.path) != row.path or git.repository(row.path):
            self.held_groups.add(_group(row.path))
        elif self.disk.at(f"{row.path}-wal")[0]:
            self.held_groups.add(row.path)
        self._held.update(filter(None, (row.path, row.source)))
        self._hold(row)


def _group(path: str) -> str:
    return git.repository(path) or _DATABASE_PART.sub("", path)
