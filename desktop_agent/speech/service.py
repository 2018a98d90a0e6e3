"""`Speech`, the way into this package."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.speech import files
from desktop_agent.speech.background import BackgroundTasks
from desktop_agent.speech.cloud import CloudRecogniser, CloudVoice, GetClient
from desktop_agent.speech.devices import SystemMicrophone, SystemSpeaker
from desktop_agent.speech.dictation import Dictation
from desktop_agent.speech.engines import Piper, Recogniser, Voice, Whisper
from desktop_agent.speech.options import (
    CLOUD,
    Options,
    cloud_models,
    languages,
    voice_download,
    whisper_download,
)
from desktop_agent.speech.read_aloud import ReadAloud, synthesise_all
from desktop_agent.speech.recognition import recognise
from desktop_agent.speech.sound import Microphone, Sound, Speaker
from desktop_agent.system.worker import Worker

LONGEST_TEXT = 100_000  # characters that `synthesise` takes: about two hours of speech
_IDLE = 180  # seconds, after which a model leaves memory
# Seconds in a segment. The wait after the talk key is released grows with the last segment, while
# a file is done soonest in few passes.
_DICTATION_SEGMENT, _FILE_SEGMENT = 8, 20


def _ignore(progress: Progress) -> None:
    pass


class Speech:
    """Dictates, reads aloud, transcribes and synthesises.

    It keeps its models in `folder`, and reads `options` anew for each job. `microphone` and
    `speaker` are asked each time too, and give one to use in the system's place.
    """

    def __init__(
        self,
        folder: Path,
        options: Callable[[], Options],
        cloud: GetClient,
        microphone: Callable[[], Microphone | None] = lambda: None,
        speaker: Callable[[], Speaker | None] = lambda: None,
    ) -> None:
        self.microphone: Microphone = SystemMicrophone()
        self.speaker: Speaker = SystemSpeaker()
        self._microphone: Callable[[], Microphone] = lambda: microphone() or self.microphone
        self._speaker: Callable[[], Speaker] = lambda: speaker() or self.speaker
        self._folder = folder
        self._options = options
        self._cloud = cloud
        self._whisper = Worker("speech recogniser", _IDLE)
        self._piper = Worker("voice", _IDLE)
        self._tasks = BackgroundTasks()
        self._reader: ReadAloud | None = None

    def dictate(self, level: Callable[[float], None], report: Report = _ignore) -> Dictation:
        """Fall silent and record. The first call of `level` means that the microphone is live."""
        self.silence()

        async def words(sounds: AsyncIterator[Sound]) -> str:
            return await recognise(
                sounds, self._recogniser(), _DICTATION_SEGMENT, report, one_language=True
            )

        record = partial(self._microphone().record, self._options().microphone)
        return Dictation(record, words, level, self._tasks)

    def read(self, report: Report = _ignore) -> ReadAloud:
        """Start reading aloud, in place of whatever is being read."""
        self.silence()
        self._reader = ReadAloud(self._voice, self._speaker(), report, self._tasks)
        return self._reader

    def silence(self) -> None:
        if self._reader:
            self._reader.stop()

    async def transcribe(self, path: Path, report: Report = _ignore, local: bool = False) -> str:
        """Transcribe a resolved path. With `local`, nothing goes to the cloud, even if chosen."""
        async with aclosing(files.read(path, "Transcribing", report)) as sounds:
            return await recognise(
                sounds, self._recogniser(local), _FILE_SEGMENT, report, one_language=False
            )

    async def synthesise(
        self, text: str, path: Path, report: Report = _ignore, voice: str = ""
    ) -> None:
        """Say Markdown into a file, in the chosen voice unless another is named."""
        if len(text) > LONGEST_TEXT:
            raise Problem(f"A speech file can hold at most {LONGEST_TEXT:,} characters of text.")
        async with aclosing(synthesise_all(text, self._voice(voice), report)) as sounds:
            await files.write(sounds, path)

    async def play(self, path: Path, report: Report = _ignore) -> None:
        """Play an audio file to its end, or until cancelled."""
        self.silence()
        path = await asyncio.to_thread(path.resolve)
        async with aclosing(files.read(path, "Playing", report)) as sounds:
            await self._speaker().play(sounds)

    async def close(self) -> None:
        await self._tasks.close()
        await self._whisper.close()
        await self._piper.close()

    def _recogniser(self, local: bool = False) -> Recogniser:
        options = self._options()
        if options.language not in languages():
            sentence = f"{options.language} is not a language code that recognition knows."
            raise Problem(sentence, fix=Fix.SETTINGS)
        if options.recogniser == CLOUD and not local:
            model = options.cloud_recognition_model or cloud_models()["recognition"]
            return CloudRecogniser(self._cloud, model, options.language)
        size = Options().recogniser if options.recogniser == CLOUD else options.recogniser
        return Whisper(self._whisper, whisper_download(size, self._folder), options.language)

    def _voice(self, name: str = "") -> Voice:
        options = self._options()
        name = name or options.voice
        if name.startswith(f"{CLOUD}/"):
            model = options.cloud_voice_model or cloud_models()["synthesis"]
            return CloudVoice(self._cloud, model, name.removeprefix(f"{CLOUD}/"))
        return Piper(self._piper, voice_download(name, self._folder))
