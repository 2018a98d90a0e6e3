"""The first start offers the usual folders, and the window alone remembers folders."""

import pytest
from PySide6.QtWidgets import QCheckBox

from desktop_agent.app.app import App
from desktop_agent.app.window_folders import WindowFolders, usual_folders
from desktop_agent.ui.window.folder_offer import FolderOffer
from tests.support.dialogs import button, words
from tests.support.systems import set_home
from tests.support.window import on_qt_loop, window_on


@pytest.fixture(autouse=True)
def user(folder, monkeypatch):
    for name in ("Downloads", "Documents", "Desktop"):
        (folder.parent / name).mkdir()
    set_home(monkeypatch, folder.parent)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.chdir(folder.parent)
    return folder.parent


def names(chat):
    return [folder.name for folder in chat.conversation.workspace.folders]


@on_qt_loop
async def test_nothing_is_ticked_and_a_tick_lasts_until_it_is_taken_back(qtbot, server):
    async with window_on() as window:
        boxes = [
            box for box in window.findChild(FolderOffer).findChildren(QCheckBox) if box.isVisible()
        ]
        assert [box.text() for box in boxes] == ["Downloads", "Documents", "Desktop"]
        assert not any(box.isChecked() for box in boxes) and "cloud model" in words(window)
        for name in ("Downloads", "Desktop", "Desktop"):
            button(window, name).click()
        window.session.new()
        assert names(window.session.chat) == ["Desktop Agent", "Downloads"]
    async with window_on() as window:
        window.session.new()
        assert names(window.session.chat) == ["Desktop Agent", "Downloads"]


@on_qt_loop
async def test_they_are_offered_once_to_someone_who_starts_with_a_model(qtbot, server, folder):
    for first in (True, False):
        async with window_on(folder) as window:
            assert bool(button(window, "Downloads")) == first


async def test_where_a_new_conversation_begins(user, folder):
    app = App()
    try:
        usual, project, downloads = user / "Documents/Desktop Agent", user / "p", user / "Downloads"
        project.mkdir()
        WindowFolders(app, None, user).note_change([usual], [folder, downloads])

        def begins(given=None, current=user):
            return names(WindowFolders(app, given, current).new_chat("mock"))

        assert begins() == ["work", "Downloads"]
        assert begins(current=project) == ["p", "Downloads"]
        assert begins(given=project) == names(app.new_chat(project)) == ["p"]
        folder.rmdir()
        downloads.rmdir()
        downloads.symlink_to(user)
        assert begins() == ["Desktop Agent"] and downloads not in usual_folders()
    finally:
        await app.close()
