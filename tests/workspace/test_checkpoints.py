"""The store: large files, turns, crashes, pruning and damage."""

import asyncio
import errno
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform import host
from desktop_agent.workspace.checkpoints import contents, plan
from desktop_agent.workspace.checkpoints.coverage import covering
from tests.support.trees import listed, picture, write
from tests.support.undoing import Desk

HOLDER = """
import asyncio, sys
from pathlib import Path
from tests.support.undoing import Desk

async def main(home, folder):
    async with Desk(home, folder).around("crashed"):
        (folder / "a").unlink()
        print(flush=True)
        sys.stdin.read()

asyncio.run(main(*map(Path, sys.argv[1:])))
"""


@pytest.fixture(autouse=True)
def no_reflinks(monkeypatch):
    monkeypatch.setattr(host.files, "clone", lambda source, target: False)


@pytest.fixture
def downloads(home, folder):
    write(folder, {"note": "small", "film": os.urandom(400_000), "disk": os.urandom(500_000)})
    return Desk(home, folder, budget=1000)


async def test_large_files_are_tidied_and_restored_without_copies(downloads, folder):
    before = picture(folder)
    assert "Too large to copy: disk, film." in await downloads.gaps()
    assert downloads.size() == 0
    step = await downloads.do("mkdir videos; mv film videos; rm disk; echo x > note")
    assert step.uncopied == (folder / "disk", folder / "film")
    assert ("moved", "videos/film") in listed(step.changes)
    await downloads.undo(step)
    assert picture(folder) == before


async def test_a_write_into_a_linked_file_is_told_and_nothing_more_is_lost(downloads, folder):
    step = await downloads.do("mv film moved; echo x >> moved; rm note")
    undone = await downloads.undo(step, force=True)
    assert dict(undone.conflicts) == {"film": plan.LOST, "moved": plan.ONLY_VERSION}
    assert sorted(os.listdir(folder)) == ["disk", "moved", "note"]


async def test_without_hard_links_moves_are_still_undone(downloads, folder, monkeypatch):
    def link(source, target):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", link)
    assert "Could not be copied or linked" in await downloads.gaps()
    step = await downloads.do("mv film moved; rm disk")
    assert (await downloads.undo(step, skip=True)).conflicts == (("disk", plan.LOST),)
    assert sorted(os.listdir(folder)) == ["film", "note"]


async def test_force_spares_the_persons_version_if_it_cannot_be_kept(
    downloads, folder, monkeypatch
):
    step = await downloads.do("echo x > note")
    write(folder, {"note": b"mine" * 100_000})
    monkeypatch.setattr(contents.Contents, "_link", lambda self, path, entry: (entry, "none"))
    assert (await downloads.undo(step, force=True)).conflicts == (("note", plan.UNKEPT),)
    assert (folder / "note").stat().st_size == 400_000


@given(st.sets(st.text("abc", min_size=4, max_size=4)), st.integers(1, 9))
def test_the_covering_list_is_short_and_covers(names, most):
    files = [Path("/w", *name[: 1 + "abc".index(name[3])], f"{name}.bin") for name in names]
    found = covering(map(str, files), most)
    assert len(found) <= most
    assert all(any(file.is_relative_to(path) for path in found) for file in files)
    assert all(path.is_relative_to("/w") for path in found)


async def test_a_sparse_file_is_kept_and_comes_back_sparse(home, folder):
    desk, image = Desk(home, folder), folder / "disk.img"
    with image.open("wb") as file:
        file.seek(5_000_000)
        file.write(b"data")
        file.truncate(10 << 20)
    before = picture(folder)
    await desk.undo(await desk.do("rm disk.img"))
    assert picture(folder) == before
    for file in (image, *(desk.store / "contents").iterdir()):
        assert file.stat().st_blocks * 512 < 2_000_000


async def test_gits_own_files_are_listed_after_the_persons(home, folder):
    changes = (await Desk(home, folder).do("mkdir .git; touch .git/index work")).changes
    assert [change.path for change in changes] == [".git", "work", ".git/index"]


async def test_writers_take_turns_across_processes_and_a_crash_is_recovered(home, folder):
    write(folder, {"a": "one", "inner/b": "", "../apart/c": ""})
    pipe, project = asyncio.subprocess.PIPE, Path(__file__).parents[2]
    holder = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLDER, home, folder, stdin=pipe, stdout=pipe, cwd=project
    )
    await holder.stdout.readline()
    await Desk(home, folder.parent / "apart").do("touch free")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Desk(home, folder / "inner").do("touch M"), 0.3)
    assert not (folder / "inner/M").exists()
    holder.kill()
    await holder.communicate(b"")
    desk = Desk(home, folder)
    last = await desk.last()
    assert last.label == "crashed"
    assert (await desk.undo(last)).conflicts == (("a", plan.UNCERTAIN),)
    await desk.undo(last, force=True)
    assert (folder / "a").read_text() == "one"


async def test_writers_in_one_process_each_get_their_own_changes(home, folder):
    desk = Desk(home, folder)

    async def create(name):
        async with desk.around() as step:
            (folder / name).touch()
            await asyncio.sleep(0.01)
        return [change.path for change in step.changes]

    assert await asyncio.gather(*map(create, "xyz")) == [["x"], ["y"], ["z"]]


async def test_pruning_drops_old_runs_and_spares_the_latest(home, folder):
    desk = Desk(home, folder, limit=1)
    rewrite = "head -c 300000 /dev/urandom > file"
    old = [await desk.do(rewrite, run=str(number)) for number in range(4)]
    before = picture(folder)
    latest = [await desk.do(rewrite, run="latest") for _ in range(2)]
    await desk.do("ls", run="idle")
    assert desk.size() == 3 * 300_000
    with pytest.raises(Problem, match="pruned"):
        await desk.undo(old[-1])
    await desk.undo(*latest)
    assert picture(folder) == before


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"x" * 300_000)])
async def test_a_damaged_copy_is_told_and_nothing_is_half_restored(home, folder, harm):
    write(folder, {"a": "small", "big": os.urandom(300_000)})
    desk = Desk(home, folder)
    step = await desk.do("rm a big; touch new")
    harm(next((desk.store / "contents").iterdir()))
    with pytest.raises(Problem, match="damaged"):
        await desk.undo(step)
    assert os.listdir(folder) == ["new"]
    assert (await desk.last()).id == step.id


async def test_a_full_disk_stops_a_command_or_an_undo_cleanly(home, folder, monkeypatch):
    def fill(source, target):
        Path(target).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    write(folder, {"big": os.urandom(300_000)})
    desk = Desk(home, folder)
    step = await desk.do("echo small > big")
    monkeypatch.setattr(contents, "_copy", fill)
    with pytest.raises(Problem, match="No space left"):
        await desk.undo(step)
    write(folder, {"other": os.urandom(300_000)})
    with pytest.raises(Problem, match="No space left"):
        await desk.do("touch M")
    assert sorted(os.listdir(folder)) == ["big", "other"]
    assert (folder / "big").read_text() == "small\n"


async def test_a_damaged_or_newer_index_is_told(home, folder):
    write(home, {"checkpoints/index.sqlite": "not a database" * 100})
    assert "damaged" in await Desk(home, folder).gaps()
    assert (home / "checkpoints/damaged.sqlite").exists()
    with closing(sqlite3.connect(home / "checkpoints/index.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Problem, match="newer version"):
        await Desk(home, folder).do("touch M")
