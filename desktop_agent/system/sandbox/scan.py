"""Finds a workspace's secrets, and its files that other programs run later.

What is known of a folder is kept current for as long as it is in use. The system's watches are
scarce, so the whole process shares it.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock, Thread

from desktop_agent.system.paths import is_secret
from desktop_agent.system.platform import host
from desktop_agent.system.platform.watcher import FolderWatcher
from desktop_agent.system.sandbox.tree import FolderTree, WorkspaceScan

MOST_KEPT = 8  # folders, each with a watcher and a thread
KEPT_FOR = 30 * 60  # seconds since its last use
_PAUSE = 0.05  # seconds in which events gather, so that a build does not wake us for each file

_kept: dict[tuple[Path, Path], "_KeptTree"] = {}  # the most recently used comes last
_kept_lock = Lock()


def scan_workspace(folders: Sequence[Path], home: Path) -> WorkspaceScan:
    """What the folders hold now. Blocks, for a whole walk if they were not in use."""
    found = WorkspaceScan(secrets=[folder for folder in folders if is_secret(folder / "file")])
    for folder in folders:
        kept = keep_current(folder, home)
        if not (kept and kept.use(lambda tree: tree.scan(found))):
            FolderTree(folder, home).scan(found)
    return found


def is_walking(folders: Sequence[Path], home: Path) -> bool:
    """Whether `scan_workspace` would have to wait for a first walk, which goes on meanwhile."""
    return any((kept := keep_current(folder, home)) and not kept.walked for folder in folders)


def walk(folder: Path, home: Path) -> WorkspaceScan:
    """What is in the folder, by a walk of which nothing is kept. Blocking."""
    FolderTree(folder, home).scan(found := WorkspaceScan())
    return found


def keep_current(folder: Path, home: Path) -> "_KeptTree | None":
    """Have a folder walked and watched in the background, if this system can watch it."""
    key = folder, home
    with _kept_lock:
        if not (kept := _kept.pop(key, None)):
            if not (watcher := host.folder_watcher()):
                return None
            kept = _KeptTree(folder, home, watcher)
        kept.expires = time.monotonic() + KEPT_FOR
        _kept[key] = kept
        if len(_kept) > MOST_KEPT:
            _kept.pop(next(iter(_kept))).release()
        return kept


class _KeptTree:
    """A `FolderTree`, and the thread that updates it until it expires."""

    def __init__(self, folder: Path, home: Path, watcher: FolderWatcher) -> None:
        self.expires = time.monotonic() + KEPT_FOR
        self.walked = False
        self._key = folder, home
        self._watcher = watcher
        self._tree: FolderTree | None = FolderTree(folder, home, watcher)
        self._lock = Lock()
        Thread(target=self._follow, name="workspace-watcher", daemon=True).start()

    def use(self, work: Callable[[FolderTree], None]) -> bool:
        """Do something with the tree, when it is free. False if it is no longer kept."""
        with self._lock:
            tree, self._tree = self._tree, None  # after a failure it could be half updated
            if tree:
                work(tree)
            self._tree, self.walked = tree, True
            return tree is not None

    def release(self) -> None:
        self.expires = 0
        self._watcher.interrupt()

    def _follow(self) -> None:
        try:
            while (left := self.expires - time.monotonic()) > 0 and self.use(FolderTree.update):
                self._watcher.wait(left)
                time.sleep(_PAUSE)
        finally:
            with _kept_lock:
                if _kept.get(self._key) is self:
                    del _kept[self._key]
            with self._lock:
                self._tree = None
                self._watcher.close()
