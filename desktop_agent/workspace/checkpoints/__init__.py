"""Checkpoints of a workspace, and Undo. The store's modules load in a thread, on first use."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.workspace.checkpoints.results import Checkpoint, Last, Undone

if TYPE_CHECKING:
    from desktop_agent.workspace.checkpoints.store import Store

__all__ = ["Checkpoint", "Checkpoints", "Last", "Undone"]

T = TypeVar("T")
log = logging.getLogger(__name__)


class Checkpoints:
    """`folder` lies directly in the app's home, which no checkpoint includes.

    `budget` is the bytes to copy of each workspace folder, and `limit` the size to prune to.
    Changes are uncertain if `busy` says that the workspace has background jobs as an action
    starts, or if the action takes more than `long` seconds.
    """

    def __init__(
        self,
        folder: Path,
        *,
        budget: int = 1_000_000_000,
        limit: int = 4_000_000_000,
        busy: Callable[[Workspace], bool] = lambda _: False,
        long: float = 5,
    ) -> None:
        self._settings = (folder, budget, limit)
        self._busy = busy
        self._long = long

    @asynccontextmanager
    async def around(
        self, workspace: Workspace, label: str, *, run: str, only: tuple[Path, ...] = ()
    ) -> AsyncIterator[Checkpoint]:
        """Take a turn as the workspace's writer, and record what changes meanwhile."""
        checkpoint, stop = Checkpoint(), threading.Event()
        async with self._turn((*workspace.folders, *only)):
            busy, began = self._busy(workspace), None
            try:
                await _finish(
                    lambda: self._store.open(checkpoint, workspace, label, run, only, stop), stop
                )
                began = time.monotonic()
                yield checkpoint
            finally:
                if checkpoint.id:
                    long = began is not None and time.monotonic() - began > self._long
                    uncertain = not only and (busy or long)
                    try:
                        await _finish(lambda: self._store.close(checkpoint, uncertain=uncertain))
                    except Problem as problem:
                        # The action has happened, and must not be told as failed. Its checkpoint
                        # stays open, as after a crash, so Undo works once the disk has room.
                        log.warning("%s", problem)
                        checkpoint.changes = checkpoint.changes or _unknown(workspace, only)

    async def recover(self, workspace: Workspace) -> None:
        """Clear up after a crash now, which would otherwise wait for the next action."""
        if await _finish(lambda: self._store.crashed()):  # noqa: PLW0108 (imports in the thread)
            turn = self._store.turn(workspace.folders)
            try:
                if await _finish(lambda: self._store.take(turn)):  # or else its writer does
                    await _finish(lambda: self._store.recover(workspace))
            finally:
                turn.end()

    async def gaps(self, workspace: Workspace) -> tuple[str, ...]:
        """Sentences on what Undo cannot cover. Does the next checkpoint's copying; cancellable."""
        stop = threading.Event()
        try:
            async with self._turn(workspace.folders):
                return await _finish(lambda: self._store.gaps(workspace, stop), stop)
        except Problem as problem:
            return (str(problem),)

    async def undo(
        self, checkpoint_ids: Sequence[str], *, force: bool = False, skip: bool = False
    ) -> Undone:
        """Take back checkpoints, newest first.

        If there are conflicts, nothing changes, unless `skip` leaves those paths as they are or
        `force` reverts them too. The result lists the paths that were not put back.
        """
        if not checkpoint_ids:
            return Undone()
        workspace = await _finish(lambda: self._store.workspace(checkpoint_ids))
        async with self._turn(workspace.folders):
            return await _finish(
                lambda: self._store.undo(workspace, checkpoint_ids, force=force, skip=skip)
            )

    async def last(self, workspace: Workspace) -> Last | None:
        """The newest change in the workspace that is not yet undone."""
        async with self._turn(workspace.folders):
            return await _finish(lambda: self._store.last(workspace))

    @cached_property
    def _store(self) -> "Store":
        from desktop_agent.workspace.checkpoints.store import Store

        return Store(*self._settings)

    @asynccontextmanager
    async def _turn(self, folders: Sequence[Path]) -> AsyncIterator[None]:
        turn = await _finish(lambda: self._store.turn(folders))
        try:
            while not await _finish(lambda: self._store.take(turn)):  # noqa: ASYNC110
                await asyncio.sleep(0.05)  # another process cannot wake us
            yield
        finally:
            turn.end()


def _unknown(workspace: Workspace, only: tuple[Path, ...]) -> tuple[Change, ...]:
    return tuple(
        Change("modified", workspace.name(path), folder=not only, uncertain=True)
        for path in only or workspace.folders
    )


async def _finish(work: Callable[[], T], stop: threading.Event | None = None) -> T:
    """Run in a thread. Cancelling sets `stop` and still waits, so no work outlasts its turn."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        if stop:
            stop.set()
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()  # the cancellation is what the caller hears of
        raise
