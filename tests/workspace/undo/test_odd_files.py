"""Files that are sparse, linked, out of reach or someone else's."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from desktop_agent.workspace.undo.by_folder import ByFolder
from tests.support.recording import GIT, Desk, needs_journal
from tests.support.systems import IS_ROOT
from tests.support.trees import picture, write

pytestmark = needs_journal


@pytest.mark.parametrize("names", [1, 2])
async def test_a_huge_sparse_file_is_kept_without_reading_its_holes(desk, folder, names):
    desk.by_hand("echo a > s; truncate -s 500G s; echo z >> s; truncate -s 1T s")
    if names == 2:
        os.link(folder / "s", folder / "twin")
    await desk.undo(await desk.do("echo gone > s"))
    with open(folder / "s", "rb") as file:
        found = [os.pread(file.fileno(), 3, at) for at in (0, 500 << 30)]
        about = os.fstat(file.fileno())
    (folder / "s").write_text("")
    assert found == [b"a\n\0", b"z\n\0"] and about.st_size == 1 << 40 and about.st_blocks < 1000


@pytest.mark.parametrize("name", ["a.txt", "big.bin"])
async def test_names_that_were_all_removed_are_one_file_again(desk, folder, name):
    os.link(folder / name, folder / "twin")
    await desk.undo(await desk.do(f"rm {name} twin"))
    assert (folder / name).samefile(folder / "twin")


async def test_what_is_moved_into_a_cache_is_followed_there(desk, folder, tmp_path):
    (cache := tmp_path / "elsewhere/__pycache__").mkdir(parents=True)
    before = picture(folder)
    step = await desk.do(f"mv a.txt docs {cache}; echo x > {cache}/a.txt; rm -r {cache}/docs")
    assert not (await desk.undo(step)).conflicts
    assert picture(folder) == before


async def test_a_file_that_a_socket_replaces_comes_back(desk, folder):
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('s')"
    step = await desk.do(f'{sys.executable} -c "{bind}"; mv s a.txt; rm a.txt')
    await desk.undo(step)
    assert (folder / "a.txt").read_text() == "one\n"


async def test_a_path_too_long_to_record_is_named_as_a_gap(desk):
    desk.by_hand("n=$(printf %0200d 0); for i in {1..22}; do mkdir $n; cd $n; done; echo x > f")
    step = await desk.do("rm -r 0*")
    assert step.result.code == 0 and "too long" in step.log.gaps[0]


@pytest.mark.parametrize("kind", ["-c index.version=4 init", "init --object-format=sha256"])
async def test_git_status_is_no_conflict_with_any_kind_of_index(desk, folder, kind):
    write(folder, {"docs/" + "long" * 40: "x"})
    desk.by_hand(f"git {kind} -q; git {kind.partition('init')[0]} add .; {GIT} commit -qm 1")
    step = await desk.do("echo new > a.txt; git add a.txt")
    desk.by_hand("touch -d 2001-01-01 b.txt; git status")
    assert not (await desk.undo(step)).conflicts
    assert desk.by_hand("git status --short") == ""
    step = await desk.do("echo new > a.txt; git add a.txt")
    desk.by_hand("echo mine > b.txt; git add b.txt")
    assert (await desk.undo(step)).conflicts


@pytest.mark.skipif(not IS_ROOT, reason="needs root, to make another's files")
@pytest.mark.parametrize("size", [10, 300_000])
@pytest.mark.parametrize("folder_mode", [0o755, 0o777])
async def test_a_shared_file_keeps_its_owner(desk, size, folder_mode):
    await desk.do("true")  # which loads the code
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch).resolve()
        write(base, {"shared/plan": b"o" * size})
        plan = base / "shared/plan"
        for path, mode in ((base, 0o777), (plan.parent, folder_mode), (plan, 0o666)):
            path.chmod(mode)
        os.seteuid(12345)
        try:
            theirs = Desk(base / "home", plan.parent)
            async with theirs.record() as step:
                await step.keep([plan])
                plan.write_bytes(b"n" * size)
            for redo in (False, True, False):
                assert not (await theirs.undo(step, redo=redo)).conflicts
                assert plan.read_bytes() == (b"n" if redo else b"o") * size
            await theirs.close()
        finally:
            os.seteuid(0)
        assert plan.stat().st_uid == 0


def test_a_tree_of_folders_moves_without_its_neighbours():
    folders = ByFolder[int]()
    for number, folder in enumerate(("/a/b/c/d", "/a/b", "/a/bc", "/")):
        folders.put(folder, number)
    folders.move("/a/b", "/x/y")
    folders.put("/a/b/new", 4)
    assert folders.pop_tree("/x") == {"/x/y/c/d": 0, "/x/y": 1}
    assert folders.pop_tree("/") == {"/a/bc": 2, "/": 3, "/a/b/new": 4}
