import asyncio

import numpy as np
import pytest
import soundfile

from desktop_agent.core.errors import Problem
from desktop_agent.speech import engines
from desktop_agent.speech.sound import RATE
from desktop_agent.speech.workers.piper import phonemes
from tests.support.audio import is_loud, spoken, understood, until, without_dropouts


async def test_a_reply_is_heard_while_it_streams_and_without_its_code(audio, speech, tmp_path):
    async with audio.listening() as heard:
        reader = speech.read()
        reader.feed("I found **seven** pictures in the folder. The")
        await until(lambda: is_loud(heard()))
        reader.feed("y are ready:\n```sh\nremove everything\n```\n")
        reader.end()
        await reader.wait()
        soundfile.write(tmp_path / "heard.wav", without_dropouts(heard()), RATE)
    assert not audio.speaker_is_open
    text = (await speech.transcribe(tmp_path / "heard.wav")).replace("7", "seven")
    assert understood("I found seven pictures in the folder. They are ready.", text)
    assert "everything" not in text


async def test_pressing_talk_silences_the_reply(audio, speech):
    async with audio.listening() as heard:
        reader = speech.read()
        reader.feed("This is a long reply that goes on and on. " * 50)
        await until(lambda: is_loud(heard()))
        held = speech.dictate(lambda _: None)
        await reader.wait()
        assert not audio.speaker_is_open
        await until(lambda: not is_loud(heard()[-RATE // 2 :]))
        assert len(heard()) < 60 * RATE  # the whole reply takes two minutes
    held.cancel()


async def test_a_file_plays_until_it_is_cancelled_or_the_speaker_goes(audio, speech, tmp_path):
    path = tmp_path / "long.flac"
    soundfile.write(path, np.tile(await spoken("Yes.", "john"), 60), RATE)
    async with audio.listening() as heard:
        playing = asyncio.create_task(speech.play(path))
        await until(lambda: is_loud(heard()))
        playing.cancel()
        await asyncio.wait([playing])
        assert not audio.speaker_is_open
    playing = asyncio.create_task(speech.play(path))
    await until(lambda: audio.speaker_is_open)
    audio.unplug()
    with pytest.raises(Problem, match="speaker was disconnected"):
        await playing
    with pytest.raises(Problem, match="No speaker was found"):
        await speech.play(path)


async def test_a_missing_espeak_is_named(audio, speech, monkeypatch):
    monkeypatch.setattr(engines, "_ESPEAK", ["no-such-program"])
    with pytest.raises(Problem, match="need the espeak-ng program"):
        await speech.read().wait()


def test_phonemes_keep_the_punctuation_and_text_stays_text():
    assert phonemes("espeak-ng", "en", "Yes, no?") == "jˈɛs, nˈəʊ?"
    assert phonemes("espeak-ng", "en", "[[help]]") == phonemes("espeak-ng", "en", "--help")
