"""The talk key and button, with real Whisper and a recording for a microphone."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from desktop_agent.speech.engines import Whisper
from desktop_agent.speech.sound import Heard
from desktop_agent.ui.voice import dictation
from tests.support.audio import Recording, audio, noise, silence, spoken
from tests.support.chat import as_typed, commands
from tests.support.systems import needs_confinement
from tests.support.talking import key_down, key_up, models, space
from tests.support.window import (
    CONTROL,
    Key,
    click,
    dialog,
    on_qt_loop,
    press,
    say,
    until,
    window_on,
    write,
)

__all__ = ["audio", "models"]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(dictation, "time", clock)
    return clock


@pytest.fixture
def quick(monkeypatch):
    """For tests of what becomes of the words: loading Whisper takes seconds each time."""

    async def hear(*_):
        return Heard("Yes, approve it.")

    monkeypatch.setattr(Whisper, "load", hear)
    monkeypatch.setattr(Whisper, "recognise", hear)


@asynccontextmanager
async def hearing(folder, samples=None, **settings):
    """A window with a 48 kHz stereo microphone."""
    samples = await spoken("Yes, approve it.") if samples is None else samples
    async with window_on(folder) as window:
        window.session.app.settings.change(**settings)
        window.session.app.services.speech.microphone = Recording(samples, 48_000, 2)
        yield window


async def said(window):
    await until(window.session.app.services.speech.microphone.played.is_set)


async def hold(window, clock):
    key_down(window)
    await said(window)
    clock.now += 2


async def release(window):
    key_up(window)
    await until(lambda: window.pane.talk.state in ("idle", "failed"), 120)


@on_qt_loop
async def test_words_land_at_the_cursor_and_repeats_do_nothing(qtbot, server, folder, clock):
    async with hearing(folder) as window:
        write("AB")
        press(Key.Key_Left)
        await hold(window, clock)
        for kind in (QEvent.Type.KeyRelease, QEvent.Type.KeyPress) * 3:
            space(window, kind, repeat=True)
        key_up(window)  # a repeat that is not marked as one
        key_down(window)
        await asyncio.sleep(0.1)
        assert (window.pane.talk.state, window.editor.text) == ("recording", "AB")
        await release(window)
        assert window.editor.text.startswith("A Yes") and window.editor.text.endswith(". B")
        assert not server.requests


@pytest.mark.usefixtures("quick")
@on_qt_loop
async def test_a_tap_toggles_and_auto_send_sends(qtbot, server, folder):
    server.script("Fine.")
    async with hearing(folder, auto_send=True) as window:
        key_down(window)
        key_up(window)
        await until(lambda: not window.pane.talk.held)
        await said(window)
        assert window.pane.talk.listening
        await click(window, "Finish talking")
        await until(lambda: server.requests, 120)
        assert as_typed(server.requests[0]["messages"][-1]).startswith("Yes")


@pytest.mark.usefixtures("quick")
@on_qt_loop
async def test_escape_cancels_while_the_key_is_down(qtbot, server, folder, clock):
    async with hearing(folder) as window:
        await hold(window, clock)
        press(Key.Key_Escape, CONTROL)
        assert window.pane.talk.state == "idle"
        await release(window)
        assert not window.editor.text and window.pane.composer.dictation_bar.isHidden()


def button_down(window):
    QTest.mousePress(window.pane.composer.microphone, Qt.MouseButton.LeftButton)


@pytest.mark.parametrize("down", [key_down, button_down])
@pytest.mark.usefixtures("quick")
@on_qt_loop
async def test_losing_the_focus_ends_the_recording_and_sends_nothing(qtbot, server, folder, down):
    async with hearing(folder, auto_send=True) as window:
        down(window)
        await said(window)
        qtbot.addWidget(other := QWidget())
        other.show()
        other.activateWindow()
        assert (await until(lambda: window.editor.text, 120)).startswith("Yes")
        assert not window.session.chat.busy


@needs_confinement
@pytest.mark.usefixtures("quick")
@on_qt_loop
async def test_speech_approves_nothing(qtbot, server, folder):
    server.script(commands("touch M"), commands("touch M"))
    async with hearing(folder, auto_send=True) as window:
        chat = window.session.chat
        say(window, "Go")
        await dialog(window, "Approve")
        window.pane.talk.toggle()
        await said(window)
        window.pane.talk.toggle()
        await until(lambda: len(server.requests) == 2 and chat.approval)
        window.pane.talk.transcribed.emit("/steps continuous", True)
        assert window.editor.text == "/steps continuous"
        assert chat.approval and not (folder / "M").exists()


@pytest.mark.parametrize("samples", [silence(2), noise(2, 0.005), noise(0.3, 0.1)])
@on_qt_loop
async def test_silence_noise_and_a_tap_give_no_text(qtbot, server, folder, clock, samples):
    async with hearing(folder, samples, auto_send=True) as window:
        await hold(window, clock)
        await release(window)
        assert window.pane.notices.sentences == ["No speech was heard."]
        assert not window.editor.text


@on_qt_loop
async def test_a_failed_recognition_is_retried_on_the_kept_sound(qtbot, server, folder, clock):
    async with hearing(folder, language="klingon") as window:
        await hold(window, clock)
        await release(window)
        assert "klingon is not a language" in window.pane.composer.dictation_bar.words.text()
        window.session.app.settings.change(language="en")
        await click(window, "Retry")
        assert (await until(lambda: window.editor.text, 120)).startswith("Yes")


@on_qt_loop
async def test_with_no_microphone_there_is_a_sentence(qtbot, server, folder, audio):
    async with window_on(folder) as window:
        window.session.app.settings.change(microphone="Headset")
        write("Kept")
        await click(window, "Talk")
        await until(lambda: window.pane.talk.state == "failed")
        assert "Headset is not connected" in window.pane.composer.dictation_bar.words.text()
        await click(window, "Discard the recording")
        assert (window.pane.talk.state, window.editor.text) == ("idle", "Kept")
