"""Runs the schedules that are due, and keeps the inbox up to date for a front end."""

import asyncio
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

from desktop_agent.app.chat import Chat
from desktop_agent.app.schedules.sitting import Conversations, Sitting
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import new_id
from desktop_agent.schedules import arrivals
from desktop_agent.schedules.book import is_news
from desktop_agent.schedules.due import CHECK_EVERY, DueChecker, Outlook
from desktop_agent.schedules.records import Run
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

log = logging.getLogger(__name__)

T = TypeVar("T")

AT_ONCE = 2  # runs in one process, besides those that the person has opened
ASK_AGAIN = 2.0  # seconds between tries for a run that another process holds


class Scheduler:
    """One process's part in running the schedules. Any number of processes may share a home.

    A run belongs to whoever holds the lock of its file, which ends with its process. `changed` is
    called when `outlook` has changed.
    """

    def __init__(
        self, app: Conversations, changed: Callable[[], None], report: Callable[[Problem], None]
    ) -> None:
        self.book = app.services.schedules
        self.outlook = Outlook()
        self._app = app
        self._changed = changed
        self._report = report
        self._checker = DueChecker(self.book.store)
        self._process = new_id()
        self._thread = ThreadPoolExecutor(1, "schedules")
        self._woken = threading.Event()
        self._serving: asyncio.Task[None] | None = None
        self._sittings: dict[str, Sitting] = {}  # by run
        self._tasks: set[asyncio.Task[None]] = set()
        self._shown = Counter[str]()  # conversations that the person has before them
        self._resting: dict[str, float] = {}  # runs that could not be recorded, and until when
        self._ended: Callable[[Run], None] = lambda _: None
        self._recording = asyncio.Lock()  # keeps an opening and a leaving in their order
        self._only_shown = False
        self._reported = ""
        self._closed = False

    @property
    def troubled(self) -> bool:
        """Whether the store has failed it."""
        return bool(self._reported)

    def start(self, *, only_shown: Callable[[Run], None] | None = None) -> None:
        """Run schedules from now on.

        With `only_shown` it runs just those that the person opens, and passes each on at its end.
        """
        if only_shown:
            self._only_shown, self._ended = True, only_shown
        self._serving = self._serving or asyncio.create_task(self._serve())

    async def run_due(self, ended: Callable[[Run], None]) -> None:
        """Run what is due now, and return. `ended` gets each run as it ends or is parked."""
        self._ended, now = ended, time.time()
        await self._check(now)
        if self._checker.settling:  # the timer may not come again for a long while
            await asyncio.sleep(arrivals.QUIET)
            await self._check(now)
        while self._tasks or self._checker.begun:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=ASK_AGAIN, return_when="FIRST_COMPLETED")
            await self._check(now)

    async def change(self, operation: Callable[..., T], *arguments: Any) -> T:
        """Call an operation of `book` off the event loop, and act on its result at once."""
        try:
            return await asyncio.to_thread(operation, *arguments)
        finally:
            self._woken.set()

    async def take_news(self, front_end: str) -> list[Run]:
        """What has come into the inbox that this front end has yet to announce."""
        if not any(is_news(run, front_end) for run in self.outlook.runs):
            return []
        return await self.change(self.book.take_news, front_end)

    def show(self, chat: Chat) -> Callable[[], None]:
        """Say that the person has this conversation before them, until the result is called.

        If its run waits for them, it is taken up here, also from another process, and asks anew.
        """
        if not chat.state.schedule:
            return lambda: None
        self._shown[chat.id] += 1
        self._spawn(self._record(self.book.attend, chat.id))

        def leave() -> None:
            self._shown -= Counter([chat.id])
            if chat.id not in self._shown and not self._closed:
                self._spawn(self._record(self.book.leave, chat.id))

        return leave

    def is_running(self, chat: Chat) -> bool:
        return any(each.run.conversation == chat.id for each in self._sittings.values())

    async def close(self) -> None:
        """Put down what is under way. It goes on at the next start, or in another process."""
        self._closed = True
        self._woken.set()
        for sitting in self._sittings.values():
            sitting.halt("quit")
        if self._serving:
            self._serving.cancel()
        if tasks := {*self._tasks, *filter(None, [self._serving])}:
            await asyncio.wait(tasks)
        self._thread.shutdown(wait=False)

    async def _serve(self) -> None:
        while True:
            self._woken.clear()
            try:
                longest = await self._check(-math.inf if self._only_shown else math.inf)
                self._reported = ""
            except Exception as error:
                self._report_once(error)
                longest = CHECK_EVERY
            await self._in_thread(partial(self._checker.wait, self._woken, longest))

    async def _check(self, until: float) -> float:
        """Begin what is due by `until`, and take what is free. Returns how long it may wait."""
        outlook = await self._in_thread(partial(self._checker.check, until))
        before, self.outlook = self.outlook, outlook
        for run in self._checker.begun:
            if not run.unfinished:
                self._ended(run)
        runs = {run.id: run for run in outlook.runs if run.unfinished}
        for id, sitting in self._sittings.items():
            if id in runs:
                sitting.review()
            else:
                sitting.halt("cancel")
        refused = [not self._take(run) for run in runs.values() if self._wants(run)]
        if outlook != before:
            self._changed()
        return ASK_AGAIN if any(refused) else CHECK_EVERY

    def _wants(self, run: Run) -> bool:
        if (
            self._closed
            or run.id in self._sittings
            or self._resting.get(run.id, 0) > time.monotonic()
        ):
            return False
        if self._attended(run.conversation):
            return True
        return run.state == "running" and len(self._sittings) < AT_ONCE and not self._only_shown

    def _attended(self, conversation: str) -> bool:
        """Whether the person has it before them here, and has not since opened it elsewhere."""
        run = next((run for run in self.outlook.runs if run.conversation == conversation), None)
        return conversation in self._shown and (not run or run.attendant in ("", self._process))

    def _take(self, run: Run) -> bool:
        held, path = ExitStack(), self._app.services.lock_file(f"run-{run.id}")
        private_folder(path.parent)
        try:
            host.lock(held.enter_context(path.open("a")).fileno())
        except (BlockingIOError, PermissionError):
            held.close()
            return False
        sitting = self._sittings[run.id] = Sitting(run, self._app, self._attended, self._shown)

        async def work() -> None:
            stands: Run | None = run
            try:
                with held:
                    # It may have moved on between the look at the store and the lock.
                    stands = await asyncio.to_thread(self.book.run, run.id)
                    if stands and stands.state == run.state:
                        sitting.run = stands
                        if stands := await sitting.work(patient=bool(self._serving)):
                            self._ended(stands)
            except Exception as error:
                self._resting[run.id] = time.monotonic() + CHECK_EVERY
                self._report_once(error)
            finally:
                del self._sittings[run.id]
                self._woken.set()
            if not (stands and stands.unfinished):
                with suppress(OSError):
                    path.unlink()

        self._spawn(work())
        return True

    async def _record(self, operation: Callable[[str, str], None], conversation: str) -> None:
        try:
            async with self._recording:
                await self.change(operation, conversation, self._process)
        except Problem as problem:
            self._report_once(problem)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(work))

    def _report_once(self, error: Exception) -> None:
        problem = as_problem(error)
        if str(problem) != self._reported:
            self._reported = str(problem)
            if not isinstance(error, Problem | OSError):
                log.error("The scheduler failed", exc_info=error)
            self._report(problem)
