"""Quarantines files such as git hooks, which a confined command made for others to run.

A mount guards only what exists, so these are looked for afterwards. Should the app die first, a
note in its home lets the next start look.
"""

import json
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from desktop_agent.core.journal import Journal
from desktop_agent.system.paths import QUARANTINE_NOTES, private_folder
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox.scan import scan_workspace, walk
from desktop_agent.system.sandbox.tree import FileIdentity

if TYPE_CHECKING:
    from filelock import BaseFileLock

# What `git init` and `git clone` from the web write, and a name to commit under.
_PLAIN_GIT_CONFIG = (
    rb"(\[(core|user)\]\n|\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase"
    rb"|precomposeunicode|symlinks|name|email) = [^\n\r\\]*\n"
    rb'|\[remote "\w+"\]\n\turl = https?://[\w.:/~%+-]+\n(\ttagOpt = --no-tags\n)?'
    rb"\tfetch = \+refs/[\w./*-]+:refs/(remotes|tags)/[\w./*-]+\n"
    rb'|\[branch "[\w./-]+"\]\n\tremote = \w+\n\tmerge = refs/heads/[\w./-]+\n)*'
)


class WriteWatch:
    """Watches one command that can write, for new files that other programs would run.

    Its note in the app's home is locked from `begin` until it ends, or its process does.
    """

    def __init__(
        self,
        home: Path,
        folders: Sequence[Path],
        known: Iterable[FileIdentity],
        hidden: Sequence[Path],
    ) -> None:
        """`known` files were there before, and the command cannot see into `hidden` folders."""
        self._home = home
        self._folders = folders
        self._known = set(known)
        self._hidden = hidden
        self._note = home / QUARANTINE_NOTES / f"{uuid4().hex}.json"
        self.lock = _lock(self._note)

    def begin(self) -> None:
        private_folder(self._note.parent)
        self.lock.acquire()
        facts = [self._folders, list(self._known), self._hidden]
        self._note.write_text(json.dumps(facts, default=str))

    def end(self) -> None:
        _forget(self._note)
        self.lock.release(force=True)

    def quarantine(self, journal: Journal | None = None) -> tuple[Path, ...]:
        """Rename each new such file to NAME.blocked, and list them. Blocking."""
        blocked: list[Path] = []
        pending, tried = [scan_workspace(self._folders, self._home)], set(self._hidden)
        with ExitStack() as afterwards:
            while pending:
                found = pending.pop()
                # A folder that cannot be listed can still be entered, and what it holds be run.
                for folder in set(found.unlisted) - tried:
                    tried.add(folder)
                    with suppress(OSError):
                        afterwards.callback(_set_mode, folder, _grant_owner_access(folder))
                        pending.append(walk(folder, self._home))
                for path, mark in reversed(found.run_later.items()):  # a folder after its files
                    if mark not in self._known and not _is_harmless(path, self._folders):
                        with suppress(FileNotFoundError, NotADirectoryError):  # a job moved it
                            _block(path, journal)
                            blocked.append(path)
        return tuple(blocked)


def recover(home: Path) -> list[Path]:
    """Finish the watches of processes that died, and list what that sets aside. Blocking."""
    blocked: list[Path] = []
    for note in (home / QUARANTINE_NOTES).glob("*.json"):
        with suppress(OSError), _lock(note).acquire(blocking=False):  # or it is alive
            with suppress(FileNotFoundError, ValueError):  # it has ended, or never began
                folders, known, hidden = json.loads(note.read_text())
                watch = WriteWatch(
                    home, [*map(Path, folders)], map(tuple, known), [*map(Path, hidden)]
                )
                blocked += watch.quarantine()
            _forget(note)
    return blocked


def writers_running(home: Path) -> bool:
    """Whether a confined command that can write may be running, in any process of the app."""
    return any((home / QUARANTINE_NOTES).glob("*.json"))


def blocked_notice(names: Iterable[str]) -> str:
    """A sentence on the files that were set aside; nothing if there are none."""
    listed = ", ".join(names)
    return listed and f"Other programs would run {listed}, so that now ends in .blocked."


def _lock(note: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(note.with_suffix(".lock"), mode=0o600, thread_local=False)


def _forget(note: Path) -> None:
    note.unlink(missing_ok=True)
    note.with_suffix(".lock").unlink(missing_ok=True)


def _is_harmless(path: Path, folders: Sequence[Path]) -> bool:
    """Whether this is no more than a new, plain repository or worktree has."""
    with suppress(OSError):
        if path.is_symlink():
            return False
        if path.match(".git/hooks"):
            return all(name.endswith(".sample") for name in os.listdir(path))
        if path.match(".git/config"):
            return _holds(path, _PLAIN_GIT_CONFIG)
        if path.match(".git/worktrees/*/commondir"):
            return _holds(path, rb"\.\./\.\.\n")
        if path.name == ".git":  # only of a workspace folder, which no command can swap for a link
            tops = b"|".join(re.escape(os.fsencode(folder)) for folder in folders)
            return _holds(path, rb"gitdir: (%s)/\.git/worktrees/\w[\w.-]*\n" % tops)
    return False


def _holds(path: Path, pattern: bytes) -> bool:
    with host.files.stable_file(path) as file:
        return os.stat(file).st_size < 4096 and bool(re.fullmatch(pattern, Path(file).read_bytes()))


def _block(path: Path, journal: Journal | None) -> None:
    mode = _grant_owner_access(path.parent)
    with host.files.stable_path(path) as place:
        names = (f"{place}.blocked{number or ''}" for number in count())
        free = Path(next(name for name in names if not os.path.lexists(name)))
        blocked = path.with_name(free.name)
        with journal.moving(str(path), str(blocked)) if journal else nullcontext():
            place.rename(free)
    _set_mode(path.parent, mode)


def _grant_owner_access(folder: Path) -> int:
    """Give the owner full access to a folder. Returns the mode that it had."""
    with host.files.stable_path(folder) as place:
        mode = place.lstat().st_mode
    _set_mode(folder, mode | stat.S_IRWXU)
    return mode


def _set_mode(folder: Path, mode: int) -> None:
    with (
        suppress(OSError),
        host.files.stable_path(folder) as place,
    ):  # it is someone else's, or has been moved
        if place.lstat().st_mode != mode:
            host.files.set_mode(str(place), mode)
