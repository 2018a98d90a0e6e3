import ctypes
import os
import stat
from contextlib import contextmanager

import pytest

from desktop_agent.core.undo import ScanScope
from desktop_agent.system.platform import host
from desktop_agent.system.platform.windows import access_lists
from desktop_agent.workspace.rewrite import rewrite
from desktop_agent.workspace.undo.walk import HELD
from tests.support.chat import using
from tests.support.predicting import contents
from tests.support.recording import Desk
from tests.support.systems import wine_lacks
from tests.support.trees import listed, write

LARGE = 300_000


@pytest.fixture
async def desk(home, folder):
    write(folder, {"a.txt": "one", "b.txt": "two", "run.bat": "three", "big.bin": b"1" * LARGE})
    desk = Desk(home, folder)
    yield desk
    await desk.close()


async def scanned(desk, work):
    async with desk.record() as step:
        await step.scan(ScanScope((desk.folder,), named=(desk.folder,)))
        work()
    return step


@contextmanager
def exclusively(path):
    kernel = ctypes.WinDLL("kernel32")
    handle = kernel.CreateFileW(str(path), 0x40000000, 0, None, 3, 0, None)
    assert handle > 0
    yield
    kernel.CloseHandle(handle)


@pytest.mark.parametrize("opened", [open, exclusively])
@pytest.mark.parametrize("name", ["a.txt", "moved.txt"])
async def test_an_open_file_stops_undo_before_it_starts(desk, folder, opened, name):
    def work():
        write(folder, {"a.txt": "changed", "run.bat": "changed", "new.cmd": "new"})
        (folder / "b.txt").rename(folder / "moved.txt")

    before = contents(folder)
    step = await scanned(desk, work)
    after = contents(folder)
    with opened(folder / name):
        refused = await desk.undo(step)
    assert refused.conflicts == ((name, HELD),) and contents(folder) == after
    assert not (await desk.undo(step)).conflicts and contents(folder) == before


async def test_a_write_that_keeps_size_and_time_is_seen(desk, folder):
    def work():
        for path in (folder / "a.txt", folder / "big.bin"):
            was = path.stat()
            path.write_bytes(b"x" * was.st_size)
            os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))

    before = contents(folder)
    step = await scanned(desk, work)
    assert listed(step.changes) == {("modified", "a.txt"), ("modified", "big.bin")}
    assert not (await desk.undo(step)).conflicts and contents(folder) == before


async def test_a_read_only_file_is_moved_and_rewritten_and_comes_back(desk, folder):
    def work():
        (folder / "a.txt").rename(folder / "moved.txt")
        (folder / "big.bin").chmod(stat.S_IWRITE)
        write(folder, {"big.bin": "short", "new.txt": "new"})
        for name in ("big.bin", "new.txt"):
            (folder / name).chmod(stat.S_IREAD)

    for name in ("a.txt", "big.bin"):
        (folder / name).chmod(stat.S_IREAD)
    before = contents(folder)
    step = await scanned(desk, work)
    assert not (await desk.undo(step)).conflicts and contents(folder) == before
    assert not any(os.access(folder / name, os.W_OK) for name in ("a.txt", "big.bin"))


async def test_an_edit_and_undo_keep_who_may_use_a_file(desk, folder):
    path = folder / "a.txt"
    usual = access_lists.read(str(path))
    access_lists.write(str(path), "D:P(A;;FA;;;WD)")
    assert (special := access_lists.read(str(path))) != usual
    rewrite(path, b"edited")
    assert access_lists.read(str(path)) == special
    assert not (await desk.undo(await scanned(desk, path.unlink))).conflicts
    assert (path.read_text(), access_lists.read(str(path))) == ("edited", special)


@wine_lacks("the streams of NTFS")
async def test_the_mark_of_the_web_outlives_an_edit_and_undo(desk, folder):
    host.files.mark_as_downloaded(path := folder / "a.txt")
    rewrite(path, b"edited")
    await desk.undo(await scanned(desk, path.unlink))
    assert host.files.is_downloaded(path) and not host.files.is_downloaded(folder / "b.txt")


async def test_a_file_tool_does_not_look_at_another_computer(person, server):
    server.script(using("read_file", path=r"\\nas.invalid\a\b.txt"), "Sorry.")
    await person.say("Read it.")
    assert "is on another computer" in person.results[0].text
