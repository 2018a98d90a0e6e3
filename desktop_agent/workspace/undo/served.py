"""Records a process that serves many calls: a plugin's, or a local MCP server's."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import platformdirs

from desktop_agent.core.journal import Journal
from desktop_agent.core.undo import ChangeRecord, Recording, ScanScope
from desktop_agent.system.platform import host

log = logging.getLogger(__name__)

RESTARTS = (
    "It started a program that must gain rights, which it could not. From the next call on it can."
)


class ServedCalls:
    """The journal of one process after another, and the recording of their calls.

    A journal cannot tell two calls apart, so they take a `turn`. Between calls, writes just pass.
    `stop` ends the process, within `exiting`; Undo has that done if it holds a file of the step.
    """

    def __init__(self, changes: ChangeRecord, stop: Callable[[], Awaitable[None]]) -> None:
        self.turn = asyncio.Lock()
        self._changes = changes
        self._stop = stop
        self.journal: Journal | None = None
        self._privileged = False  # it needs what a journal forbids
        self._recording: Recording | None = None  # of the call under way
        self._unfinished: Recording | None = None  # the last to change a file that is still open

    @property
    def hindered(self) -> bool:
        """Whether the journal has kept the process from gaining rights. The next will have none."""
        return bool(self.journal and self.journal.wanted_privilege)

    async def wrap(self, argv: list[str], writable: Sequence[Path] | None = None) -> list[str]:
        """The command line of the next process. If it is confined, give what it can change."""
        self.ended()
        self._privileged |= await asyncio.to_thread(host.gains_privilege, argv[0])
        if not await self._has_journal():
            return argv
        self.journal = host.journal(writable)
        await self._watch()
        return self.journal.wrap(argv)

    @asynccontextmanager
    async def call(
        self, recording: Recording | None, *, scan: bool = True
    ) -> AsyncIterator[tuple[Path, ...]]:
        """Record one call, on its turn. Gives the files that a scan could not copy."""
        if not recording:
            yield ()
            return
        self._recording, uncopied = recording, tuple[Path, ...]()
        try:
            if await self._has_journal():
                await self._watch()
            elif scan:
                folders = tuple(map(Path, recording.origin.folders))
                uncopied = await recording.scan(ScanScope(folders))
            yield uncopied
        finally:
            self._recording = None
            try:
                await recording.close()  # now, since the next call will want the journal
            except OSError as error:
                log.warning("A step could not be closed: %s", error)
            if recording.paths and not recording.paths.isdisjoint(await self._open_files()):
                self._unfinished = recording
                self._changes.holders.add(self)

    @asynccontextmanager
    async def exiting(self) -> AsyncIterator[None]:
        """End the process in here, which closes its journal.

        What it still writes to its open files finishes a step, as when a database folds its log
        in. Unrecorded, that would look to Undo like someone else's change.
        """
        step, journal = self._unfinished, self.journal
        try:
            if step and journal and not self._recording:
                held, own = await self._open_files(), _own_state(step.origin.folders)
                origin = replace(step.origin, label=f"On exit: {step.origin.label}")
                async with self._changes.record(origin, finishes=step.id) as recording:
                    await recording.watch(journal, lambda path: path in held and not own(path))
                    yield
            else:
                yield
        finally:
            self.ended()

    def ended(self) -> None:
        """The process is gone."""
        self._privileged |= self.hindered
        if self.journal:
            self.journal.close()
        self.journal = self._unfinished = None
        self._changes.holders.discard(self)

    async def let_go(self, paths: frozenset[str]) -> None:
        """A `FileHolder`. A call under way is not cut off: its open files are conflicts."""
        if not self._recording:
            async with self.turn:
                inside = tuple(os.path.join(path, "") for path in paths)
                if any(f"{file}{os.sep}".startswith(inside) for file in await self._open_files()):
                    await self._stop()

    async def _has_journal(self) -> bool:
        obstacle = await asyncio.to_thread(host.why_no_journal)
        return not (obstacle or self._privileged or self.hindered)

    async def _watch(self) -> None:
        if self._recording and self.journal:
            own = _own_state(self._recording.origin.folders)
            await self._recording.watch(self.journal, lambda path: not own(path))

    async def _open_files(self) -> set[str]:
        """Only while nothing is being recorded."""
        found = set[str]()
        if self.journal:
            await asyncio.to_thread(self.journal.replace_observer, None, found.update)
        return found


def _own_state(workspace: Sequence[str]) -> Callable[[str], bool]:
    """A test for the files that by convention are a program's bookkeeping, and nobody's work."""
    state = os.path.join(os.path.realpath(platformdirs.user_state_dir()), "")
    inside = tuple(os.path.join(folder, "") for folder in workspace)

    def is_own(path: str) -> bool:
        # SQLite's shared memory changes with every read, and is rebuilt when a database is opened.
        if path.endswith("-shm") and os.path.isfile(path.removesuffix("-shm")):
            return True
        return f"{path}{os.sep}".startswith(state) and not path.startswith(inside)

    return is_own
