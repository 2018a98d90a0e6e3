import threading
from datetime import date

from PySide6.QtWidgets import QApplication

from desktop_agent.ui.panels.conversation_list import date_heading
from tests.support import window as user
from tests.support.server import Error, Reply, call
from tests.support.window import CONTROL, Key, dialog, on_qt_loop, shows, titles, until, window_on


def states(window):
    return {row.title: row.state for row in window.conversations.list.rows}


async def begin(window, text):
    user.press(Key.Key_N, CONTROL)
    await user.converse(window, text)


@on_qt_loop
async def test_conversations_run_side_by_side_and_say_how_they_are(qtbot, server, folder):
    go_on = threading.Event()
    edit = call("write_file", path="a.txt", content="A")
    server.script(Reply("Let me see.", hold=go_on, calls=[edit]), "Quick answer.", "Written.")
    async with window_on(folder) as window:
        user.say(window, "Slow")
        await shows(window, "Let me see.")
        user.write("a draft")
        await begin(window, "Quick")
        await until(lambda: states(window).get("Slow") == "working")
        go_on.set()
        await until(lambda: states(window)["Slow"] == "waiting for your approval")
        assert not QApplication.activeModalWidget()
        assert "Let me see." not in window.pane.transcript.text_in_view()

        await user.click_row(window.conversations.list, "Slow")
        await user.click(await dialog(window, "Approve"), "Approve")
        await shows(window, "Written.")
        assert window.editor.text == "a draft"


@on_qt_loop
async def test_the_row_of_a_draft_follows_it(qtbot, server, folder):
    async with window_on(folder) as window:
        for typed, rows in (("a", ["Today", "a"]), (" draft", ["Today", "a draft"]), ("", [])):
            user.write(typed) if typed else window.editor.clear()
            await until(lambda rows=rows: titles(window.conversations.list) == rows)


@on_qt_loop
async def test_a_failure_out_of_sight_waits_to_be_seen(qtbot, server, folder):
    server.script(Error(400, "That will not do."))
    async with window_on(folder) as window:
        user.say(window, "Doomed")
        user.press(Key.Key_N, CONTROL)
        await until(lambda: states(window).get("Doomed") == "failed")
        assert not window.pane.notices.sentences
        await user.click_row(window.conversations.list, "Doomed")
        await until(lambda: "That will not do." in "".join(window.pane.notices.sentences))


@on_qt_loop
async def test_search_jumps_to_the_message(qtbot, server, folder):
    server.script("The heron stands still.", "Filler.\n\n" * 200, "Other.")
    async with window_on(folder) as window:
        await user.converse(window, "Birds")
        await user.converse(window, "More")
        await begin(window, "Else")
        user.press(Key.Key_K, CONTROL)
        user.write("heron")
        await until(lambda: titles(window.conversations.list) == ["Birds"])
        user.press(Key.Key_Return)
        await shows(window, "The heron stands still.")


@on_qt_loop
async def test_rename_pin_and_delete_with_undo(qtbot, server, folder):
    server.default = "Fine."
    async with window_on(folder) as window:
        listed = window.conversations.list
        await user.converse(window, "Old")
        await begin(window, "Young")
        await user.click_row(listed, "Old", "rename")
        await until(window.pane.header.title.hasFocus)
        user.write("Older")
        user.press(Key.Key_Return)
        await user.click_row(listed, "Older", "pin")
        await until(lambda: titles(listed) == ["Pinned", "Older", "Today", "Young"])

        await user.click_row(listed, "Older", "delete")
        await until(lambda: titles(listed) == ["Today", "Young"])
        await user.click(window.pane.notices, "Bring it back")
        await until(lambda: window.windowTitle().startswith("Older"))
        await user.click_row(listed, "Young", "delete")
    async with window_on() as window:
        await until(lambda: titles(window.conversations.list) == ["Pinned", "Older"])


def test_days_are_grouped_more_coarsely_as_they_age():
    days = (
        date(2027, 1, 9),
        date(2027, 1, 2),
        date(2027, 1, 1),
        date(2026, 12, 28),
        date(2026, 12, 26),
    )
    names = [date_heading(day, date(2027, 1, 2)) for day in days]
    assert names == ["Today", "Today", "Yesterday", "Monday", "December 2026"]
