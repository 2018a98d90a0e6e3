"""The changes that file tools declare, as one list. It needs no trial, so all systems have it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from desktop_agent.core.workspace import Change, Preview


def net_changes(steps: Iterable[Sequence[Change]]) -> tuple[Change, ...]:
    """What these steps change in all, each after the one before. A step's changes come at once."""
    present: dict[str, Change] = {}  # by where each file then is
    gone: dict[str, Change] = {}
    for step in steps:
        earlier = [present.pop(change.moved_from or change.path, None) for change in step]
        for first, then in zip(earlier, step, strict=True):
            before = gone.pop(then.path, None) if then.kind == "created" else first
            if change := _followed(before, then) if before else then:
                (gone if change.kind == "deleted" else present)[change.path] = change
    return (*gone.values(), *present.values())


def with_declared(tried: Preview, declared: Sequence[Change]) -> Preview:
    """A trial's preview, with the declared changes to the files that it did not get to."""
    reached = {name for c in tried.files for name in (c.path, c.moved_from) if name}
    more = tuple(c for c in declared if reached.isdisjoint((c.path, c.moved_from)))
    return replace(tried, changes=(*tried.changes, *more), files=(*tried.files, *more))


def _followed(first: Change, then: Change) -> Change | None:
    """Two changes to one file as one; None if they leave it as it was."""
    origin = first.moved_from or first.path
    if then.kind == "deleted":
        return None if first.kind == "created" else replace(then, path=origin)
    versions = first.versions or then.versions
    if first.versions and then.versions:
        versions = replace(then.versions, before=first.versions.before)
    both = replace(then, moved_from="", diff=first.diff + then.diff, versions=versions)
    if first.kind == "created":
        return replace(both, kind="created")
    edited = first.edited or {first.kind, then.kind} != {"moved"}
    if origin != then.path:
        return replace(both, kind="moved", moved_from=origin, edited=edited)
    return replace(both, kind="modified") if edited else None
