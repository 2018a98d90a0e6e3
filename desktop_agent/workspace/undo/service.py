"""The record of changes as the app uses it. Its other modules load in a thread, on first use."""

import asyncio
import json
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import (
    FINISH,
    AdoptSteps,
    AskToGoOn,
    Conflicts,
    FileHolder,
    Origin,
    RequestCard,
    ScanScope,
    Step,
    Undone,
)
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.threads import to_the_end

if TYPE_CHECKING:
    from desktop_agent.workspace.undo.jobs import JobRecording
    from desktop_agent.workspace.undo.recording import StepRecording
    from desktop_agent.workspace.undo.store import Store

T = TypeVar("T")
log = logging.getLogger(__name__)

LIMIT = 4_000_000_000  # bytes, beyond which changes of over a week ago are dropped
WAIT_FOR_JOBS = 2.0  # seconds that another process gets to close the stretches of its jobs


class Changes:
    """A `ChangeRecord`, with Undo. `folder` lies directly in the app's home, which is not recorded.

    `changed` is called with a conversation's id when a background job has added to its steps.
    """

    def __init__(
        self,
        folder: Path,
        changed: Callable[[str], None] = lambda _: None,
        limit: int = LIMIT,
        adopt: AdoptSteps | None = None,
    ) -> None:
        self.holders: set[FileHolder] = set()
        self._adopt = adopt
        self._loaded = False
        self._old: Path | None = folder.with_name("checkpoints")  # until it is known to be gone
        self._folder = folder
        self._changed = changed
        self._limit = limit
        self._jobs: dict[JobRecording, asyncio.Task[None]] = {}
        self._rewritten: set[int] = set()
        self._upkeep: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def record(
        self, origin: Origin, ask: AskToGoOn | None = None, *, finishes: str = ""
    ) -> AsyncIterator["StepRecording"]:
        await self._load()
        for job in () if finishes else list(self._jobs):
            own = job.current.origin
            if own.conversation == origin.conversation and own.request != origin.request:
                await job.end_stretch(origin)
        await self._catch_up_scans()
        recording = self._recording(origin, ask, id=finishes and f"{finishes}{FINISH}")
        try:
            yield recording
        finally:
            try:
                await (self._follow(recording) if recording.job_ended else recording.close())
            except OSError as error:
                # The action has happened, and must not be told as failed. Its step stays open, as
                # after a crash, and is finished once the disk has room.
                log.warning("A step could not be closed: %s", error)
                recording.left_open = True
            wrote = recording.log.started or recording.running_scan
            if wrote and not (self._upkeep and not self._upkeep.done()):
                self._upkeep = asyncio.create_task(self._keep_up())

    async def prepare_scan(self, scope: ScanScope, conversation: str = "") -> tuple[str, ...]:
        """Do a scan's copying ahead. Returns sentences on what it cannot cover. Cancellable."""
        await self._load()
        from desktop_agent.workspace.undo import scanning

        try:
            await self._catch_up_scans()
            scan = await scanning.start(self._store, scope, conversation)
            await to_the_end(scan.turn.end)
        except OSError as error:
            return (f"Undo could not keep the files: {error.strerror}.",)
        return scan.coverage.sentences(Workspace(scope.folders))

    async def revert(
        self,
        steps: Sequence[str],
        conflicts: Conflicts = "ask",
        *,
        redo: bool = False,
        paths: Collection[str] = (),
    ) -> Undone:
        """Undo these steps, or redo them. What is so already is passed over.

        With `paths`, which are real ones, only those files and folders are put back.
        """
        if self.holders:
            changed = await self._call(lambda store: store.paths(steps))
            await asyncio.gather(*(holder.let_go(changed) for holder in list(self.holders)))
        return await self._call(lambda s: s.revert(steps, conflicts, redo=redo, paths=paths))

    async def catch_up(self) -> None:
        """Bring into the record what jobs have done so far, and what a crash left open."""
        for job in list(self._jobs):
            if job.current.log.rows or job.current.running_scan:
                await job.end_stretch()
        if self.exists():
            own = {job.current.id for job in self._jobs}
            await self._call(lambda store: _catch_up(store, own))

    async def requests(
        self, conversation: str | None = None, most: int = -1, only: Collection[str] = ()
    ) -> list[RequestCard]:
        """The requests that changed files, oldest first: of one conversation, or of all.

        With `only`, just the requests that have these ids.
        """

        def read(store: "Store") -> list[RequestCard]:
            store.recover()
            steps: dict[str, list[Step]] = {}
            wanted = ("NOT open AND conversation = ?", conversation)
            if only:
                among = "request IN (SELECT value FROM json_each(?))"
                wanted = (f"NOT +open AND {among}", json.dumps(list(only)))
            everything = conversation is None and not only
            for step in store.index.steps(*("NOT open",) if everything else wanted):
                steps.setdefault(step.origin.request, []).insert(0, step)
            changing = [own for own in steps.values() if any(s.changed or s.gaps for s in own)]
            return [
                RequestCard(first.request, first.title, tuple(own), *store.summary(first.request))
                for own in (changing if most < 0 else changing[:most])[::-1]
                if (first := own[0].origin)
            ]

        return await self._call(read) if self.exists() else []

    async def revised(self, conversation: str, since: int) -> tuple[int, dict[str, Step | None]]:
        """A conversation's steps that were closed, flipped or removed (None) after `since`.

        The number is the `since` for next time; 0 gives all of them.
        """

        def read(store: "Store") -> tuple[int, dict[str, Step | None]]:
            store.recover()
            query = "SELECT step, number FROM revisions WHERE conversation = ? AND number > ?"
            numbers = dict(store.index.run(query, conversation, since))
            found = {step.id: step for step in store.find(list(numbers))}
            return max(numbers.values(), default=since), dict.fromkeys(numbers) | found

        return await self._call(read) if self.exists() else (since, {})

    async def rehearse(self, steps: Sequence[str], *, redo: bool = False) -> Undone:
        """What `revert` would do if it skipped the conflicts. Nothing is changed."""
        return await self._call(lambda store: store.revert(steps, "skip", redo=redo, dry=True))

    async def steps(self, ids: Sequence[str]) -> list[Step]:
        """Those of the steps that are still kept, oldest first."""
        return await self._call(lambda store: store.find(ids)) if ids and self.exists() else []

    async def steps_of(self, request: str) -> list[Step]:
        return await self._call(lambda s: s.index.steps("NOT open AND request = ?", request)[::-1])

    async def changes(self, steps: Sequence[str], *, documents: bool = False) -> tuple[Change, ...]:
        """All the net changes of these steps, with diffs; with `documents`, their versions."""
        return await self._call(lambda store: store.changes(steps, documents=documents))

    async def paths_made(self, conversation: str) -> set[str]:
        """The real paths to which a conversation's steps have written or moved something."""
        return await self._call(lambda s: s.paths_made(conversation)) if self.exists() else set()

    async def last_change(self, folder: Path, passed: Collection[str] = ()) -> Step | None:
        """The newest step made from this workspace that is not wholly undone, nor `passed`."""
        return await self._call(lambda store: store.last_change(folder, passed))

    async def last_change_in(self, conversation: str, passed: Collection[str] = ()) -> Step | None:
        """The same for the steps of one conversation."""
        return await self._call(lambda store: store.last_change_in(conversation, passed))

    async def last_undo(self, belongs: Callable[[Step], bool]) -> list[Step]:
        """The steps of the latest Undo that took back one for which `belongs` holds."""
        return await self._call(lambda store: store.last_undo(belongs))

    async def size(self) -> int:
        """The bytes that are kept."""
        return await self._call(lambda store: store.size()) if self.exists() else 0

    async def forget(self, conversation: str | None = None) -> None:
        """Drop what is kept for a conversation, or for all. It can then no longer be undone."""
        if self.exists():
            condition = () if conversation is None else ("conversation = ?", conversation)
            await self._call(lambda store: store.forget(*condition))
            await self._call(lambda store: store.scanner.forget(conversation))

    def exists(self) -> bool:
        return self._folder.is_dir() or bool(self._old and self._old.is_dir())

    async def migrate(self) -> None:
        """Convert any checkpoints of format 1. That changes cards, so do it before reading any."""
        if (old := self._old) and old.is_dir():
            await asyncio.to_thread(import_module, f"{__package__}.migration.convert")
            from desktop_agent.workspace.undo.migration.convert import convert

            try:
                await convert(old, self._store, self._adopt)
            except OSError as error:
                cause = error.strerror
                raise Problem(f"The earlier checkpoints cannot be converted: {cause}.") from error
        self._old = None

    def last_written(self) -> int:
        """A number that changes whenever any process changes the record."""
        with suppress(OSError):
            return os.stat(self._folder / "index.sqlite-wal").st_mtime_ns
        return 0

    async def warm(self) -> None:
        """Do ahead what would slow the first step down."""
        await self._load()
        if self.exists():
            await self._call(lambda store: store.recover())

    async def close(self) -> None:
        """Call once the jobs have been ended."""
        await asyncio.gather(*self._jobs.values(), *filter(None, [self._upkeep]))
        if "_store" in vars(self):
            await asyncio.to_thread(self._store.index.close)

    @cached_property
    def _store(self) -> "Store":
        from desktop_agent.workspace.undo.store import Store

        return Store(self._folder, self._limit)

    async def _load(self) -> None:
        if not self._loaded:
            await asyncio.to_thread(import_module, f"{__package__}.jobs")
            await self.migrate()
            _, self._loaded = self._store, True

    async def _call(self, work: Callable[["Store"], T]) -> T:
        await self._load()
        try:
            return await to_the_end(work, self._store)
        except OSError as error:
            raise Problem(f"The record of changes cannot be used: {error.strerror}.") from error

    def _recording(
        self, origin: Origin, ask: AskToGoOn | None = None, *, job: bool = False, id: str = ""
    ) -> "StepRecording":
        from desktop_agent.workspace.undo.recording import StepRecording

        return StepRecording(self._store, origin, ask, self._rewritten, job=job, id=id)

    async def _follow(self, first: "StepRecording") -> None:
        from desktop_agent.workspace.undo.jobs import JobRecording

        def closed(stretch: "StepRecording") -> None:
            if stretch.changes and stretch is not first:
                self._changed(stretch.origin.conversation)

        async def run() -> None:
            assert first.job_ended
            try:
                await job.run(first.job_ended)
            except OSError as error:
                log.warning("A job's changes could not be recorded: %s", error)
            finally:
                del self._jobs[job]

        job = JobRecording(
            first, lambda origin: self._recording(origin, job=True), self._last_asked, closed
        )
        self._jobs[job] = asyncio.create_task(run())
        await job.end_stretch()

    async def _catch_up_scans(self) -> None:
        """Record what scanned jobs have done, before a further scan takes it for the old state."""
        for job in list(self._jobs):
            if job.current.running_scan:
                await job.end_stretch()

    def _last_asked(self) -> int:
        with suppress(OSError):
            return os.stat(self._folder / "catch-up").st_mtime_ns
        return 0

    async def _keep_up(self) -> None:
        with suppress(Problem):
            await self._call(lambda store: store.keep_up())


def _catch_up(store: "Store", own: Collection[str]) -> None:
    """Ask other processes to close the stretches of their jobs, and wait a little for that."""
    store.recover()
    if others := {step.id for step in store.index.steps("open AND job")}.difference(own):
        with suppress(OSError):
            (store.folder / "catch-up").touch()
        deadline = time.monotonic() + WAIT_FOR_JOBS
        while time.monotonic() < deadline and any(
            s.id in others for s in store.index.steps("open")
        ):
            time.sleep(0.05)
