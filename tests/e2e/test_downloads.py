"""The first thing that anyone asks, on a fresh home and with no folder opened."""

import os

import pytest

from desktop_agent.system.environment import command_environment
from tests.support import window as user
from tests.support.dialogs import words
from tests.support.server import Reply, call
from tests.support.systems import ON_WINDOWS, home_variables, set_home
from tests.support.window import dialog, on_qt_loop, server, shows, until, window_on

__all__ = ["server"]

PATIENCE = 150  # seconds; under Wine on a busy machine, PowerShell is slow to start
MESS = ("lease.pdf", "lease (1).pdf", "Grüße & more.pdf", "-beach.jpg", "cat.jpg", "setup.tmp")
TIDY = """cd ~/Downloads && mkdir Documents Pictures && rm setup.tmp 'lease (1).pdf' &&
mv -- *.pdf Documents && mv -- *.jpg Pictures && echo tidied >> notes.txt"""
if ON_WINDOWS:
    TIDY = r"""cd ~\Downloads; mkdir Documents, Pictures; Remove-Item setup.tmp, 'lease (1).pdf'
Move-Item *.pdf Documents; Get-ChildItem -Filter *.jpg | Move-Item -Destination Pictures
'tidied' >> notes.txt"""


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.is_file() and path.read_bytes(),
            path.stat().st_mode,
            path.stat().st_mtime_ns,
        )
        for path in folder.rglob("*")
    }


@pytest.mark.timeout(600)
@on_qt_loop
async def test_downloads_are_previewed_tidied_and_restored_with_one_undo(
    qtbot, server, folder, monkeypatch
):
    for name, value in home_variables(folder).items():
        monkeypatch.setitem(command_environment(), name, value)
    set_home(monkeypatch, folder)
    monkeypatch.chdir(folder)  # as when it is started from the desktop
    (downloads := folder / "Downloads").mkdir()
    for number, name in enumerate(MESS):
        (downloads / name).write_bytes(os.urandom(100_000 * number))
        os.utime(downloads / name, (number, number))
    (downloads / "notes.txt").write_text("to sort\n")
    before = contents(downloads)
    server.script(Reply(calls=[call("run_command", command=TIDY)]), "All tidy.")

    async with window_on() as window:
        chat = window.session.chat
        if not ON_WINDOWS and (why := await chat.services.permissions.why_no_sandbox()):
            pytest.skip(why)
        assert not any(map(downloads.is_relative_to, chat.conversation.workspace.folders))
        window.session.choose_model("mock")
        user.say(window, "Tidy my Downloads")
        approval = await dialog(window, "Approve", PATIENCE)
        await until(approval.undo.isVisible, PATIENCE)
        assert "2 deleted · 1 edited · 4 moved" in words(approval)
        assert ("This is a prediction" in words(approval)) == ON_WINDOWS
        assert approval.undo.property("tone") == "success"
        assert contents(downloads) == before

        await user.click(approval, "Run")
        await shows(window, "Moved 4 files into 2 folders", PATIENCE)
        assert sorted(os.listdir(downloads)) == ["Documents", "Pictures", "notes.txt"]
        await user.click(window, "Undo")
        await shows(window, "Undone", PATIENCE)
        assert contents(downloads) == before
