"""Without a journal, a scan finds what a step changed, and the same Undo takes it back."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Change, Preview
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import walk
from desktop_agent.workspace.undo.scan import attribution, scanner
from tests.support.recording import GIT, Desk, appears
from tests.support.systems import set_home
from tests.support.trees import listed, picture, write
from tests.workspace.undo.test_conflicts import meanwhile
from tests.workspace.undo.test_journal import COMMANDS, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the commands are those of Linux")

MORE = {
    "file into a folder of its name": "mv a.txt t; mkdir a.txt; mv t a.txt/a.txt",
    "file in place of its folder": "mv docs/c.txt t; rm -r docs; mv t docs",
    "large, same size and time": "cp -p big.bin t; echo x 1<> big.bin; touch -r t big.bin; rm t",
    "link for a folder": "mv docs e; ln -s e docs",
}


@pytest.fixture(autouse=True)
def scanned(desk, monkeypatch):
    desk.scanned = True
    monkeypatch.setattr(host.files, "clone", lambda source, target: False)
    monkeypatch.setattr(attribution, "QUICK", 60)  # however busy the machine is


@pytest.fixture
def repository(desk):
    desk.by_hand(f"git init -q && git add . && {GIT} commit -qm First && echo new > a.txt")


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setattr(attribution, "QUICK", 0)


@pytest.fixture
def little_room(monkeypatch):
    usage = shutil.disk_usage("/")._replace(total=10**7, free=900_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)


@pytest.mark.parametrize("name", COMMANDS | MORE)
async def test_undo_and_redo_are_exact(desk, folder, name):
    before = picture(folder)
    step = await desk.do((COMMANDS | MORE)[name])
    after = picture(folder)
    assert step.result.code == 0 and after != before, step.result.text
    for _ in range(2):
        assert not (await desk.undo(step)).conflicts
        assert picture(folder) == before
        assert not (await desk.redo(step)).conflicts
        assert picture(folder) == after


async def test_changes_come_with_moves_and_diffs_and_a_moved_file_is_not_kept(desk):
    modified, moved = (await desk.do("echo two >> a.txt; mv big.bin docs/")).changes
    assert modified.diff.endswith(" one\n+two\n")
    assert (moved.kind, moved.moved_from, moved.path) == ("moved", "big.bin", "docs/big.bin")
    assert [path.name for path in desk.store.glob("steps/*/*")] == ["log"]


async def test_a_scan_changes_nothing_leaves_no_step_and_is_private(desk, folder):
    before = picture(folder)
    step = await desk.do("cat a.txt")
    assert picture(folder) == before and await desk.changes.steps([step.id]) == []
    assert (desk.store / "scan").stat().st_mode & 0o077 == 0


async def test_writes_that_keep_size_and_time_are_seen(desk, folder):
    for number in range(10):
        async with desk.record() as step:
            await step.scan(ScanScope((folder,), declared=True))
            (folder / "a.txt").write_text(f"{number:3}\n")
            os.utime(folder / "a.txt", ns=(1, 1))
        assert listed(step.changes) == {("modified", "a.txt")}


async def test_a_large_file_that_came_back_is_kept_again(desk, folder):
    await desk.undo(await desk.do("rm big.bin"))
    desk.by_hand("echo Mine >> big.bin")
    before = picture(folder)
    await desk.undo(await desk.do("echo > big.bin"))
    assert picture(folder) == before


@pytest.mark.parametrize(
    "command",
    [
        "mv ../Downloads/thesis.txt .",
        "cd ../Downloads && mkdir Papers && mv *.txt Papers/",
        "mkdir -p ../new/deep && mv ../Down*/*.txt ../new/deep",
        "echo new > ../Downloads/thesis.txt",
    ],
)
async def test_what_a_command_names_outside_the_workspace_comes_back(desk, tmp_path, slow, command):
    write(tmp_path, {"Downloads/thesis.txt": "Mine"})
    before = picture(tmp_path)
    step = await desk.do(command)
    assert step.changes and not (await desk.undo(step)).conflicts
    assert picture(tmp_path) == before


async def test_work_beside_the_workspace_that_git_resets_comes_back(desk, folder, repository):
    desk.folder = folder / "docs"
    await desk.undo(await desk.do("git reset -q --hard"))
    assert (folder / "a.txt").read_text() == "new\n"


async def test_a_commit_that_was_tagged_since_is_undone_and_the_repository_is_sound(
    desk, repository, slow
):
    step = await desk.do(f"{GIT} commit -qam Second")
    desk.by_hand("git tag v1")
    assert not (await desk.undo(step)).conflicts
    said = desk.by_hand("git fsck --no-dangling; git log --format=%s; git status -s")
    assert said == "First\n M a.txt\n"


async def test_what_is_skipped_stays_undoable_and_redo_brings_back_the_persons(desk, folder):
    step = await desk.do("echo new > a.txt; rm b.txt")
    desk.by_hand("echo Mine > a.txt")
    assert (await desk.undo(step, conflicts="skip")).conflicts == (("a.txt", walk.CHANGED),)
    await desk.undo(step, conflicts="force")
    assert desk.by_hand("cat a.txt b.txt") == "one\ntwo\n"
    await desk.redo(step)
    assert (folder / "a.txt").read_text() == "Mine\n"


@pytest.mark.parametrize("declared", [False, True], ids=["a quick command", "a slow tool"])
async def test_what_the_person_saves_meanwhile_is_asked_about(desk, folder, request, declared):
    desk.declared = declared
    if declared:
        request.getfixturevalue("slow")
    step = await meanwhile(desk, "PAUSE; echo x > out; rm b.*", "echo Mine > a.txt")
    assert (await desk.undo(step)).conflicts == (("a.txt", walk.UNCERTAIN),)
    undone = await desk.undo(step, conflicts="skip")
    assert listed(undone.changes) == {("deleted", "out"), ("created", "b.txt")}
    assert (folder / "a.txt").read_text() == "Mine\n"


async def test_a_preview_says_which_changes_are_a_scripts_own(desk, folder, tmp_path):
    write(tmp_path, {"Documents/budget": "Old"})
    budget = folder.parent / "Documents/budget"
    preview = Preview(files=(Change("modified", str(budget)),), folders=(budget.parent,))
    script = python("for name in ('../Documents/budget', 'a.txt'): open(name, 'w').write('New')")
    step = await desk.do(script, preview=preview)
    assert (await desk.undo(step, conflicts="skip")).conflicts == (("a.txt", walk.UNCERTAIN),)
    assert budget.read_text() == "Old"


async def test_a_live_database_is_asked_about_however_quick_the_command(desk):
    step = await meanwhile(desk, "PAUSE", "echo x > live.db; echo x > live.db-wal")
    assert {change.path for change in step.changes if change.uncertain} == {
        "live.db",
        "live.db-wal",
    }


async def test_an_edit_by_another_step_meanwhile_stays_that_steps(desk, folder):
    async with desk.record() as scanning:
        await scanning.scan(ScanScope((folder,), declared=True))
        async with desk.record() as edit:
            await edit.keep([folder / "a.txt"])
            write(folder, {"a.txt": "edited"})
        write(folder, {"out": ""})
    assert listed(scanning.changes) == {("created", "out")}


async def test_the_home_is_scanned_without_its_subfolders_and_that_is_told(
    desk, tmp_path, monkeypatch
):
    set_home(monkeypatch, person := tmp_path.resolve() / "person")
    write(person, {"note": "Mine", "Videos/film": os.urandom(5_000_000)})
    command = f"cd {person} && rm note"
    (sentence,) = await desk.changes.prepare_scan(desk.scope(command))
    assert f"subfolders of {person}" in sentence and await desk.changes.size() < 5_000_000
    step = await desk.do(command)
    assert (await desk.undo(step)).gaps == (sentence,) and (person / "note").exists()


async def test_so_is_a_folder_with_too_many_files(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "MOST_ELSEWHERE", 3)
    write(tmp_path, {f"many/below/{number}": "" for number in range(5)})
    step = await desk.do("rm -r ../many")
    assert "subfolders of" in (await desk.changes.steps([step.id]))[0].gaps[0]


async def test_photos_that_are_rewritten_in_place_all_come_back(desk, folder):
    write(folder, {f"{number}.jpg": os.urandom(400_000) for number in range(40)})
    before = picture(folder)
    await desk.undo(await desk.do("for f in *.jpg; do echo x 1<> $f; done"))
    assert picture(folder) == before


async def test_without_room_for_a_copy_it_asks_first(desk, folder, little_room):
    async def refuse(question, detail):
        assert "big.bin" in question
        return False

    before = picture(folder)
    assert "no copy of big.bin" in (await desk.changes.prepare_scan(desk.scope("ls")))[0]
    with pytest.raises(Problem, match=r"cannot keep big\.bin"):
        await desk.do("echo > big.bin", ask=refuse)
    assert picture(folder) == before


async def test_a_file_without_a_copy_can_be_moved_back_and_its_loss_is_told(
    desk, folder, little_room
):
    step = await desk.do("mv big.bin docs/")
    assert step.uncopied == (folder / "big.bin",)
    assert not (await desk.undo(step)).conflicts
    undone = await desk.undo(await desk.do("rm big.bin a.txt"), conflicts="skip")
    assert undone.conflicts == (("big.bin", walk.NOT_KEPT),) and "big.bin" in undone.gaps[0]
    assert (folder / "a.txt").exists()


async def test_a_sparse_file_is_kept_and_comes_back_sparse(desk, folder):
    desk.by_hand("truncate -s 20M disk.img; echo data >> disk.img")
    before = picture(folder)
    await desk.undo(await desk.do("rm disk.img"))
    assert picture(folder) == before and (folder / "disk.img").stat().st_blocks * 512 < 2_000_000


@pytest.mark.parametrize("conversation", ["conversation", None])
async def test_the_copies_count_and_go_with_their_conversation(desk, folder, conversation):
    write(folder, {"diary": "a private thought"})
    await desk.do("touch x")
    await desk.changes.forget("another")
    assert await desk.changes.size() > 512_000
    await desk.changes.forget(conversation)
    assert await desk.changes.size() == 0
    assert not any(
        b"private thought" in (data or b"") for _, data, _ in picture(desk.store).values()
    )


async def test_copies_that_were_not_used_for_a_week_are_dropped(desk, tmp_path, monkeypatch):
    await desk.changes.prepare_scan(desk.scope("ls"))
    later = scanner.time.time() + 8 * 86_400
    monkeypatch.setattr(scanner.time, "time", lambda: later)
    write(tmp_path, {"other/a": ""})
    desk.folder = tmp_path.resolve() / "other"
    await desk.do("rm a")
    await desk.changes.close()
    assert await desk.changes.size() < 512_000


async def test_damaged_copies_stop_one_step_and_are_made_anew(desk, folder):
    write(desk.store, {"scan/baseline.sqlite": "not a database" * 100})
    with pytest.raises(Problem, match="damaged"):
        await desk.do("rm a.txt")
    await desk.undo(await desk.do("rm a.txt"))
    assert (folder / "a.txt").exists()


async def test_a_jobs_changes_are_recorded_and_asked_about(desk, folder):
    job = "until [ -e ../go ]; do sleep 0.02; done; mv a.txt z; sleep 60"
    await desk.do(job, background=True)
    other = await desk.do("rm b.txt")
    (folder.parent / "go").touch()
    await appears(folder / "z")
    await desk.changes.catch_up()
    last = await desk.changes.last_change(folder)
    assert last.job and listed(other.changes) == {("deleted", "b.txt")}
    assert (await desk.undo(last)).conflicts == (("z", walk.UNCERTAIN),)
    await desk.undo(last, other, conflicts="force")
    await desk.changes.catch_up()
    assert (folder / "a.txt").exists() and await desk.changes.last_change(folder) is None


async def test_steps_in_one_process_take_turns(desk, folder):
    steps = await asyncio.gather(*(desk.do(f"touch {name}") for name in "xyz"))
    assert [[change.path for change in step.changes] for step in steps] == [["x"], ["y"], ["z"]]


async def test_the_apps_home_is_never_included(folder):
    write(folder, {"app/settings": "old"})
    desk = Desk(folder / "app", folder, scanned=True)
    step = await desk.do("echo new > app/settings; touch x")
    await desk.close()
    assert listed(step.changes) == {("created", "x")}


KILLED = """
import asyncio, sys
from pathlib import Path
from desktop_agent.core.undo import ScanScope
from desktop_agent.workspace.undo.scan import scanner
from tests.support.recording import Desk

def hang(*_):
    print(flush=True)
    sys.stdin.read()

async def main(home, folder):
    async with Desk(home, folder).record("crashed") as step:
        await step.scan(ScanScope((folder,), declared=True))
        (folder / "big.bin").unlink()
        exec(sys.argv[3])

asyncio.run(main(*map(Path, sys.argv[1:3])))
"""


@pytest.mark.parametrize(
    "when", ["hang()", "scanner.closing.tidy = hang", "scanner.Scan.release_copies = hang"]
)
async def test_processes_take_turns_and_a_killed_step_is_finished(desk, home, folder, when):
    before, pipe = picture(folder), asyncio.subprocess.PIPE
    argv, project = [sys.executable, "-c", KILLED, home, folder, when], Path(__file__).parents[3]
    killed = await asyncio.create_subprocess_exec(*argv, stdin=pipe, stdout=pipe, cwd=project)
    await killed.stdout.readline()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(desk.do("touch docs/waiting"), 0.3)
    killed.kill()
    await killed.communicate(b"")
    await desk.changes.catch_up()
    last = await desk.changes.last_change(folder)
    assert last.origin.label == "crashed"
    if "release" not in when:
        assert (await desk.undo(last)).conflicts == (("big.bin", walk.UNCERTAIN),)
    await desk.undo(last, conflicts="force")
    assert picture(folder) == before and (folder / "big.bin").stat().st_nlink == 1
