"""Finds a workspace's secrets, and its files that other programs run later."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.system.paths import (
    RUN_LATER,
    SECRET_FOLDERS,
    is_secret,
    is_secret_name,
    runs_later,
)
from desktop_agent.system.platform import host

_FIRST_NAMES = frozenset(name.partition("/")[0] for name in RUN_LATER)
_NAMES = _FIRST_NAMES | {name.rpartition("/")[2] for name in RUN_LATER}
_WORKTREES = re.compile(r"/\.git/worktrees(/[^/]+)?$", re.IGNORECASE)  # a link there leads anywhere
# A folder's inode, a name in it and its link target: the same wherever the folder moves, and when
# the person saves a new version.
FileIdentity = tuple[int, str, str]


@dataclass(frozen=True, slots=True)
class WorkspaceScan:
    secrets: list[Path] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)  # folders that may hold anything
    run_later: dict[Path, FileIdentity] = field(default_factory=dict)

    def run_later_targets(self) -> Iterator[Path]:
        return (Path(os.path.realpath(path)) for path in self.run_later)


def scan_workspace(folders: Sequence[Path], home: Path) -> WorkspaceScan:
    found = WorkspaceScan(secrets=[folder for folder in folders if is_secret(folder / "file")])
    pending, skipped = [str(folder) for folder in folders], str(home)
    while pending:
        folder = pending.pop()
        try:
            with host.files.scan(folder) as entries:
                for entry in entries:
                    name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
                    if (name.lower() in _NAMES and _runs_later(Path(folder, name), entry)) or (
                        entry.is_symlink() and _WORKTREES.search(f"{folder}/{name}")
                    ):
                        with suppress(FileNotFoundError):
                            found.run_later[Path(folder, name)] = _identity(Path(folder, name))
                    if not is_folder:
                        if is_secret_name(name) and not entry.is_symlink():
                            found.secrets.append(Path(folder, name))
                    elif name in SECRET_FOLDERS:
                        found.secrets.append(Path(folder, name))
                    elif (inner := os.path.join(folder, name)) != skipped:
                        pending.append(inner)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found.unlisted.append(Path(folder))
    return found


def _runs_later(path: Path, entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if name == ".git":  # as a file or a link, it says where the repository is
        return not entry.is_dir(follow_symlinks=False)
    return (name in _FIRST_NAMES and entry.is_symlink()) or runs_later(path)


def _identity(path: Path) -> FileIdentity:
    with host.files.stable_path(path) as place:
        link = os.readlink(place) if place.is_symlink() else ""
        return place.parent.stat().st_ino, path.name, link
