"""A list of changes as lines of plain text."""

from collections.abc import Sequence

from desktop_agent.app import document_wording
from desktop_agent.core.text import counted, visible
from desktop_agent.core.workspace import Change

LISTED_CHANGES = 40


def changes(changes: Sequence[Change], total: int = 0, *, diffs: bool = False) -> list[str]:
    lines = []
    for change in changes[:LISTED_CHANGES]:
        source = f"{change.moved_from} -> " if change.moved_from else ""
        notes = " (edited)" * change.edited + " (permissions)" * change.mode_only
        notes += " (undone)" * change.undone + " (predicted)" * change.predicted
        notes += " (may be someone else's)" * change.uncertain
        name = f"{source}{change.path}{'/' * change.folder}"
        if change.group:
            where = f"{name}, " if change.path else ""
            lines.append(f"{change.label} ({where}{counted(change.count, 'change')}){notes}")
        else:
            lines.append(f"{change.kind:8} {name}{notes}")
        lines += (f"    {line}" for line in document_wording.lines(change))
        if diffs and change.diff:
            lines.append(change.diff.rstrip("\n"))
    if (more := max(total, len(changes)) - LISTED_CHANGES) > 0:
        lines.append(f"and {counted(more, 'more change')}")
    return [visible(line) for line in lines]
