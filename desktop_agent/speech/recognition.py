"""From sound to text, while the sound is still arriving."""

from collections.abc import AsyncIterator

from desktop_agent.core.protocols import Report
from desktop_agent.speech.background import background
from desktop_agent.speech.engines import Recogniser
from desktop_agent.speech.files import WORKERS, dedicated_worker
from desktop_agent.speech.sound import Segment, Sound
from desktop_agent.speech.transcript import Transcript


async def recognise(
    sounds: AsyncIterator[Sound], recogniser: Recogniser, longest: float, report: Report
) -> str:
    """Recognise sound in segments of at most `longest` seconds. Silence waits for no model."""
    transcript = Transcript()
    async with (
        background(recogniser.load(report)) as loading,
        dedicated_worker("voice detector") as detector,
    ):

        async def take(sound: Sound, last: bool) -> None:
            found: list[Segment] = await detector.call(
                f"{WORKERS}.detector:split", sound, longest, last
            )
            for segment in found:
                await loading
                transcript.add(await recogniser.recognise(segment), segment.overlaps)

        sound = None
        async for sound in sounds:
            await take(sound, last=False)
        if sound:
            await take(Sound(b"", sound.rate), last=True)
    return transcript.text
