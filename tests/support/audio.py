"""Sound for tests: a private PulseAudio with a virtual microphone and speaker, and real models.

A conftest imports the fixtures `audio` and `speech`.
"""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import soundfile
import soxr

from desktop_agent.speech.files import WORKERS
from desktop_agent.speech.options import Options
from desktop_agent.speech.service import Speech
from desktop_agent.speech.sound import RATE, Sound

MODELS = platformdirs.user_cache_path("desktop-agent-tests", False) / "speech"

# All the devices that ALSA knows, so that no test reaches the computer's own.
_ALSA = "pcm.default { type pulse }"


class Audio:
    """The default microphone hears what `say` plays; `listening` records the default speaker."""

    def __init__(self, folder):
        (folder / "alsa.conf").write_text(_ALSA)
        self.environment = {
            "PULSE_SERVER": f"unix:{folder}/native",
            "PULSE_COOKIE": str(folder / "cookie"),
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
        }
        self._env = {"PATH": os.environ["PATH"], "HOME": folder, "XDG_RUNTIME_DIR": folder}
        self._env |= self.environment
        modules = (
            "module-null-sink sink_name=spk rate=48000 channels=2 norewinds=1",
            "module-null-sink sink_name=mic rate=48000 channels=2 norewinds=1",
            f"module-native-protocol-unix socket={folder}/native auth-anonymous=1",
        )
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
        self._server = subprocess.Popen(
            command + [f"--load={module}" for module in modules],
            env=self._env,
            stderr=subprocess.DEVNULL,
        )
        while self._pactl("set-default-source", "mic.monitor").returncode:
            assert self._server.poll() is None, "PulseAudio did not start"
            time.sleep(0.02)
        self._pactl("set-default-sink", "spk")

    async def say(self, samples):
        """Play mono samples at 16 kHz into the microphone, in real time.

        The server is handed them far ahead, so that a busy machine leaves no gap in a word, and
        the silence after them gives the last word time to arrive.
        """
        command = self._raw("--playback", "mic", milliseconds=2000)
        data = pcm(np.concatenate([samples, silence(0.5)]))
        await asyncio.to_thread(subprocess.run, command, input=data, env=self._env, check=False)

    @asynccontextmanager
    async def listening(self):
        """Gives a function that returns the samples that the speaker has played so far."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "heard")
            with path.open("wb") as file:
                command = self._raw("--record", "spk.monitor", milliseconds=50)
                recorder = subprocess.Popen(command, stdout=file, env=self._env)
            try:
                await until(lambda: path.stat().st_size)
                yield lambda: np.fromfile(path, np.int16) / 32768
            finally:
                recorder.kill()
                recorder.wait()

    @property
    def microphone_is_open(self):
        return bool(self._pactl("list", "short", "source-outputs").stdout.strip())

    @property
    def speaker_is_open(self):
        return bool(self._pactl("list", "short", "sink-inputs").stdout.strip())

    def unplug(self):
        self._server.kill()
        self._server.wait()

    def _pactl(self, *args):
        return subprocess.run(["pactl", *args], env=self._env, capture_output=True, check=False)

    @staticmethod
    def _raw(direction, device, milliseconds):
        form = ["--raw", "--format=s16le", f"--rate={RATE}", "--channels=1"]
        return ["pacat", direction, f"--device={device}", f"--latency-msec={milliseconds}", *form]


class Recording:
    """A microphone that gives its samples at once, or at `speed` times real time."""

    def __init__(self, samples, rate=RATE, channels=1, speed=None):
        self._data = pcm(soxr.resample(samples, RATE, rate).repeat(channels))
        self._form = rate, channels
        self._speed = speed
        self.played = asyncio.Event()

    async def record(self, device, released):
        rate, channels = self._form
        step, begun = round(rate * 0.03) * channels * 2, time.monotonic()
        for count, start in enumerate(range(0, len(self._data), step), 1):
            if self._speed:
                await asyncio.sleep(begun + count * 0.03 / self._speed - time.monotonic())
            yield Sound(self._data[start : start + step], rate, channels)
        self.played.set()
        await released.wait()


class ConfigurableSpeech(Speech):
    def __init__(self, folder=MODELS):
        self.options = Options()
        self.client = None
        super().__init__(folder, lambda: self.options, self._client)

    def choose(self, **options):
        self.options = replace(self.options, **options)

    async def _client(self):
        return self.client


@pytest.fixture
def audio(monkeypatch):
    if not all(map(shutil.which, ("pulseaudio", "pacat", "pactl"))):
        pytest.skip("needs PulseAudio")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        devices = Audio(Path(folder))
        for name, value in devices.environment.items():
            monkeypatch.setenv(name, value)
        yield devices
        devices.unplug()


@pytest.fixture
async def speech():
    service = ConfigurableSpeech()
    yield service
    await service.close()


async def spoken(text, voice="ljspeech"):
    """Samples at 16 kHz of a local voice saying `text`. A new voice says it the same each time.

    They are kept between runs, like the models, until the code that makes them changes.
    """
    code = Path(find_spec(f"{WORKERS}.piper").origin).read_bytes()
    key = hashlib.sha256(f"{voice} {text}".encode() + code).hexdigest()[:16]
    path = MODELS / "clips" / f"{key}.wav"
    if not path.exists():
        if not shutil.which("espeak-ng"):
            pytest.skip("needs espeak-ng")
        service = ConfigurableSpeech()
        try:
            await service.synthesise(text, path, voice=voice)
        finally:
            await service.close()
    samples, rate = soundfile.read(path)
    return soxr.resample(samples, rate, RATE)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


def pcm(samples):
    return (np.clip(samples, -1, 1) * 32767).astype(np.int16).tobytes()


def silence(seconds):
    return np.zeros(round(seconds * RATE))


def noise(seconds, loudness):
    return np.random.default_rng(0).normal(0, loudness, round(seconds * RATE))


def without_pauses(samples):
    """The same speech with each quiet spell of more than 60 ms cut down to that."""
    frames = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    loud = np.abs(frames).max(axis=1) > 0.02
    return frames[np.convolve(loud, np.ones(4))[: len(loud)] > 0].ravel()


def without_dropouts(samples):
    """A speaker that a busy machine feeds too late plays exact zeros, and then goes on."""
    return samples[np.convolve(samples != 0, np.ones(8), "same") > 0]


def is_loud(samples):
    return np.abs(samples).max(initial=0) > 0.05


def words(text):
    return re.findall(r"[\w']+", text.lower())


def word_errors(said, heard):
    """The fewest words to insert, drop or change to turn one text into the other."""
    heard = words(heard)
    row = list(range(len(heard) + 1))
    for i, word in enumerate(words(said), 1):
        above, row = row, [i]
        for j, other in enumerate(heard):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def understood(said, heard):
    """Two words in three. Whisper's arithmetic, and so its odd slip, differs with the CPU."""
    return word_errors(said, heard) <= len(words(said)) // 3
