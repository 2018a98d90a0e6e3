"""What Undo must know about git repositories. It never runs git."""

import os
import re

from desktop_agent.workspace import git_index

_FOLDER = f"{os.sep}.git{os.sep}"
_INDEX = f"{os.sep}index"
_OBJECTS = re.compile(r"[/\\]\.git[/\\](modules[/\\].+[/\\])?(lfs[/\\])?objects[/\\]")


def repository(path: str) -> str:
    """The .git folder that a path is or lies in, or nothing."""
    above, found, _ = f"{path}{os.sep}".partition(_FOLDER)
    return f"{above}{_FOLDER[:-1]}" if found else ""


def is_object(path: str) -> bool:
    return _FOLDER in path and bool(_OBJECTS.search(path))


def is_index(path: str) -> bool:
    return path.endswith(_INDEX) and _FOLDER in path


def staged(index: bytes) -> bytes:
    """What an index says is staged, less the times that every `git status` refreshes.

    An index of a kind that is not understood is given back whole.
    """
    if (entries := git_index.entries(index)) is None:
        return index
    return b"\0".join(b"%d %d %s%s" % entry for entry in entries)
