import gc
from contextlib import asynccontextmanager

from PySide6.QtWidgets import QLineEdit

from desktop_agent.ui.approval import typing_guard
from desktop_agent.ui.approval.question import QuestionDialog
from desktop_agent.ui.background import cancel_all
from desktop_agent.ui.chat.transcript_dialog import TranscriptDialog
from desktop_agent.ui.panels.task_dialog import TaskDialog
from tests.support import documents
from tests.support.dialogs import button, click, running, words
from tests.support.server import Reply, call
from tests.support.window import Key, on_qt_loop, press, until, write


@asynccontextmanager
async def asked(server, folder, choices=(), typed=""):
    async with running(server) as (app, window):
        box = QLineEdit(typed, window)
        box.show()
        window.activateWindow()
        box.setFocus()
        await until(box.hasFocus)
        chat = app.new_chat(folder, "mine/mock")
        server.script(Reply(calls=[call("ask_user", question="Which <b>?", choices=choices)]))
        chat.send("Go.")
        dialog = QuestionDialog(chat, await until(lambda: chat.question), window)
        dialog.open()
        await until(dialog.isActiveWindow)
        yield chat, dialog, box


async def told(chat):
    await chat.wait()
    return next(m.text for m in chat.conversation.messages if m.role == "tool")


@on_qt_loop
async def test_a_choice_is_taken_by_keyboard(qtbot, server, tmp_path, clock):
    async with asked(server, tmp_path, ["Red", "Green & blue"]) as (chat, dialog, _):
        assert "Which <b>?" in words(dialog)
        clock.now = 1
        for key in (Key.Key_Tab, Key.Key_Tab, Key.Key_Return):
            press(key)
        assert await told(chat) == "The user answered: Green & blue"


@on_qt_loop
async def test_free_text_answers_a_question(qtbot, server, tmp_path, clock):
    async with asked(server, tmp_path) as (chat, _, _):
        clock.now = 1
        write("the old one")
        press(Key.Key_Return)
        assert await told(chat) == "The user answered: the old one"


@on_qt_loop
async def test_a_message_being_typed_answers_nothing(qtbot, server, tmp_path, clock):
    async with asked(server, tmp_path, typed="and th") as (chat, dialog, box):
        write("en this")
        press(Key.Key_Return)
        press(Key.Key_Escape)
        assert (box.text(), dialog.isVisible()) == ("and then this", True)
        clock.now += typing_guard.PAUSE
        press(Key.Key_Escape)
        assert "No answer came" in await told(chat)


@on_qt_loop
async def test_stop_closes_the_question(qtbot, server, tmp_path):
    async with asked(server, tmp_path) as (chat, dialog, _):
        chat.stop()
        await chat.wait()
        assert not dialog.isVisible()


@on_qt_loop
async def test_tasks_are_added_and_a_cycle_is_refused(qtbot, server, tmp_path):
    async with running(server) as (app, window):
        chat = app.new_chat(tmp_path, "mine/mock")
        tasks = chat.conversation.tasks
        tasks.add("Count", state="done", result="12 files", ran_on="m", reason="cheap", cost=None)
        dialog = TaskDialog(app, chat, None, window)
        dialog.open()
        click(dialog, "Add")
        await until(lambda: "A task needs a title." in words(dialog))
        dialog.title.setText("Report")
        dialog.after.setText("1")
        await until(lambda: dialog.model.findData("mine/mock") > 0)
        dialog.model.setCurrentText("mine/mock")
        dialog.agent.setCurrentText("Coder")
        accepted = []
        dialog.accepted.connect(lambda: accepted.append(True))
        click(dialog, "Add")
        dialog.title.returnPressed.emit()  # while it is being saved
        await until(lambda: accepted)
        assert [task.title for task in tasks] == ["Count", "Report"]
        assert (tasks[2].after, tasks[2].model, tasks[2].agent) == ((1,), "mine/mock", "coder")

        dialog = TaskDialog(app, chat, 1, window)
        dialog.open()
        assert all(text in words(dialog) for text in ("12 files", "On m: cheap", "cost unknown"))
        for typed, said in (("2", "in a cycle"), ("two", "by their numbers"), ("9", "no task")):
            dialog.after.setText(typed)
            click(dialog, "Save")
            await until(lambda said=said: said in dialog.problem.text.text())
        assert tasks[1].after == ()


@on_qt_loop
async def test_a_form_that_ends_before_its_saving_begins_leaves_nothing(qtbot, server, tmp_path):
    async with running(server) as (app, window):
        chat = app.new_chat(tmp_path, "mine/mock")
        dialog = TaskDialog(app, chat, None, window)
        dialog.title.setText("Late")
        dialog.submit()
        await cancel_all()
        gc.collect()  # which warns of a coroutine that was never awaited
        assert not chat.conversation.tasks


@on_qt_loop
async def test_an_exchange_follows_its_agent_to_the_end(qtbot, server, tmp_path):
    async with running(server) as (app, window):
        chat = app.new_chat(tmp_path, "mine/mock")
        server.script(
            Reply(calls=[call("message_agent", agent="coder", text="Look at this.")]),
            Reply(calls=[call("ask_user", question="May I?")]),
            Reply("It is sound."),
        )
        chat.budget.grant(5)
        chat.send("Go.")
        question = await until(lambda: chat.question)
        id = next(m.card.exchange for m in chat.conversation.messages if m.card)
        dialog = TranscriptDialog(app, id, window)
        dialog.open()
        await until(lambda: "Look at this." in dialog.transcript.text_in_view())
        chat.answer(question.id, "Yes")
        await until(lambda: "It is sound." in dialog.transcript.text_in_view())
        assert "Agent: coder" in words(dialog)
        assert not button(dialog, "Retry")

        dialog.transcript.action.emit("exchange", "", "gone")
        await until(lambda: "no longer exists" in words(dialog.findChild(TranscriptDialog)))


@on_qt_loop
async def test_escape_asks_before_it_discards_what_was_written(qtbot, server, tmp_path):
    async with running() as (app, window):
        dialog = TaskDialog(app, app.new_chat(tmp_path), None, window)
        dialog.open()
        await until(dialog.isActiveWindow)
        press(Key.Key_Tab)
        write("A long brief")
        press(Key.Key_Escape)
        await until(lambda: button(dialog, "Discard"))
        assert dialog.detail.toPlainText() == "A long brief"
        click(dialog, "Discard")
        await until(lambda: not window.findChild(TaskDialog))


@on_qt_loop
async def test_a_password_is_hidden_and_taken_as_typed(qtbot, server, tmp_path):
    path = documents.locked(documents.docx(tmp_path / "a.docx"), "open sesame ")
    async with running(server) as (app, window):
        chat = app.new_chat(tmp_path, "mine/mock")
        chat.send(f"/read {path}")
        dialog = QuestionDialog(chat, await until(lambda: chat.question), window)
        dialog.open()
        dialog.field.setText("open sesame ")
        assert "sesame" not in dialog.field.displayText() and "a.docx" in words(dialog)
        dialog.send.click()
        await chat.wait()
        assert [entry.state for entry in chat.memory.entries] == ["ready"]
