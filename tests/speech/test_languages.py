import io
import random
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

from desktop_agent.speech.recognition import Take
from desktop_agent.speech.sound import RATE, WIDTH, Heard, Segment
from desktop_agent.speech.workers.whisper import looped
from tests.support.audio import Recording, silence, words

GERMAN = (
    "Ja. / Bitte verschiebe / die alten Berichte / in einen neuen Ordner. / Danke. / Und dann / "
    "schreibe mir / eine kurze Nachricht."
)


def robot(text):
    command = ["espeak-ng", "-v", "de", "-s", "150", "--stdout", text]
    wave = subprocess.run(command, capture_output=True, check=True).stdout
    return soxr.resample(*soundfile.read(io.BytesIO(wave)), RATE)


async def test_german_with_pauses_stays_german_and_does_not_run_away(speech):
    parts = [np.append(silence(1.3), robot(phrase)) for phrase in GERMAN.split("/")]
    speech.microphone = Recording(np.concatenate(parts))
    held = speech.dictate(lambda _: None)
    await speech.microphone.played.wait()
    heard = words(await held.finish())
    assert len(heard) < 1.5 * len(words(GERMAN))
    assert len({*heard} & {*words(GERMAN)}) >= 5 and not {"yeah", "the"} & {*heard}


class Listener:
    """A recogniser for which a segment's first byte says how much it sounds like German."""

    async def recognise(self, segment, earlier):
        scores = {"en": 0, "de": segment.data[0] - 100}
        language = max(scores, key=lambda code: scores[code] + earlier.get(code, 0))
        return Heard(language, language, scores)


@pytest.mark.parametrize(("one_language", "text"), [(True, "de de de"), (False, "en de en")])
async def test_a_dictation_has_one_language_and_a_file_may_change(one_language, text):
    take = Take(Listener(), one_language=one_language)
    for german in (95, 160, 70):
        await take.add(Segment(bytes([german]) * 3 * RATE * WIDTH))
    assert await take.text() == text


def test_a_loop_is_cut_to_one_round_and_spoken_repeats_are_kept():
    chance = random.Random(0)
    for _ in range(50):
        said, loop = (
            chance.sample(range(100), 9),
            chance.sample(range(100, 200), chance.randint(1, 20)),
        )
        tokens = said.copy()
        while not (surplus := looped(tokens)):
            tokens.append(loop[(len(tokens) - len(said)) % len(loop)])
        assert tokens[:-surplus] == said + loop and len(tokens) < 80
    assert not looped([7, 8] * 10) and not looped(list(range(30)) * 2)
