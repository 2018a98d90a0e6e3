"""The real process on an X display of its own, driven by real key presses."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from desktop_agent.ui.dialogs.guard import PAUSE
from tests.support.chat import using
from tests.support.window import until

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb and xdotool"
)


@pytest.fixture
def start():
    with ExitStack() as running:

        def begin(*command):
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        yield begin


def xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True, check=False)


async def focused(title):
    await until(lambda: title in xdotool("getwindowfocus", "getwindowname").stdout, 60)


def test_the_main_keys_work_with_no_window_manager(start, server, folder, monkeypatch):
    display = start("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x800x24")
    monkeypatch.setenv("DISPLAY", f":{display.stdout.readline().strip()}")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    server.script(using("run_command", command="touch no"), "Left.")
    server.script(using("run_command", command="touch yes"), "Made.")
    xdotool("mousemove", "1279", "799")  # off the window, so that keys follow the focus alone
    window = start(sys.executable, "-m", "desktop_agent", "--workspace", folder, "--model", "mock")

    async def story():
        for answer in ("Escape", "ctrl+Return"):
            await focused("Desktop Agent")
            xdotool("key", "g", "o", "Return")
            await focused("Approve")
            await asyncio.sleep(2 * PAUSE)
            xdotool("key", answer)
        await until(lambda: len(server.requests) == 4)
        await focused("Desktop Agent")
        xdotool("key", "ctrl+q")

    asyncio.run(story())
    assert window.wait(30) == 0
    assert [path.name for path in folder.iterdir()] == ["yes"]
