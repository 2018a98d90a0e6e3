"""A plan as its exact list of changes, and in a few words."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from desktop_agent.core.text import counted
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.bulk.disk import parents
from desktop_agent.workspace.bulk.plan import Operation, Plan

_MOST_LINES = 20
_PAST = {"move": "Moved", "rename": "Renamed", "copy": "Copied", "delete": "Deleted"}


def touched(operations: Sequence[Operation]) -> Iterator[tuple[Operation, str, str, bool]]:
    """Each operation with each source and target that it covers, and whether that is a folder."""
    own = {o.source for o in operations if o.verb != "copy"}
    for operation in operations:
        yield operation, operation.source, operation.target, operation.stamp.form == "folder"
        gone: set[str] = set()
        for path, stamp in operation.tree:
            source = os.path.join(operation.source, path)
            if operation.verb == "delete" and (source in own or os.path.dirname(source) in gone):
                gone.add(source)  # another operation takes it first
            else:
                target = operation.target and os.path.join(operation.target, path)
                yield operation, source, target, stamp.form == "folder"


def changes(plan: Plan, workspace: Workspace) -> tuple[Change, ...]:
    """The deletions come first, since a long list is cut short."""
    name = _namer(workspace)
    found = [
        Change("moved", name(target), name(source), folder)
        if operation.verb == "move"
        else Change("created" if target else "deleted", name(target or source), folder=folder)
        for operation, source, target, folder in touched(plan.operations)
    ]
    found += (Change("created", name(folder), folder=True) for folder in plan.new_folders)
    return tuple(sorted(found, key=lambda change: change.kind != "deleted"))


def title(operations: Sequence[Operation]) -> str:
    """Such as "Move 41 files into 5 folders"."""
    parts = []
    for verb in ("delete", "move", "rename", "copy"):
        if rows := [row for row in touched(operations) if _verb(row[0]) == verb]:
            places = {os.path.dirname(operation.target) for operation, *_ in rows}
            into = counted(len(places), "folder")
            into = os.path.basename(min(places)) or into if len(places) == 1 else into
            what = _counts(Counter(folder for *_, folder in rows))
            parts.append(f"{verb} {what}" + f" into {into}" * (verb in ("move", "copy")))
    text = ", ".join(parts)
    return text[:1].upper() + text[1:]


def summary(operations: Sequence[Operation], workspace: Workspace) -> list[str]:
    """What was done: a line for each verb and folder."""
    groups: dict[tuple[str, str], Counter[bool]] = {}
    for operation, _, _, folder in touched(operations):
        place = os.path.dirname(operation.target or operation.source)
        groups.setdefault((_verb(operation), place), Counter())[folder] += 1
    ordered = sorted(groups, key=lambda group: (group[0] != "delete", group))
    lines = [
        f"{_PAST[verb]} {_counts(groups[verb, place])} "
        f"{'into' if verb in ('move', 'copy') else 'in'} {_short(Path(place), workspace)}"
        for verb, place in ordered[:_MOST_LINES]
    ]
    more = len(groups) - _MOST_LINES
    return lines + [f"and more in {counted(more, 'other folder')}"] * (more > 0)


def remarks(plan: Plan) -> list[str]:
    """What it leaves alone, and what else is worth knowing."""
    left = ", ".join(counted(number, what) for what, number in sorted(plan.left_alone.items()))
    return [f"Left alone: {left}."] * bool(left) + plan.notes[:_MOST_LINES]


def written(plan: Plan, most: int = 200) -> tuple[Path, ...]:
    """The paths that it changes; or, of more than `most`, the topmost folders that hold them."""
    paths = {o.target for o in plan.operations if o.target}
    paths |= {o.source for o in plan.operations if o.verb != "copy"}
    while len(paths) > most:
        folders = set(map(os.path.dirname, paths))
        paths = {folder for folder in folders if folders.isdisjoint(parents(folder))}
    return tuple(map(Path, sorted(paths)))


def _verb(operation: Operation) -> str:
    in_place = os.path.dirname(operation.source) == os.path.dirname(operation.target)
    return "rename" if operation.verb == "move" and in_place else operation.verb


def _counts(folders: Counter[bool]) -> str:
    nouns = {False: "file", True: "folder"}
    return " and ".join(counted(folders[key], noun) for key, noun in nouns.items() if folders[key])


def _short(folder: Path, workspace: Workspace) -> str:
    if folder == workspace.root:
        return "the workspace"
    if folder.is_relative_to(Path.home()) and not folder.is_relative_to(workspace.root):
        return Path("~", folder.relative_to(Path.home())).as_posix()
    return workspace.name(folder)


def _namer(workspace: Workspace) -> Callable[[str], str]:
    """`Workspace.name`, quick for many files in few folders."""

    @cache
    def start(folder: str) -> str:
        name = workspace.name(Path(folder))
        return "" if name == "." else f"{name.rstrip('/')}/"

    return lambda path: start(os.path.dirname(path)) + os.path.basename(path)
