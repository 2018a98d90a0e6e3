"""Undo and Redo, for every front end: of steps, of requests, and of the last change."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import Conflicts, RequestCard, Step, Undone
from desktop_agent.core.workspace import Change
from desktop_agent.workspace.undo.service import Changes

# Whose last change is meant: a workspace's, or that of the conversation with this id.
Scope = Path | str

Compare = Callable[[Sequence[Change]], Awaitable[tuple[Change, ...]]]


class Undo:
    """The one Undo. The record of changes alone knows what is undone; cards follow it.

    An operation names its direction, so asking twice does no harm. `refresh` has the open
    conversations read the record again.
    """

    def __init__(
        self, changes: Changes, refresh: Callable[[], Awaitable[None]], compare: Compare
    ) -> None:
        self._compare = compare
        self._changes = changes
        self._refresh = refresh
        self._reverting = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._reverting.locked()

    async def wait(self) -> None:
        """Wait for an Undo that is under way, which can take long."""
        async with self._reverting:
            pass

    async def revert(
        self,
        steps: Sequence[str],
        conflicts: Conflicts = "ask",
        *,
        redo: bool = False,
        paths: Collection[Path] = (),
    ) -> Undone:
        """Undo these steps, or redo them; with `paths`, only those files and folders."""
        async with self._reverting:
            await self._changes.catch_up()
            try:
                chosen = list(map(str, paths))
                return await self._changes.revert(steps, conflicts, redo=redo, paths=chosen)
            finally:
                await self._refresh()

    async def revert_request(
        self,
        request: str,
        conflicts: Conflicts = "ask",
        *,
        redo: bool = False,
        paths: Collection[Path] = (),
    ) -> Undone:
        """Undo or redo all the steps of a request, with what its jobs have done up to now."""
        await self._changes.catch_up()
        if not (steps := await self._changes.steps_of(request)):
            raise Problem("That change can no longer be undone: it is no longer kept.")
        undone = await self.revert([step.id for step in steps], conflicts, redo=redo, paths=paths)
        return replace(undone, title=steps[0].origin.title)

    async def undo_last(
        self, scope: Scope, conflicts: Conflicts = "ask", *, whole_request: bool = False
    ) -> Undone:
        """Take back the last change, or the last request that made any.

        With "skip", one of which only conflicts are left is passed over.
        """
        passed: list[str] = []
        while steps := await self.last(scope, whole_request=whole_request, passed=passed):
            undone = await self.revert([step.id for step in steps], conflicts)
            was_tried = any(step.state != "done" for step in steps)
            if undone.changes or not (conflicts == "skip" and was_tried):
                return replace(undone, title=_title(steps, whole_request))
            passed += (step.id for step in steps)
        raise Problem(f"There is nothing to undo{_where(scope)}.")

    async def redo_last(self, scope: Scope, conflicts: Conflicts = "ask") -> Undone:
        """Reverse the last Undo. "skip" passes over as for `undo_last`."""
        passed: list[str] = []
        while steps := await self.last_undone(scope, passed):
            undone = await self.revert([step.id for step in steps], conflicts, redo=True)
            was_tried = any(step.state != "undone" for step in steps)
            if undone.changes or not (conflicts == "skip" and was_tried):
                return replace(undone, title=_title(steps, whole_request=False))
            passed += (step.id for step in steps)
        raise Problem(f"There is nothing to redo{_where(scope)}.")

    async def last_undone(self, scope: Scope, passed: Collection[str] = ()) -> list[Step]:
        """The steps that `redo_last` would bring back, oldest first."""
        await self._changes.catch_up()
        if not self._changes.exists():
            return []
        return await self._changes.last_undo(lambda s: s.id not in passed and _belongs(s, scope))

    async def rehearse(self, steps: Sequence[str], *, redo: bool = False) -> Undone:
        """What `revert` would put back and what it would have to skip. Nothing is changed."""
        return await self._changes.rehearse(steps, redo=redo)

    async def last(
        self, scope: Scope, *, whole_request: bool = False, passed: Collection[str] = ()
    ) -> list[Step]:
        """The steps that `undo_last` would take back, oldest first."""
        await self._changes.catch_up()
        if not self._changes.exists():
            return []
        if isinstance(scope, Path):
            last = await self._changes.last_change(scope, passed)
        else:
            last = await self._changes.last_change_in(scope, passed)
        if not last:
            return []
        steps = await self._changes.steps_of(last.origin.request)
        return [step for step in steps if whole_request or _group(step) == _group(last)]

    async def requests(self, most: int = 200) -> list[RequestCard]:
        """The latest requests of all conversations that changed files, oldest first."""
        return await self._changes.requests(most=most)

    async def changes(self, steps: Sequence[str]) -> tuple[Change, ...]:
        """All the net changes of these steps, with diffs, and documents compared."""
        return await self._compare(await self._changes.changes(steps, documents=True))

    async def has_changes(self, conversation: str) -> bool:
        """Whether anything is kept for this conversation, which deleting it would drop."""
        return bool(await self._changes.requests(conversation, most=1))

    async def size(self) -> int:
        """The bytes that are kept for Undo."""
        return await self._changes.size()

    async def clear(self) -> None:
        """Drop all that is kept. Nothing done so far can then be undone or redone."""
        await self._changes.forget()
        await self._refresh()


def _group(step: Step) -> str:
    return step.origin.group or step.id


def _title(steps: Sequence[Step], whole_request: bool) -> str:
    one_action = len({step.id for step in steps if step.changed and not step.job}) <= 1
    return steps[0].origin.label if one_action and not whole_request else steps[0].origin.title


def _belongs(step: Step, scope: Scope) -> bool:
    if isinstance(scope, str):
        return step.origin.conversation == scope
    folders = map(Path, step.origin.folders)
    return any(own.is_relative_to(scope) or scope.is_relative_to(own) for own in folders)


def _where(scope: Scope) -> str:
    return f" in {scope}" if isinstance(scope, Path) else ""
