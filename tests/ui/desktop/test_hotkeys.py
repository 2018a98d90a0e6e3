import asyncio
import shutil
import subprocess
import sys

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Program, Shortcut
from desktop_agent.ui.desktop.key_combination import parse_keys
from tests.support.desktop import service
from tests.support.window import until

if sys.platform != "linux":
    pytest.skip("X11 and the portal are Linux's", allow_module_level=True)

from desktop_agent.system.platform.linux.desktop.wayland import Wayland
from desktop_agent.system.platform.linux.desktop.x11 import X11

PORTAL = "org.freedesktop.portal"
WANTED = {
    "ask": parse_keys("ctrl+alt+space", "Quick ask"),
    "talk": parse_keys("Super+T", "Talk"),
}


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "64x64x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


@pytest.fixture
def wayland(session_bus, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path / "system"))
    return Wayland(tmp_path)


async def xdotool(words):
    await asyncio.to_thread(subprocess.run, ["xdotool", *words.split()], check=True)


@pytest.mark.parametrize("text", ["A", "Shift+A", "Ctrl+Alt", "Ctrl+K, Ctrl+C", "soon", "Ctrl+é"])
def test_keys_that_would_spoil_typing_or_mean_nothing_are_refused(text):
    with pytest.raises(Problem):
        parse_keys(text, "Talk")


async def test_on_x11_keys_are_heard_once_however_long_they_are_held(display):
    heard = []
    listening = asyncio.create_task(X11().listen(WANTED, lambda *what: heard.append(what)))
    while not heard:  # until the keys are grabbed
        await xdotool("key ctrl+alt+space")
    await until(lambda: heard[-1] == ("ask", False))
    await xdotool("key t space Num_Lock keydown super+t sleep 0.9 keyup super+t")
    await until(lambda: heard[-1] == ("talk", False))
    assert [down for name, down in heard if name == "talk"] == [True, False]

    with pytest.raises(Problem, match="Another program uses ctrl"):
        await X11().listen(WANTED, print)
    listening.cancel()
    await asyncio.wait([listening])


async def respond(portal, method, code, **results):
    await until(lambda: portal.called(method))
    await portal.emit(f"/{method}", f"{PORTAL}.Request", "Response", "ua{sv}", code, results)


def portal_service():
    requests = {name: ("o", (f"/{name}",)) for name in ("CreateSession", "BindShortcuts")}
    return service(f"{PORTAL}.Desktop", **requests)


async def test_on_wayland_the_portal_is_asked(wayland):
    heard = []
    async with portal_service() as portal:
        listening = asyncio.create_task(wayland.listen(WANTED, lambda *what: heard.append(what)))
        await respond(portal, "CreateSession", 0, session_handle=("s", "/ours"))
        await respond(portal, "BindShortcuts", 0)
        triggers = {n: o["preferred_trigger"][1] for n, o in portal.called("BindShortcuts")[0][1]}
        assert triggers == {"ask": "CTRL+ALT+space", "talk": "LOGO+t"}
        for name, session in (
            ("Activated", "/other"),
            ("Activated", "/ours"),
            ("Deactivated", "/ours"),
        ):
            await portal.emit(
                "/", f"{PORTAL}.GlobalShortcuts", name, "osta{sv}", session, "talk", 0, {}
            )
        await until(lambda: len(heard) > 1)
        assert heard == [("talk", True), ("talk", False)]
        listening.cancel()
        await asyncio.wait([listening])


async def test_with_no_portal_or_its_refusal_the_command_is_named(wayland):
    with pytest.raises(Problem, match=r"lets no app.*--dictate"):
        await wayland.listen(WANTED, print)
    async with portal_service() as portal:
        listening = asyncio.create_task(wayland.listen(WANTED, print))
        await respond(portal, "CreateSession", 1)
        with pytest.raises(Problem, match=r"did not grant.*--dictate"):
            await listening


async def test_the_portal_finds_a_desktop_entry_that_starts_something(wayland, tmp_path):
    entry = tmp_path / "share/applications/desktop-agent.desktop"

    async def after_asking():
        with pytest.raises(Problem):
            await wayland.listen(WANTED, print)
        return entry.read_text()

    assert f'Exec="{sys.executable}"' in await after_asking()
    entry.write_text("[Desktop Entry]\nExec=sh -c mine\n")
    assert "mine" in await after_asking()
    entry.write_text("[Desktop Entry]\nExec=/moved/away/run\n")
    assert sys.executable in await after_asking()


async def test_a_portals_screenshot_is_not_left_among_the_pictures(wayland, tmp_path):
    (picture := tmp_path / "Écran 1.png").write_bytes(b"picture")
    for code, expected in ((0, b"picture"), (1, None)):
        async with service(f"{PORTAL}.Desktop", Screenshot=("o", ("/Screenshot",))) as portal:
            taking = asyncio.create_task(wayland.screenshot(choose=True))
            await respond(portal, "Screenshot", code, uri=("s", picture.as_uri()))
            assert await taking == expected and not picture.exists()


async def test_leave_to_type_is_remembered_and_held_only_while_it_is_used(wayland):
    async def paste():
        async with wayland.keyboard():
            await wayland.press(Shortcut.PASTE, Program())

    methods = {name: ("o", (f"/{name}",)) for name in ("CreateSession", "SelectDevices", "Start")}
    for token in (None, ("s", "kept")):
        async with service(f"{PORTAL}.Desktop", NotifyKeyboardKeycode=(), **methods) as portal:
            pasting = asyncio.create_task(paste())
            await respond(portal, "CreateSession", 0, session_handle=("s", "/ours"))
            await respond(portal, "SelectDevices", 0)
            await respond(portal, "Start", 0, devices=("u", 1), restore_token=("s", "kept"))
            await pasting
            assert portal.called("SelectDevices")[0][1].get("restore_token") == token
            pressed = [body[2:] for body in portal.called("NotifyKeyboardKeycode")]
            assert pressed == [(42, 1), (110, 1), (110, 0), (42, 0)]
