import asyncio
import socket

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from desktop_agent.core.tasks import Task
from tests.support import window as user
from tests.support.server import Reply, call
from tests.support.systems import needs_bash
from tests.support.window import CONTROL, Key, dialog, on_qt_loop, shows, titles, until, window_on


@on_qt_loop
async def test_files_and_folders_drop_anywhere_as_copies(qtbot, server, folder):
    (folder / "inner").mkdir()
    async with window_on(folder) as window:
        places = (window.conversations.search, window.pane.header.title, window.status)
        for number, place in enumerate(places):
            (path := folder / f"报告 {number}.txt").write_text("words")
            assert user.drop(place, user.naming(path)).dropAction() == Qt.DropAction.CopyAction
        QApplication.clipboard().setMimeData(user.naming(folder / "inner"))
        user.press(Key.Key_V, CONTROL)
        QApplication.clipboard().clear()
        names = ["报告 0.txt", "报告 1.txt", "报告 2.txt", "inner"]
        await until(lambda: titles(window.right_sidebar.memory.list) == names)
        assert window.drops.isHidden()
        assert window.editor.text == window.conversations.search.text() == ""


@on_qt_loop
async def test_a_dropped_link_is_read_and_dropped_text_is_typed(qtbot, server, folder):
    async with window_on(folder) as window:
        memory = window.session.chat.memory
        user.drop(window.editor, user.naming(f"{server.url}/models"))
        await until(
            lambda: [entry for entry in memory.entries if entry.kind == "page" and entry.tokens]
        )
        (text := QMimeData()).setText("just words")
        user.drop(window.editor, text)
        assert window.editor.text == "just words"


@on_qt_loop
async def test_a_file_that_cannot_be_read_is_refused_and_the_draft_stays(qtbot, server, folder):
    (folder / "blob.bin").write_bytes(bytes(range(256)) * 9)
    async with window_on(folder) as window:
        user.write("my question")
        user.drop(window.editor, user.naming(folder / "blob.bin", folder / "gone.txt"))
        await until(lambda: len(window.pane.notices.sentences) == 2)
        await until(lambda: not window.right_sidebar.memory.list.rows)
        assert window.editor.text == "my question"


@on_qt_loop
async def test_a_memory_file_is_pinned_viewed_followed_and_removed(qtbot, server, folder):
    (path := folder / "a.txt").write_text("first words")
    async with window_on(folder) as window:
        memory = window.right_sidebar.memory.list
        await window.session.chat.remember(str(path))
        await user.click_row(memory, "a.txt", "pin")
        await until(lambda: memory.rows[0].state == "pinned")
        await user.click_row(memory, "a.txt", "view")
        viewer = await dialog(window, "What the model gets")
        assert "first words" in viewer.page.toPlainText()
        viewer.close()
        path.unlink()
        await window.session.chat.memory.refresh()
        await until(lambda: memory.rows[0].detail == "Missing")
        await user.click_row(memory, "a.txt", "delete")
        await until(lambda: not memory.rows)


@on_qt_loop
async def test_tasks_are_kept_with_mouse_or_keyboard(qtbot, server, folder):
    server.script("Fine.")
    async with window_on(folder) as window:
        tasks = window.right_sidebar.tasks
        user.press(Key.Key_T, CONTROL)
        for title in ("Wash", "Dry", "Fold"):
            user.write(title)
            user.press(Key.Key_Return)
        await user.click_row(tasks.list, "1. Wash")
        await until(lambda: tasks.summary.text() == "1 of 3")
        tasks.list.setFocus()
        user.press(Key.Key_Down)
        user.press(Key.Key_Space)
        user.press(Key.Key_Down)
        user.press(Key.Key_Delete)
        user.press(Key.Key_Delete)  # before the row has gone
        await until(lambda: tasks.summary.text() == "2 of 2")
        assert str(window.session.chat.conversation.tasks) == "1. [done] Wash\n2. [done] Dry"
        assert not window.pane.notices.sentences


@on_qt_loop
async def test_one_of_a_thousand_tasks_is_moved_skipped_and_edited(qtbot, server, folder):
    async with window_on(folder) as window:
        rows, tasks = window.right_sidebar.tasks.list, window.session.chat.conversation.tasks
        tasks.replace(Task(number, f"Job {number}") for number in range(1, 1001))
        await until(lambda: rows.rows)
        rows.setFocus()
        user.press(Key.Key_End)
        for _ in range(2):
            user.press(Key.Key_Up, CONTROL)
        await until(lambda: [row.key for row in rows.rows[-3:]] == [1000, 998, 999])
        assert [task.number for task in tasks][-3:] == [1000, 998, 999]
        await user.click_row(rows, "1000. Job 1000", "more")
        menu = QApplication.activePopupWidget()
        next(action for action in menu.actions() if action.text() == "Skip").trigger()
        menu.close()
        await until(lambda: tasks[1000].state == "skipped")
        QTest.keyClick(rows, Key.Key_Return)
        assert (await dialog(window, "Task 1000")).title.text() == "Job 1000"


@needs_bash
@on_qt_loop
async def test_a_background_job_is_listed_and_stopped(qtbot, server, folder):
    server.script(Reply(calls=[call("run_command", command="sleep 600 & touch a")]), "Started.")
    async with window_on(folder) as window:
        jobs = window.right_sidebar.jobs
        assert jobs.isHidden()
        user.say(window, "Start it")
        await user.click(await dialog(window, "Approve"), "Run")
        await shows(window, "Started.")
        await user.click_row(jobs.list, "sleep 600 & touch a", "delete")
        await until(jobs.isHidden)
        assert not window.session.chat.shell.jobs


@on_qt_loop
async def test_a_jobs_server_is_opened_in_the_browser(qtbot, server, folder, monkeypatch):
    opened, command = [], "/usr/bin/python3 -m http.server -b 127.0.0.1 0"
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened.append(url))
    server.script(Reply(calls=[call("run_command", command=command, background=True)]), "It runs.")
    async with window_on(folder) as window:
        chat = window.session.chat
        chat.services.settings.change(unconfined=True)  # where there is no sandbox
        chat.budget.grant(1)
        user.say(window, "Serve it")
        await until(lambda: any(job.ports for job in chat.shell.jobs))
        await user.click_row(window.right_sidebar.jobs.list, command, "browse")
        await until(lambda: opened)
        address = (opened[0].host(), opened[0].port())
        (await asyncio.to_thread(socket.create_connection, address)).close()


@on_qt_loop
async def test_a_long_task_list_leaves_the_memory_hint_whole(qtbot, server, folder):
    async with window_on(folder) as window:
        window.session.chat.conversation.tasks.replace(Task(n, "Row") for n in range(1, 60))
        await until(lambda: window.right_sidebar.tasks.list.verticalScrollBar().maximum())
        window.right_sidebar.layout().activate()
        hint = window.right_sidebar.memory.hint
        assert hint.height() >= hint.sizeHint().height()
