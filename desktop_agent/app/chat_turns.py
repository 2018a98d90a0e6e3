"""Runs a conversation's turns, one at a time and in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from desktop_agent.app.message_box import MessageBox
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Done, Event, Failed, Started

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[None]]


class TurnRunner:
    """Starts and stops turns. Each is announced by `Started`, and by exactly one `Done`.

    A turn does its work within `around`. `next_queued` is the work for a message in the queue.
    """

    def __init__(
        self,
        emit: Callable[[Event], None],
        box: MessageBox,
        around: Callable[[], AbstractAsyncContextManager[None]],
        next_queued: Work,
    ) -> None:
        self.failure: Failed | None = None  # how the last turn ended, if badly
        self.stopped = False
        self._emit = emit
        self._box = box
        self._around = around
        self._next_queued = next_queued
        self._turn: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._turn is not None

    def start(self, work: Work) -> None:
        """Start a turn; after one that is being stopped, once that has ended."""
        stopping = self._turn
        if stopping and not stopping.cancelling():
            raise Problem("Wait for the reply to end, or stop it first.")

        def begin(_: object = None) -> None:
            if not self.busy:
                self._turn = asyncio.create_task(self._run(work))
                self._turn.add_done_callback(self._ended)
                self._emit(Started())

        if stopping:
            stopping.add_done_callback(begin)
        else:
            begin()

    def start_queued(self) -> None:
        if self._box.queue and not self.busy:
            self.start(self._next_queued)

    def stop(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()
            self._box.return_queue()

    async def wait(self) -> None:
        """Until the turn, and any queued after it, is over."""
        while self._turn:
            await asyncio.wait([self._turn])

    async def _run(self, work: Work) -> None:
        self.failure = None
        async with self._around():
            await work()

    def _ended(self, turn: asyncio.Task[None]) -> None:
        self._turn, self.stopped = None, turn.cancelled()
        error = None if turn.cancelled() else turn.exception()
        if error:
            problem = as_problem(error)
            log.warning("%s", problem, exc_info=None if problem is error else error)
            self.failure = Failed(str(problem), problem.fix)
            self._box.return_queue()
            self._emit(self.failure)
        self._emit(Done(self.stopped))
        self.start_queued()
