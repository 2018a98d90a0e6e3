"""Scans of folders that overlap take turns, across processes."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from desktop_agent.system.paths import private_folder


class Turn:
    """A file that claims some paths, and a lock that shows its process to be alive.

    Its `note` tells of a step that is under way. Such a claim outlives a crash, and holds the
    paths until the step has been finished. A `shared` claim holds them only then.
    """

    def __init__(self, folder: Path, paths: Sequence[str], name: str = "") -> None:
        self.paths = paths
        self.shared = False
        self.note: dict[str, Any] = {}
        self._claim = folder / f"{name or os.urandom(8).hex()}.json"
        self._lock = FileLock(self._claim.with_suffix(".lock"), mode=0o600, thread_local=False)

    def take(self, *, shared: bool = False) -> bool:
        """Claim the paths, unless another has. A shared claim is always granted."""
        with _door(self._claim.parent):
            if not shared and any(not (o.shared and o.is_alive()) for o in self._rivals()):
                return False
            if not self._lock.is_locked:
                self._lock.acquire()
            self.shared = shared
            self._write()
        return True

    def leave_note(self, note: dict[str, Any]) -> None:
        self.note = note
        with _door(self._claim.parent):
            self._write()

    def is_alone(self) -> bool:
        """Whether not even a shared claim overlaps this one."""
        with _door(self._claim.parent):
            return not self._rivals()

    def is_alive(self) -> bool:
        with suppress(Timeout), self._lock.acquire(blocking=False):
            return False
        return True

    def abandon(self) -> None:
        """Let go as a crash would, so that the step is finished later."""
        self._lock.release()

    def end(self) -> None:
        if self._lock.is_locked:
            with _door(self._claim.parent):
                self._claim.unlink(missing_ok=True)
                self._lock.release()
                with suppress(OSError):
                    os.unlink(self._lock.lock_file)

    def _rivals(self) -> list["Turn"]:
        others = (turn for turn in _claims(self._claim.parent) if turn._claim != self._claim)
        return [other for other in others if _overlap(self.paths, other.paths)]

    def _write(self) -> None:
        draft = self._claim.with_name("draft")
        draft.write_text(json.dumps([self.paths, self.shared, self.note]), "ascii")
        draft.replace(self._claim)


def abandoned(folder: Path) -> Iterator[Turn]:
    """Take over, one by one, the claims whose process has gone."""
    for name in [claim.stem for claim in folder.glob("*.json")]:
        with _door(folder):
            turn = _read(folder / f"{name}.json")
            if not turn or turn.is_alive():
                continue
            turn._lock.acquire()
        yield turn


def _claims(folder: Path) -> Iterator[Turn]:
    return filter(None, map(_read, folder.glob("*.json")))


def _read(claim: Path) -> Turn | None:
    with suppress(FileNotFoundError, ValueError):
        paths, shared, note = json.loads(claim.read_text("ascii"))
        turn = Turn(claim.parent, paths, claim.stem)
        turn.shared, turn.note = shared, note
        return turn
    return None


def _door(folder: Path) -> FileLock:
    return FileLock(private_folder(folder) / "door", mode=0o600)


def _overlap(these: Sequence[str], those: Sequence[str]) -> bool:
    """An empty path stands for all."""
    ours, theirs = (tuple(os.path.join(path, "") for path in paths) for paths in (these, those))
    return any(a.startswith(theirs) for a in ours) or any(b.startswith(ours) for b in theirs)
