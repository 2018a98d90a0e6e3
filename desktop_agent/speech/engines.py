"""The protocols for recognisers and voices, and the local ones: Whisper and Piper."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import Protocol

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Report
from desktop_agent.speech.files import WORKERS
from desktop_agent.speech.options import Download
from desktop_agent.speech.sound import Heard, Segment, Sound
from desktop_agent.system.optional import require_package
from desktop_agent.system.platform import host
from desktop_agent.system.worker import Worker

# An app that starts from the macOS Dock has no Homebrew on its PATH.
_ESPEAK = (
    "espeak-ng",
    "/opt/homebrew/bin/espeak-ng",
    "/usr/local/bin/espeak-ng",
    r"C:\Program Files\eSpeak NG\espeak-ng.exe",
)


class Recogniser(Protocol):
    """Turns speech into text."""

    async def load(self, report: Report) -> None: ...

    async def recognise(self, segment: Segment, earlier: Mapping[str, float]) -> Heard:
        """`earlier` has the scores of the languages in the rest of the recording."""


class Voice(Protocol):
    """Turns text into speech."""

    async def load(self, report: Report) -> None: ...

    def say(self, sentence: str) -> AsyncGenerator[Sound, None]: ...


@dataclass(frozen=True, slots=True)
class Whisper:
    worker: Worker
    model: Download
    language: str

    async def load(self, report: Report) -> None:
        await asyncio.to_thread(require_local_speech)
        await self.worker.call(f"{WORKERS}.whisper:load", self.model, report=report)

    async def recognise(self, segment: Segment, earlier: Mapping[str, float]) -> Heard:
        function = f"{WORKERS}.whisper:recognise"
        heard: Heard = await self.worker.call(
            function, self.model, segment.data, self.language, earlier
        )
        return heard


class Piper:
    def __init__(self, worker: Worker, model: Download) -> None:
        self._worker = worker
        self._model = model
        self._espeak = ""

    async def load(self, report: Report) -> None:
        await asyncio.to_thread(require_local_speech)
        self._espeak = await asyncio.to_thread(find_espeak)
        await self._worker.call(f"{WORKERS}.piper:load", self._model, report=report)

    async def say(self, sentence: str) -> AsyncGenerator[Sound, None]:
        yield await self._worker.call(f"{WORKERS}.piper:say", self._model, self._espeak, sentence)


def require_local_speech() -> None:
    require_package("onnxruntime", "Speech without the cloud", Fix.SETTINGS)


def find_espeak() -> str:
    for program in filter(None, map(host.find_program, _ESPEAK)):
        return program
    sentence = "The local voices need the espeak-ng program; install it, or choose a cloud voice."
    raise Problem(sentence, fix=Fix.SETTINGS)
