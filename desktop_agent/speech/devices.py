"""The computer's microphone and speaker, through PortAudio. Every call into it is on a thread."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from typing import Any

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.speech.sound import WIDTH, Sound

_BLOCK = 0.03  # seconds
_STALL = 3  # seconds without a block, after which a microphone counts as gone

_lock = threading.Lock()  # PortAudio cannot open, close or scan from two threads at once
_streams: set[Any] = set()


@cache
def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        sentence = "Sound needs the PortAudio library; on Debian or Ubuntu, install libportaudio2."
        raise Problem(sentence) from None
    return sounddevice


def _rescan() -> None:
    # PortAudio lists devices only as it starts, and a restart would break any open stream.
    if not _streams:
        _portaudio()._terminate()
        _portaudio()._initialize()


def _inputs() -> dict[str, Any]:
    """Return the input devices by name, of the default API only: Windows lists each per API."""
    audio = _portaudio()
    return {
        device["name"]: device
        for device in audio.query_devices()
        if device["max_input_channels"] and device["hostapi"] == audio.default.hostapi
    }


def _list() -> list[str]:
    with _lock:
        _rescan()
        return list(_inputs())


async def microphones() -> list[str]:
    """The names of the microphones that are connected now."""
    return await asyncio.to_thread(_list)


def _open(attempt: Callable[[], Any], failure: Problem) -> Any:
    """Open a stream, looking for new devices if the first attempt finds none."""
    with _lock:
        if (stream := attempt()) is None:
            _rescan()
            if (stream := attempt()) is None:
                raise failure
        _streams.add(stream)
        return stream


def _close(stream: Any) -> None:
    with _lock:
        stream.close()  # discards what is not yet played
        _streams.discard(stream)


def _default(kind: str) -> Any:
    with suppress(_portaudio().PortAudioError):
        return _portaudio().query_devices(kind=kind)


class SystemMicrophone:
    async def record(self, device: str, released: asyncio.Event) -> AsyncGenerator[Sound, None]:
        loop = asyncio.get_running_loop()
        blocks: asyncio.Queue[Sound | None] = asyncio.Queue()
        abandoned = threading.Event()

        def deliver(block: Sound) -> None:
            loop.call_soon_threadsafe(blocks.put_nowait, block)

        def over() -> bool:
            return released.is_set() or abandoned.is_set()

        recording = loop.run_in_executor(None, _record, device, deliver, over)
        recording.add_done_callback(lambda _: blocks.put_nowait(None))
        try:
            while block := await blocks.get():
                yield block
        finally:
            abandoned.set()
            await recording


def _record(name: str, deliver: Callable[[Sound], None], over: Callable[[], bool]) -> None:
    arrived = threading.Semaphore(0)

    def receive(block: Sound) -> None:
        deliver(block)
        arrived.release()

    missing = f"The microphone {name} is not connected" if name else "No microphone was found"
    failure = Problem(f"{missing}, or another program is holding it.", fix=Fix.SETTINGS)
    stream = _open(lambda: _input(name, receive), failure)
    try:
        stream.start()
        # The block that is under way at the release still arrives, and with it the last syllable.
        while arrived.acquire(timeout=_STALL):
            if over():
                return
    except _portaudio().PortAudioError:
        raise failure from None
    finally:
        _close(stream)
    raise Problem("The microphone was disconnected.", fix=Fix.RETRY)


def _input(name: str, receive: Callable[[Sound], None]) -> Any:
    audio = _portaudio()
    if not (device := _inputs().get(name) if name else _default("input")):
        return None
    rate = round(device["default_samplerate"])
    for channels in (1, 2, device["max_input_channels"]):
        with suppress(audio.PortAudioError):
            return audio.RawInputStream(
                samplerate=rate,
                blocksize=round(rate * _BLOCK),
                device=device["index"],
                channels=channels,
                dtype="int16",
                latency=_BLOCK * 4,  # room for a moment in which Python is busy
                callback=lambda data, *_, count=channels: receive(Sound(bytes(data), rate, count)),
            )
    return None


class SystemSpeaker:
    async def play(self, sounds: AsyncIterator[Sound]) -> None:
        output = _Output()
        try:
            await asyncio.to_thread(_portaudio)  # while the first sound is being made
            async for sound in sounds:
                await asyncio.to_thread(output.write, sound)
            await asyncio.to_thread(output.drain)
        finally:
            output.silenced = True
            await asyncio.to_thread(output.close)


class _Output:
    """A stream that opens for the first sound. Its methods block."""

    def __init__(self) -> None:
        self.silenced = False
        self._stream: Any = None
        self._busy = threading.Lock()

    def write(self, sound: Sound) -> None:
        with self._busy:
            if self.silenced:
                return
            failure = Problem("No speaker was found, or another program is holding it.")
            self._stream = stream = self._stream or _open(lambda: _output(sound.rate), failure)
            data = _converted(sound, round(stream.samplerate), stream.channels)
            step = round(stream.samplerate * _BLOCK) * WIDTH * stream.channels
            try:
                if stream.stopped:
                    stream.start()
                for start in range(0, len(data), step):
                    if self.silenced:
                        return
                    stream.write(data[start : start + step])
            except _portaudio().PortAudioError:
                raise Problem("The speaker was disconnected.") from None

    def drain(self) -> None:
        # PortAudio's own way to wait for the end cannot be interrupted.
        if self._stream:
            rate = round(self._stream.samplerate)
            self.write(Sound(bytes(WIDTH * round(rate * (self._stream.latency + 0.1))), rate))

    def close(self) -> None:
        with self._busy:
            if self._stream:
                _close(self._stream)


def _output(rate: int) -> Any:
    audio = _portaudio()
    if device := _default("output"):
        native = device["default_samplerate"]
        for samplerate, channels in ((rate, 1), (native, 1), (native, 2)):
            with suppress(audio.PortAudioError):
                return audio.RawOutputStream(
                    samplerate, channels=channels, dtype="int16", latency=_BLOCK * 4
                )
    return None


def _converted(sound: Sound, rate: int, channels: int) -> bytes:
    if (sound.rate, sound.channels) == (rate, channels):
        return sound.data
    import numpy as np
    import soxr

    samples = soxr.resample(np.frombuffer(sound.data, np.int16), sound.rate, rate)
    return bytes(samples.repeat(channels).tobytes())
