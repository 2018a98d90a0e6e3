import os

import numpy as np
import pytest
import soundfile
import soxr

from desktop_agent.core.errors import Problem
from desktop_agent.speech.options import WRITABLE_SUFFIXES
from desktop_agent.speech.sound import RATE
from tests.support.audio import ConfigurableSpeech, noise, silence, spoken, understood
from tests.support.documents import site

REQUEST = "Please move the old reports into a new folder."


async def test_a_recording_longer_than_whispers_window_loses_nothing(speech, tmp_path):
    clip = await spoken(REQUEST)
    mono = soxr.resample(np.concatenate([clip, silence(30), clip]), RATE, 44_100)
    soundfile.write(tmp_path / "报告 1.flac", np.column_stack([mono * 0, mono]), 44_100)
    steps = []
    assert understood(REQUEST * 2, await speech.transcribe(tmp_path / "报告 1.flac", steps.append))
    assert steps[-1].total >= steps[-1].done > 30


async def test_a_newly_loaded_voice_says_a_text_the_same_way(speech, tmp_path):
    await speech.synthesise("Yes.", tmp_path / "again.wav", voice="john")
    again, rate = soundfile.read(tmp_path / "again.wav")
    assert soxr.resample(again, rate, RATE) == pytest.approx(await spoken("Yes.", "john"), abs=0.05)


async def test_speech_is_saved_in_the_format_that_the_name_asks_for(speech, tmp_path):
    for suffix in WRITABLE_SUFFIXES:
        path = tmp_path / "new" / f"hello{suffix.upper()}"
        await speech.synthesise("**Hello.**", path)
        assert soundfile.info(path).format == suffix[1:].upper()
        assert np.abs(soundfile.read(path)[0]).max() > 0.5
    assert len(os.listdir(tmp_path / "new")) == len(WRITABLE_SUFFIXES)


@pytest.mark.parametrize(
    ("text", "name", "voice", "cause"),
    [
        ("Hello.", "a.txt", "", "must end in one of"),
        ("```\ncode\n```", "old.wav", "", "nothing in that text"),
        ("a " * 60_000, "old.wav", "", "at most 100,000"),
        ("Hello.", "old.wav", "nobody", "no voice called nobody"),
        ("Hello.", "old.wav/a.wav", "", "could not be written"),
    ],
    ids=["suffix", "only code", "too long", "voice", "folder"],
)
async def test_a_refused_text_leaves_the_folder_as_it_was(speech, folder, text, name, voice, cause):
    (folder / "old.wav").write_bytes(b"old")
    with pytest.raises(Problem, match=cause):
        await speech.synthesise(text, folder / name, voice=voice)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"old.wav": b"old"}


async def test_a_bad_recording_is_named(speech, folder):
    (folder / "notes.m4a").write_bytes(b"\0\0\0\x18ftypM4A " + bytes(100))
    soundfile.write(folder / "cut.flac", noise(3, 0.1), RATE)
    os.truncate(folder / "cut.flac", 30_000)
    for name, cause in ("notes.m4a", "not a WAV"), ("cut.flac", "damaged"), ("no.wav", "no file"):
        with pytest.raises(Problem, match=cause) as caught:
            await speech.transcribe(folder / name)
        assert name in str(caught.value)


async def test_a_model_that_is_refused_or_damaged_is_named(folder, monkeypatch):
    speech = ConfigurableSpeech(folder)
    with site({}) as (hub, _):
        monkeypatch.setenv("HF_ENDPOINT", hub)
        with pytest.raises(Problem, match="Linda's voice was refused"):
            await speech.synthesise("Hello.", folder / "a.wav")
    for suffix in (".onnx", ".onnx.json"):
        (folder / "voice-ljspeech" / f"en_US-ljspeech-medium{suffix}").write_text("damaged")
    with pytest.raises(Problem, match="to download it again"):
        await speech.synthesise("Hello.", folder / "a.wav")
    await speech.close()
