"""A goal of several tasks, watched and steered in the real window."""

import json
import os
import re
import threading

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QScrollArea

from tests.support import window as user
from tests.support.chat import is_planning, sent, using
from tests.support.server import Reply
from tests.support.window import Key, dialog, on_qt_loop, shows, until, window_on

ALT = Qt.KeyboardModifier.AltModifier


def planning(tasks, **steps):
    """A model that plans these tasks, and takes each one's steps in turn, by its title."""

    def reply(body):
        if is_planning(body):
            return json.dumps({"tasks": [{"id": n, **task} for n, task in enumerate(tasks, 1)]})
        if not (found := re.search(r"tasks that follow: (\w+)", sent(body))):
            return "Here is the report."
        taken = sum(message["role"] == "tool" for message in body["messages"])
        return [*steps.get(found[1], []), f"Result of {found[1]}."][taken]

    return reply


def states(window):
    return [row.state for row in window.right_sidebar.tasks.list.rows]


def writing(name):
    return using("write_file", path=name, content=name)


@on_qt_loop
async def test_a_goal_is_watched_to_its_end_and_undone_at_once(qtbot, server, folder):
    held = threading.Event()
    server.default = planning(
        [{"title": "Draft"}, {"title": "Count"}, {"title": "Join", "after": [1, 2]}],
        Draft=[writing("a")],
        Count=[Reply(calls=writing("b").calls, hold=held)],
        Join=[using("ask_user", question="Which name?", choices=["c", "d"]), writing("c")],
    )
    async with window_on(folder) as window:
        tasks, steps = window.right_sidebar.tasks, window.pane.composer.steps
        await user.choose_budget(window, "Approve steps")
        user.write("Make the report")
        user.press(Key.Key_Return, ALT)
        await until(lambda: states(window) == ["done", "running", "waiting"])
        await shows(window, "1 of 3 done")
        assert [row.detail for row in tasks.list.rows] == [
            "mock · Result of Draft.",
            "Running · mock",
            "After 1, 2",
        ]
        held.set()
        await dialog(window, "Question: Which name?")
        window.session.chat.answer(window.session.chat.question.id, "c")
        await shows(window, "Here is the report.")
        await shows(window, "Goal finished")
        await until(lambda: tasks.summary.text() == "3 of 3")
        assert sorted(os.listdir(folder)) == ["a", "b", "c"]
        assert "7 steps left" in steps.text()

        await user.click_row(tasks.list, "2. Count", "exchange")
        exchange = await dialog(window, "Conversation: Count")
        await until(lambda: "Result of Count." in exchange.transcript.text_in_view())
        exchange.reject()
        await user.click(window, "Undo")
        await until(lambda: not os.listdir(folder))


@on_qt_loop
async def test_a_failed_task_blocks_others_until_it_is_retried_or_replanned(qtbot, server, folder):
    plan = [{"title": "Climb"}, {"title": "Paint", "after": [1]}]
    server.default = planning(plan, Climb=[using("fail_task", reason="No ladder.")])
    async with window_on(folder) as window:
        tasks, chat = window.right_sidebar.tasks.list, window.session.chat
        user.write("Paint the roof")
        await user.click(window, "Send as a goal")
        asking = await dialog(window, "Plan")
        asking.reject()  # Esc keeps the plan, to be edited
        await until(lambda: not chat.busy and states(window) == ["waiting"] * 2)
        await user.click(window, "Run the tasks")
        await until(lambda: states(window) == ["failed", "blocked"])
        assert tasks.rows[0].detail == "Failed · No ladder."
        first = chat.conversation.tasks[1].conversation

        await user.click_row(tasks, "1. Climb", "retry")
        await until(lambda: chat.conversation.tasks[1].conversation != first)
        await chat.wait()
        assert chat.conversation.tasks[1].conversation not in ("", first)

        server.default = planning([{"title": "Borrow"}])
        await until(lambda: states(window) == ["failed", "blocked"])
        await user.click_row(tasks, "1. Climb", "replan")
        await user.click(await dialog(window, "Plan"), "Run the plan")
        await until(lambda: states(window) == ["skipped", "done", "done"])


@on_qt_loop
async def test_a_stopped_run_is_resumed(qtbot, server, folder):
    server.script(Reply("Working", hold=threading.Event()))
    server.default = planning([])
    async with window_on(folder) as window:
        window.session.chat.conversation.tasks.add("Sweep")
        await user.click(window, "Run the tasks")
        await until(lambda: server.requests)
        await user.click(window, "Stop")
        await until(lambda: states(window) == ["interrupted"])
        await user.click(window, "Resume the tasks")
        await until(lambda: states(window) == ["done"])


@on_qt_loop
async def test_an_agent_is_picked_and_its_exchange_opens_from_the_card(qtbot, server, folder):
    server.script(using("message_agent", agent="coder", text="Ready?"), "All set.", "It is.")
    async with window_on(folder) as window:
        await user.converse(window, "Ask the coder")
        await user.click(window, "Open its conversation")
        exchange = await dialog(window, "Conversation: coder")
        await until(lambda: "All set." in exchange.transcript.text_in_view())
        exchange.reject()

        await user.click(window, "Agent: general")
        for key in (Key.Key_Down, Key.Key_Return):
            QTest.keyClick(QApplication.activePopupWidget(), key)
        await until(lambda: window.pane.composer.agents.accessibleName() == "Agent: coder")


@on_qt_loop
async def test_a_plan_is_edited_in_its_dialog(qtbot, server, folder):
    server.default = planning([{"title": "Climb", "detail": "Up\nand up"}, {"title": "Paint"}])
    async with window_on(folder) as window:
        user.say(window, "/goal Paint the roof")
        plan, tasks = await dialog(window, "Plan"), window.session.chat.conversation.tasks
        assert not plan.findChild(QScrollArea).verticalScrollBar().maximum()  # all is in view
        await user.click(plan, "Skip task 1")
        await user.click(plan, "Edit task 2")
        editing = await dialog(window, "Task 2")
        editing.title.setText("Varnish")
        await user.click(editing, "Save")
        await until(lambda: tasks[2].title == "Varnish")
        await user.click(plan, "Run the plan")
        await until(lambda: states(window) == ["skipped", "done"])
        assert tasks[2].result == "Result of Varnish."


@on_qt_loop
async def test_a_message_that_an_approval_interrupts_is_still_sent(qtbot, server, folder):
    held = threading.Event()
    server.script(Reply("Working", calls=writing("a").calls, hold=held), "As you wish.")
    async with window_on(folder) as window:
        user.say(window, "Go")
        await shows(window, "Working")
        user.write("Do NOT")
        held.set()
        await until(lambda: QApplication.activeModalWidget() is QApplication.activeWindow())
        user.write(" write")
        user.press(Key.Key_Return)
        await shows(window, "As you wish.")
        assert sent(server.requests[1]).endswith("Do NOT write") and not os.listdir(folder)
