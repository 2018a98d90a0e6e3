import asyncio
from functools import partial

import pytest

from desktop_agent.core.actions import Decision
from desktop_agent.core.undo import Undone
from desktop_agent.ui.window.undo_conflicts import ConflictsDialog, undo_with_conflicts
from tests.support.dialogs import click, running, server, words
from tests.support.server import Reply, call
from tests.support.window import on_qt_loop, until

__all__ = ["server"]


def shown(window):
    return next((d for d in window.findChildren(ConflictsDialog) if d.isVisible()), None)


@pytest.mark.parametrize(
    ("answer", "left"),
    [("Cancel", "ab"), ("Leave these, undo the rest", "a"), ("Revert these too", "")],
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
        card = next(m.id for m in chat.conversation.messages if m.card)

        undoing = asyncio.create_task(
            undo_with_conflicts(window, partial(chat.timeline.undo, card))
        )
        dialog = await until(lambda: shown(window))
        assert [row.text for row in dialog.files.rows] == ["It has changed since.", "a"]
        click(dialog, answer)
        assert (await undoing is None) == (answer == "Cancel")
        assert sorted(path.name for path in folder.iterdir()) == list(left)


@on_qt_loop
async def test_what_could_not_be_put_back_is_told(qtbot):
    async def attempt(conflicts):
        return Undone("" if conflicts == "ask" else "1", conflicts=(("film.mp4", "It is gone."),))

    async with running() as (_, window):
        undoing = asyncio.create_task(undo_with_conflicts(window, attempt))
        click(await until(lambda: shown(window)), "Revert these too")
        report = await until(lambda: shown(window))
        assert "1 file could not be put back" in words(report)
        click(report, "Close")
        assert (await undoing).id == "1"
