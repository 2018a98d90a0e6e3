import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from desktop_agent.core.messages import Card, Message, Usage
from desktop_agent.ui.widgets.basic import short_count
from desktop_agent.ui.window.status_bar import cost_text
from tests.support import window as user
from tests.support.server import Error, Reply, call
from tests.support.systems import needs_bash
from tests.support.window import CONTROL, SHIFT, Key, dialog, on_qt_loop, shows, until, window_on


@on_qt_loop
async def test_a_failure_is_a_sentence_with_ways_on(qtbot, server, folder):
    server.script(Error(401, "Incorrect API key"), "Now it works.")
    async with window_on(folder) as window:
        notices = window.pane.notices
        await user.converse(window, "Hello")
        assert "key" in notices.sentences[0]
        await user.click(notices, "Open settings")
        (await dialog(window, "Settings")).reject()
        await user.click(notices, "Try again")
        await shows(window, "Now it works.")
        assert not notices.sentences


@on_qt_loop
async def test_a_busy_server_shows_a_countdown_that_stop_ends(qtbot, server, folder):
    server.script(Error(429, "Slow down", {"retry-after": "30"}))
    async with window_on(folder) as window:
        activity = window.pane.activity
        user.say(window, "Hello")
        await until(lambda: activity.isVisible() and "Trying again in" in activity.amount.text())
        await user.click(window, "Stop")
        await until(activity.isHidden)


@on_qt_loop
async def test_broken_settings_are_told_and_the_window_works(qtbot, server, home, folder):
    (home / "settings.json").write_text("{ not json")
    server.script("Fine.")
    async with window_on(folder) as window:
        assert "settings.json" in window.pane.notices.sentences[0]
        await user.converse(window, "Hello")
        await shows(window, "Fine.")


@on_qt_loop
async def test_a_saved_layout_that_makes_no_sense_is_ignored(qtbot, server, home):
    nonsense = {
        "geometry": 7,
        "sidebars": [[], "left"],
        "left": 10**12,
        "zoom": "x",
        "conversation": [],
    }
    (home / "settings.json").write_text(json.dumps({"window": nonsense, "model": "mock"}))
    async with window_on() as window:
        assert window.conversations.isVisible()
        assert window.editor.isVisible()


@on_qt_loop
async def test_a_damaged_last_conversation_does_not_keep_the_window_shut(
    qtbot, server, home, folder
):
    server.script("Fine.")
    async with window_on(folder) as window:
        await user.converse(window, "Hello")
    with closing(sqlite3.connect(home / "history.db")) as database, database:
        database.execute("UPDATE message SET rest = '{\"torn\": 1}'")
    async with window_on() as window:
        assert "could not be opened" in window.pane.notices.sentences[0]


@on_qt_loop
async def test_a_small_window_has_one_sidebar_and_remembers_which(qtbot, server, folder):
    async with window_on(folder) as window:
        window.resize(800, 600)
        await until(lambda: window.conversations.isVisible() and window.right_sidebar.isHidden())
        user.press(Key.Key_T, CONTROL)
        assert window.right_sidebar.isVisible() and window.conversations.isHidden()
        assert window.pane.width() >= window.pane.minimumSizeHint().width()
        window.sidebars.reveal("left")
        assert window.editor.hasFocus()
        window.sidebars.reveal("right")
    async with window_on(folder, wide=False) as window:
        assert window.height() == 600
        assert window.right_sidebar.isVisible() and window.conversations.isHidden()


@on_qt_loop
async def test_run_explain_and_rewind(qtbot, server, folder):
    server.script("Try:\n\n```bash\ntouch made; ls nowhere\n```", "It does not exist.")
    async with window_on(folder) as window:
        transcript, chat = window.pane.transcript, window.session.chat
        await user.converse(window, "How?")
        await user.click(transcript, "Run these commands")
        await user.click(await dialog(window, "Approve"), "Run")
        await chat.wait()
        assert (folder / "made").exists()
        await user.click(transcript, "Explain and fix")
        await shows(window, "It does not exist.")
        assert "nowhere" in server.requests[-1]["messages"][-1]["content"]

        await chat.wait()
        transcript.action.emit("rewind", chat.conversation.messages[0].id, "")
        await until(lambda: window.editor.text == "How?")
        assert not (folder / "made").exists()


@on_qt_loop
async def test_a_prompt_is_answered_and_the_model_never_sees_the_answer(qtbot, server, folder):
    asking = 'read -s -p "Password: " word; echo "${#word} letters"'
    server.script(Reply(calls=[call("run_command", command=asking)]), "Logged in.")
    async with window_on(folder) as window:
        user.say(window, "Log in")
        await user.click(await dialog(window, "Approve"), "Run")
        fields = window.pane.transcript.findChildren
        field, *_ = await until(lambda: [f for f in fields(QLineEdit) if f.isVisible()])
        QTest.keyClicks(field, "hunter2")
        QTest.keyClick(field, Key.Key_Return)
        await shows(window, "Logged in.")
        assert "7 letters" in json.dumps(server.requests)
        assert "hunter2" not in json.dumps(server.requests)


@on_qt_loop
async def test_the_workspace_is_changed_from_the_keyboard(qtbot, server, folder, tmp_path):
    (other := tmp_path.resolve() / "R&D").mkdir()
    async with window_on(folder) as window:
        user.press(Key.Key_O, CONTROL | SHIFT)
        chooser = await dialog(window, "Choose a folder")
        chooser.setDirectory(str(other))
        chooser.accept()
        await until(lambda: window.session.chat.conversation.workspace.folders == (other,))
        assert window.pane.header.workspace.text().strip() == "R&&D"


@on_qt_loop
async def test_controls_have_names_and_labels_never_read_html(qtbot, server, folder):
    server.script(Error(400, "<img src='x'><b>bold</b>"))
    async with window_on(folder) as window:
        await user.converse(window, "<h1>Hello</h1>")
        widgets = [each for each in window.findChildren(QWidget) if each.isVisible()]
        reachable = [each for each in widgets if each.focusPolicy() & Qt.FocusPolicy.TabFocus]
        assert len(reachable) > 10
        assert [each for each in reachable if not each.accessibleName()] == []
        formats = {each.textFormat() for each in widgets if isinstance(each, QLabel)}
        assert formats == {Qt.TextFormat.PlainText}


@pytest.mark.parametrize(
    ("cost", "words"),
    [(None, "Cost unknown"), (0, "No cost"), (0.001, "Cost under $0.01"), (1.234, "Cost $1.23")],
)
def test_a_cost_is_never_shown_as_zero_unless_it_is(cost, words):
    assert cost_text(Usage(10, 10, cost=cost)) == words


def test_counts_are_short():
    numbers = (999, 1000, 2440, 128_000, 999_999, 1_050_001)
    assert list(map(short_count, numbers)) == ["999", "1k", "2.4k", "128k", "1M", "1.1M"]


@on_qt_loop
async def test_typing_elsewhere_goes_to_the_message_box(qtbot, server, folder):
    server.script("Fine.")
    async with window_on(folder) as window:
        await user.converse(window, "Hello")
        window.pane.transcript.setFocus()
        user.write("A")
        user.write("nd then")
        assert window.editor.text == "And then" and window.editor.hasFocus()


@needs_bash
@on_qt_loop
async def test_a_password_goes_to_the_command_and_not_to_the_model(qtbot, server, folder):
    asking = call("run_command", command='printf "Password: "; read word; echo "$word" > heard')
    server.script(Reply(calls=[asking]), "Signed in.")
    async with window_on(folder) as window:
        user.say(window, "Sign in")
        await user.click(await dialog(window, "Approve"), "Run")
        await until(lambda: isinstance(window.focusWidget(), QLineEdit))
        QTest.keyClicks(window.focusWidget(), "hunter2\r")
        await shows(window, "Signed in.")
        assert (folder / "heard").read_text() == "hunter2\n"
        assert "hunter2" not in json.dumps(server.requests)
        assert window.focusWidget() is window.editor


@on_qt_loop
async def test_a_dialog_dims_the_window_and_does_not_keep_it_from_quitting(qtbot, server, folder):
    async with window_on(folder) as window:
        quits = []
        window.closed.connect(lambda: quits.append(True))
        user.press(Key.Key_Comma, CONTROL)
        settings = await dialog(window, "Settings")
        await until(settings.isActiveWindow)
        assert window.dimmer.isVisible()
        user.press(Key.Key_Q, CONTROL)
        assert quits
        settings.reject()
        assert window.dimmer.isHidden()


@on_qt_loop
async def test_with_no_usual_model_a_new_conversation_keeps_the_one_in_use(qtbot, server, folder):
    server.script("Fine.")
    async with window_on(folder) as window:
        await user.converse(window, "Hello")
    async with window_on() as window:
        window.session.new()
        assert window.session.chat.model == "mock"


@on_qt_loop
async def test_a_long_model_name_is_shortened_to_the_room_there_is(qtbot, server, folder):
    async with window_on(folder, "a-very-long-model-name-instruct-2507-q4_k_m") as window:
        picker = window.pane.composer.picker
        roomy = picker.text()
        window.resize(720, 480)
        await until(lambda: len(picker.text()) < len(roomy))
        assert picker.fontMetrics().horizontalAdvance(picker.text()) < picker.width() - 30
        window.resize(1200, 760)
        await until(lambda: picker.text() == roomy)


@on_qt_loop
async def test_page_up_scrolls_from_the_message_box_and_sending_comes_back(qtbot, server, folder):
    server.script(Reply(["A line.\n\n" * 100 + "The end."]))
    async with window_on(folder) as window:
        await user.converse(window, "Hello")
        await shows(window, "The end.")
        user.press(Key.Key_PageUp)
        assert "The end." not in window.pane.transcript.text_in_view()
        await user.converse(window, "/agent ")
        await shows(window, "code reviewer")


@on_qt_loop
async def test_typing_at_a_dialog_reaches_the_message_box_from_anywhere(qtbot, server, folder):
    server.script(Reply(calls=[call("run_command", command="touch a")]))
    async with window_on(folder) as window:
        user.say(window, "Go")
        window.pane.transcript.setFocus()
        approval = await dialog(window, "Approve")
        await until(approval.isActiveWindow)
        user.write("two words")
        user.press(Key.Key_Return, SHIFT)
        assert window.editor.text == "two words\n"
        assert window.dimmer.isVisible()
        assert window.session.chat.approval


@on_qt_loop
async def test_tab_goes_by_the_layout_also_to_what_came_later(qtbot, server, folder):
    server.script(Error(400, "No."))
    async with window_on(folder) as window:
        await user.converse(window, "Hello")
        await shows(window, "Hello")
        reached = []
        for _ in range(5):
            user.press(Key.Key_Backtab, SHIFT)
            reached.append(window.focusWidget().accessibleName())
        assert reached[:2] == ["Dismiss", "Try again"]
        assert "Edit message; files stay" in reached


@on_qt_loop
async def test_a_missing_key_is_asked_for_in_its_own_field(qtbot, server, folder):
    async with window_on(folder, "") as window:
        form = window.pane.pages.currentWidget().form
        form.button.setFocus()
        user.press(Key.Key_Return)
        await until(lambda: "key first" in form.status.text.text())
        assert form.key.hasFocus()


def test_what_the_first_paint_can_do_without_is_not_imported_for_it():
    script = "import sys, desktop_agent.ui.application; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = ("app.engine", "extensions", "models.registry", "speech.service", "system.sandbox")
    later = {"aiohttp", "keyring", "markdown_it", "numpy", "openai", "pydantic", "pygments"}
    assert not {*later, *(f"desktop_agent.{name}" for name in ours)} & set(loaded)


@on_qt_loop
async def test_code_that_was_opened_is_open_at_the_next_start(qtbot, folder):
    looked = Message("tool", card=Card("Look around", "ls -l"))
    for remembered in (False, True):
        async with window_on(folder) as window:
            window.session.chat.conversation.add(looked)
            await shows(window, "Look around")
            assert ("ls -l" in window.pane.transcript.text_in_view()) == remembered
            await user.click(window, f"{'Hide' if remembered else 'Show'} details of Look around")
