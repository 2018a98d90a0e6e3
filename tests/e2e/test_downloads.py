"""The first thing that anyone asks, on a fresh home and with no folder opened."""

import os

import pytest

from desktop_agent.system.environment import command_environment
from tests.support import window as user
from tests.support.dialogs import words
from tests.support.server import Reply, call
from tests.support.window import dialog, on_qt_loop, server, shows, until, window_on

__all__ = ["server"]

MESS = ("lease.pdf", "lease (1).pdf", "Grüße & more.pdf", "-beach.jpg", "cat.jpg", "setup.tmp")
TIDY = """cd ~/Downloads && mkdir Documents Pictures && rm setup.tmp 'lease (1).pdf' &&
mv -- *.pdf Documents && mv -- *.jpg Pictures && echo tidied >> notes.txt"""


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.is_file() and path.read_bytes(),
            path.stat().st_mode,
            path.stat().st_mtime_ns,
        )
        for path in folder.rglob("*")
    }


@on_qt_loop
async def test_downloads_are_previewed_tidied_and_restored_with_one_undo(
    qtbot, server, folder, monkeypatch
):
    monkeypatch.setitem(command_environment(), "HOME", str(folder))
    monkeypatch.setenv("HOME", str(folder))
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
        if why := await chat.services.permissions.why_no_sandbox():
            pytest.skip(why)
        assert not any(map(downloads.is_relative_to, chat.conversation.workspace.folders))
        window.session.choose_model("mock")
        user.say(window, "Tidy my Downloads")
        approval = await dialog(window, "Approve")
        await until(approval.undo.isVisible)
        assert "2 deleted · 1 edited · 4 moved" in words(approval)
        assert approval.undo.property("tone") == "success"
        assert contents(downloads) == before

        await user.click(approval, "Run")
        await shows(window, "Moved 4 files into 2 folders")
        assert sorted(os.listdir(downloads)) == ["Documents", "Pictures", "notes.txt"]
        await user.click(window, "Undo")
        await shows(window, "Undone")
        assert contents(downloads) == before
