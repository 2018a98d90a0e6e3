"""What a scan does not cover, for the person and for the sandbox."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.core.workspace import Workspace

MOST_PROTECTED = 100


@dataclass
class Coverage:
    uncopied: list[str] = field(default_factory=list)  # files, smallest first
    unreadable: list[str] = field(default_factory=list)  # folders
    shallow: list[str] = field(default_factory=list)  # folders whose subfolders are left out
    in_cloud: list[str] = field(default_factory=list)  # further files that have no copy

    def sentences(self, workspace: Workspace) -> tuple[str, ...]:
        told = (
            (self.uncopied, "Undo has no copy of {}: it can take back a move, but nothing else."),
            (self.unreadable, "Undo does not cover folders that cannot be read: {}."),
            (self.shallow, "Undo does not cover the subfolders of {}, which hold too much."),
        )
        return tuple(text.format(some(paths, workspace)) for paths, text in told if paths)


def some(paths: Sequence[str], workspace: Workspace) -> str:
    """The names of the last few paths, and the number of the others."""
    names = ", ".join(workspace.name(Path(path)) for path in paths[-3:][::-1])
    return f"{names} and {len(paths) - 3:,} more" if len(paths) > 3 else names


def covering(files: Iterable[str], most: int = MOST_PROTECTED) -> tuple[Path, ...]:
    """At most `most` paths that hold the files. The deepest and fullest folders stand in first."""
    levels: dict[int, set[str]] = defaultdict(set)
    for path in files:
        levels[len(Path(path).parts)].add(path)
    count = sum(map(len, levels.values()))
    depth = max(levels, default=0)
    while count > most and depth > 1:
        folders = defaultdict(list)
        for path in levels[depth]:
            folders[os.path.dirname(path)].append(path)
        for folder in sorted(folders, key=lambda folder: -len(folders[folder])):
            if count > most:
                levels[depth].difference_update(folders[folder])
                levels[depth - 1].add(folder)
                count -= len(folders[folder]) - 1
        depth -= 1
    return tuple(sorted(Path(path) for level in levels.values() for path in level))
