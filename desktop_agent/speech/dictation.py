"""Dictation: recording while the talk key is held, and recognising the words meanwhile."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing

from desktop_agent.core.errors import as_problem
from desktop_agent.speech.background import BackgroundTasks, cancel
from desktop_agent.speech.sound import Sound

LONGEST = 600  # seconds, after which recording stops by itself
_SMALLEST_BATCH, _LARGEST_BATCH = 6, 100  # blocks that go to the voice detector at once


class Dictation:
    """One recording, which starts as it is made. `Speech.dictate` makes one."""

    def __init__(
        self,
        record: Callable[[asyncio.Event], AsyncGenerator[Sound, None]],
        recognise: Callable[[AsyncIterator[Sound]], Awaitable[str]],
        level: Callable[[float], None],
        tasks: BackgroundTasks,
    ) -> None:
        self.seconds = 0.0  # of sound kept
        self._recognise = recognise
        self._tasks = tasks
        self._blocks: list[Sound] = []
        self._released = asyncio.Event()
        self._changed = asyncio.Event()
        self._cancelled = False
        self._recording = tasks.start(self._record(record(self._released), level))
        self._recording.add_done_callback(lambda _: self._changed.set())
        self._text = tasks.start(self._transcribe())

    async def ended(self) -> None:
        """Wait until the microphone is closed: also by itself, at the limit or on a failure."""
        await asyncio.wait([self._recording])

    async def finish(self) -> str:
        """Stop recording and return the words; none for silence, or after `cancel`."""
        self._released.set()
        await self.ended()
        if self._cancelled or self._recording.cancelled():
            return ""
        if error := self._recording.exception():
            cancel(self._text)
            raise as_problem(error)
        return await self._result()

    async def retry(self) -> str:
        """After `finish` has failed, recognise what was kept, with the options as they are now."""
        cancel(self._text)
        self._text = self._tasks.start(self._transcribe())
        return await self._result()

    def cancel(self) -> None:
        """Close the microphone and forget what it heard."""
        self._cancelled = True
        cancel(self._recording)
        cancel(self._text)
        self._blocks.clear()
        self.seconds = 0

    async def _result(self) -> str:
        try:
            await asyncio.wait([self._text])
        except asyncio.CancelledError:
            cancel(self._text)
            raise
        if self._cancelled or self._text.cancelled():
            return ""
        if error := self._text.exception():
            raise as_problem(error)
        return self._text.result()

    async def _record(
        self, blocks: AsyncGenerator[Sound, None], level: Callable[[float], None]
    ) -> None:
        async with aclosing(blocks):
            async for block in blocks:
                self._blocks.append(block)
                self.seconds += block.seconds
                self._changed.set()
                level(block.level)
                if self.seconds >= LONGEST:
                    return

    async def _transcribe(self) -> str:
        # Starting child processes any sooner would hold up the microphone, and cost the first word.
        if not await self._blocks_from(0):
            return ""
        async with aclosing(self._replay()) as sounds:
            return await self._recognise(sounds)

    async def _replay(self) -> AsyncGenerator[Sound, None]:
        taken = 0
        while batch := await self._blocks_from(taken):
            taken += len(batch)
            yield Sound(b"".join(block.data for block in batch), batch[0].rate, batch[0].channels)

    async def _blocks_from(self, start: int) -> list[Sound]:
        while len(self._blocks) < start + _SMALLEST_BATCH and not self._recording.done():
            self._changed.clear()
            await self._changed.wait()
        return self._blocks[start : start + _LARGEST_BATCH]
