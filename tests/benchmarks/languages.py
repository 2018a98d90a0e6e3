"""Dictation in several languages: python -m tests.benchmarks.languages [ROOT]

The voices are people's, from Asterisk's telephone prompts (8 kHz; CC BY-SA 3.0 or CC BY 3.0), as
Debian's asterisk-core-sounds-{en,es,fr,it,ru} and their -wav packages install them under ROOT:
Allison Smith (English, Spanish), June Wallack (French), Carlo Flora (Italian), and prompts provided
by Maxim Topal (Russian). Each take is several prompts, with a pause after each, and the language is
on auto.
"""

import asyncio
import gzip
import random
import re
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

from desktop_agent.speech.sound import RATE
from tests.benchmarks.speech import dictate
from tests.support.audio import ConfigurableSpeech, silence, word_errors, words

TAKES = 4
KINDS = {"sentences": (range(7, 16), 2), "short phrases": (range(2, 4), 6)}  # words, and prompts


def prompts(root, language, lengths):
    """Recordings and their words, in a fixed order. Those with digits or notes are left out."""
    folder = next((root / "usr/share/asterisk/sounds").glob(f"{language}_*_*"))
    listing = root / f"usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    lines = re.findall(
        r"(?m)^([\w-]+): *([^\d\[(<*#\n]+)$", gzip.decompress(listing.read_bytes()).decode()
    )
    found = [(folder / f"{name}.wav", text) for name, text in lines if len(words(text)) in lengths]
    random.Random(0).shuffle(found)
    return [(path, text) for path, text in found if path.exists()]


async def main(root):
    speech = ConfigurableSpeech()
    try:
        for language in ("en", "es", "fr", "it", "ru"):
            for kind, (lengths, count) in KINDS.items():
                errors = total = longest = 0
                found = prompts(root, language, lengths)
                for take in range(min(TAKES, len(found) // count)):
                    parts = found[take * count : (take + 1) * count]
                    clips = [soxr.resample(*soundfile.read(path), RATE) for path, _ in parts]
                    sound = np.concatenate([np.append(silence(1.2), clip) for clip in clips])
                    said, (heard, _) = " ".join(t for _, t in parts), await dictate(speech, sound)
                    errors, total = errors + word_errors(said, heard), total + len(words(said))
                    longest = max(longest, len(words(heard)) / len(words(said)))
                print(
                    f"{language} {kind:14} {errors / total:6.1%} of {total} words; "
                    f"the longest text is {longest:.1f}x what was said",
                    flush=True,
                )
    finally:
        await speech.close()


if __name__ == "__main__":
    asyncio.run(main(Path(*sys.argv[1:] or "/")))
