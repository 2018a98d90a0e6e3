"""Sets aside the files that a confined command has made for other programs to run.

A mount guards only what exists, so these are looked for afterwards. Should the app die first, a
note in its home lets the next start look.
"""

import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from desktop_agent.system.files import pinned, steady
from desktop_agent.system.paths import WATCHES, private_folder
from desktop_agent.system.sandbox.survey import Mark, Survey, survey

if TYPE_CHECKING:
    from filelock import BaseFileLock

# What `git init` writes, and a name to commit under.
_PLAIN_GIT_CONFIG = re.compile(
    rb"(\[(core|user)\]\n|\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase"
    rb"|precomposeunicode|symlinks|name|email) = [^\n\r\\]*\n)*"
)


@dataclass(frozen=True, slots=True)
class Watch:
    """Over one command. Its note is locked until it ends, or its process does. Blocking."""

    home: Path
    folders: Sequence[Path]
    known: frozenset[Mark]
    unlisted: frozenset[Path]  # hidden from the command
    note: Path
    lock: "BaseFileLock"

    @classmethod
    def begin(cls, home: Path, folders: Sequence[Path], before: Survey) -> "Watch":
        note = private_folder(home / WATCHES) / f"{uuid4().hex}.json"
        known, lock = list(before.run_later.values()), _lock(note)
        lock.acquire()
        note.write_text(json.dumps([folders, known, before.unlisted], default=str))
        return cls(home, folders, frozenset(known), frozenset(before.unlisted), note, lock)

    def disarm(self) -> tuple[Path, ...]:
        """Rename each new such file to NAME.blocked, and list them."""
        blocked: list[Path] = []
        self._disarm(self.folders, blocked)
        return tuple(blocked)

    def end(self) -> None:
        _forget(self.note)
        self.lock.release()

    def _disarm(self, folders: Sequence[Path], blocked: list[Path]) -> None:
        found = survey(folders, self.home)
        # A folder that cannot be listed can still be entered, and what it holds be run.
        for folder in set(found.unlisted).difference(self.unlisted):
            with suppress(OSError), _opened(folder) as place:
                os.listdir(place)
                self._disarm([folder], blocked)
        for path, mark in reversed(found.run_later.items()):  # what a folder holds comes first
            if mark not in self.known and not _inert(path):
                with suppress(FileNotFoundError, NotADirectoryError):  # a job has moved it
                    _block(path)
                    blocked.append(path)


def recover(home: Path) -> list[Path]:
    """Finish the watches of processes that died, and list what that sets aside. Blocking."""
    blocked: list[Path] = []
    for note in (home / WATCHES).glob("*.json"):
        with suppress(OSError), (lock := _lock(note)).acquire(blocking=False):  # or it is alive
            with suppress(FileNotFoundError, ValueError):  # it has ended, or never began
                folders, known, unlisted = json.loads(note.read_text())
                marks, hidden = frozenset(map(tuple, known)), frozenset(map(Path, unlisted))
                blocked += Watch(home, [*map(Path, folders)], marks, hidden, note, lock).disarm()
            _forget(note)
    return blocked


def _lock(note: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(note.with_suffix(".lock"), mode=0o600, thread_local=False)


def _forget(note: Path) -> None:
    note.unlink(missing_ok=True)
    note.with_suffix(".lock").unlink(missing_ok=True)


def _inert(path: Path) -> bool:
    """Whether this is no more than a new, plain repository has."""
    if path.parent.name != ".git" or path.is_symlink():
        return False
    with suppress(OSError):
        if path.name == "hooks":
            return all(name.endswith(".sample") for name in os.listdir(path))
        if path.name == "config" and path.stat().st_size < 4096:
            with steady(path) as config:
                return bool(_PLAIN_GIT_CONFIG.fullmatch(Path(config).read_bytes()))
    return False


def _block(path: Path) -> None:
    with _opened(path.parent) as folder:
        names = (folder / f"{path.name}.blocked{number or ''}" for number in count())
        (folder / path.name).rename(next(name for name in names if not os.path.lexists(name)))


@contextmanager
def _opened(folder: Path) -> Iterator[Path]:
    """The very folder at a resolved path, open to its owner for the while."""
    with pinned(folder / "any") as place, ExitStack() as afterwards:
        mode = place.parent.stat().st_mode
        if mode & stat.S_IRWXU != stat.S_IRWXU:
            place.parent.chmod(mode | stat.S_IRWXU)
            afterwards.callback(place.parent.chmod, mode)
        yield place.parent
