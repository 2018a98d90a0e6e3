"""Reading and writing audio files, a block at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.speech.options import WRITABLE_SUFFIXES
from desktop_agent.speech.sound import Sound
from desktop_agent.system.worker import Worker

WORKERS = "desktop_agent.speech.workers"
_DAY = 24 * 3600


@asynccontextmanager
async def dedicated_worker(name: str) -> AsyncIterator[Worker]:
    """A child process that holds the state of one job, however long the job pauses."""
    worker = Worker(name, idle=_DAY)
    try:
        yield worker
    finally:
        await worker.close()


async def read(path: Path, doing: str, report: Report) -> AsyncGenerator[Sound, None]:
    """Yield a file's sound in blocks. `doing` is the verb for the progress reports."""
    async with dedicated_worker("audio file reader") as worker:
        total, done = await worker.call(f"{WORKERS}.files:length", path), 0.0
        while (sound := await worker.call(f"{WORKERS}.files:read", path)).data:
            report(Progress(f"{doing} {path.name}", int(done), int(total)))
            yield sound
            done += sound.seconds


async def write(sounds: AsyncIterator[Sound], path: Path) -> None:
    """Write sounds to a file, which appears only when it is whole."""
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise Problem(
            f"The name of a speech file must end in one of {', '.join(WRITABLE_SUFFIXES)}."
        )
    try:
        await asyncio.to_thread(path.parent.mkdir, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".speech-", dir=path.parent) as folder:
            samples, encoded = Path(folder, "samples"), Path(folder, f"speech{path.suffix}")
            rate = await _collect(sounds, samples)
            async with dedicated_worker("audio file writer") as worker:
                await worker.call(f"{WORKERS}.files:encode", samples, rate, encoded)
            await asyncio.to_thread(encoded.replace, path)
    except OSError as error:
        raise Problem(f"{path} could not be written: {error.strerror}.") from None


async def _collect(sounds: AsyncIterator[Sound], samples: Path) -> int:
    rate = 0
    with await asyncio.to_thread(samples.open, "wb") as file:
        async for sound in sounds:
            rate = sound.rate
            await asyncio.to_thread(file.write, sound.data)
    if not rate:
        raise Problem("There is nothing in that text to say aloud.")
    return rate
