"""What one folder holds of secrets and of files that run later: walked once, then updated.

A folder is watched before it is listed, and an event says only where to look again. So events may
come late, twice or out of order. A folder that has no watch is walked at every scan.
"""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.system.paths import RUN_LATER, SECRET_FOLDERS, is_secret_name, runs_later
from desktop_agent.system.platform import host
from desktop_agent.system.platform.watcher import Changed, FolderWatcher

PATIENCE = 1.0  # seconds for which a scan follows folders that keep changing

_FIRST_NAMES = frozenset(name.partition("/")[0] for name in RUN_LATER)
_NAMES = _FIRST_NAMES | {name.rpartition("/")[2] for name in RUN_LATER}
_WORKTREES = re.compile(r"/\.git/worktrees(/[^/]+)?$", re.IGNORECASE)  # a link there leads anywhere
# A folder's inode, a name in it and its link target: the same wherever the folder moves, and when
# the person saves a new version.
FileIdentity = tuple[int, str, str]


@dataclass(slots=True)
class WorkspaceScan:
    secrets: list[Path] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)  # folders that may hold anything
    run_later: dict[Path, FileIdentity] = field(default_factory=dict)  # a folder before its files
    holders: dict[Path, int] = field(default_factory=dict)  # the inode of each secret's folder
    settled: bool = True  # false if folders were still changing, so that some may be missing

    def run_later_targets(self) -> Iterator[Path]:
        return (Path(os.path.realpath(path)) for path in self.run_later)


@dataclass(slots=True, eq=False)
class _Folder:
    path: str
    watchable: bool  # not below a folder that is walked each time anyway
    inode: int = 0
    watch: int | None = None
    children: dict[str, "_Folder"] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Finding:
    path: Path
    secret: bool
    run_later: FileIdentity | None


class FolderTree:
    """The findings under `root`, apart from the app's `home`. Blocking, and for one thread."""

    def __init__(self, root: Path, home: Path, watcher: FolderWatcher | None = None) -> None:
        self._root = _Folder(str(root), watchable=True)
        self._home = str(home)
        self._watcher = watcher
        self._place: object = None  # the root's identity, and the mounts around it
        self._watched: dict[int, list[_Folder]] = {}  # a bind mount shows a folder twice
        self._findings: dict[_Folder, dict[str, _Finding]] = {}
        self._unlisted: set[_Folder] = set()
        self._unwatched: set[_Folder] = set()
        # The work that is left: folders to walk, and names to look at ("" for the folder itself).
        self._to_walk = {self._root}
        self._to_check: dict[_Folder, set[str]] = {}

    def scan(self, found: WorkspaceScan) -> None:
        """Add to `found` what is there now."""
        self._to_walk |= self._unwatched | self._unlisted
        self.update(watched_only=False)
        deadline = time.monotonic() + PATIENCE
        # What was moved during one round may have escaped it, and shows in the next.
        while self._has_work() and time.monotonic() < deadline:
            self.update(watched_only=False)
        found.settled &= not (self._to_walk or self._to_check)
        found.unlisted += sorted(Path(folder.path) for folder in self._unlisted)
        for folder in sorted(self._findings, key=lambda folder: folder.path):
            for _, finding in sorted(self._findings[folder].items()):
                if finding.secret:
                    found.secrets.append(finding.path)
                    found.holders[finding.path] = folder.inode
                if finding.run_later:
                    found.run_later[finding.path] = finding.run_later

    def update(self, *, watched_only: bool = True) -> None:
        """Look wherever something has changed. What cannot be watched may be left for `scan`."""
        self._check_place()
        self._read_events()
        for folder in list(self._to_check):
            if names := self._to_check.pop(folder, None):  # or it went with a folder above
                self._check(folder, names)
        # From the top down, since a walk replaces all that is below.
        for folder in sorted(self._to_walk, key=lambda folder: len(folder.path)):
            if folder in self._to_walk:
                self._walk(folder, watched_only)

    def _has_work(self) -> bool:
        self._read_events()
        return bool(self._to_walk or self._to_check)

    def _check_place(self) -> None:
        """Start afresh if the root's path leads elsewhere, which no event need report."""
        if not self._watcher:
            return
        try:
            with _opened(self._root.path) as opened:
                status = os.stat(opened)
            place: object = status.st_dev, status.st_ino, self._watcher.mounts(self._root.path)
        except OSError:
            place = object()
        if place != self._place:
            self._place = place
            self._to_walk.add(self._root)

    def _read_events(self) -> None:
        for watch, what, name in self._watcher.read() if self._watcher else ():
            if what is Changed.ANYTHING:
                self._to_walk.add(self._root)
            for folder in self._watched.get(watch, ()):
                if what is Changed.PLACE:
                    self._to_walk.add(folder)
                elif what is not Changed.FILE or _may_matter(folder.path, name):
                    self._to_check.setdefault(folder, set()).add(name)

    def _check(self, folder: _Folder, names: set[str]) -> None:
        try:
            with _opened(folder.path) as opened:
                if os.stat(opened).st_ino != folder.inode or not os.access(opened, os.R_OK):
                    self._to_walk.add(folder)
                    return
                for name in filter(None, names):
                    self._forget(folder, name)
                    with suppress(FileNotFoundError):
                        mode = os.lstat(f"{opened}/{name}").st_mode
                        self._note(folder, opened, name, stat.S_ISDIR(mode), stat.S_ISLNK(mode))
                    if child := folder.children.get(name):
                        self._to_walk.add(child)
        except OSError:
            self._to_walk.add(folder)

    def _walk(self, top: _Folder, watched_only: bool) -> None:
        self._empty(top)
        pending = [top]
        while pending:
            folder = pending.pop()
            try:
                with _opened(folder.path) as opened:
                    folder.inode = os.stat(opened).st_ino
                    self._watch(folder, opened)
                    if folder.watch is not None or not watched_only:
                        self._list(folder, opened)
            except (FileNotFoundError, NotADirectoryError):
                self._unwatched.add(folder)  # it may come back
            except OSError:
                self._unlisted.add(folder)
            pending += folder.children.values()
            self._read_events()  # before the queue overflows

    def _watch(self, folder: _Folder, opened: str) -> None:
        if folder.watchable:
            folder.watch = self._watcher.add(opened) if self._watcher else None
            if folder.watch is None:
                self._unwatched.add(folder)
            else:
                self._watched.setdefault(folder.watch, []).append(folder)

    def _list(self, folder: _Folder, opened: str) -> None:
        with os.scandir(opened) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                self._note(folder, opened, entry.name, is_folder, entry.is_symlink())

    def _note(
        self, folder: _Folder, opened: str, name: str, is_folder: bool, is_link: bool
    ) -> None:
        secret = name in SECRET_FOLDERS if is_folder else not is_link and is_secret_name(name)
        identity = None
        if _runs_later(folder.path, name, is_folder, is_link):
            link = ""
            with suppress(OSError):  # it has just been replaced
                link = os.readlink(f"{opened}/{name}") if is_link else ""
            identity = folder.inode, name, link
        if secret or identity:
            finding = _Finding(Path(folder.path, name), secret, identity)
            self._findings.setdefault(folder, {})[name] = finding
        if is_folder and not secret and (path := os.path.join(folder.path, name)) != self._home:
            folder.children[name] = _Folder(path, watchable=folder.watch is not None)

    def _forget(self, folder: _Folder, name: str) -> None:
        if (findings := self._findings.get(folder, {})).pop(name, None) and not findings:
            del self._findings[folder]
        if child := folder.children.pop(name, None):
            self._empty(child)

    def _empty(self, top: _Folder) -> None:
        """Forget all about a folder and what is below it, and give back their watches."""
        pending = [top]
        while pending:
            folder = pending.pop()
            pending += folder.children.values()
            folder.children = {}
            watch, folder.watch = folder.watch, None
            self._findings.pop(folder, None)
            self._to_check.pop(folder, None)
            for marked in (self._unlisted, self._unwatched, self._to_walk):
                marked.discard(folder)
            if self._watcher and watch is not None:
                self._watched[watch].remove(folder)
                if not self._watched[watch]:
                    del self._watched[watch]
                    self._watcher.remove(watch)
                    self._read_events()  # each removal is an event too


@contextmanager
def _opened(folder: str) -> Iterator[str]:
    """A stable name for the folder, which works only with permission to enter it."""
    with host.files.stable_path(Path(folder, "any")) as place:
        yield os.path.join(place.parent, ".")


def _may_matter(folder: str, name: str) -> bool:
    """Whether a file or a link of this name can be a finding."""
    return is_secret_name(name) or _runs_later(folder, name, is_folder=False, is_link=True)


def _runs_later(folder: str, name: str, is_folder: bool, is_link: bool) -> bool:
    if is_link and _WORKTREES.search(f"{folder}/{name}"):
        return True
    if (lower := name.lower()) not in _NAMES:
        return False
    if lower == ".git":  # as a file or a link, it says where the repository is
        return not is_folder
    return (lower in _FIRST_NAMES and is_link) or runs_later(Path(folder, name))
