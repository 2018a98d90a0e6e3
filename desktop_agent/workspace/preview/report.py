"""Turns a finished trial into the preview that people read."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from desktop_agent.core.workspace import Change, Explanation, Preview, Workspace
from desktop_agent.system.platform.sandbox import outermost
from desktop_agent.workspace.comparison import Comparison
from desktop_agent.workspace.preview.basis import status
from desktop_agent.workspace.preview.differences import differences, read, same
from desktop_agent.workspace.preview.moves import join_moves
from desktop_agent.workspace.preview.stage import Gap
from desktop_agent.workspace.preview.trial import TrialResult

_MOST_LISTED = 400_000  # one rename can move any number of files; each counts twice
_NO_NETWORK = "The preview has no network, so the real run may change more."
_FAILED = "failed in the preview"
_REFUSED = re.compile(
    r"Operation not permitted|Device or resource busy|File too large|Interrupted system call"
)
_EXHAUSTED = re.compile(
    r"cannot allocate|MemoryError|out of memory|memory exhausted|fork: ", re.IGNORECASE
)


def report(
    result: TrialResult, workspace: Workspace, explanations: Sequence[Explanation]
) -> Preview:
    """Describe the changes, and say why the real run may go otherwise, if it may."""
    seen = result.seen
    pairs = list(islice(differences(seen.mirror), _MOST_LISTED + 1))
    comparison = Comparison(workspace, same, read)
    files = comparison.files(lambda: pairs)
    rows = join_moves(comparison.rows(files, documents=True), pairs, workspace)
    if result.prefix:
        rows = tuple(replace(row, diff=row.diff.replace(result.prefix, "")) for row in rows)
    why = (
        _foreseen(explanations)
        or result.stopped
        or _gap(seen.gap, workspace)
        or _shows_the_copy(rows, result.prefix)
        or _failure(result)
        or _shared(files, workspace)
        or "The plan changes more files than a preview lists." * (len(pairs) > _MOST_LISTED)
    )
    beyond = (*seen.beyond, *["uses the network"] * seen.lacked_network)
    folders = _folders(files, workspace)
    read_elsewhere = _read_elsewhere(seen.mirror.read_files(), files, workspace)
    failed = _FAILED in why
    return Preview(rows, why, folders, tuple(files), seen.programs, beyond, read_elsewhere, failed)


def _read_elsewhere(
    paths: Sequence[str], changes: Sequence[Change], workspace: Workspace
) -> tuple[str, ...]:
    """Those outside the workspace that the list of changes does not show. git's own are no news."""
    shown = {name for change in changes for name in (change.path, change.moved_from)}
    inside = tuple(f"{folder}/" for folder in workspace.folders)
    others = (path for path in paths if not path.startswith(inside) and "/.git/" not in path)
    return tuple(sorted(set(others) - shown))


def _foreseen(explanations: Sequence[Explanation]) -> str:
    """What the explanations show that the trial lacked, even if no command complained."""
    if any(explanation.network for explanation in explanations):
        return _NO_NETWORK
    if any(explanation.privilege for explanation in explanations):
        return "The preview has no privileges, so the real run may change more."
    return ""


def _gap(gap: Gap | None, workspace: Workspace) -> str:
    if gap and gap.cause != "real":  # which is about the path as it was written
        gap = Gap(gap.cause, workspace.name(Path(gap.subject)))
    return gap.sentence if gap else ""


def _shows_the_copy(rows: Sequence[Change], prefix: str) -> str:
    """A warning of names or text that were made from the path of the copy."""
    mark = next((part for part in prefix.split("/") if part.startswith("desktop-agent-")), "")
    shown = mark and any(mark in row.path or mark in row.diff for row in rows)
    return "The preview ran in a copy, whose own path is in the result." if shown else ""


def _failure(result: TrialResult) -> str:
    if result.seen.lacked_network:
        return _NO_NETWORK
    if _EXHAUSTED.search(result.output):
        return "The preview reached its limit of memory or processes."
    if result.code != 0:
        which = f"Step {result.passed + 1}" if result.steps > 1 else "The command"
        last = result.output.strip().rpartition("\n")[2][:200].rstrip(".")
        return f"{which} {_FAILED} ({last or f'exit code {result.code}'})."
    if result.left_running:
        return "The preview ended while something was still running in the background."
    if _REFUSED.search(result.output):
        return "The preview was refused something that the real run may do."
    return ""


def _shared(changes: Sequence[Change], workspace: Workspace) -> str:
    """A warning of hard links, which the mirror separates but a real write changes together."""
    for change in changes:
        if change.kind == "modified" and not change.folder:
            found = status(os.path.join(workspace.root, change.path))
            if found and found.st_nlink > 1:
                return f"{change.path} has hard links, which the real run may change too."
    return ""


def _folders(changes: Sequence[Change], workspace: Workspace) -> tuple[Path, ...]:
    """The outermost folders that hold a change beyond the workspace, whose names are absolute."""
    names = (name for change in changes for name in (change.path, change.moved_from))
    parents = map(Path, {os.path.dirname(name) for name in names if os.path.isabs(name)})
    return outermost(folder for folder in parents if not workspace.holds(folder))
