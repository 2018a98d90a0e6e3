import threading
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPointF
from PySide6.QtGui import QEnterEvent, QImage, QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from desktop_agent.core.actions import Decision
from desktop_agent.core.messages import Usage
from desktop_agent.ui.composer.draft import LONG, SEPARATOR, split
from tests.support import window as user
from tests.support.chat import as_typed
from tests.support.server import Reply, call
from tests.support.window import CONTROL, SHIFT, Key, on_qt_loop, shows, titles, until, window_on


def last_question(server):
    return as_typed(server.requests[-1]["messages"][-1])


@on_qt_loop
async def test_enter_sends_and_shift_enter_grows_the_box(qtbot, server, folder):
    server.script("Fine.")
    async with window_on(folder) as window:
        height = window.editor.height()
        for line in "abc":
            user.write(line)
            user.press(Key.Key_Return, SHIFT)
        assert window.editor.height() > height
        await user.converse(window, "d")
        assert last_question(server) == "a\nb\nc\nd"
        assert (window.editor.text, window.editor.height()) == ("", height)


@on_qt_loop
async def test_enter_does_not_send_while_an_input_method_composes(qtbot, server, folder):
    server.script("Fine.")
    async with window_on(folder) as window:
        user.write("in ")
        QApplication.sendEvent(window.editor, QInputMethodEvent("にほん", []))
        user.press(Key.Key_Return)
        assert not window.session.chat.busy
        commit = QInputMethodEvent()
        commit.setCommitString("日本")
        QApplication.sendEvent(window.editor, commit)
        await user.converse(window, "")
        assert last_question(server) == "in 日本"


@on_qt_loop
async def test_with_no_model_the_message_stays_in_the_box(qtbot, server, folder):
    async with window_on(folder, model="") as window:
        assert window.editor.hasFocus()
        user.say(window, "Hello")
        assert window.editor.text == "Hello"
        assert "Choose a model" in window.pane.notices.sentences[0]
        window.pane.pages.currentWidget().chosen.emit("local/small")
        assert window.session.app.settings.now.model == "local/small"
        assert window.session.chat.state.model == "local/small"


@on_qt_loop
async def test_messages_queue_can_be_removed_and_come_back_on_stop(qtbot, server, folder):
    server.script(Reply("Thinking", hold=threading.Event()))
    async with window_on(folder) as window:
        waiting = window.pane.composer.waiting
        user.say(window, "first")
        await shows(window, "Thinking")
        user.say(window, "second")
        user.say(window, "third")
        await user.click_row(waiting, "second", "delete")
        await until(lambda: titles(waiting) == ["third"])
        user.write("fourth")
        user.press(Key.Key_Escape)
        await window.session.chat.wait()
        assert window.editor.text == "third\n\nfourth"
        assert len(server.requests) == 1


@on_qt_loop
async def test_a_long_paste_stays_out_of_the_editor_but_is_kept_and_sent(qtbot, server, folder):
    long = "0123456789 " * 4000 + "end"
    server.script("Fine.")
    async with window_on(folder) as window:
        user.write("Sum this")
        QApplication.clipboard().setText(long)
        user.press(Key.Key_V, CONTROL)
        assert window.editor.text == "Sum this"
    async with window_on() as window:
        await until(lambda: titles(window.pane.composer.waiting) == ["Pasted text"])
        await user.converse(window, " up")
        assert last_question(server) == f"Sum this up\n\n{long}"
        assert window.session.chat.state.draft == ""


@on_qt_loop
async def test_a_pasted_picture_waits_in_the_box_until_it_is_removed(qtbot, server, folder):
    picture = QImage(40, 30, QImage.Format.Format_RGB32)
    picture.fill(0)
    async with window_on(folder) as window:
        thumbnails = window.pane.composer.thumbnails
        QApplication.clipboard().setImage(picture)
        user.press(Key.Key_V, CONTROL)
        await until(thumbnails.isVisible)
        assert QImage(thumbnails.paths[0]).size() == picture.size()
        await user.click(thumbnails, "Remove picture 1")
        assert window.session.chat.state.images == ()


@on_qt_loop
async def test_an_expensive_send_is_announced(qtbot, server, folder):
    async with window_on(folder) as window:
        composer = window.pane.composer
        composer.write("short")
        assert composer.warning.isHidden()
        composer.write("word " * 80_000)
        assert composer.warning.isVisible()
        assert "about 100,001 tokens" in composer.warning.text()


@given(st.lists(st.sampled_from(["a", "\n", "x" * LONG]), max_size=6).map("".join))
def test_splitting_a_draft_keeps_the_editor_small_and_loses_nothing(text):
    typed, pasted = split(text)
    assert len(typed) <= LONG
    assert (f"{typed}{SEPARATOR}{pasted}" if pasted else typed).strip() == text.strip()


@on_qt_loop
async def test_files_and_commands_are_completed(qtbot, server, folder):
    for name in ("report.md", "rest of it.txt"):
        (folder / name).write_text("words")
    async with window_on(folder) as window:
        completion = window.pane.composer.completion
        user.write("/he")
        await until(completion.isVisible)
        user.press(Key.Key_Return)
        assert window.editor.text == "/help "
        await user.converse(window, "")
        assert window.session.chat.conversation.messages[-1].role == "notice"

        window.editor.set_text("😀 see ")
        user.write("@rest")
        await until(lambda: completion.isVisible() and len(completion.list.rows) == 1)
        user.press(Key.Key_Tab)
        assert window.editor.text == '😀 see @"rest of it.txt" '
        assert window.editor.hasFocus()


@on_qt_loop
async def test_steps_add_up_are_spent_and_can_be_withdrawn(qtbot, server, folder):
    server.script(Reply(calls=[call("write_file", path="a.txt", content="A")]), "Written.")
    async with window_on(folder) as window:
        steps, choose = window.pane.composer.steps, partial(user.choose_budget, window)
        await choose("Approve steps")
        await user.converse(window, "Write it")
        assert (folder / "a.txt").read_text() == "A"
        await choose("Approve steps")
        assert "19 steps left" in steps.text()
        await choose("Run continuous")
        assert "Continuous" in steps.text()
        await choose("Withdraw")
        assert not window.session.chat.budget.open


@on_qt_loop
async def test_the_step_budget_says_when_there_is_no_sandbox(qtbot, server, folder, monkeypatch):
    monkeypatch.setattr("desktop_agent.system.sandbox.Sandbox.probe", lambda _: "No sandbox here.")
    async with window_on(folder) as window:
        user.press(Key.Key_G, CONTROL)
        popup = await until(QApplication.activePopupWidget)
        assert popup.terms.text().startswith("No sandbox here.")
        await user.click(popup, "Approve steps")
        assert "no sandbox" in window.pane.composer.steps.text()


@on_qt_loop
async def test_the_step_budget_does_not_say_that_it_asks_while_a_job_is_finished(
    qtbot, server, folder
):
    held = Reply("Working", hold=threading.Event())
    server.script(Reply(calls=[call("write_file", path="a", content="x")]), held)
    async with window_on(folder) as window:
        steps, chat = window.pane.composer.steps, window.session.chat
        user.say(window, "Go")
        approval = await until(lambda: chat.approval)
        if not approval.can_finish:
            pytest.skip("there is no sandbox on this system")
        chat.decide(approval.id, Decision(True, finish=True))
        await until(lambda: "Finishing the job" in steps.text())
        held.hold.set()
        await until(lambda: "Asks first" in steps.text())


@on_qt_loop
async def test_the_cost_cap_is_set_with_the_steps(qtbot, server, folder):
    async with window_on(folder) as window:
        await user.click(window, "Step budget")
        popup = await until(QApplication.activePopupWidget)
        assert popup.cap.value() == 5
        QTest.keyClick(popup.cap, Key.Key_Up)
        assert window.session.app.settings.now.cost_cap == 6
        assert "$6.00" in window.pane.composer.steps.toolTip()


@on_qt_loop
async def test_the_status_bar_tells_the_cost_of_the_month(qtbot, server, folder):
    async with window_on(folder) as window:
        window.session.app.services.spending.add("other", Usage(10, 10, cost=1.25))
        QApplication.sendEvent(window.status, QEnterEvent(QPointF(), QPointF(), QPointF()))
        await until(lambda: "This month: $1.25" in window.status.toolTip())


@on_qt_loop
async def test_up_brings_back_earlier_messages_and_never_replaces_typing(qtbot, server, folder):
    server.default = "Fine."
    async with window_on(folder) as window:
        await user.converse(window, "first")
        await user.converse(window, "second")
        seen = []
        for key in (Key.Key_Up, Key.Key_Up, Key.Key_Up, Key.Key_Down, Key.Key_Down):
            user.press(key)
            seen.append(window.editor.text)
        assert seen == ["second", "first", "first", "second", ""]
        user.press(Key.Key_Up)
        user.write(" try")
        user.press(Key.Key_Up)
        assert window.editor.text == "second try"


@on_qt_loop
async def test_a_message_steers_unless_it_is_kept_for_afterwards(qtbot, server, folder):
    server.script(Reply("Thinking", hold=threading.Event()))
    async with window_on(folder) as window:
        waiting, chat = window.pane.composer.waiting, window.session.chat
        user.say(window, "first")
        await shows(window, "Thinking")
        user.write("later")
        await user.click(window, "Send afterwards")
        user.say(window, "now")
        await until(lambda: titles(waiting) == ["now", "later"])
        assert [row.aside for row in waiting.rows] == ["Before the next action", "Afterwards"]
        await user.click_row(waiting, "now", "later")
        assert not chat.steering
