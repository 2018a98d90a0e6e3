"""Records a background job, as a series of steps."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from desktop_agent.core.undo import Origin
from desktop_agent.workspace.undo.recording import StepRecording

log = logging.getLogger(__name__)

LOOK_EVERY = 0.5  # seconds
FIRST_STRETCH, GROWTH = 1.0, 4  # a busy job makes few steps, since each keeps its files anew


class JobRecording:
    """Goes on from the step that started the job.

    A stretch ends when it has had changes for a while, with a new request, before an Undo, and when
    `wanted` changes, which is another process asking. `closed` is called after each.
    """

    def __init__(
        self,
        first: StepRecording,
        new_stretch: Callable[[Origin], StepRecording],
        wanted: Callable[[], object],
        closed: Callable[[StepRecording], None],
    ) -> None:
        self.current = first
        self._label = f"In the background: {first.origin.label}"
        self._group = first.origin.group or first.id
        self._new_stretch = new_stretch
        self._wanted = wanted
        self._closed = closed
        self._changing = asyncio.Lock()
        self._over = False

    async def end_stretch(self, request: Origin | None = None) -> None:
        """Close the current step. The next belongs to `request`, or else to the same one."""
        async with self._changing:
            if self._over:
                return
            ending, origin = self.current, request or self.current.origin
            self._group = "" if request else self._group
            self.current = self._new_stretch(replace(origin, label=self._label, group=self._group))
            try:
                await ending.close(self.current)
            finally:
                self._closed(ending)

    async def run(self, ended: Awaitable[object]) -> None:
        """Until the job has ended."""
        looking = asyncio.create_task(self._look())
        try:
            await ended
        finally:
            looking.cancel()
            async with self._changing:
                self._over = True
                try:
                    await self.current.close()
                finally:
                    if self.current.journal:
                        self.current.journal.close()
                    self._closed(self.current)

    async def _look(self) -> None:
        asked, stretch, since = self._wanted(), FIRST_STRETCH, time.monotonic()
        while True:
            await asyncio.sleep(LOOK_EVERY)
            if not (rows := self.current.log.rows):
                continue
            due = time.monotonic() - since > stretch and any(r.settled for r in list(rows.values()))
            if due or asked != self._wanted():
                asked, since = self._wanted(), time.monotonic()
                stretch *= GROWTH if due else 1
                try:
                    await self.end_stretch()
                except OSError as error:
                    log.warning("A job's changes could not be recorded: %s", error)
