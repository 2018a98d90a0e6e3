"""Audio files, through libsndfile. A process reads one file, from start to end."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from desktop_agent.core.errors import Problem
from desktop_agent.speech.sound import WIDTH, Sound
from desktop_agent.system.platform import host

_LONGEST = 12  # hours
_RATES = range(4_000, 768_001)
_BLOCK = 1 << 17  # frames


@contextmanager
def _as_problems(path: Path) -> Iterator[None]:
    try:
        yield
    except soundfile.SoundFileError:
        kinds = "WAV, FLAC, Ogg, Opus, MP3, AIFF or CAF"
        raise Problem(f"{path.name} is damaged, or is not a {kinds} recording.") from None


@cache
def _opened(path: Path) -> Any:
    if not path.is_file():
        raise Problem(f"There is no file at {path}.")
    # By descriptor: Python words a refusal better, and libsndfile guesses nothing from the name.
    with host.files.stable_file(path) as held:
        handle = open(held, "rb")  # noqa: SIM115
    with _as_problems(path):
        file = soundfile.SoundFile(handle.fileno(), closefd=False)
    return file, handle


def length(path: Path) -> float:
    """Check a recording, and return its length in seconds."""
    file, _ = _opened(path)
    if file.samplerate not in _RATES:
        raise Problem(f"{path.name} has a sample rate, {file.samplerate} Hz, that holds no speech.")
    seconds: float = file.frames / file.samplerate
    if seconds > _LONGEST * 3600:
        raise Problem(f"{path.name} is longer than {_LONGEST} hours, or is damaged.")
    return seconds


def read(path: Path) -> Sound:
    """The next few seconds in mono, or an empty sound at the end."""
    file, _ = _opened(path)
    with _as_problems(path):
        block = file.read(_BLOCK, "float32", always_2d=True)
    mono = np.nan_to_num(block).clip(-1, 1).mean(axis=1)
    return Sound((mono * 32767).astype(np.int16).tobytes(), file.samplerate)


def encode(samples: Path, rate: int, target: Path) -> None:
    """Write a file of raw mono samples in the format that the target's suffix names."""
    with samples.open("rb") as source, soundfile.SoundFile(target, "w", rate, 1) as file:
        while data := source.read(rate * WIDTH):  # the Vorbis encoder crashes on large blocks
            file.write(np.frombuffer(data, np.int16))
