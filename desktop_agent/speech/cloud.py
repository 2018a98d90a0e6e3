"""Recognition and speech by OpenAI."""

import asyncio
import io
import re
import wave
from base64 import b64decode
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.protocols import Report
from desktop_agent.core.resources import resource
from desktop_agent.speech.options import AUTO
from desktop_agent.speech.sound import RATE, WIDTH, Heard, Segment, Sound

if TYPE_CHECKING:
    from openai import AsyncOpenAI

GetClient = Callable[[], Awaitable["AsyncOpenAI"]]

_TIMEOUT = 60  # seconds
_PCM16_RATE = 24_000
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded")


@dataclass(frozen=True, slots=True)
class CloudRecogniser:
    cloud: GetClient
    model: str
    language: str

    async def load(self, report: Report) -> None:
        client = await self.cloud()
        await asyncio.to_thread(lambda: client.audio.transcriptions)  # the first use imports it

    async def recognise(self, segment: Segment, earlier: Mapping[str, float]) -> Heard:
        client = await self.cloud()
        hint: dict[str, Any] = {} if self.language == AUTO else {"languages": [self.language]}
        with _as_problems(self.model):
            answer = await client.audio.transcriptions.create(
                file=("speech.wav", _wav(segment.data), "audio/wav"),
                model=self.model,
                response_format="json",
                timeout=_TIMEOUT,
                **hint,
            )
        if not isinstance(text := getattr(answer, "text", None), str):
            raise Problem("The speech service sent no transcript.", fix=Fix.RETRY)
        return Heard(text.strip())


@dataclass(frozen=True, slots=True)
class CloudVoice:
    """An audio model on Chat Completions, told to read its input out."""

    cloud: GetClient
    model: str
    voice: str

    async def load(self, report: Report) -> None:
        await self.cloud()

    async def say(self, sentence: str) -> AsyncGenerator[Sound, None]:
        heard, finished, odd = False, False, b""
        async with aclosing(self._choices(sentence)) as choices:
            async for choice in choices:
                audio = (choice.get("delta") or {}).get("audio") or {}
                finished |= choice.get("finish_reason") == "stop" or bool(audio.get("expires_at"))
                with _as_problems(self.model):
                    data = odd + b64decode(audio.get("data") or "")
                whole = len(data) - len(data) % WIDTH  # a chunk can end inside a sample
                odd = data[whole:]
                if whole:
                    heard = True
                    yield Sound(data[:whole], _PCM16_RATE)
        if not heard:
            raise Problem(f"{self.model} answered without any speech.", fix=Fix.SETTINGS)
        if not finished:
            raise Problem(f"The speech from {self.model} was cut short.", fix=Fix.RETRY)

    async def _choices(self, sentence: str) -> AsyncGenerator[dict[str, Any], None]:
        client = await self.cloud()
        from openai import AsyncStream

        body = {
            "model": self.model,
            "modalities": ["text", "audio"],
            "audio": {"voice": self.voice, "format": "pcm16"},
            "messages": [
                {"role": "system", "content": resource("speech/read-aloud.md").read_text("utf-8")},
                {"role": "user", "content": sentence},
            ],
            "stream": True,
            "store": False,
        }
        with _as_problems(self.model):
            stream: Any = await client.post(
                "chat/completions",
                cast_to=object,
                body=body,
                options={"timeout": _TIMEOUT},
                stream=True,
                stream_cls=AsyncStream[Any],
            )
            async with stream, aclosing(aiter(stream)) as chunks:
                async for chunk in chunks:
                    for choice in chunk.get("choices") or ():
                        yield choice


def _wav(data: bytes) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, WIDTH, RATE, 0, "NONE", ""))
        file.writeframes(data)
    return buffer.getvalue()


@contextmanager
def _as_problems(model: str) -> Iterator[None]:
    # Causes and the server's own words are dropped: either can hold the key.
    import openai

    try:
        yield
    except openai.APIStatusError as error:
        raise _refusal(model, error.status_code, error.code) from None
    except openai.APIConnectionError:
        sentence = "The speech service cannot be reached; check the network."
        raise Problem(sentence, fix=Fix.RETRY) from None
    except (openai.APIError, ValueError):
        raise Problem("The speech service broke off its answer.", fix=Fix.RETRY) from None


def _refusal(model: str, status: int, code: str | None) -> Problem:
    if status == 401:
        return Problem("The speech service did not accept the API key.", fix=Fix.SETTINGS)
    if _NO_CREDIT.search(code or ""):
        return Problem("The account at the speech service is out of credit.", fix=Fix.SETTINGS)
    if status == 404:
        return Problem(f"The speech service has no model called {model}.", fix=Fix.SETTINGS)
    if status == 429 or status >= 500:
        return Problem(f"The speech service is busy or failing (HTTP {status}).", fix=Fix.RETRY)
    sentence = f"The speech service refused the request for {model} (HTTP {status})."
    return Problem(sentence, fix=Fix.SETTINGS)
