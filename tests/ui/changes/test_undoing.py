import asyncio
import os
import sys

from filelock import FileLock
from PySide6.QtCore import Qt

from desktop_agent.workspace.undo.index import DAY
from desktop_agent.workspace.undo.service import LIMIT
from desktop_agent.workspace.undo.store import ALWAYS_KEPT_FOR, KEPT_FOR
from tests.support import window as user
from tests.support.dialogs import words
from tests.support.server import Reply, call
from tests.support.window import CONTROL, SHIFT, Key, on_qt_loop, server, shows, until, window_on

__all__ = ["server"]

UNDO_KEYS = CONTROL | Qt.KeyboardModifier.AltModifier


async def holds(folder, names):
    await until(lambda: "".join(sorted(os.listdir(folder))) == names)


def undo_lock(home):
    """The lock that another process holds while its Undo runs."""
    return FileLock(next(home.glob("*/index.sqlite")).with_name("undo.lock"))


@on_qt_loop
async def test_a_request_is_undone_whole_or_a_step_at_a_time(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.request(window, server, "Make two", "touch a", "touch b")
        await shows(window, "Created 2 files")
        await user.click(window, "Show 2 steps")
        window.pane.transcript.scroll_to_end()
        for name, left in (("Undo: step 1", "b"), ("Undo the rest", ""), ("Redo", "ab")):
            await user.click_apart(window, name)
            await holds(folder, left)


@on_qt_loop
async def test_the_second_click_of_a_double_click_does_not_redo(qtbot, qapp, server, folder):
    usual = qapp.doubleClickInterval()
    qapp.setDoubleClickInterval(60_000)  # longer than an Undo takes on any machine
    try:
        async with window_on(folder) as window:
            await user.request(window, server, "Make one", "touch a")
            await user.click(window, "Undo")
            await user.click(window, "Redo")
            await asyncio.sleep(0.3)
            await window.session.app.undo.wait()
            assert not os.listdir(folder)
    finally:
        qapp.setDoubleClickInterval(usual)


@on_qt_loop
async def test_a_slow_undo_says_so_and_leaves_the_window_free(qtbot, server, folder, home):
    async with window_on(folder) as window:
        await user.request(window, server, "Make one", "touch a")
        with undo_lock(home):
            await user.click(window, "Undo")
            await user.click(window, "Undoing…")
            window.editor.setFocus()
            user.write("still typing")
            assert window.editor.text == "still typing"
        await shows(window, "Undone")
        with undo_lock(home):
            user.press(Key.Key_Z, UNDO_KEYS | SHIFT)
            await until(lambda: window.pane.notices.sentences == ["Redoing…"])
        await holds(folder, "a")
        await until(lambda: "Redoing…" not in window.pane.notices.sentences)


@on_qt_loop
async def test_keys_undo_requests_from_the_last_one_back_and_redo_them(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.request(window, server, "First", "touch a")
        await user.request(window, server, "Second", "touch b", "touch c")
        for keys, left, said in (
            (UNDO_KEYS, "a", "Undid “Second”."),
            (UNDO_KEYS, "", "Undid “First”."),
            (UNDO_KEYS, "", "There is nothing to undo"),
            (UNDO_KEYS | SHIFT, "a", "Redid"),
        ):
            user.press(Key.Key_Z, keys)
            await until(lambda said=said: said in "".join(window.pane.notices.sentences))
            await holds(folder, left)


@on_qt_loop
async def test_the_card_follows_an_undo_in_another_process(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.request(window, server, "Make one", "touch a")
        undo = (sys.executable, "-m", "desktop_agent", "undo")
        assert await (await asyncio.create_subprocess_exec(*undo, cwd=folder)).wait() == 0
        await user.click(window, "Redo")
        await holds(folder, "a")


@on_qt_loop
async def test_the_card_follows_a_background_job(qtbot, server, folder, tmp_path):
    job = f"touch a; until [ -e {tmp_path}/go ]; do sleep 0.05; done; touch b"
    server.script(Reply(calls=[call("run_command", command=job, background=True)]), "Started.")
    async with window_on(folder) as window:
        user.say(window, "Start it")
        await user.click(await user.dialog(window, "Approve"), "Run")
        await shows(window, "Started.")
        (tmp_path / "go").touch()
        await shows(window, "Created 2 files")


@on_qt_loop
async def test_the_card_goes_with_its_branch_and_comes_back(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.request(window, server, "First", "touch a")
        await user.request(window, server, "Second", "touch b")
        chat, transcript = window.session.chat, window.pane.transcript
        second = chat.requests[1].id
        transcript.action.emit("rewind", second, "")
        await shows(window, "Rewound")
        assert "Created b" not in transcript.text_in_view()
        await user.click(transcript, "Undo")
        await holds(folder, "ab")
        await shows(window, "Created b")


@on_qt_loop
async def test_settings_shows_what_is_kept_and_clears_it_when_asked(qtbot, server, folder):
    (folder / "film").write_bytes(os.urandom(3_000_000))
    async with window_on(folder) as window:
        await user.request(window, server, "Drop it", "rm film")
        window.session.settings_wanted.emit("undo")
        settings = await user.dialog(window, "Settings")
        await until(lambda: "3 MB" in words(settings))
        limits = (
            f"{KEPT_FOR // DAY} days",
            f"{ALWAYS_KEPT_FOR // DAY} days",
            f"{LIMIT / 1e9:g} GB",
        )
        assert all(limit in words(settings) for limit in limits)
        await user.click(settings, "Clear…")
        await user.click(await user.dialog(window, "Clear all"), "Cancel")
        assert window.session.chat.requests
        await user.click(settings, "Clear…")
        await user.click(await user.dialog(window, "Clear all"), "Clear")
        await until(lambda: "Nothing\n" in words(settings))
        assert not window.session.chat.requests


@on_qt_loop
async def test_deleting_a_conversation_says_that_its_undo_goes(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.request(window, server, "Make one", "touch a")
        await user.click_row(window.conversations.list, "Make one", "delete")
        assert "can no longer be undone" in (await until(lambda: window.pane.notices.sentences))[0]
