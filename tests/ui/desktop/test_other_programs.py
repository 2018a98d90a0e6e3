import pytest
from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QApplication

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop, Program, Shortcut
from desktop_agent.ui.desktop import other_programs
from desktop_agent.ui.desktop.other_programs import OtherPrograms
from tests.support.window import on_qt_loop

EDITOR = Program(1, "Editor")
HELD = {"text/plain": b"mine", "text/html": b"<b>mine</b>", "application/x-own": b"\0\xff"}


class Editor(Desktop):
    """A desktop with one editor, which uses the clipboard as a real one does."""

    def __init__(self, selected="", *, pastes=True):
        self.selected, self.pasted, self.program, self._pastes = selected, [], EDITOR, pastes

    async def front(self):
        return self.program

    async def press(self, shortcut, program):
        if shortcut is Shortcut.COPY and self.selected:
            QApplication.clipboard().setText(self.selected)
        elif shortcut is Shortcut.PASTE and self._pastes:
            self.pasted.append(QApplication.clipboard().text())


@pytest.fixture(autouse=True)
def clipboard_is_left_as_it_was(qapp, monkeypatch):
    monkeypatch.setattr(other_programs, "_PATIENCE", 1)
    data = QMimeData()
    for kind, value in HELD.items():
        data.setData(kind, value)
    qapp.clipboard().setMimeData(data)
    yield
    now = qapp.clipboard().mimeData()
    found = {kind: now.data(kind).data() for kind in now.formats()}
    qapp.clipboard().clear()
    assert found == HELD


@on_qt_loop
async def test_what_the_clipboard_held_is_never_taken_for_a_selection(qtbot):
    assert await OtherPrograms(Editor()).selection(EDITOR) == ""
    assert await OtherPrograms(Editor("Chosen")).selection(EDITOR) == "Chosen"


@on_qt_loop
async def test_only_the_text_that_was_asked_about_is_replaced(qtbot):
    programs = OtherPrograms(editor := Editor("Another"))
    with pytest.raises(Problem, match="no longer selected"):
        await programs.replace(EDITOR, "a\nb", "New")
    editor.selected = "a\r\nb"
    await programs.replace(EDITOR, "a\nb", "New")
    assert editor.pasted == ["New"]


@on_qt_loop
async def test_words_go_to_no_other_window_and_a_failure_is_told(qtbot):
    (editor := Editor()).program = Program(2, "Chat")
    with pytest.raises(Problem, match="Another window"):
        await OtherPrograms(editor).insert(EDITOR, "Words")
    assert not editor.pasted
    with pytest.raises(Problem, match="Editor did not take"):
        await OtherPrograms(Editor(pastes=False)).insert(EDITOR, "Words")
