"""The browser in the window: its card, taking over, its approval, and clearing sign-ins."""

import subprocess

import pytest

from desktop_agent.system.environment import command_environment
from tests.support.site import Site, acting, needs_browser, opening, redirect
from tests.support.window import click, dialog, on_qt_loop, say, until, window_on

pytestmark = needs_browser

FORM = """<title>Sign <b>in</title><body style="background:#f00"><form action=/in>
<input type=password name=password autofocus></form>"""


@pytest.fixture
def screen(monkeypatch):
    """A screen with a window manager, for the browser's real window."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{xvfb.stdout.readline().strip()}")
        command_environment.cache_clear()
        with subprocess.Popen(["openbox"], stderr=subprocess.DEVNULL) as manager:
            yield
            manager.terminate()
        xvfb.terminate()
    command_environment.cache_clear()


def colour(picture):
    """Which of red, green and blue are on."""
    levels = () if picture.image.isNull() else picture.image.pixelColor(100, 50).getRgb()[:3]
    return "".join(name for name, level in zip("rgb", levels, strict=False) if level > 128)


@on_qt_loop
async def test_the_person_takes_over_to_sign_in(qtbot, server, folder, screen):
    pages = {"/": FORM, "/in": redirect("/me"), "/me": "<body bgcolor=#00ff00><button>Go</button>"}
    with Site(pages) as site:
        async with window_on(folder) as window:
            pane, chat = window.pane, window.session.chat
            server.script(opening(site.url), "Please sign in.")
            say(window, site.url)
            await chat.wait()
            card = pane.browser_card
            await until(lambda: colour(card.picture) == "r")
            assert (card.title.text(), card.site.text()) == ("Sign <b>in", site.name)

            await click(card, "Take over")
            await until(card.hand_back.isVisible)
            assert not card.picture.isVisible() and card.picture.image.isNull()
            server.script(acting(("read",)), opening(f"{site.url}/me"), acting(("click", "Go")))
            say(window, f"Go on at {site.url}/me")
            await until(lambda: len(server.requests) == 3)
            await until(lambda: "Sign" in xdotool("getactivewindow", "getwindowname"))
            xdotool("type", "--delay", "30", "hunter22\n")
            await until(lambda: "/me" in site.paths)
            assert len(server.requests) == 3 and chat.busy

            await click(card, "Hand back")
            asking = await dialog(window, "Approve: Press “Go”")
            await until(lambda: colour(asking.findChild(type(card.picture))) == "g")
            assert "/in?password=hunter22" in site.paths and "hunter" not in str(server.requests)
            await click(asking, "Stop")
            await click(card, "Close the page")
            await until(lambda: not pane.browser_card)


def xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout
