"""Voice in the real window, with real models and PulseAudio's virtual microphone and speaker."""

import asyncio
import os
import threading

import soundfile
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from desktop_agent.speech.sound import RATE
from tests.support.audio import audio, is_loud, spoken, understood, without_dropouts
from tests.support.chat import YES, cli, using
from tests.support.server import Reply
from tests.support.talking import key_down, key_up, models
from tests.support.window import (
    click,
    converse,
    dialog,
    drop,
    naming,
    on_qt_loop,
    press,
    say,
    until,
    window_on,
)

__all__ = ["audio", "models"]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

REQUEST = "Please find the largest files in my downloads folder."
SLOW = 120  # seconds: a model may have to download first


def mentions(text):
    return sum(word in text.lower() for word in ("please", "largest", "downloads")) >= 2


@on_qt_loop
async def test_hold_the_key_speak_and_find_the_words_in_the_box(qtbot, server, folder, audio):
    clip = await spoken(REQUEST)
    async with window_on(folder) as window:
        talk = window.pane.talk
        assert not audio.microphone_is_open
        key_down(window)
        await until(lambda: talk.state == "recording")
        meter = window.pane.composer.dictation_bar.meter
        await asyncio.gather(audio.say(clip), until(lambda: max(meter.levels, default=0) > 0.5))
        key_up(window)
        await until(lambda: talk.state == "idle", SLOW)
        assert understood(REQUEST, window.editor.text)
        assert not audio.microphone_is_open
        assert not server.requests


@on_qt_loop
async def test_a_microphone_unplugged_mid_word_keeps_what_it_heard(qtbot, server, folder, audio):
    clip = await spoken(REQUEST)
    async with window_on(folder) as window:
        talk = window.pane.talk
        await click(window, "Talk")
        await until(lambda: talk.state == "recording")
        await audio.say(clip)
        audio.unplug()
        await until(lambda: talk.state == "failed")
        assert window.pane.composer.dictation_bar.words.text() == "The microphone was disconnected."
        await click(window, "Retry")
        assert understood(REQUEST, await until(lambda: window.editor.text, SLOW))


@on_qt_loop
async def test_a_reply_is_heard_while_it_streams(qtbot, server, folder, audio, tmp_path):
    first, rest = "The largest file is a **holiday** video. ", "You can delete it safely."
    held = threading.Event()
    server.script(Reply(f"{first}\n\n```sh\nsecret banana\n```\n\n", hold=held, rest=rest))
    async with window_on(folder) as window, audio.listening() as heard:
        window.session.app.settings.change(read_aloud=True)
        say(window, "Which is largest?")
        await until(lambda: is_loud(heard()), SLOW)
        assert window.session.chat.busy
        held.set()
        await until(lambda: not window.pane.playback.playing, SLOW)
        soundfile.write(path := tmp_path / "heard.wav", without_dropouts(heard()), RATE)
        text = await window.session.app.services.speech.transcribe(path)
        assert understood(first + rest, text) and "banana" not in text


@on_qt_loop
async def test_stop_escape_and_talking_each_silence_a_reply(qtbot, server, folder, audio):
    server.script("This goes on for a long while. " * 100)
    async with window_on(folder) as window:
        await converse(window, "Go on")
        for button in ("Stop", "Stop reading", "", "Talk"):
            await click(window, "Read aloud")
            await until(lambda: audio.speaker_is_open, SLOW)
            await click(window, button) if button else press(Qt.Key.Key_Escape)
            assert not window.pane.playback.playing
            await until(lambda: not audio.speaker_is_open)


@on_qt_loop
async def test_a_spoken_file_is_played_saved_and_transcribed(qtbot, server, folder, audio):
    server.script(
        using("speak_to_file", items=[{"text": REQUEST, "path": "note.mp3"}]),
        using("transcribe_audio", paths=["note.mp3", "broken.wav"]),
        "Done.",
    )
    (folder / "broken.wav").write_bytes(b"RIFF and no more")
    async with window_on(folder) as window, audio.listening() as heard:
        chat, playback = window.session.chat, window.pane.playback
        say(window, "Say it and hear it")
        chat.decide((await until(lambda: chat.approval)).id, YES)
        await chat.wait()
        told = chat.conversation.messages[-2]
        assert mentions(told.text) and told.card.status == "1 of 2"

        await click(window, "Play note.mp3")
        await until(lambda: is_loud(heard()) and playback.playing.seconds)
        await click(window, "Stop note.mp3")
        await until(lambda: not audio.speaker_is_open)

        await click(window, "Save a copy of note.mp3")
        saving = await dialog(window, "Save a copy")
        saving.findChild(QLineEdit).setText("kept")
        saving.accept()
        copy, sound = folder / "kept.mp3", (folder / "note.mp3").read_bytes()
        await until(lambda: copy.exists() and copy.read_bytes() == sound)


@on_qt_loop
async def test_a_dropped_recording_enters_memory_as_its_words(qtbot, server, folder, tmp_path):
    soundfile.write(path := tmp_path / "memo.flac", await spoken(REQUEST), RATE)
    server.script("Heard.")
    async with window_on(folder) as window:
        drop(window.editor, naming(path))
        memory = window.right_sidebar.memory.list
        await until(lambda: memory.rows and "Sent whole" in memory.rows[0].detail, SLOW)
        await converse(window, "What did I say?")
        assert mentions(server.requests[0]["messages"][-1]["content"])


async def test_speak_then_transcribe_on_the_command_line(tmp_path):
    made = await asyncio.to_thread(cli, "speak", REQUEST, "--out", tmp_path / "said.ogg")
    assert made.returncode == 0, made.stderr
    heard = await asyncio.to_thread(cli, "transcribe", tmp_path / "said.ogg")
    assert understood(REQUEST, heard.stdout)
