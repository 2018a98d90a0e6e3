import asyncio
import os
import sys

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.workspace.checkpoints import plan, store
from desktop_agent.workspace.checkpoints.entry import Glance
from tests.support.trees import bash, listed, picture, write
from tests.support.undoing import Desk


@pytest.fixture
def desk(home, folder):
    write(folder, {"a": "one\n", "d/b": "bee\n"})
    return Desk(home, folder)


async def test_a_deleted_project_comes_back_exactly_and_can_be_deleted_again(desk, folder):
    write(folder, {".env": "KEY", ".gitignore": ".env", "big": os.urandom(300_000)})
    write(folder, {os.fsdecode(b"odd \xff\n"): ""})
    bash("git init -q; git add a; mkdir empty; ln -s nowhere l; chmod 751 a; chmod 700 d", folder)
    before = picture(folder)
    gone = await desk.do("cd .. && rm -rf work")
    assert ("deleted", ".git/HEAD") in listed(gone.changes)
    assert "KEY" not in repr(gone.changes)
    undone = await desk.undo(gone)
    assert picture(folder) == before
    await desk.undo(undone)
    assert not folder.exists()


async def test_a_checkpoint_changes_nothing_and_is_private(desk, folder):
    bash("git init -q", folder)
    before = picture(folder)
    assert (await desk.do("true")).changes == ()
    assert picture(folder) == before
    assert desk.store.stat().st_mode & 0o077 == 0
    assert await desk.last() is None


async def test_changes_come_with_moves_and_diffs(desk):
    modified, moved = (await desk.do("echo two >> a; mv d/b d/c")).changes
    assert modified.diff.endswith(" one\n+two\n")
    assert (moved.kind, moved.moved_from, moved.path) == ("moved", "d/b", "d/c")


async def test_what_the_person_did_since_is_left_alone(desk, folder):
    step = await desk.do("echo two > a; mkdir new; touch new/made")
    write(folder, {"d/b": "mine", "new/mine": "mine"})
    assert not (await desk.undo(step)).conflicts
    assert (folder / "a").read_text() == "one\n"
    assert (folder / "d/b").read_text() == "mine"
    assert os.listdir(folder / "new") == ["mine"]


async def test_a_conflict_changes_nothing_until_it_is_skipped_or_forced(desk, folder):
    step = await desk.do("echo two > a; rm d/b")
    write(folder, {"a": "mine"})
    before = picture(folder)
    refused = await desk.undo(step)
    assert (refused.id, refused.conflicts) == ("", (("a", plan.CHANGED),))
    assert picture(folder) == before
    assert listed((await desk.undo(step, skip=True)).changes) == {("created", "d/b")}
    forced = await desk.undo(step, force=True)
    assert (folder / "a").read_text() == "one\n"
    await desk.undo(forced)
    assert (folder / "a").read_text() == "mine"


async def test_a_rewind_notices_the_persons_edit_between_steps(desk, folder):
    first = await desk.do("echo two > a")
    write(folder, {"a": "mine"})
    second = await desk.do("echo three > a")
    assert (await desk.undo(second, first)).conflicts == (("a", plan.CHANGED),)
    await desk.undo(second, first, skip=True)
    assert (folder / "a").read_text() == "mine"


async def test_last_walks_back_and_follows_a_redo(desk):
    first, second = await desk.do("touch x"), await desk.do("touch y")
    await desk.do("ls")
    assert await desk.last() == (second.id, "touch y")
    undone = await desk.undo(second)
    assert (await desk.last()).id == first.id
    await desk.undo(undone)
    assert (await desk.last()).id == second.id
    await desk.undo(second, first)
    assert await desk.last() is None


@pytest.mark.parametrize("options", [{"busy": lambda workspace: True}, {"long": 0}])
async def test_changes_that_may_be_someone_elses_are_asked_about(home, folder, options):
    desk = Desk(home, folder, **options)
    step = await desk.do("touch x")
    assert step.changes[0].uncertain
    assert (await desk.undo(step)).conflicts == (("x", plan.UNCERTAIN),)
    assert listed((await desk.undo(step, force=True)).changes) == {("deleted", "x")}


@pytest.mark.parametrize("error", [ValueError, asyncio.CancelledError])
async def test_changes_are_recorded_when_the_action_fails(desk, folder, error):
    with pytest.raises(error):
        async with desk.around() as step:
            (folder / "a").unlink()
            raise error
    assert listed(step.changes) == {("deleted", "a")}


async def test_writes_that_keep_size_and_time_are_seen(desk, folder):
    for number in range(20):
        async with desk.around() as step:
            (folder / "a").write_text(f"{number:3}\n")
            os.utime(folder / "a", ns=(1, 1))
        assert listed(step.changes) == {("modified", "a")}


async def test_an_edit_records_only_its_file_and_new_folders(desk, folder):
    step = await desk.do("mkdir -p n/m; touch n/m/f other", only=(folder / "n/m/f",))
    assert {change.path for change in step.changes} == {"n", "n/m", "n/m/f"}
    await desk.undo(step)
    assert sorted(os.listdir(folder)) == ["a", "d", "other"]


@pytest.mark.parametrize("by_the_command", [True, False])
async def test_undo_never_writes_through_a_link(desk, folder, by_the_command):
    write(folder.parent, {"outside/b": "theirs"})
    outside, swap = picture(folder.parent / "outside"), "rm -r d; ln -s ../outside d"
    step = await desk.do(swap if by_the_command else "rm d/b")
    if not by_the_command:
        bash(swap, folder)
    undone = await desk.undo(step, force=True)
    assert picture(folder.parent / "outside") == outside
    assert undone.conflicts == (() if by_the_command else (("d/b", plan.BLOCKED),))
    assert (folder / "d").is_symlink() != by_the_command


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a path in place.")
async def test_nor_through_one_that_comes_while_it_works(desk, folder, monkeypatch):
    write(folder.parent, {"outside/b": "theirs"})
    outside, step = picture(folder.parent / "outside"), await desk.do("echo two > d/b")

    def swap_and_restore(*arguments, restore=store.restore):
        bash("mv d away; ln -s ../outside d", folder)
        monkeypatch.setattr(Glance, "nearest_folder", lambda self, path: path)  # seen just before
        restore(*arguments)

    monkeypatch.setattr(store, "restore", swap_and_restore)
    with pytest.raises(Problem, match="Not a directory"):
        await desk.undo(step)
    assert picture(folder.parent / "outside") == outside


@pytest.mark.parametrize("command", ["echo two >> a", "rm -r a d"])
async def test_hard_links_that_come_back_together_are_one_file_again(desk, folder, command):
    bash("ln a d/twin; cp -p a d/copy", folder)
    before = picture(folder)
    await desk.undo(await desk.do(command))
    assert picture(folder) == before
    assert [(folder / "d" / name).samefile(folder / "a") for name in ("twin", "copy")] == [1, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere such a folder is not covered.")
async def test_a_path_can_be_longer_than_the_system_takes(desk, folder):
    before = picture(folder)
    step = await desk.do(f"for n in {{1..20}}; do mkdir {'x' * 250}; cd x*; done; echo deep >f")
    assert len(step.changes) == 21
    await desk.undo(step)
    assert picture(folder) == before


async def test_a_file_gets_back_the_folder_that_was_deleted_since(desk, folder):
    step = await desk.do("rm d/b")
    (folder / "d").rmdir()
    await desk.undo(step)
    assert (folder / "d/b").read_text() == "bee\n"


async def test_the_apps_home_is_never_included(folder):
    write(folder, {"app/settings": "old"})
    desk = Desk(folder / "app", folder)
    step = await desk.do("echo new > app/settings; touch x")
    assert listed(step.changes) == {("created", "x")}
    await desk.undo(step)
    assert (folder / "app/settings").read_text() == "new\n"
