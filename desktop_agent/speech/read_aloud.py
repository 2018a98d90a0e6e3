"""Reading a text aloud while it is still being written."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING

from desktop_agent.core.errors import as_problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.speech.background import BackgroundTasks, background, cancel
from desktop_agent.speech.engines import Voice
from desktop_agent.speech.sound import Sound, Speaker

if TYPE_CHECKING:
    from desktop_agent.speech.sentences import Sentences

_AHEAD = 8  # seconds of speech made before they are needed; a stop wastes no more than this


class ReadAloud:
    """Speaks the Markdown that it is fed. `Speech.read` makes one."""

    def __init__(
        self, voice: Callable[[], Voice], speaker: Speaker, report: Report, tasks: BackgroundTasks
    ) -> None:
        self._deltas: asyncio.Queue[str | None] = asyncio.Queue()
        self._sounds: asyncio.Queue[Sound | None] = asyncio.Queue()
        self._waiting = 0.0  # seconds in `_sounds`
        self._taken = asyncio.Event()
        self._task = tasks.start(self._read(voice, speaker, report))

    def feed(self, delta: str) -> None:
        if not self._task.done():
            self._deltas.put_nowait(delta)

    def end(self) -> None:
        """Say that no more text is coming."""
        self._deltas.put_nowait(None)

    def stop(self) -> None:
        cancel(self._task)

    async def wait(self) -> None:
        """Wait until all is said or stopped. This is where a failure is raised."""
        await asyncio.wait([self._task])
        if not self._task.cancelled() and (error := self._task.exception()):
            raise as_problem(error)

    async def _read(self, voice: Callable[[], Voice], speaker: Speaker, report: Report) -> None:
        async with background(self._synthesise(voice(), report)) as making:
            async with aclosing(self._queued_sounds()) as sounds:
                await speaker.play(sounds)
            await making

    async def _synthesise(self, voice: Voice, report: Report) -> None:
        try:
            splitter, _ = await asyncio.gather(asyncio.to_thread(_splitter), voice.load(report))
            async with aclosing(self._sentences(splitter)) as sentences:
                async for sentence in sentences:
                    while self._waiting > _AHEAD:
                        self._taken.clear()
                        await self._taken.wait()
                    await self._queue(voice.say(sentence))
        finally:
            self._sounds.put_nowait(None)

    async def _queue(self, sounds: AsyncGenerator[Sound, None]) -> None:
        async with aclosing(sounds):
            async for sound in sounds:
                self._waiting += sound.seconds
                self._sounds.put_nowait(sound)

    async def _queued_sounds(self) -> AsyncGenerator[Sound, None]:
        while sound := await self._sounds.get():
            self._waiting -= sound.seconds
            self._taken.set()
            yield sound

    async def _sentences(self, splitter: "Sentences") -> AsyncGenerator[str, None]:
        while (delta := await self._deltas.get()) is not None:
            for sentence in splitter.feed(delta):
                yield sentence
        for sentence in splitter.end():
            yield sentence


async def synthesise_all(text: str, voice: Voice, report: Report) -> AsyncGenerator[Sound, None]:
    """Yield the speech for a finished text, as fast as it can be made."""
    splitter = await asyncio.to_thread(_splitter)
    sentences = await asyncio.to_thread(lambda: [*splitter.feed(text), *splitter.end()])
    if sentences:
        await voice.load(report)
    for done, sentence in enumerate(sentences):
        report(Progress("Speaking", done, len(sentences)))
        async with aclosing(voice.say(sentence)) as sounds:
            async for sound in sounds:
                yield sound


def _splitter() -> "Sentences":
    from desktop_agent.speech.sentences import Sentences  # the Markdown parser is slow to import

    return Sentences()
