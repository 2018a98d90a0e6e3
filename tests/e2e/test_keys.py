"""The real process on an X display of its own, driven by real key presses."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from desktop_agent.ui.approval.typing_guard import PAUSE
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


def test_keys_answer_a_dialog_and_none_is_lost_as_it_opens(start, server, folder, monkeypatch):
    display = start("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x800x24")
    monkeypatch.setenv("DISPLAY", f":{display.stdout.readline().strip()}")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    server.script(using("run_command", command="touch no"), "Left.")
    server.script(using("run_command", command="touch yes"), "Made.")
    xdotool("mousemove", "1279", "799")  # off the window, so that keys follow the focus alone
    window = start(sys.executable, "-m", "desktop_agent", "--workspace", folder, "--model", "mock")

    typed = []

    async def answer(key, requests):
        """Again if a busy machine has left the dialog too short a pause."""
        await focused("Approve")
        while len(server.requests) < requests:
            await asyncio.sleep(1.2 * PAUSE)
            xdotool("key", key)
            with suppress(TimeoutError):
                await until(lambda: len(server.requests) == requests, 8)
        await focused("Desktop Agent")

    async def story():
        await focused("Desktop Agent")
        xdotool("key", "g", "o", "Return")
        await until(lambda: server.requests, 60)
        while "Approve" not in xdotool("getwindowfocus", "getwindowname").stdout:
            typed.append(f"word {len(typed)} and the words after it;")
            xdotool("type", "--delay", "4", typed[-1])
        await answer("Escape", 2)
        xdotool("key", "a", "Return")
        await answer("ctrl+Return", 4)
        xdotool("key", "ctrl+q")

    asyncio.run(story())
    assert server.requests[2]["messages"][-1]["content"].endswith("".join(typed) + "a")
    assert window.wait(30) == 0
    assert [path.name for path in folder.iterdir()] == ["yes"]
