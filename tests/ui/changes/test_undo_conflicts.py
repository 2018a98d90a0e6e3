import asyncio
from functools import partial

import pytest

from desktop_agent.core.actions import Decision
from desktop_agent.core.undo import Undone
from desktop_agent.core.workspace import Change
from desktop_agent.ui.changes.undo_conflicts import ConflictsDialog, undo_with_conflicts
from tests.support.dialogs import button, click, running, server, words
from tests.support.server import Reply, call
from tests.support.window import on_qt_loop, until

__all__ = ["server"]


def shown(window):
    return next((d for d in window.findChildren(ConflictsDialog) if d.isVisible()), None)


@pytest.mark.parametrize(
    ("answer", "left"), [("Cancel", "ab"), ("Leave it, undo the rest", "a"), ("Undo it too", "")]
)
@on_qt_loop
async def test_the_person_decides_about_a_file_changed_since(qtbot, server, folder, answer, left):
    async with running(server) as (app, window):
        chat = app.new_chat(folder, "mine/mock")
        server.script(Reply(calls=[call("run_command", command="touch a b")]))
        chat.send("Go.")
        chat.decide((await until(lambda: chat.approval)).id, Decision(True))
        await chat.wait()
        (folder / "a").write_text("mine")
        revert = partial(chat.undo.revert_request, chat.requests[0].id)

        undoing = asyncio.create_task(undo_with_conflicts(window, revert))
        dialog = await until(lambda: shown(window))
        assert [row.text for row in dialog.files.rows] == ["It has changed since.", "a"]
        assert "is kept, and comes back with Redo" in words(dialog)
        click(dialog, answer)
        assert (await undoing is None) == (answer == "Cancel")
        assert sorted(path.name for path in folder.iterdir()) == list(left)
        await revert(redo=True)
        assert (folder / "a").read_text() == "mine"


@on_qt_loop
async def test_force_is_not_offered_where_it_cannot_help(qtbot):
    async def attempt(conflicts):
        return Undone(conflicts=(("film.mp4", "It is gone."),), refused=True, skippable=True)

    async with running() as (_, window):
        undoing = asyncio.create_task(undo_with_conflicts(window, attempt))
        dialog = await until(lambda: shown(window))
        assert "1 file could not be put back" in words(dialog) and "Redo" not in words(dialog)
        assert button(dialog, "Leave it, undo the rest") and not button(dialog, "Undo it too")
        click(dialog, "Cancel")
        assert await undoing is None


@on_qt_loop
async def test_discarded_files_are_told(qtbot):
    async def attempt(conflicts):
        return Undone((Change("deleted", "film.mp4"),), discarded=("film.mp4",))

    async with running() as (_, window):
        undoing = asyncio.create_task(undo_with_conflicts(window, attempt))
        dialog = await until(lambda: shown(window))
        told = [row.text for row in dialog.files.rows]
        assert told == ["Removed for good, since the disk is full.", "film.mp4"]
        click(dialog, "Close")
        await undoing
