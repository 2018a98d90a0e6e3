"""Finds caches, bytecode and what was left in the temporary folder, among changed files."""

import os
import re
import tempfile
from pathlib import Path

from desktop_agent.workspace.folding.groups import Files, Group

_CACHE = re.compile(
    r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.hypothesis|\.eslintcache"
    r"|node_modules/\.(?:cache|vite|package-lock\.json|modules\.yaml|yarn-integrity))(?=/|$)"
)
# A name that a program made up, as opposed to /tmp/report.pdf, which someone asked for.
_MADE_UP = (
    r"pytest-of-[^/]+/pytest-(?:\d+|current)|pytest-of-[^/]+$"
    r"|(?:\.|te?mp)[^/]*|[^/]*(?:cache|\.tmp)|[^/]*[-_.](?=[a-z_]*[A-Z\d])(?=\d*[A-Za-z])\w{6,}"
)


def claim(files: Files) -> None:
    group = files.add(Group("temporary", "modified", "", "Caches and temporary files"))
    folders = {Path(os.path.realpath(one)).as_posix() for one in (tempfile.gettempdir(), "/tmp")}
    left_over = re.compile(rf"(?:{'|'.join(map(re.escape, folders))})/(?:{_MADE_UP})(?=/|$)")
    chosen = tuple(f"{folder.as_posix()}/" for folder in files.workspace.folders)
    for change in files.unclaimed():
        path = change.path
        if path.endswith("-packages/__pycache__"):
            continue  # it goes with what it holds, which may be a package's
        if match := _CACHE.search(path):
            files.claim(group, change, path[: match.end()])
        elif (match := left_over.match(path)) and not f"{path}/".startswith(chosen):
            # What was there before may be the person's, unless pytest clears its own away.
            top = files.by_path.get(match[0])
            if top and (top.kind == "created" or "/pytest-of-" in match[0]):
                files.claim(group, change, match[0])
    if len(kinds := {change.kind for change, _ in group.members} - {"moved"}) == 1:
        group.kind = kinds.pop()
