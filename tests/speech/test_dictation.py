import asyncio
import subprocess
import sys
from contextlib import aclosing

import numpy as np
import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.speech import devices, dictation
from tests.support.audio import (
    Recording,
    noise,
    silence,
    spoken,
    understood,
    until,
    without_pauses,
    word_errors,
    words,
)

REQUEST = "Please move the old reports into a new folder."


async def hold(speech):
    levels = []
    held = speech.dictate(levels.append)
    await until(lambda: levels)
    return held, levels


async def test_words_said_as_soon_as_the_microphone_is_live_come_back_whole(audio, speech):
    clip = await spoken(REQUEST)
    assert await devices.microphones() == ["default"]
    speech.choose(microphone="default")
    assert not audio.microphone_is_open
    held, levels = await hold(speech)
    assert audio.microphone_is_open
    await audio.say(clip)
    assert understood(REQUEST, await held.finish())
    assert not audio.microphone_is_open
    assert min(levels) == 0 and 0.8 < max(levels) <= 1


async def test_a_microphone_that_has_only_stereo_is_opened_so(audio, monkeypatch):
    import sounddevice  # only now, so that it finds no device but the virtual one

    def stereo_only(channels, real=sounddevice.RawInputStream, **settings):
        if channels != 2:
            raise sounddevice.PortAudioError("Invalid number of channels")
        return real(channels=channels, **settings)

    monkeypatch.setattr(sounddevice, "RawInputStream", stereo_only)
    async with aclosing(devices.SystemMicrophone().record("", asyncio.Event())) as blocks:
        block = await anext(blocks)
    assert (block.channels, block.seconds) == (2, pytest.approx(0.03))


async def test_what_was_said_before_an_unplug_is_kept(audio, speech):
    clip = await spoken(REQUEST)
    held, _ = await hold(speech)
    await audio.say(clip)
    audio.unplug()
    await held.ended()
    with pytest.raises(Problem, match="microphone was disconnected"):
        await held.finish()
    assert understood(REQUEST, await held.retry())


async def test_cancel_closes_the_microphone_and_gives_no_text(audio, speech):
    held, _ = await hold(speech)
    held.cancel()
    assert await held.finish() == ""
    assert not audio.microphone_is_open


async def test_a_release_before_the_microphone_is_live_gives_no_text(audio, speech):
    assert await speech.dictate(lambda _: None).finish() == ""
    assert not audio.microphone_is_open


async def test_a_missing_microphone_is_named(audio, speech):
    speech.choose(microphone="Headset")
    with pytest.raises(Problem, match="Headset is not connected"):
        await speech.dictate(print).finish()
    speech.choose(microphone="")
    audio.unplug()
    with pytest.raises(Problem, match="No microphone was found"):
        await speech.dictate(print).finish()
    assert await devices.microphones() == []


def run_python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_missing_portaudio_says_what_to_install():
    done = run_python(
        "import asyncio, ctypes.util; ctypes.util.find_library = lambda name: None\n"
        "from desktop_agent.speech.devices import microphones; asyncio.run(microphones())"
    )
    assert "Problem: Sound needs the PortAudio library" in done.stderr


def test_nothing_heavy_is_imported_at_the_start():
    done = run_python("import sys, desktop_agent.speech.service; print(*sys.modules)")
    loaded = set(done.stdout.split())
    assert "desktop_agent.speech.service" in loaded
    assert not loaded & {"numpy", "onnxruntime", "sounddevice", "openai", "markdown_it"}


@pytest.mark.parametrize(
    "samples",
    [
        silence(3),
        noise(3, 0.003),
        noise(3, 0.2),
        np.concatenate([noise(0.02, 0.5), noise(0.28, 0.002)]),
    ],
    ids=["silence", "faint noise", "loud noise", "tap"],
)
async def test_sound_without_speech_gives_no_text(speech, samples):
    speech.microphone = Recording(samples)
    assert await speech.dictate(lambda _: None).finish() == ""


async def test_one_short_word_from_a_48_khz_stereo_microphone_is_heard(speech):
    speech.microphone = Recording(await spoken("Yes.", "john"), rate=48_000, channels=2)
    assert words(await speech.dictate(lambda _: None).finish()) == ["yes"]


async def test_speech_without_pauses_loses_nothing_at_the_cuts(speech):
    text = (
        "The garden behind the old house was full of apples and flowers and every morning the "
        "children walked down to the river where their father kept a small boat and they would "
        "stay on the water until the sun went down behind the hills and their mother called them "
        "home for dinner"
    )
    clip = without_pauses(await spoken(text))
    assert len(clip) > 12 * 16_000
    speech.microphone = Recording(clip)
    heard = await speech.dictate(lambda _: None).finish()
    assert word_errors(text, heard) <= 5  # an overlap that is lost or doubled holds seven words


async def test_recording_stops_by_itself_at_the_limit(speech, monkeypatch):
    monkeypatch.setattr(dictation, "LONGEST", 2)
    speech.microphone = Recording(silence(5))
    held = speech.dictate(lambda _: None)
    await held.ended()
    assert held.seconds == pytest.approx(2, abs=0.05)
    assert await held.finish() == ""
