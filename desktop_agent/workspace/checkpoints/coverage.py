"""What Undo does not cover, for the person and for the sandbox."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.checkpoints.tree import Tree

MOST_UNCOPIED = 100


def uncopied(trees: Sequence[Tree]) -> tuple[Path, ...]:
    files = (path for tree in trees for kept in ("link", "none") for path in tree.files(kept))
    return covering(files, MOST_UNCOPIED)


def covering(files: Iterable[str], most: int) -> tuple[Path, ...]:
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


def gaps(workspace: Workspace, trees: Sequence[Tree]) -> tuple[str, ...]:
    def some(paths: list[str]) -> str:
        names = ", ".join(workspace.name(Path(path)) for path in paths[-3:][::-1])
        return f"{names} and {len(paths) - 3:,} more" if len(paths) > 3 else names

    sentences = []
    if linked := [path for tree in trees for path in tree.files("link")]:
        sentences.append(
            f"Too large to copy: {some(linked)}. "
            "Undo can take back moving or deleting such a file, but not writing into it."
        )
    if unkept := [path for tree in trees for path in tree.files("none")]:
        sentences.append(
            f"Could not be copied or linked: {some(unkept)}. "
            "Undo can take back moving such a file, but not deleting or changing it."
        )
    if unreadable := [folder for tree in trees for folder in tree.unreadable]:
        sentences.append(f"Undo does not cover folders that cannot be read: {some(unreadable)}.")
    return tuple(sentences)
