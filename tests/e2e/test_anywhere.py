"""The real process beside a real editor, under a window manager, driven by real key presses."""

import asyncio
import base64
import io
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
from PIL import Image

from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.system.paths import app_home
from tests.support.audio import MODELS, audio, spoken, understood  # noqa: F401
from tests.support.window import until

pytestmark = [
    pytest.mark.skipif(
        not all(map(shutil.which, ("Xvfb", "xdotool", "xclip", "openbox", "mousepad"))),
        reason="needs Xvfb, xdotool, xclip, openbox and mousepad",
    ),
    pytest.mark.timeout(300),
]

LETTER = "me and him has went.\nIt was closed.\n"
REQUEST = "Please move the old reports into a new folder."


@pytest.fixture
def start():
    with ExitStack() as running:

        def begin(*command, **options):
            process = running.enter_context(subprocess.Popen(command, **options))
            running.callback(process.terminate)
            return process

        yield begin


def output(*command):
    return subprocess.run(command, capture_output=True).stdout.decode(errors="replace")


def keys(*names):
    output("xdotool", "key", *names)


def front():
    return output("xdotool", "getwindowfocus", "getwindowname")


async def in_front(title):
    await until(lambda: title in front(), 60)


async def press_until(key, condition):
    """Again if the app, on a busy machine, was not ready for it."""
    while not condition():
        keys(key)
        with suppress(TimeoutError):
            await until(condition, 10)


async def select_first_line():
    output("xdotool", "search", "--name", "letter.txt", "windowactivate", "--sync")
    await in_front("Mousepad")
    keys("ctrl+Home", "shift+End")
    await until(lambda: output("xclip", "-o") == LETTER.splitlines()[0])


async def ask(text, server):
    before = len(server.requests)
    output("xdotool", "type", text)
    keys("Return")
    await until(lambda: len(server.requests) > before, 60)
    return server.requests[-1]["messages"][-1]["content"]


def test_a_selection_is_rewritten_words_are_dictated_and_a_window_is_captured(
    start,
    server,
    folder,
    audio,  # noqa: F811
    monkeypatch,
):
    screen = ("-screen", "0", "1280x800x24")
    display = start("Xvfb", "-displayfd", "1", "-noreset", *screen, stdout=subprocess.PIPE)
    monkeypatch.setenv("DISPLAY", f":{display.stdout.readline().decode().strip()}")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    (app_home() / "models").mkdir(parents=True)
    MODELS.mkdir(parents=True, exist_ok=True)
    (app_home() / "models" / "speech").symlink_to(MODELS)
    settings = SettingsFile(app_home() / "settings.json", print, {})
    settings.change(quick_ask_keys="Ctrl+Alt+Space", talk_keys="F9")
    (letter := folder / "letter.txt").write_text(LETTER)
    (copied := folder / "copied.html").write_text("<b>mine</b>")
    server.script("He and I went.", "A letter.")

    def clipboard():
        return output("xclip", "-selection", "clipboard", "-o", "-t", "text/html")

    async def saved(condition):
        await in_front("*")  # which marks a change
        await until(lambda: clipboard() == "<b>mine</b>", 60)
        await press_until("ctrl+s", lambda: condition(letter.read_text()))

    async def story():
        start("openbox", stderr=subprocess.DEVNULL)
        await until(lambda: output("xdotool", "get_num_desktops"))
        app = start(sys.executable, "-m", "desktop_agent", "--workspace", folder, "--model", "mock")
        await in_front("Desktop Agent")
        editing = os.environ | {"GSETTINGS_BACKEND": "memory"}
        start("mousepad", "--disable-server", letter, env=editing, stderr=subprocess.DEVNULL)
        await in_front("Mousepad")
        start("xclip", "-quiet", "-sel", "c", "-t", "text/html", copied, stderr=subprocess.DEVNULL)
        await until(clipboard)

        await select_first_line()
        await press_until("ctrl+alt+space", lambda: "Quick ask" in front())
        assert '"Mousepad">\nme and him has went.\n</selection>' in await ask("Fix it", server)
        await press_until("ctrl+Return", lambda: "Quick ask" not in front())
        await saved(lambda text: text == "He and I went.\nIt was closed.\n")

        clip = await spoken(REQUEST)
        keys("ctrl+End")
        output("xdotool", "keydown", "F9")
        await until(lambda: audio.microphone_is_open, 60)
        await audio.say(clip)
        assert "Mousepad" in front()
        output("xdotool", "keyup", "F9")
        await saved(lambda text: len(text.splitlines()) == 3)
        assert understood(REQUEST, letter.read_text().splitlines()[2])

        width = int(
            output("xdotool", "getwindowfocus", "getwindowgeometry").split()[-1].split("x")[0]
        )
        await press_until("ctrl+alt+space", lambda: "Quick ask" in front())
        await press_until("ctrl+shift+x", lambda: "Take a screenshot" in front())
        assert not output("xdotool", "search", "--onlyvisible", "--name", "Desktop Agent$")
        keys("Tab", "Return")
        await in_front("Quick ask")
        *_, sent = await ask("What is it?", server)
        data = base64.b64decode(sent["image_url"]["url"].partition(",")[2])
        assert width <= Image.open(io.BytesIO(data)).width < width + 20

        app.terminate()
        assert await asyncio.to_thread(app.wait, 60) == 0

    asyncio.run(story())
