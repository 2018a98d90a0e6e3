"""Projects, saved prompts, notes and citations of earlier conversations, in the window."""

import re

from desktop_agent.storage.projects import Project
from tests.support import window as user
from tests.support.chat import sent, using
from tests.support.window import CONTROL, Key, dialog, on_qt_loop, shows, titles, until, window_on


def choose(button, words):
    menu = button.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().startswith(words)).trigger()


async def save(window, form):
    await user.click(form, "Save")
    await until(lambda: form not in window.findChildren(type(form)) or form.isHidden())


@on_qt_loop
async def test_about_me_and_notes_are_written_edited_and_deleted(qtbot, server, folder):
    async with window_on(folder) as window:
        panel = window.right_sidebar.notes
        for opening, title, text in (
            (lambda: user.click_row(panel.list, "About me"), "About me", "I am Ada."),
            (lambda: user.click(panel, "Add a note"), "New note", "Likes tea"),
            (lambda: user.click_row(panel.list, "Likes tea", "edit"), "Edit the", "Likes coffee"),
        ):
            await opening()
            (form := await dialog(window, title)).text.setPlainText(text)
            await save(window, form)
        server.script("Hello.")
        window.session.chat.send("Hello")
        await window.session.chat.wait()
        assert "I am Ada." in sent(server.requests[0])
        assert "1. Likes coffee" in sent(server.requests[0])
        await user.click_row(panel.list, "Likes coffee", "delete")
        await until(lambda: titles(panel.list) == ["About me"])


@on_qt_loop
async def test_a_project_is_made_from_a_conversation_chosen_and_deleted(qtbot, server, folder):
    (rules := folder / "rules.txt").write_text("The limit is 920.")
    (more := folder.parent / "more").mkdir()
    async with window_on(folder) as window:
        session, button = window.session, window.pane.header.project
        await session.chat.remember(str(rules))
        choose(button, "Make a project")
        form = await dialog(window, "New project")
        form.name.setText("Tax & co")
        form.instructions.setPlainText("Use euros.")
        await save(window, form)
        assert button.text() == " Tax && co"

        session.new()
        assert [(e.name, e.pinned) for e in session.chat.memory.entries] == [("rules.txt", True)]
        assert not session.new_chat().state.project  # as for Quick ask
        session.set_folders([folder, more])
        choose(button, "New conversation in no project")
        assert session.chat.state.folders == (str(folder),) and not session.chat.memory.entries
        assert session.app.settings.now.folders == []

        choose(button, "New conversation in Tax")
        server.script("Done.")
        session.chat.send("Go")
        await session.chat.wait()
        assert "920" in sent(server.requests[0]) and "Use euros." in sent(server.requests[0])

        choose(button, "All projects")
        await user.click(await dialog(window, "Settings"), "Delete Tax & co")
        await user.click(await dialog(window, "Delete the project"), "Delete")
        await until(lambda: button.text() == " Project")
        assert session.app.projects.all() == []


@on_qt_loop
async def test_a_project_whose_folder_has_gone_does_not_block_a_new_conversation(
    qtbot, server, folder
):
    (gone := folder / "gone").mkdir()
    async with window_on(folder) as window:
        session, notices = window.session, []
        session.notice_posted.connect(notices.append)
        session.app.projects.save(project := Project("Old", (str(gone),)))
        session.new_in(project)
        gone.rmdir()
        user.press(Key.Key_N, CONTROL)
        assert session.chat.state.folders == (str(folder),)
        assert "edit the project" in notices[0].sentence


@on_qt_loop
async def test_a_prompt_is_saved_in_the_settings_and_offered_after_a_slash(qtbot, server, folder):
    async with window_on(folder) as window:
        window.session.settings_wanted.emit("prompts")
        await user.click(settings := await dialog(window, "Settings"), "New prompt")
        form = await dialog(window, "New prompt")
        form.name.setText("undo")
        form.text.setPlainText("Sum up my week.")
        await user.click(form, "Save")
        await until(lambda: "is taken" in form.problem.text.text())
        form.name.setText("weekly")
        await save(window, form)
        await user.click(settings, "Done")
        window.activateWindow()
        await until(window.isActiveWindow)
        window.editor.setFocus()
        user.write("/wee")
        await until(lambda: titles(window.pane.composer.completion.list) == ["/weekly"])


@on_qt_loop
async def test_a_citation_opens_its_message_until_that_is_deleted(qtbot, server, folder):
    async with window_on(folder) as window:
        session, first = window.session, window.session.chat.id
        server.script("Novak comes in May.", "Line\n\n" * 100)
        await user.converse(window, "Who services the boiler?")
        await user.converse(window, "Go on")

        async def search():
            session.new()
            server.script(using("search_history", query="Novak"), "Done.")
            await user.converse(window, "Look")
            return re.findall(r"conversation:[0-9a-f/]+", sent(server.requests[-1]))

        window.pane.transcript.link.emit((await search())[-1])
        await shows(window, "Novak comes in May.")
        assert session.chat.id == first

        messages, notices = session.chat.conversation.messages, []
        session.notice_posted.connect(notices.append)
        window.pane.transcript.link.emit(f"conversation:{first}/0bad")
        await until(lambda: notices)
        assert session.chat.conversation.messages == messages

        await until(lambda: first in [row.key for row in window.conversations.list.rows])
        window.conversations.listing.delete(first)  # which can still be taken back
        assert await search() == []
