"""From sound to text, while the sound is still arriving."""

from collections.abc import AsyncIterator

from desktop_agent.core.protocols import Report
from desktop_agent.speech.background import background
from desktop_agent.speech.engines import Recogniser
from desktop_agent.speech.files import WORKERS, dedicated_worker
from desktop_agent.speech.sound import RATE, WIDTH, Heard, Segment, Sound
from desktop_agent.speech.transcript import Transcript

# A word or two alone is misheard, and so is its language, so a fragment waits for more. Sentences
# do not: Whisper can end at the first of two.
_FRAGMENT, _ENOUGH = (round(seconds * RATE) * WIDTH for seconds in (2.4, 5))  # bytes
_CARRIED = 0.25  # how much of the evidence for a language passes to the next segment of a file


class Take:
    """The segments of one recording, with what was heard in each."""

    def __init__(self, recogniser: Recogniser, *, one_language: bool) -> None:
        self._recogniser = recogniser
        self._one_language = one_language
        self._waiting: Segment | None = None
        self._parts: list[tuple[Segment, Heard]] = []
        self._scores: dict[str, float] = {}

    async def add(self, segment: Segment) -> None:
        fragment = len(segment.data) < _FRAGMENT
        if waiting := self._waiting:
            segment = Segment(waiting.data + segment.data, waiting.overlaps)
        self._waiting = segment
        if not fragment or len(segment.data) >= _ENOUGH:
            await self.flush()

    async def flush(self) -> None:
        if not (segment := self._waiting):
            return
        self._waiting = None
        heard = await self._recogniser.recognise(segment, self._scores)
        carried = 1 if self._one_language else _CARRIED
        self._scores = {
            code: carried * (score + self._scores.get(code, 0))
            for code, score in heard.scores.items()
        }
        # A file can last hours, so its sound is not kept.
        self._parts.append(
            (segment if self._one_language else Segment(b"", segment.overlaps), heard)
        )

    async def text(self) -> str:
        """Hears again whatever was taken for another language than the whole turned out to be."""
        transcript = Transcript()
        for segment, heard in self._parts:
            words, language = heard.text, self._parts[-1][1].language
            if self._one_language and heard.language != language:
                others = {code: total - heard.scores[code] for code, total in self._scores.items()}
                words = (await self._recogniser.recognise(segment, others)).text
            transcript.add(words, segment.overlaps)
        return transcript.text


async def recognise(
    sounds: AsyncIterator[Sound],
    recogniser: Recogniser,
    longest: float,
    report: Report,
    *,
    one_language: bool,
) -> str:
    """Recognise sound that is cut at least every `longest` seconds. Silence waits for no model."""
    take = Take(recogniser, one_language=one_language)
    async with (
        background(recogniser.load(report)) as loading,
        dedicated_worker("voice detector") as detector,
    ):

        async def hear(sound: Sound, last: bool) -> None:
            for segment in await detector.call(f"{WORKERS}.detector:split", sound, longest, last):
                await loading
                await take.add(segment)

        sound = None
        async for sound in sounds:
            await hear(sound, last=False)
        if sound:
            await hear(Sound(b"", sound.rate), last=True)
        await take.flush()
        return await take.text()
