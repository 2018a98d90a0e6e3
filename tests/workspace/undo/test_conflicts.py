"""Undo beside other writers: it never touches their work unasked, and never destroys."""

import asyncio
import os
import sqlite3
from contextlib import closing

import pytest

from desktop_agent.workspace.undo import disk, walk
from tests.support.recording import GIT, appears, needs_journal
from tests.support.trees import listed, picture

pytestmark = needs_journal

PAUSE = "touch ../paused; until [ -e ../go ]; do sleep 0.02; done; rm ../paused"


async def meanwhile(desk, command, by_hand):
    running = asyncio.create_task(desk.do(command.replace("PAUSE", PAUSE)))
    await appears(desk.folder.parent / "paused")
    await asyncio.sleep(0.5)
    by_hand() if callable(by_hand) else desk.by_hand(by_hand)
    (desk.folder.parent / "go").touch()
    return await running


async def test_what_the_person_saves_during_a_command_is_not_part_of_it(desk, folder):
    with closing(sqlite3.connect(folder / "live.db", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")

        def work():
            (folder / "a.txt").write_text("Mine")
            live.execute("INSERT INTO t VALUES (1)")

        step = await meanwhile(desk, "PAUSE; echo x > out; rm b.txt", work)
        assert listed(step.changes) == {("created", "out"), ("deleted", "b.txt")}
        assert not (await desk.undo(step)).conflicts
        assert live.execute("SELECT x FROM t").fetchall() == [(1,)]
    assert (folder / "a.txt").read_text() == "Mine" and not (folder / "out").exists()


@pytest.mark.parametrize("command", ["echo new > a.txt; PAUSE", "rm a.txt; PAUSE"])
async def test_nor_is_what_they_save_over_a_file_that_it_has_finished_with(desk, folder, command):
    step = await meanwhile(desk, command, "echo Mine > a.txt")
    assert (await desk.undo(step)).conflicts == (("a.txt", walk.CHANGED),)
    assert (folder / "a.txt").read_text() == "Mine\n"


async def test_their_version_is_kept_when_the_command_then_writes_over_it(desk, folder):
    step = await meanwhile(desk, "echo 1 > a.txt; PAUSE; echo 2 > a.txt", "echo Mine > a.txt")
    await desk.undo(step, conflicts="skip")
    assert (folder / "a.txt").read_text() == "Mine\n"
    await desk.undo(step, conflicts="force")
    assert (folder / "a.txt").read_text() == "one\n"


async def test_a_database_that_another_program_has_open_is_asked_about(desk, folder):
    with closing(sqlite3.connect(folder / "live.db", isolation_level=None)) as live:
        live.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        insert = (
            "import sqlite3; d = sqlite3.connect('live.db'); d.execute('insert into t values (1)')"
        )
        step = await desk.do(f'python3 -c "{insert}; d.commit()"; echo x > out')
        undone = await desk.undo(step, conflicts="skip")
        assert listed(undone.changes) == {("deleted", "out")} and undone.conflicts
        assert live.execute("SELECT x FROM t").fetchall() == [(1,)]


async def test_a_conflict_changes_nothing_and_what_is_skipped_stays_undoable(desk, folder):
    before = picture(folder)
    step = await desk.do("echo new > a.txt; rm b.txt; mkdir n; echo x > n/f")
    desk.by_hand("echo Mine > a.txt; echo Mine too > n/f")
    theirs = picture(folder)
    refused = await desk.undo(step)
    assert refused.refused and refused.forceable and picture(folder) == theirs

    skipped = await desk.undo(step, conflicts="skip")
    assert listed(skipped.changes) == {("created", "b.txt")}
    assert {path for path, _ in skipped.conflicts} == {"a.txt", "n/f"}
    assert await desk.state(step) == "partly undone"

    await desk.undo(step, conflicts="force")
    assert await desk.state(step) == "undone"
    assert {**picture(folder), ".": 0} == {**before, ".": 0}
    await desk.redo(step)
    assert desk.by_hand("cat a.txt n/f") == "Mine\nMine too\n"


async def test_undoing_twice_undoes_once(desk, folder):
    step = await desk.do("rm a.txt")
    first, second = await asyncio.gather(desk.undo(step), desk.undo(step))
    assert (folder / "a.txt").exists() and len(first.changes + second.changes) == 1


async def test_saving_the_same_text_or_a_new_file_beside_it_is_no_conflict(desk, folder):
    step = await desk.do("echo new > a.txt; mkdir n; echo x > n/f; mv docs e")
    desk.by_hand("echo new > t; mv t a.txt; echo Mine > n/mine; echo Mine > e/mine")
    assert not (await desk.undo(step)).conflicts
    assert desk.by_hand("cat a.txt n/* docs/mine") == "one\nMine\nMine\n"


@pytest.mark.parametrize("saving", ["in place", "by a draft", "into the gap"])
async def test_a_file_that_is_saved_while_undo_runs_is_a_conflict(
    desk, folder, monkeypatch, saving
):
    step = await desk.do("echo new > a.txt; echo new > b.txt")
    name = "_record_displaced" if saving == "into the gap" else "_displace"
    original = getattr(disk.RealDisk, name)

    def overtaken(self, log, row, *rest, **named):
        if row.path.endswith("a.txt"):
            desk.by_hand("echo Mine > t; mv t a.txt" if "draft" in saving else "echo Mine > a.txt")
        return original(self, log, row, *rest, **named)

    monkeypatch.setattr(disk.RealDisk, name, overtaken)
    assert (await desk.undo(step)).conflicts == (("a.txt", walk.CHANGED),)
    assert desk.by_hand("cat a.txt b.txt") == "Mine\ntwo\n" and not list(folder.glob(".undo*"))
    monkeypatch.undo()
    await desk.undo(step, conflicts="force")
    assert (folder / "a.txt").read_text() == "one\n"


async def test_a_file_that_is_open_for_writing_is_not_replaced_unasked(desk, folder):
    step = await desk.do("echo new > a.txt")
    with open(folder / "a.txt", "a"):
        assert (await desk.undo(step)).conflicts == (("a.txt", walk.IN_USE),)


async def test_a_moved_file_goes_back_with_the_persons_edit_and_never_over_anything(desk, folder):
    step = await desk.do("mv a.txt b.txt docs/")
    desk.by_hand("echo Mine >> docs/a.txt; echo Another > b.txt")
    assert dict((await desk.undo(step)).conflicts) == {
        "docs/a.txt": walk.CHANGED,
        "docs/b.txt": walk.TAKEN,
    }
    await desk.undo(step, conflicts="force")
    assert desk.by_hand("cat a.txt b.txt docs/b.txt") == "one\nMine\nAnother\ntwo\n"


async def test_undo_never_writes_through_a_link(desk, folder, tmp_path):
    step = await desk.do("rm docs/c.txt")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    desk.by_hand(f"rm -r docs; ln -s {elsewhere} docs")
    assert (await desk.undo(step, conflicts="force")).conflicts == (("docs/c.txt", walk.BLOCKED),)
    assert not os.listdir(elsewhere)


async def test_a_file_gets_back_the_folder_that_was_deleted_since(desk, folder):
    step = await desk.do("rm docs/deep/d.txt")
    desk.by_hand("rm -r docs")
    assert not (await desk.undo(step)).conflicts
    assert (folder / "docs/deep/d.txt").read_text() == "four\n"


async def test_one_file_can_be_restored_alone(desk, folder):
    step = await desk.do("mv a.txt z; echo x >> z; rm b.txt; mv z docs/")
    undone = await desk.undo(step, paths=[str(folder / "a.txt")])
    assert not undone.conflicts and (folder / "a.txt").read_text() == "one\n"
    assert not (folder / "b.txt").exists() and await desk.state(step) == "partly undone"


@pytest.fixture
def repository(desk):
    desk.by_hand(f"git init -q && git add . && {GIT} commit -qm First && echo new > a.txt")


@pytest.mark.parametrize("since", ["git tag v1", "git status; touch b.txt; git status"])
async def test_an_undone_commit_leaves_its_objects_and_a_sound_repository(desk, repository, since):
    step = await desk.do(f"{GIT} commit -qam Second")
    desk.by_hand(since)
    assert not (await desk.undo(step)).conflicts
    assert desk.by_hand("git fsck --no-dangling; git log --format=%s; git status -s") == (
        "First\n M a.txt\n"
    )
    assert not (await desk.redo(step)).conflicts
    assert desk.by_hand("git fsck; git log --format=%s; git status -s") == "Second\nFirst\n"


@pytest.mark.parametrize("since", [f"{GIT} commit -q --allow-empty -m Mine", "git rm -q b.txt"])
async def test_refs_and_index_move_as_one_or_not_at_all(desk, folder, repository, since):
    step = await desk.do(f"{GIT} commit -qam Second; echo x > out")
    desk.by_hand(since)
    theirs = picture(folder / ".git")
    assert (await desk.undo(step, conflicts="skip")).conflicts == ((".git", walk.REPOSITORY),)
    assert picture(folder / ".git") == theirs and not (folder / "out").exists()


async def test_a_new_repository_that_the_person_has_used_is_not_half_removed(desk, folder):
    step = await desk.do(f"git init -q && git add . && {GIT} commit -qm First")
    desk.by_hand("git tag v1")
    assert (await desk.undo(step, conflicts="skip")).conflicts == ((".git", walk.REPOSITORY),)
    assert desk.by_hand("git fsck; git log --format=%s v1") == "First\n"


async def test_work_beside_the_workspace_that_git_resets_comes_back(desk, folder, repository):
    desk.folder = folder / "docs"
    await desk.undo(await desk.do("git reset -q --hard"))
    assert (folder / "a.txt").read_text() == "new\n"
