"""Writers to folders that overlap take turns, across processes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from desktop_agent.system.paths import private_folder


def overlap(these: Sequence[Path], those: Sequence[Path]) -> bool:
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in these for b in those)


class Turn:
    """A claim that names its folders. It counts while its lock is held, so a crash ends it."""

    def __init__(self, store: Path, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._claim = store / "turns" / f"{uuid4().hex}.json"
        self._lock = _lock(self._claim)

    def take(self) -> bool:
        claims = private_folder(private_folder(self._claim.parent.parent) / "turns")
        with FileLock(claims / "door", mode=0o600).acquire(poll_interval=0.002):
            if any(map(self._blocks, claims.glob("*.json"))):
                return False
            self._lock.acquire()
            self._claim.write_text(json.dumps([str(folder) for folder in self._folders]))
        return True

    def end(self) -> None:
        if self._lock.is_locked:
            self._claim.unlink(missing_ok=True)
            self._lock.release()
            _remove(self._claim)

    def _blocks(self, claim: Path) -> bool:
        try:
            with _lock(claim).acquire(blocking=False):
                pass
        except Timeout:
            with suppress(FileNotFoundError, ValueError):
                return overlap(self._folders, [*map(Path, json.loads(claim.read_text()))])
        else:
            _remove(claim)
        return False


def _lock(claim: Path) -> FileLock:
    return FileLock(claim.with_suffix(".lock"), mode=0o600, thread_local=False)


def _remove(claim: Path) -> None:
    for path in (claim, claim.with_suffix(".lock")):
        with suppress(OSError):  # Windows refuses while another process is looking at it
            path.unlink()
