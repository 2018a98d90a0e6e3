"""Where a scan looks for a command's changes, and which of them are surely the command's own."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import translate
from glob import iglob
from itertools import islice, takewhile
from pathlib import Path

from desktop_agent.core.actions import Command
from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Preview, Workspace

_WILDCARD = re.compile(r"[*?[]")
_MOST_MATCHES = 500


def scan_scope(
    workspace: Workspace,
    commands: Sequence[Command],
    attached: Iterable[Path] = (),
    preview: Preview | None = None,
    *,
    confined: bool = False,
) -> ScanScope:
    """The scope of these commands. `attached` are the files and folders in memory. It blocks."""
    others = list(attached)
    expected: list[Path] = []
    for command in commands:
        facts = command.explanation
        changed = [workspace.root / name for name in (*facts.writes, *facts.deletes)]
        # What it only seems to read counts too: an unknown program may write to its arguments.
        used = [workspace.root / name for name in facts.outside if name not in facts.secrets]
        expected += changed
        others += (command.folder, command.then)
        others += (place for path in (*changed, *used) for place in _places(path))
        if "git" in facts.programs:
            for repository in filter(None, map(_repository, (command.folder, command.then, *used))):
                others.append(repository)
                expected.append(repository / ".git")
    previewed = []
    if preview:
        names = (name for c in preview.files for name in (c.path, c.moved_from) if name)
        previewed = [workspace.root / name for name in names]
        others += (*(folder for folder in preview.folders if not is_broad(folder)), *previewed)
    others = [] if confined else [_first_missing(p) for p in others if not workspace.holds(p)]
    return ScanScope(
        workspace.folders,
        tuple(dict.fromkeys(others)),
        tuple(path for path in expected if not is_broad(path)),
        tuple(previewed),
        complete=bool(preview and not preview.incomplete),
        predicted=bool(preview and preview.foreseen),
        at_risk=tuple(_at_risk(workspace.root, commands, preview)),
    )


def _at_risk(root: Path, commands: Sequence[Command], preview: Preview | None) -> Iterator[Path]:
    changes = preview.files if preview else ()
    yield from (
        root / c.path for c in changes if c.kind in ("deleted", "modified") and not c.folder
    )
    for facts in (c.explanation for c in commands if not preview or preview.may_be_more):
        deleted = (name for name in facts.deletes if name not in facts.moves)
        yield from (root / name.removesuffix("…") for name in deleted)
        yield from (root / name for name in facts.writes if not os.path.isdir(root / name))


def is_broad(folder: Path) -> bool:
    """Whether a folder holds everybody's work: a drive, the home, or that of temporary files."""
    shared = (Path.home(), Path(tempfile.gettempdir()))
    return folder == folder.parent or any(each.resolve().is_relative_to(folder) for each in shared)


def foreseen(scope: ScanScope) -> Callable[[str], bool]:
    """A test for the paths that were previewed, or are or lie in one that was named."""
    is_named, previewed = within(scope.named), set(map(str, scope.previewed))
    return lambda path: path in previewed or is_named(path)


def within(paths: Iterable[Path]) -> Callable[[str], bool]:
    """A test for what is or lies in one of these paths or patterns."""
    named = set(map(str, paths))
    patterns = [re.compile(translate(name)) for name in named if _WILDCARD.search(name)]

    def is_named(path: str) -> bool:
        if path in named or any(pattern.match(path) for pattern in patterns):
            return True
        return path != (folder := os.path.dirname(path)) and is_named(folder)

    return is_named


def _places(path: Path) -> list[Path]:
    """The path; for a pattern, the folder that it starts from and what it matches."""
    if os.path.lexists(path) or not _WILDCARD.search(str(path)):
        return [path]
    folder = Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
    matches = islice(iglob(str(path)), _MOST_MATCHES) if path.parent == folder else ()
    return [folder, *map(Path, matches)]


def _first_missing(path: Path) -> Path:
    """The topmost folder that would have to be made for a path, or else the path."""
    return [path, *takewhile(lambda folder: not os.path.lexists(folder), path.parents)][-1]


def _repository(path: Path) -> Path | None:
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)
