import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QShortcut

from desktop_agent.ui.widgets.action_row import Row
from desktop_agent.ui.window.palette import Palette, matching
from tests.support import window as user
from tests.support.window import (
    CONTROL,
    SHIFT,
    Key,
    dialog,
    on_qt_loop,
    shows,
    titles,
    until,
    window_on,
)

BOTH = CONTROL | SHIFT


async def pick(window, typed):
    """Type into the palette, take the first choice, and return all that there were."""
    (palette,) = await until(lambda: [p for p in window.findChildren(Palette) if p.isVisible()])
    offered = palette.list.rows
    await until(palette.field.hasFocus)
    user.write(typed)
    user.press(Key.Key_Return)
    return offered


def texts(window):
    return [message.text for message in window.session.chat.conversation.messages]


@on_qt_loop
async def test_the_palette_does_actions_and_opens_conversations(qtbot, server, folder):
    server.script("In the shed.")
    async with window_on(folder) as window:
        await user.converse(window, "Where is the ladder?")
        await until(lambda: "Where is the ladder?" in titles(window.conversations.list))
        for typed, outcome in (
            ("new conv", lambda: not texts(window)),
            ("ladder", lambda: texts(window)),
            ("zoom in", lambda: window.zoom == 1.1),
            ("/undo", lambda: window.editor.text == "/undo "),
        ):
            user.press(Key.Key_P, CONTROL)
            await pick(window, typed)
            await until(outcome)
        user.press(Key.Key_P, CONTROL)
        user.press(Key.Key_F1)
        user.press(Key.Key_Escape)
        assert window.editor.hasFocus()
        assert not any(each.isVisible() for each in window.findChildren(Palette))
    async with window_on() as window:
        assert window.zoom == 1.1


def test_words_match_in_any_order_and_best_at_their_start():
    rows = [Row(1, "Unpin the note"), Row(2, "Other"), Row(3, "Note: Pin it")]
    assert [row.key for row in matching(rows, "pin NOTE")] == [3, 1]


@on_qt_loop
async def test_no_two_actions_have_the_same_keys(qtbot, server, folder):
    async with window_on(folder) as window:
        keys = [key.toString() for each in window.findChildren(QShortcut) for key in each.keys()]  # noqa: SIM118
        assert len(keys) == len(set(keys))


@on_qt_loop
async def test_retry_and_edit_make_branches_to_go_back_to(qtbot, server, folder):
    server.script("Red.", "Green.", "Seven.")
    async with window_on(folder) as window:
        counter = window.pane.header.branches
        await user.converse(window, "A colour")
        user.press(Key.Key_F5)
        await shows(window, "Green.")
        await window.session.chat.wait()
        await until(lambda: counter.isVisible() and counter.text() == " 2 of 2")
        user.press(Key.Key_Up, Qt.KeyboardModifier.AltModifier)
        assert window.editor.text == "A colour"
        await user.converse(window, " or a number")
        await until(lambda: counter.text() == " 3 of 3")

        user.press(Key.Key_J, CONTROL)
        offered = await pick(window, "red")
        assert [(row.title, row.detail) for row in offered] == [
            ("A colour or a number", "Seven."),
            ("A colour", "Green."),
            ("A colour", "Red."),
        ]
        await until(lambda: texts(window) == ["A colour", "Red."] and counter.text() == " 1 of 3")


@on_qt_loop
async def test_a_fork_is_a_new_conversation_up_to_a_reply(qtbot, server, folder):
    server.script("One.", "Two.")
    async with window_on(folder) as window:
        original = window.session.chat
        await user.converse(window, "Count")
        await user.converse(window, "Go on")
        user.press(Key.Key_N, BOTH)
        await pick(window, "one")
        assert texts(window) == ["Count", "One."]
        assert len(original.conversation.messages) == 4
        await until(lambda: {"Count", "Count (fork)"} < {*titles(window.conversations.list)})


@on_qt_loop
async def test_export_proposes_a_harmless_name_and_writes_both_kinds(qtbot, server, folder):
    server.script("Café.")
    async with window_on(folder) as window:
        await user.converse(window, "../a/b: where?")
        for modifiers, name in ((CONTROL, "a b where.md"), (BOTH, "a b where.json")):
            user.press(Key.Key_S, modifiers)
            (await dialog(window, "Export as")).accept()
            await until((folder / name).exists)
            window.activateWindow()
            await until(window.isActiveWindow)
    assert (folder / "a b where.md").read_text("utf-8").endswith("Café.\n")
    assert json.loads((folder / "a b where.json").read_bytes())["messages"][1]["text"] == "Café."


@on_qt_loop
async def test_find_selects_as_the_person_types(qtbot, server, folder):
    server.script("The ladder is in the shed.")
    async with window_on(folder) as window:
        await user.converse(window, "Where?")
        await shows(window, "shed")
        user.press(Key.Key_F, CONTROL)
        user.write("LADDER")
        selection = window.pane.transcript.selection
        await until(lambda: selection and selection.text() == "ladder")
        user.press(Key.Key_Escape)
        assert window.editor.hasFocus()
