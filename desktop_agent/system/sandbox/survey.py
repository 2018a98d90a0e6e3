"""Finds a workspace's secrets, and its files that other programs run later."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
# A folder's inode, a name in it and its link target: the same wherever the folder moves, and when
# the person saves a new version.
Mark = tuple[int, str, str]


@dataclass(frozen=True, slots=True)
class Survey:
    secrets: list[Path] = field(default_factory=list)
    unlisted: list[Path] = field(default_factory=list)  # folders that may hold anything
    run_later: dict[Path, Mark] = field(default_factory=dict)

    def run_later_targets(self) -> Iterator[Path]:
        return (Path(os.path.realpath(path)) for path in self.run_later)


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
