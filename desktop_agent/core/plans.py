"""Prepares the edits and commands of a reply as one plan, whose later steps see the earlier."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from desktop_agent.core.actions import Action
from desktop_agent.core.messages import Message
from desktop_agent.core.operations import changed_paths
from desktop_agent.core.workspace import Workspace

# Describes a call as the step after these. It raises if the call cannot be made.
Prepare = Callable[[Message, Sequence[Action]], Awaitable[Action]]

_MAKE_ONLY_FOLDERS = frozenset(("cd", "mkdir"))
_PATTERN = re.compile(r"[*?[]")


async def extend_plan(
    first: Action, later: Sequence[Message], prepare: Prepare, workspace: Workspace
) -> list[Action]:
    """The first step, and as many of the later calls as can be shown truly before it has run.

    The plan ends before a call that does not fit yet, or that rests on what a command will leave.
    That call is prepared again when its turn has come.
    """
    plan = [first]
    for message in later:
        action = await _fitting(prepare, message, plan)
        if not action or _must_wait(action, plan, workspace):
            break
        if not action.command and _overlap(_paths(action), {p for a in plan for p in _written(a)}):
            action = replace(action, restate=partial(_fitting, prepare, message))
        plan.append(action)
    return plan


async def _fitting(prepare: Prepare, message: Message, earlier: Sequence[Action]) -> Action | None:
    try:
        action = await prepare(message, earlier)
    except Exception:  # it is reported if it happens again in the call's own turn
        return None
    return action if action.is_step else None


def _must_wait(action: Action, earlier: Sequence[Action], workspace: Workspace) -> bool:
    """Whether an earlier step changes its files in a way that its description cannot foresee."""
    if action.command:
        return False
    paths, unforeseen = _paths(action), set[Path]()
    for step in earlier:
        if not step.command:
            unforeseen |= set() if step.operations and action.operations else _written(step)
            continue
        facts = step.command.explanation
        if facts.read_only or (facts.programs and _MAKE_ONLY_FOLDERS.issuperset(facts.programs)):
            continue
        if action.reads:  # a rule would miss the files that the command brings
            return True
        unforeseen |= {workspace.root / name for name in (*facts.writes, *facts.deletes)}
    patterns = [str(path) for path in unforeseen if _PATTERN.search(str(path))]
    matched = any(fnmatchcase(str(path), pattern) for pattern in patterns for path in paths)
    return matched or _overlap(paths, unforeseen - {workspace.root})


def _written(action: Action) -> set[Path]:
    return {p for each in action.operations for p in changed_paths(each)} or set(action.writes)


def _paths(action: Action) -> set[Path]:
    sources = (getattr(each, "source", each.path) for each in action.operations)
    return {*_written(action), *sources, *action.reads}


def _overlap(some: Collection[Path], others: Collection[Path]) -> bool:
    """Whether a path of either is, or lies in, a path of the other."""

    def inside(inner: Collection[Path], outer: Collection[Path]) -> bool:
        folders = {path.parent for path in inner}
        above = {each for folder in folders for each in (folder, *folder.parents)}
        return not above.union(inner).isdisjoint(outer)

    return bool(some and others) and (inside(some, others) or inside(others, some))
