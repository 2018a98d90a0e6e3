import asyncio
from array import array
from contextlib import aclosing

import pytest
import soundfile

from desktop_agent.speech.sound import Sound
from tests.support.plugins import put


async def test_a_plugin_is_the_speaker(app, home, folder):
    heard = folder / "heard"
    put(home, "room", f"def speaker(data, rate):\n    open({str(heard)!r}, 'ab').write(data)")
    soundfile.write(folder / "a.wav", [0.5] * 800, 16_000)
    await app.services.extensions.refresh()
    await app.services.speech.play(folder / "a.wav")
    assert [*array("h", heard.read_bytes())] == pytest.approx([16384] * 800, abs=1)


async def test_a_plugin_is_the_microphone_until_the_key_is_released(plugins, home):
    put(home, "room", "def microphone():\n    while True: yield b'ab', 8000")
    await plugins.refresh()
    released, sounds = asyncio.Event(), []
    async with aclosing(plugins.device("microphone").record("", released)) as recording:
        async for sound in recording:
            sounds.append(sound)
            if len(sounds) == 3:
                released.set()
    assert sounds == [Sound(b"ab", 8000)] * 3
    await plugins.enable("room", False)
    assert plugins.device("microphone") is None
