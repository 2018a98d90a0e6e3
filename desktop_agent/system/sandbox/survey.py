"""Finds a workspace's secrets, and its files that other programs run later."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from desktop_agent.system.paths import (
    RUN_LATER,
    SECRET_FOLDERS,
    is_secret,
    is_secret_name,
    runs_later,
)

_FIRST_NAMES = frozenset(name.partition("/")[0] for name in RUN_LATER)
_NAMES = _FIRST_NAMES | {name.rpartition("/")[2] for name in RUN_LATER}
# What `git init` writes, and a name to commit under.
_PLAIN_GIT_CONFIG = re.compile(
    rb"(\[(core|user)\]\n|\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase"
    rb"|precomposeunicode|symlinks|name|email) = [^\n\r\\]*\n)*"
)


@dataclass(frozen=True, slots=True)
class Survey:
    secrets: list[Path] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)  # folders that may hold anything
    # Each with its folder's inode, its name and its link target: the same wherever the folder
    # moves, and when the person saves a new version.
    run_later: dict[Path, tuple[int, str, str]] = field(default_factory=dict)

    def run_later_targets(self) -> Iterator[Path]:
        return (Path(os.path.realpath(path)) for path in self.run_later)

    def disarm(self, later: "Survey") -> tuple[Path, ...]:
        known = set(self.run_later.values())
        new = [path for path, mark in later.run_later.items() if mark not in known]
        armed = [path for path in new if not _inert(path)]
        for path in reversed(armed):  # what a folder holds comes before the folder
            _block(path)
        return tuple(armed)


def survey(folders: Sequence[Path], home: Path) -> Survey:
    found = Survey(secrets=[folder for folder in folders if _holds_secrets(folder)])
    pending = [str(folder) for folder in folders]
    skipped = str(home)
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if entry.name.lower() in _NAMES and _runs_later(entry, is_folder):
                        link = os.readlink(entry) if entry.is_symlink() else ""
                        mark = (os.stat(folder).st_ino, entry.name, link)
                        found.run_later[Path(entry)] = mark
                    if not is_folder:
                        if is_secret_name(entry.name) and not entry.is_symlink():
                            found.secrets.append(Path(entry))
                    elif entry.name in SECRET_FOLDERS:
                        found.secrets.append(Path(entry))
                    elif entry.path != skipped:
                        pending.append(entry.path)
        except PermissionError:
            found.unlisted.append(Path(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
    return found


def _holds_secrets(folder: Path) -> bool:
    return is_secret(folder / "file")


def _runs_later(entry: os.DirEntry[str], is_folder: bool) -> bool:
    name = entry.name.lower()
    if name == ".git":
        return not is_folder  # a file or a link that says where the repository is
    return (name in _FIRST_NAMES and entry.is_symlink()) or runs_later(Path(entry))


def _inert(path: Path) -> bool:
    """Whether this is no more than a new, plain repository has."""
    if path.parent.name != ".git" or path.is_symlink():
        return False
    try:
        if path.name == "hooks":
            return all(name.endswith(".sample") for name in os.listdir(path))
        small = path.name == "config" and path.is_file() and path.stat().st_size < 4096
        return small and bool(_PLAIN_GIT_CONFIG.fullmatch(path.read_bytes()))
    except OSError:
        return False


def _block(path: Path) -> None:
    names = (f"{path}.blocked{number or ''}" for number in count())
    mode = path.parent.stat().st_mode
    path.parent.chmod(mode | 0o300)
    path.rename(next(name for name in names if not os.path.lexists(name)))
    path.parent.chmod(mode)
