"""One step while it is recorded, and what happens when a file of it cannot be kept."""

import asyncio
import errno
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.journal import Journal, Observer
from desktop_agent.core.messages import new_id
from desktop_agent.core.text import size_text
from desktop_agent.core.undo import AskToGoOn, Origin, ScanScope
from desktop_agent.core.workspace import Change, Workspace
from desktop_agent.system.threads import to_the_end
from desktop_agent.workspace.undo import scanning
from desktop_agent.workspace.undo.closing import TIE
from desktop_agent.workspace.undo.keeping import Kept, keep
from desktop_agent.workspace.undo.recorder import Recorder
from desktop_agent.workspace.undo.scan.coverage import covering, some
from desktop_agent.workspace.undo.scan.scanner import Scan
from desktop_agent.workspace.undo.scope import recorded
from desktop_agent.workspace.undo.steplog import LINKED
from desktop_agent.workspace.undo.store import Store
from desktop_agent.workspace.undo.versions import Version

_NO_COPY = (
    "There is no room for a copy, or the file cannot be read. If you go on and this step changes "
    "or deletes such a file, it cannot be brought back. If not, the step does not run."
)


class StepRecording:
    """A `Recording`. `rewritten` has the inodes with several names that steps have written to."""

    def __init__(
        self,
        store: Store,
        origin: Origin,
        ask: AskToGoOn | None,
        rewritten: set[int],
        *,
        job: bool = False,
        id: str = "",
    ) -> None:
        self.id = id or new_id()
        self.origin = origin
        self.changes: tuple[Change, ...] = ()
        self.left_open = False
        self.refusals: tuple[str, ...] = ()
        self.journal: Journal | None = None
        self.running_scan: Scan | None = None
        self.job_ended: Awaitable[object] | None = None
        self.log = store.new_log(self.id, origin, job=job)
        self._store = store
        self._ask = ask
        self._only: Callable[[str], bool] | None = None
        self._closed = False
        self._rewritten = rewritten
        self._loop = asyncio.get_running_loop()
        self._question: asyncio.Future[bool] | None = None
        self._answers: dict[str, bool] = {}  # by kind of question; one is asked once in a step

    @cached_property
    def recorder(self) -> Recorder:
        self._room = self._store.room()
        records = recorded(self._store.folder.parent, self.origin.folders)
        return Recorder(
            self.log,
            self._keep,
            lambda path: records(path) and (not self._only or self._only(path)),
        )

    @property
    def paths(self) -> frozenset[str]:
        return frozenset(row.path for row in list(self.log.rows.values()))

    async def keep(self, files: Iterable[Path]) -> None:
        try:
            await self._in_thread(lambda: self.recorder.expect(map(os.path.realpath, files)))
        except OSError as error:
            cause = (
                self.refusals[0] if self.refusals else f"Undo could not keep it: {error.strerror}."
            )
            raise Problem(f"Nothing was changed. {cause}") from None

    async def perform(self, work: Callable[[Observer], None], stop: Callable[[], None]) -> None:
        def cancelled() -> None:
            stop()
            self._stop_asking()

        await to_the_end(lambda: work(self.recorder), cancelled=cancelled)

    async def watch(self, journal: Journal, only: Callable[[str], bool] | None = None) -> None:
        self.journal, self._only = journal, only
        await self._in_thread(lambda: journal.replace_observer(self.recorder, lambda _: None))

    def follow(self, ended: Awaitable[object]) -> None:
        self.job_ended = ended

    async def scan(self, scope: ScanScope) -> tuple[Path, ...]:
        try:
            scan = await scanning.start(self._store, scope, self.origin.conversation)
            try:
                await self._ask_about(await to_the_end(scan.endangered))
                await to_the_end(scan.begin, self.log.header)
            except BaseException:
                await to_the_end(scan.turn.end)
                raise
        except OSError as error:
            cause = f"Undo could not keep the files: {error.strerror}."
            raise Problem(f"Nothing was changed. {cause}") from None
        self.running_scan = scan
        return await to_the_end(covering, [*scan.coverage.uncopied, *scan.coverage.in_cloud])

    async def close(self, successor: "StepRecording | None" = None) -> None:
        """End the step. A `successor` goes on recording its journal."""

        def close() -> None:
            following = successor.recorder if successor else None
            if self.running_scan:
                next_log = successor.log if successor else None
                self.changes = scanning.finish(self._store, self.running_scan, self.log, next_log)
                if successor:
                    successor.running_scan = self.running_scan
                return
            if self.log.started and not successor:
                self._store.make_room_to_close()
            if self.journal:
                self.journal.replace_observer(
                    following, lambda open_files: self.recorder.close(open_files, following)
                )
            elif "recorder" in vars(self):
                self.recorder.close()
            self.changes = self._store.finish(self.log)

        if self._closed:
            return
        self._closed = True
        if successor:
            successor.journal = self.journal
        self._stop_asking()
        try:
            await to_the_end(close)
        finally:
            self.log.close()

    async def _in_thread(self, work: Callable[[], object]) -> None:
        await to_the_end(work, cancelled=self._stop_asking)

    async def _ask_about(self, uncopied: list[str]) -> None:
        """Unattended, nobody is asked: the sandbox makes these files read-only."""
        accepted = self._store.scanner.accepted[self.origin.request]
        if self._ask and not accepted.issuperset(uncopied):
            names = some(uncopied, Workspace(tuple(map(Path, self.origin.folders))))
            if not await self._ask(f"Go on without Undo for {names}?", _NO_COPY):
                raise Problem(f"Nothing was changed, since Undo cannot keep {names}.")
            accepted.update(uncopied)

    def _stop_asking(self) -> None:
        self._ask = None
        if self._question:
            self._question.cancel()

    def _keep(self, path: str, found: Version, going: bool) -> Kept:
        """Called on the thread that holds the action up."""
        name = os.path.basename(path)
        try:
            kept = keep(self.log, self._room, path, path, found, going=going)
        except FileNotFoundError:
            return Kept(None, None, False)
        except OSError as error:
            if not os.access(os.path.dirname(path) if going else path, os.W_OK):
                return Kept(found, None, None)  # the call will fail by itself
            cause = error.strerror or ""
            why = "there is no room on the disk" if error.errno == errno.ENOSPC else cause.lower()
            if not self._goes_on(
                "lose", f"Go on without Undo for {name}?", _cannot_keep(found, why)
            ):
                self.refusals = (f"{name} was left alone, since Undo cannot keep it: {why}.",)
                raise
            return self._not_kept(found)
        assert kept.version
        if kept.version.kept.endswith(LINKED) and self._room.is_crowded():
            if self._goes_on("free", f"Delete {name} for good?", _frees_nothing(found)):
                os.unlink(self.log.folder / kept.version.kept)
                return self._not_kept(found)
        elif found.is_file and found.links > 1:
            self._tie(path, found, going)
            if going and kept.has_writer and found.inode in self._rewritten:
                self.recorder.miss(
                    f"{name} was removed while it was being written, so its other names "
                    "(hard links) may keep the new content."
                )
        return kept

    def _tie(self, path: str, found: Version, going: bool) -> None:
        """Hold on to a file that was rewritten under this name, and that lives on under another."""
        if not going:
            self._rewritten.add(found.inode)
        elif found.inode in self._rewritten:
            with suppress(OSError):
                self.log.open()
                os.link(path, self.log.folder / f"{TIE}{found.inode}")

    def _not_kept(self, found: Version) -> Kept:
        self.recorder.miss(
            "You chose to go on without keeping some files, so they cannot come back."
        )
        return Kept(found, None, None)

    def _goes_on(self, kind: str, question: str, detail: str) -> bool:
        async def ask() -> bool:
            if not self._ask:
                return False
            self._question = asyncio.ensure_future(self._ask(question, detail))
            await asyncio.wait([self._question])
            return not self._question.cancelled() and self._question.result()

        if kind not in self._answers:
            asking = self._ask and asyncio.run_coroutine_threadsafe(ask(), self._loop)
            self._answers[kind] = bool(asking and asking.result())
        return self._answers[kind]


def _cannot_keep(version: Version, why: str) -> str:
    return (
        f"Undo cannot keep this file ({size_text(version.size)}): {why}. If you go on, it and any "
        "further such file of this step cannot be brought back. If not, it is left as it is."
    )


def _frees_nothing(version: Version) -> str:
    return (
        f"The disk is nearly full, and keeping this file for Undo frees none of its "
        f"{size_text(version.size)}. If you go on, it and the other large files that this step "
        "deletes cannot be brought back. If you keep it, they are deleted but kept for Undo."
    )
