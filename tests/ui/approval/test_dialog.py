import asyncio
import errno
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QLineEdit

from desktop_agent.app.approvals.outcome import outcome
from desktop_agent.core.actions import Action, Approval, Effect
from desktop_agent.core.workspace import Change, Preview
from desktop_agent.ui.approval.dialog import ApprovalDialog
from desktop_agent.ui.approval.preview import PreviewPanel
from desktop_agent.workspace.undo.keeping import Room
from tests.support.dialogs import button, click, running, words
from tests.support.server import Reply, call
from tests.support.systems import needs_bash, needs_confinement
from tests.support.window import CONTROL, Key, on_qt_loop, press, until


def run(command, reason=""):
    return call("run_command", command=command, reason=reason)


@asynccontextmanager
async def asked(server, folder, *calls, before=None):
    async with running(server) as (app, window):
        chat = app.new_chat(folder, "mine/mock")
        server.script(Reply(calls=calls))
        if before:
            await before(chat, window)
        chat.send("Go.")
        dialog = ApprovalDialog(chat, await until(lambda: chat.approval), window)
        dialog.open()
        await until(dialog.isActiveWindow)
        yield chat, dialog


def told(server):
    return [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def listed(dialog):
    return {row.text: row.note for row in dialog.plan.preview.files.rows}


async def need_previews(chat, _):
    if why := await chat.services.permissions.why_no_sandbox():
        pytest.skip(why)


@on_qt_loop
async def test_a_plan_shows_its_effect_and_runs_with_one_click(qtbot, server, folder):
    (folder / "old.txt").write_text("old\n")
    plan = run("echo new > new.txt", "Write <b>it</b>"), run("rm old.txt", "Tidy")
    async with asked(server, folder, *plan, before=need_previews) as (chat, dialog):
        assert dialog.windowTitle().startswith("Approve")
        assert "Write <b>it</b>" in words(dialog) and "Tidy" in words(dialog)
        formats = {label.textFormat() for label in dialog.findChildren(QLabel)}
        assert formats == {Qt.TextFormat.PlainText}
        await until(lambda: listed(dialog) and "You can undo" in words(dialog))
        assert listed(dialog) == {"old.txt": "Deleted", "new.txt": "New"}
        assert words(dialog).startswith("Delete old.txt and create new.txt\n")
        assert "-old" in dialog.plan.preview.diff.view.toPlainText()
        assert names(folder) == ["old.txt"]
        assert dialog.width() <= 800 and dialog.height() <= 600

        click(dialog, "Run all")
        await chat.wait()
        assert names(folder) == ["new.txt"] and not dialog.isVisible()


@on_qt_loop
async def test_an_edit_is_explained_and_tried_again_and_a_skip_is_told(qtbot, server, folder):
    plan = run("touch a"), run("touch b")
    async with asked(server, folder, *plan, before=need_previews) as (chat, dialog):
        click(dialog, "Edit command 1")
        QTest.keyClicks(QApplication.focusWidget(), "nother")
        click(dialog, "Skip command 2")
        await until(lambda: listed(dialog) == {"another": "New"})
        assert "another" in words(dialog.plan.steps[0])
        click(dialog, "Run 1 of 2")
        await chat.wait()
        assert names(folder) == ["another"]
        assert "touch another" in told(server)[0] and "skipped" in told(server)[1]


@on_qt_loop
async def test_a_dialog_shown_again_has_the_edits_and_follows_those_made_elsewhere(
    qtbot, server, folder
):
    async with asked(server, folder, *map(run, ("touch a", "touch M", "touch N"))) as (chat, first):
        click(first, "Edit command 1")
        QTest.keyClicks(QApplication.focusWidget(), "nother")
        click(first, "Skip command 2")
        QTest.keyClicks(first.comment, "Then tidy up")
        first.done(0)
        dialog = ApprovalDialog(chat, chat.approval, first.parentWidget())
        dialog.open()
        assert "Edited" in words(dialog) and button(dialog, "Include command 2")
        assert dialog.comment.text() == "Then tidy up"
        chat.edit_command(chat.approval.id, 2, text="touch c")
        assert dialog.plan.steps[2].source.text == "touch c"
        click(dialog, "Run 2 of 3")
        await chat.wait()
        assert names(folder) == ["another", "c"] and "Then tidy up" in told(server)[0]


async def ask_first(chat, _):
    chat.services.settings.change(ask_read_only=True)


@needs_confinement
@on_qt_loop
async def test_escape_leaves_an_edit_and_then_rejects(qtbot, server, folder):
    async with asked(server, folder, run("ls"), before=ask_first) as (chat, dialog):
        click(dialog, "Edit command")
        QTest.keyClicks(QApplication.focusWidget(), " > made")
        await until(dialog.plan.preview.isVisible)
        assert "Read-only" not in words(dialog)
        assert not button(dialog, "Always allow this exact command").isEnabled()
        press(Key.Key_Escape)
        assert dialog.isVisible() and dialog.plan.steps[0].source.text == "ls"
        assert not chat.approval.altered
        press(Key.Key_Escape)
        await chat.wait()
        assert "rejected" in told(server)[0]


@on_qt_loop
async def test_a_comment_reaches_the_model(qtbot, server, folder, clock):
    async with asked(server, folder, run("touch a")) as (chat, dialog):
        clock.now += 1
        dialog.comment.setFocus()
        QTest.keyClicks(dialog.comment, "Call it b instead")
        press(Key.Key_Return)
        await chat.wait()
        assert "Call it b instead" in told(server)[0] and not names(folder)


@needs_bash
@pytest.mark.parametrize("added", ["", "; true"])
@on_qt_loop
async def test_all_of_a_command_is_in_view_and_that_text_runs(qtbot, server, folder, added):
    content = f"{'x' * 600}\u202e\r\xa0\x1b[2K\u2028😀\tend"
    async with asked(server, folder, run(f"cat > out <<'E'\n{content}\nE\ntrue")) as (chat, dialog):
        source = dialog.plan.steps[0].source
        assert source.isVisible()  # it holds control characters
        spelled = "x⟨U+202E⟩⟨U+000D⟩⟨U+00A0⟩⟨U+001B⟩[2K⟨U+2028⟩😀\tend"
        assert spelled in source.toPlainText()
        await until(lambda: source.document().size().height() > 100)
        assert source.verticalScrollBar().maximum() == source.horizontalScrollBar().maximum() == 0
        click(dialog, "Edit command")
        QTest.keyClicks(source, added)
        click(dialog, "Run")
        await chat.wait()
        assert (folder / "out").read_bytes() == f"{content}\n".encode()


@on_qt_loop
async def test_what_is_out_of_view_is_pointed_to(qtbot, server, folder):
    async with asked(server, folder, run("ls" + "\n" * 80 + "touch a")) as (_, dialog):
        click(dialog, "Show the code")
        dialog.plan.review_area.setFocus()
        await until(lambda: button(dialog, "More below"))
        for _ in range(20):
            press(Key.Key_PageDown)
        assert not button(dialog, "More below")


@on_qt_loop
async def test_typing_approves_nothing_and_stays_in_the_message(qtbot, server, folder, clock):
    async def write(_, window):
        box = QLineEdit(window)
        box.show()
        box.setFocus()
        await until(box.hasFocus)

    async with asked(server, folder, run("touch a"), before=write) as (chat, dialog):
        for letter in "and so":
            clock.now += 0.3
            QTest.keyClicks(QApplication.focusWidget(), letter)
            press(Key.Key_Return, CONTROL)
            press(Key.Key_Escape)
        dialog.approve_button.setFocus()
        for key in (Key.Key_Space, Key.Key_Return, Key.Key_Enter):
            clock.now += 0.3
            press(key)
        clock.now += 0.6
        held = QKeyEvent(QEvent.Type.KeyPress, Key.Key_Return, CONTROL, autorep=True)
        QApplication.sendEvent(dialog.approve_button, held)
        assert dialog.isVisible()
        assert dialog.parentWidget().findChild(QLineEdit).text() == "and so "

        press(Key.Key_Return, CONTROL)
        await chat.wait()
        assert names(folder) == ["a"]


@on_qt_loop
async def test_the_keyboard_reaches_every_button(qtbot, server, folder, clock):
    async with asked(server, folder, run("touch a"), run("touch b")) as (chat, dialog):
        clock.now += 0.5
        reached = set()
        for _ in range(30):
            press(Key.Key_Tab)
            reached.add(QApplication.focusWidget())
        buttons = {b for b in dialog.findChildren(QAbstractButton) if b.isVisible()}
        assert buttons - {dialog.plan.review_area.more} <= reached
        dialog.approve_button.setFocus()
        press(Key.Key_Space)
        await chat.wait()
        assert names(folder) == ["a", "b"]


@needs_bash
@on_qt_loop
async def test_danger_is_said_in_words(qtbot, server, folder):
    async with asked(server, folder, run("rm -rf ../other; false")) as (_, dialog):
        assert "Danger:" in words(dialog) and "Elsewhere" in words(dialog)
        await until(lambda: "incomplete" in words(dialog))
        assert "changed no files" not in words(dialog)


@on_qt_loop
async def test_a_dangerous_plan_looks_like_no_safe_one(qtbot, server, folder):
    (folder / "a").touch()
    async with asked(server, folder, run("chmod -R 700 ."), before=need_previews) as (_, dialog):
        assert dialog.approve_button.property("tone") == "danger"
        assert dialog.plan.steps[0].source.isVisible()
        await until(lambda: "You can undo" in words(dialog))
        assert dialog.undo.property("tone") != "success"


@on_qt_loop
async def test_code_is_folded_and_stays_open_for_whoever_opens_it(
    qtbot, server, folder, monkeypatch
):
    monkeypatch.setattr("desktop_agent.ui.approval.plan.SLOW_PREVIEW_MS", 600_000)
    async with asked(server, folder, run("touch a"), before=need_previews) as (chat, first):
        await until(lambda: "You can undo" in words(first))
        assert not first.plan.steps[0].source.isVisible()
        assert words(first).count(str(folder)) == 1
        click(first, "Show the code")
        assert first.plan.steps[0].source.isVisible()
        (again := ApprovalDialog(chat, chat.approval, first.parentWidget())).open()
        assert again.plan.steps[0].source.isVisible()


@on_qt_loop
async def test_an_edit_among_commands_can_be_skipped(qtbot, server, folder):
    plan = call("write_file", path="a", content="hello\n"), run("touch b")
    async with asked(server, folder, *plan, before=need_previews) as (chat, dialog):
        await until(lambda: listed(dialog) == {"a": "New", "b": "New"})
        click(dialog, "Skip step 1")
        await until(lambda: listed(dialog) == {"b": "New"})
        click(dialog, "Run 1 of 2")
        await chat.wait()
        assert names(folder) == ["b"]


@on_qt_loop
async def test_a_slow_preview_unfolds_the_code_and_approving_cancels_it(
    qtbot, server, folder, monkeypatch
):
    monkeypatch.setattr("desktop_agent.ui.approval.plan.SLOW_PREVIEW_MS", 1)
    trials = []

    async def stall(chat, _):
        async def previews(_):
            trials.append(asyncio.current_task())
            yield await asyncio.Future()

        chat.review.previews = previews

    async with asked(server, folder, run("touch a"), before=stall) as (chat, dialog):
        await until(lambda: trials and dialog.plan.steps[0].source.isVisible())
        assert not chat.review.shows_code
        click(dialog, "Run")
        await chat.wait()
        assert names(folder) == ["a"] and trials[0].cancelled()


@needs_confinement
@on_qt_loop
async def test_always_allow_keeps_the_one_that_was_ticked(qtbot, server, folder, clock):
    async with asked(server, folder, run("ls"), before=ask_first) as (chat, dialog):
        clock.now += 1
        for box in dialog.choices.boxes.values():
            box.setFocus()
            press(Key.Key_Space)
        click(dialog, "Run")
        await chat.wait()
        assert [p.kind for p in chat.services.permissions.permissions] == ["read-only"]


@pytest.mark.parametrize("inside", [True, False])
@on_qt_loop
async def test_stop_closes_it(qtbot, server, folder, inside):
    async with asked(server, folder, run("touch a")) as (chat, dialog):
        click(dialog, "Stop") if inside else chat.stop()
        await chat.wait()
        assert chat.stopped and not dialog.isVisible() and not names(folder)


@needs_confinement
@on_qt_loop
async def test_one_click_finishes_the_job(qtbot, server, folder):
    writes = (call("write_file", path=name, content="hello\n") for name in "ab")
    async with asked(server, folder, *writes) as (chat, dialog):
        assert "can then read" in words(dialog)
        click(dialog, "Run, and finish the job")
        await chat.wait()
        assert names(folder) == ["a", "b"]


@on_qt_loop
async def test_more_steps_can_be_approved(qtbot, server, folder):
    async def one_step(chat, _):
        chat.budget.grant(1)

    writes = (call("write_file", path=name, content="hello\n") for name in "ab")
    async with asked(server, folder, *writes, before=one_step) as (chat, dialog):
        assert "used up" in words(dialog) and "Create b" in words(dialog)
        await until(lambda: "+hello" in dialog.plan.preview.diff.view.toPlainText())
        click(dialog, "Approve 10 more steps")
        await chat.wait()
        assert names(folder) == ["a", "b"] and not dialog.isVisible()


@on_qt_loop
async def test_another_action_shows_its_caution(qtbot, server, folder):
    (folder.parent / "diary").write_text("Dear diary")
    async with asked(server, folder, call("read_file", path="../diary")) as (chat, dialog):
        assert "outside the workspace" in words(dialog)
        click(dialog, "Approve")
        await chat.wait()
        assert "Dear diary" in told(server)[0]


@on_qt_loop
async def test_thousands_of_changes_are_listed_gravest_first(qtbot):
    preview = PreviewPanel()
    qtbot.addWidget(preview)
    preview.show()
    moves = (Change("moved", f"sorted/{n}", moved_from=str(n)) for n in range(20_000))
    found = Preview((*moves, Change("deleted", "gone")), "It ran out of time.")
    preview.show_outcome(outcome(Approval((Action(Effect.EDIT, "Sort", None),)), found, Path("/a")))
    assert "At least 1 deleted · 20,000 moved" in words(preview)
    assert [(r.text, r.detail) for r in preview.files.rows[:2]] == [("gone", ""), ("0", "→ sorted")]


@on_qt_loop
async def test_the_preview_is_made_again_when_its_files_change(qtbot, server, folder):
    (folder / "a.log").touch()
    async with asked(server, folder, run("rm *.log"), before=need_previews) as (_, dialog):
        await until(lambda: list(listed(dialog)) == ["a.log"])
        assert "made again" not in words(dialog)
        (folder / "b.log").touch()
        await until(lambda: list(listed(dialog)) == ["a.log", "b.log"])
        assert "made again" in words(dialog)


@on_qt_loop
async def test_the_banner_is_not_green_for_what_lies_beyond_undo(qtbot, server, folder):
    async with asked(server, folder, run("touch a; sudo -n true")) as (_, dialog):
        await until(dialog.undo.isVisible)
        assert dialog.undo.property("tone") == "warning"


@needs_bash
@pytest.mark.parametrize(("answer", "size"), [("Keep the file", 10**6), ("Go on without Undo", 0)])
@on_qt_loop
async def test_a_command_pauses_at_a_file_that_cannot_be_kept(
    qtbot, server, folder, monkeypatch, answer, size
):
    def full(room, size):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (film := folder / "film").write_bytes(os.urandom(10**6))
    monkeypatch.setattr(Room, "take", full)
    async with asked(server, folder, run("truncate -s 0 film")) as (chat, dialog):
        click(dialog, "Run")
        asking = await until(lambda: chat.approval != dialog.approval and chat.approval)
        question = ApprovalDialog(chat, asking, dialog.parent())
        question.open()
        assert "Go on without Undo for film?\nThe step is paused" in words(question)
        click(question, answer)
        await chat.wait()
        assert film.stat().st_size == size
