"""Speech beside its floors: python -m tests.benchmarks.speech [dictation] [reading] [accuracy]

The sentences are this project's own and the voices are synthetic, so people will see more errors.
"""

import asyncio
import pickle
import shutil
import subprocess
import sys
import time
from functools import partial
from statistics import median

import numpy as np

from desktop_agent.speech.options import voice_download, whisper_download
from desktop_agent.speech.sound import RATE
from desktop_agent.speech.workers import piper, whisper
from tests.support.audio import (
    MODELS,
    ConfigurableSpeech,
    Recording,
    noise,
    pcm,
    silence,
    spoken,
    without_pauses,
    word_errors,
    words,
)

SHORT = "Please move the old reports into a new folder."
LONG = """
Please look through my downloads and put the pictures in a folder of their own. The invoices from
last spring should go to the accountant before the end of the week. I could not find the letter
that my sister sent about the house by the lake. If the backup has failed again, tell me which files
were left out. Write a short note to the team and thank them for their patience. After that, check
whether the train to the coast still leaves early in the morning. The printer upstairs makes a
strange noise whenever it runs out of paper. Remind me to water the plants and to call the dentist
tomorrow. We need a simple chart that shows how the prices have changed since winter. Do not delete
anything until I have seen the whole list. When you are finished, read the summary aloud and save a
copy beside the original. The meeting with the new customer has been moved to a larger room, so
bring the long cable and a spare battery for the camera.
"""


def timed(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def compare(name, ours, floor):
    middle, bare = median(ours), median(floor)
    print(
        f"{name:38} {middle:.3f} s (worst {max(ours):.3f})  bare {bare:.3f} s  {middle / bare:.2f}x"
    )


async def dictate(speech, samples, speed=None):
    speech.microphone = Recording(samples, speed=speed)
    held = speech.dictate(lambda _: None)
    await speech.microphone.played.wait()
    start = time.perf_counter()
    return await held.finish(), time.perf_counter() - start


async def dictation(speech):
    """In real time, released on the last sound of the last word, which leaves no head start."""
    short, long = await spoken(SHORT), await spoken(LONG)
    await dictate(speech, short)
    bare = (whisper.recognise, whisper_download("base", MODELS), pcm(short), "auto", {})
    timed(*bare)
    unbroken = without_pauses(long)
    for name, clips in {
        "3 s": [short] * 5,
        f"{len(long) / RATE:.0f} s": [long],
        f"{len(unbroken) / RATE:.0f} s, no pauses": [unbroken],
        # The wait depends on how long ago the last cut was, and there is one every 6 seconds.
        "9 to 14 s, no pauses": [unbroken[: seconds * RATE] for seconds in range(9, 15)],
    }.items():
        ours, floor = [], []
        for clip in clips:
            ours.append((await dictate(speech, np.trim_zeros(clip.round(3), "b"), speed=1))[1])
            floor += [timed(*bare) for _ in range(max(1, 3 // len(clips)))]
        compare(f"release to text, {name}", ours, floor)


class Stopwatch:
    """A speaker that notes when its first sound comes. A device adds its own latency."""

    first = 0

    async def play(self, sounds):
        async for _ in sounds:
            self.first = self.first or time.perf_counter()


async def first_sound(speech):
    speech.speaker = watch = Stopwatch()
    start, reader = time.perf_counter(), speech.read()
    reader.feed(f"{SHORT} Then tell me.")
    reader.end()
    await reader.wait()
    return watch.first - start


async def reading(speech):
    """With the voice loaded; then loading it, beside a script that also starts from nothing."""
    bare = (piper.say, voice_download("ljspeech", MODELS), shutil.which("espeak-ng"), SHORT)
    runs = [(await first_sound(speech), timed(*bare)) for _ in range(8)]
    compare("first sound", *zip(*runs[1:], strict=True))
    script = "import os, pickle, sys; f, *a = pickle.load(sys.stdin.buffer); f(*a); os._exit(0)"
    run = partial(subprocess.run, input=pickle.dumps(bare), check=True)
    runs = []
    for _ in range(5):
        fresh = ConfigurableSpeech()
        runs.append((await first_sound(fresh), timed(run, [sys.executable, "-c", script])))
        await fresh.close()
    compare("first sound, loading the voice", *zip(*runs, strict=True))


async def accuracy(speech):
    total = len(words(LONG))
    print(f"word error rate over {total} words")
    for voice in ("ljspeech", "john", "cori"):
        clean = np.concatenate([silence(0.3), await spoken(LONG, voice)]) / 2
        hiss = noise(len(clean) / RATE, clean.std() / 10**0.5)
        clips = {
            "clean": clean,
            "noise at 10 dB": clean + hiss,
            "no pauses": without_pauses(clean * 2),
        }
        rates = [
            f"{name} {word_errors(LONG, (await dictate(speech, clip))[0]) / total:.1%}"
            for name, clip in clips.items()
        ]
        print(f"  {voice:9}", ", ".join(rates))


async def main():
    speech = ConfigurableSpeech()
    try:
        for part in (dictation, reading, accuracy):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                await part(speech)
    finally:
        await speech.close()


if __name__ == "__main__":
    asyncio.run(main())
