"""What is kept, for how long, and what happens when there is no room or a record is damaged."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.workspace.undo import walk
from desktop_agent.workspace.undo.index import DAY
from desktop_agent.workspace.undo.steplog import StepLog
from tests.support.recording import Desk, needs_journal
from tests.support.trees import listed, picture, write

pytestmark = needs_journal

MB = 1_000_000


@pytest.fixture
def clock(monkeypatch):
    """Call it to move the time by some days."""
    ahead, seconds, nanoseconds = [0], time.time, time.time_ns
    monkeypatch.setattr(time, "time", lambda: seconds() + ahead[0])
    monkeypatch.setattr(time, "time_ns", lambda: nanoseconds() + ahead[0] * 10**9)
    return lambda days: ahead.append(ahead.pop() + days * DAY)


@pytest.fixture
def drive(tmp_path):
    """Makes a drive of so many megabytes."""
    mounted = []

    def mount(name, size):
        (path := tmp_path / name).mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}m", "none", path]).returncode:
            pytest.skip("needs the right to mount")
        mounted.append(path)
        return path

    yield mount
    for path in mounted:
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
async def desks():
    made = []

    def make(*given, **named):
        made.append(Desk(*given, **named))
        return made[-1]

    yield make
    for desk in made:
        await desk.close()


async def use_daily(desk, clock, days):
    for _ in range(days):
        clock(1)
        await desk.do("echo x >> diary", request=f"on {time.time()}")
        await desk.changes.close()  # which waits for the pruning


async def is_kept(desk, step):
    return bool(await desk.changes.steps([step.id]))


async def test_a_change_is_kept_for_thirty_days(desk, clock):
    step = await desk.do("rm a.txt")
    await use_daily(desk, clock, 29)
    assert await is_kept(desk, step)
    await use_daily(desk, clock, 2)
    with pytest.raises(Problem, match="no longer kept"):
        await desk.undo(step)
    assert not (desk.store / "steps" / step.id).exists()


async def test_it_is_kept_for_seven_whatever_the_size(desks, home, folder, clock):
    write(folder, {"large": bytes(2 * MB)})
    desk = desks(home, folder, limit=MB)
    step = await desk.do("rm large")
    await use_daily(desk, clock, 6)
    assert await is_kept(desk, step) and await desk.changes.size() > 2 * MB
    await use_daily(desk, clock, 2)
    assert not await is_kept(desk, step) and await desk.changes.size() < MB


async def test_a_wrong_clock_neither_drops_changes_nor_reorders_them(desk, folder, clock):
    steps = [await desk.do("echo 1 > a.txt")]
    for days in (40, -40) * 10:
        clock(days)
        steps.append(await desk.do(f"echo {len(steps) + 1} > a.txt", request=str(len(steps))))
        await desk.changes.close()
    assert not (await desk.undo(*steps)).conflicts
    assert (folder / "a.txt").read_text() == "one\n"


async def test_many_large_files_that_are_rewritten_in_place_all_come_back(desk, folder):
    write(folder, {f"photos/{n}.jpg": os.urandom(MB) for n in range(40)})
    before = picture(folder)
    await desk.undo(await desk.do('for f in photos/*; do echo small > "$f"; done'))
    assert picture(folder) == before


@pytest.mark.parametrize("answer", [None, False, True])
async def test_it_asks_before_the_first_file_that_there_is_no_room_for(
    desks, drive, folder, answer
):
    write(folder, photos := {f"{n}.jpg": os.urandom(4 * MB) for n in range(6)})
    desk, questions = desks(small := drive("home", 16), folder), []

    async def ask(question, why):
        questions.append((question, [(folder / n).read_bytes() == photos[n] for n in photos]))
        return answer

    rewrite = 'for f in *.jpg; do echo small > "$f"; done'
    step = await desk.do(rewrite, ask=None if answer is None else ask)
    assert shutil.disk_usage(small).free > MB // 2
    undone = await desk.undo(step, conflicts="skip")
    lost = [name for name, data in photos.items() if (folder / name).read_bytes() != data]
    if answer is not None:
        assert questions == [("Go on without Undo for 3.jpg?", [False] * 3 + [True] * 3)]
    if answer:
        assert dict(undone.conflicts) == dict.fromkeys(lost, walk.NOT_KEPT) and len(lost) == 3
    else:
        assert not lost and "No space left" in step.result.text and "no room" in step.refusals[0]


@pytest.mark.parametrize("scanned", [False, True])
@pytest.mark.parametrize("store_too", [False, True])
async def test_undo_frees_a_disk_that_the_command_has_filled(
    desks, drive, home, store_too, scanned
):
    folder = (small := drive("disk", 24)) / "work"
    write(folder, {"notes.txt": os.urandom(100_000), "log": "First\n"})
    desk, before = desks(small / "home" if store_too else home, folder), picture(folder)
    desk.scanned = scanned
    step = await desk.do("rm notes.txt; head -c 9M /dev/urandom > big; cat /dev/urandom >> log")
    assert "No space left" in step.result.text
    undone = await desk.undo(step)
    assert not undone.conflicts and picture(folder) == before
    assert undone.discarded == (("log",) if store_too else ())


@pytest.mark.parametrize("size", [40_000, 200_000])
async def test_undo_frees_a_disk_that_was_filled_with_small_texts(desks, drive, size):
    folder = (small := drive("disk", 48)) / "work"
    write(folder, {"notes.txt": "Mine\n"})
    desk, before = desks(small / "home", folder), picture(folder)
    loop = f"for n in $(seq {52 * MB // size}); do printf %{size}s $n > $n; done"
    step = await desk.do(f"rm notes.txt; {loop}")
    assert "No space left" in step.result.text
    assert not (await desk.undo(step)).conflicts and picture(folder) == before
    disk = shutil.disk_usage(small)
    assert disk.free > disk.total // 20


@pytest.mark.parametrize("for_good", [False, True])
async def test_deleting_to_free_a_crowded_disk_asks_whether_to_keep(desks, drive, for_good):
    folder = (small := drive("disk", 40)) / "work"
    write(folder, {"film": os.urandom(40 * MB)})
    desk = desks(small / "home", folder)

    async def ask(question, why):
        return for_good and question == "Delete film for good?"

    step = await desk.do("rm film", ask=ask)
    assert (shutil.disk_usage(small).free > 30 * MB) == for_good
    await desk.undo(step, conflicts="skip")
    assert (folder / "film").exists() != for_good


async def test_a_move_to_another_drive_is_one_move_and_comes_back(desk, folder, drive):
    stick, before = drive("stick", 8), picture(folder)
    step = await desk.do(f"mv big.bin docs {stick}")
    assert ("moved", str(stick / "big.bin")) in listed(step.changes)
    await desk.undo(step)
    assert picture(folder) == before and not os.listdir(stick)


async def test_a_sparse_file_is_kept_and_comes_back_sparse(desk, folder):
    desk.by_hand("truncate -s 300M disk.img; echo end >> disk.img")
    await desk.undo(await desk.do("echo new > disk.img"))
    found = (folder / "disk.img").stat()
    assert found.st_size == 300 * 2**20 + 4 and found.st_blocks * 512 < 4 * MB


@pytest.mark.parametrize("harm", ["copy", "log"])
async def test_a_damaged_copy_is_told_and_nothing_is_half_restored(desk, folder, harm):
    step = await desk.do("echo > big.bin; echo > b.txt; rm a.txt")
    after, own = picture(folder), desk.store / "steps" / step.id
    if harm == "copy":
        next(path for path in own.iterdir() if path.name != "log").write_bytes(b"damaged")
    else:
        (own / "log").write_bytes((own / "log").read_bytes().replace(b"two\n", b"twO\n"))
    undone = await desk.undo(step)
    assert undone.conflicts == (("big.bin" if harm == "copy" else "b.txt", walk.NOT_KEPT),)
    assert not undone.forceable and picture(folder) == after


async def test_a_damaged_index_is_made_again_from_the_logs(desk, desks, home, folder):
    first, second = await desk.do("rm a.txt"), await desk.do("rm b.txt")
    await desk.undo(second)
    await desk.changes.close()
    (desk.store / "index.sqlite").write_bytes(b"damaged" * 1000)
    again = desks(home, folder)
    assert [await again.state(step) for step in (first, second)] == ["done", "undone"]
    assert (await again.changes.last_change(folder)).id == first.id


async def test_the_store_is_private_never_records_itself_and_can_be_cleared(desk, home):
    step = await desk.do(f"echo > big.bin; echo x > {home}/own")
    assert listed(step.changes) == {("modified", "big.bin")}
    assert not [p for p in (desk.store, *desk.store.glob("steps/*")) if p.stat().st_mode & 0o077]
    await desk.changes.forget()
    assert await desk.changes.size() == 0 and not list(desk.store.glob("steps/*"))


async def test_undoing_many_steps_keeps_few_of_their_logs_open(desk, folder, monkeypatch):
    steps, most, append = [], [0], StepLog.write

    def counting(log, *records, **data):
        append(log, *records, **data)
        opened = (os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd"))
        most.append(sum(path.startswith(str(desk.store / "steps")) for path in opened))

    for number in range(40):
        async with desk.record() as step:
            await step.keep([folder / "a.txt"])
            (folder / "a.txt").write_text(str(number))
        steps.append(step)
    monkeypatch.setattr(StepLog, "write", counting)
    assert not (await desk.undo(*steps)).conflicts and max(most) == 1
    assert (folder / "a.txt").read_text() == "one\n"


KILLED = """
import asyncio, os, pathlib, sys
from tests.support.recording import Desk
os.environ["APP"] = str(os.getpid())
asyncio.run(Desk(*map(pathlib.Path, sys.argv[1:3])).do(sys.argv[3]))
"""


async def test_once_the_app_is_killed_nothing_changes_unrecorded(desk, home, folder):
    command = "trap '' TERM; rm a.txt; kill -9 $APP; sleep 0.2; rm b.txt; echo x > docs/c.txt"
    assert subprocess.run([sys.executable, "-c", KILLED, home, folder, command]).returncode == -9
    time.sleep(0.6)
    assert desk.by_hand("ls; cat docs/c.txt") == "b.txt\nbig.bin\ndocs\nthree\n"
    (request,) = await desk.changes.requests()
    assert not (await desk.changes.revert(request.step_ids)).conflicts
    assert (folder / "a.txt").read_text() == "one\n"
