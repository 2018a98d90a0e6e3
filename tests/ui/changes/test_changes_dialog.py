import os

from desktop_agent.core.messages import CHANGES_ON_CARD
from tests.support import window as user
from tests.support.dialogs import words
from tests.support.systems import needs_bash
from tests.support.window import CONTROL, SHIFT, Key, on_qt_loop, server, titles, until, window_on

__all__ = ["server"]


def files(changes):
    return [row.text for row in changes.pane.files.rows]


def marks(changes):
    return [row.note for row in changes.pane.files.rows]


@on_qt_loop
async def test_with_no_changes_it_says_what_will_appear(qtbot, server, folder):
    async with window_on(folder) as window:
        user.press(Key.Key_H, CONTROL | SHIFT)
        changes = await user.dialog(window, "Changes")
        await until(lambda: "No changes yet" in words(changes))


@needs_bash
@on_qt_loop
async def test_one_file_or_one_request_of_any_conversation_is_restored(qtbot, server, folder):
    for name in ("budget", "letter"):
        (folder / name).write_text("mine\n")
    async with window_on(folder) as window:
        await user.request(window, server, "Rewrite", "echo new | tee budget letter")
        first = window.session.chat.id
        window.session.new()
        await user.request(window, server, "Add one", "touch photo")
        await user.click(window.conversations, "Changes")
        changes = await user.dialog(window, "Changes")
        await until(lambda: titles(changes.list) == ["Created photo", "Changed 2 files"])
        assert changes.list.rows[1].detail.endswith("Rewrite")
        await user.click(changes, "Undo")
        await until(lambda: changes.list.rows[0].state == "Undone")
        assert not (folder / "photo").exists()

        changes.filter.setText("LETT")
        await until(lambda: files(changes) == ["letter"])
        assert titles(changes.list) == ["Changed 2 files"]
        assert "-mine\n+new" in changes.pane.diff.view.toPlainText()
        await user.click_apart(changes, "Restore this file")
        await until(lambda: "Restored letter" in words(changes))
        assert [(folder / n).read_text() for n in ("budget", "letter")] == ["new\n", "mine\n"]

        await user.click(changes, "Open the conversation")
        await user.shows(window, "Partly undone")
        assert window.session.chat.id == first


@needs_bash
@on_qt_loop
async def test_files_beyond_those_on_the_card_are_listed_and_found(qtbot, server, folder):
    count = CHANGES_ON_CARD + 100
    async with window_on(folder) as window:
        await user.request(window, server, "Many", f"touch $(seq -w {count})")
        await user.request(window, server, "One", "touch photo")
        await user.click(window, f"See all {count} changes")
        changes = await user.dialog(window, "Changes")
        await until(lambda: len(files(changes)) == count)
        changes.reject()

        window.session.changes_wanted.emit("")
        changes = await user.dialog(window, "Changes")
        changes.filter.setText("nowhere")
        await until(lambda: "Nothing found" in words(changes))
        changes.filter.setText(str(count))
        await until(lambda: files(changes) == [str(count)])
        await user.click(changes, "Remove this file")
        await until(lambda: len(os.listdir(folder)) == count)
        assert not (folder / str(count)).exists()
        await until(lambda: marks(changes) == ["Undone"])
        changes.filter.setText(str(count - 1))
        await until(lambda: files(changes) == [str(count - 1)])
        await user.click_apart(changes, "Remove this file")
        await until(lambda: marks(changes) == ["Undone"])


@needs_bash
@on_qt_loop
async def test_a_restored_file_is_marked_and_can_be_redone(qtbot, server, folder):
    for name in "ab":
        (folder / name).write_text("mine\n")
    async with window_on(folder) as window:
        await user.request(window, server, "Clear", "rm a b")
        window.session.changes_wanted.emit("")
        changes = await user.dialog(window, "Changes")
        await until(lambda: marks(changes) == ["Deleted", "Deleted"])
        changes.pane.files.setCurrentRow(1)
        await user.click_apart(changes, "Restore this file")
        await until(lambda: marks(changes) == ["Deleted", "Undone"])
        await user.shows(window, "Undone")

        await user.click_apart(changes, "Redo this change")
        await until(lambda: marks(changes) == ["Deleted", "Deleted"])
        assert not (folder / "b").exists()
