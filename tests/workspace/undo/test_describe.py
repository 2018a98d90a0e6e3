"""The rows that people read: a file that moved and changed, and what is undone."""

import pytest

from desktop_agent.app import undo_wording
from desktop_agent.core.undo import Origin
from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.undo.describe import describe
from desktop_agent.workspace.undo.steplog import Header, Row, StepLog
from desktop_agent.workspace.undo.versions import look
from tests.support.effort import calls_made
from tests.support.recording import GIT, needs_journal

pytestmark = needs_journal


async def card(desk):
    (only,) = await desk.changes.requests()
    return only


async def marks(desk):
    return {change.path: change.undone for change in (await card(desk)).changes}


@pytest.mark.parametrize("one_step", [True, False])
@pytest.mark.parametrize(
    "commands",
    [
        ("mv a.txt A/", "echo 2 >> A/a.txt"),
        ("echo 2 >> a.txt", "mv a.txt A/"),
        ("mv a.txt A/", "sed -i '$a2' A/a.txt"),
        ("sed -i '$a2' a.txt", "mv a.txt A/"),
        ("mv a.txt between", "echo 2 >> between", "mv between A/a.txt"),
    ],
)
async def test_a_file_that_is_moved_and_edited_is_one_row(desk, folder, commands, one_step):
    commands = ("mkdir A", *commands)
    steps = [await desk.do(each) for each in ([" && ".join(commands)] if one_step else commands)]
    (row,) = [change for change in (await card(desk)).changes if not change.folder]
    assert (row.kind, row.path, row.moved_from, row.edited) == ("moved", "A/a.txt", "a.txt", True)
    assert row.diff.endswith(" one\n+2\n")

    paths = [str(folder / name) for name in row.paths]
    (back,) = (await desk.undo(*steps, paths=paths)).changes
    assert (back.kind, back.path, back.undone) == ("moved", "a.txt", False)
    assert (folder / "a.txt").read_text() == "one\n"
    assert not list((folder / "A").iterdir())
    assert await marks(desk) == {"A": False, "A/a.txt": True}

    await desk.redo(*steps, paths=paths)
    assert (folder / "A/a.txt").read_text() == "one\n2\n"
    assert await marks(desk) == {"A": False, "A/a.txt": False}


async def test_a_move_tells_of_an_edit_that_has_no_diff(desk):
    await desk.do("mv big.bin large.bin && echo 2 >> large.bin && mv a.txt z.txt")
    assert undo_wording.changes((await card(desk)).changes) == [
        "moved    big.bin -> large.bin (edited)",
        "moved    a.txt -> z.txt",
    ]


async def test_a_folder_passes_through_a_name_that_a_file_had(desk):
    step = await desk.do("mv a.txt t; mv t z.txt; mv docs t; mv t papers")
    assert {(c.moved_from, c.path) for c in step.changes} == {
        ("a.txt", "z.txt"),
        ("docs", "papers"),
    }


async def test_only_the_rows_that_were_put_back_are_marked(desk):
    step = await desk.do(f"rm a.txt; echo 2 >> b.txt; mv docs papers; {GIT} init -q repo")
    assert not any((await marks(desk)).values())
    desk.by_hand("echo mine >> b.txt")
    await desk.undo(step, conflicts="skip")
    assert [path for path, undone in (await marks(desk)).items() if not undone] == ["b.txt"]
    assert "deleted  a.txt (undone)" in undo_wording.changes((await card(desk)).changes)


async def test_a_row_is_not_marked_while_one_of_its_steps_stands(desk):
    first, second = [await desk.do("echo more >> a.txt") for _ in range(2)]
    await desk.undo(second)
    assert await marks(desk) == {"a.txt": False}
    await desk.undo(first)
    assert await marks(desk) == {"a.txt": True}


async def test_one_file_is_redone_without_the_row_of_its_folder(desk, folder):
    step = await desk.do("mkdir A && touch A/x A/y")
    await desk.undo(step)
    await desk.redo(step, paths=[str(folder / "A/x")])
    assert [path.name for path in (folder / "A").iterdir()] == ["x"]


def test_many_folder_moves_take_time_in_proportion(folder):
    (folder / "file").touch()
    a_folder, a_file = look(str(folder)), look(str(folder / "file"))
    log = StepLog(folder, Header("step", Origin("", "", "", "", (str(folder),)), 0))

    def effort(count):
        places = [f"{folder}/{n}" for n in range(count)]
        rows = [Row(0, "content", f"{place}/new", 0, None, after=a_file) for place in places]
        rows += [Row(0, "move", f"{place}-moved", 0, a_folder, place) for place in places]
        changes, calls = calls_made(describe, [(log, row) for row in rows], Workspace((folder,)))
        assert len(changes) == 2 * count
        return calls

    assert effort(2000) < 10 * effort(250)
