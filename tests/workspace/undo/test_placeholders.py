"""Files whose content is only in OneDrive or iCloud. Here a certain size stands for their mark."""

import os
import sys
from types import SimpleNamespace

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.undo import ScanScope
from desktop_agent.memory.folder_scan import Scanner
from desktop_agent.memory.folder_search import Query, search_folder
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo import keeping, versions
from desktop_agent.workspace.undo.scan import baseline
from tests.support.trees import listed, write

IN_CLOUD = {"cloud/small.txt": b"x" * 777, "cloud/large.txt": b"x" * 777_777}


@pytest.fixture
def opened(folder, monkeypatch):
    """The names of the placeholders that Undo has opened."""
    write(folder, IN_CLOUD)
    monkeypatch.setattr(host.files, "is_placeholder", lambda found: found.st_size % 1000 == 777)
    names, real = [], versions.open_plain

    def open_plain(path):
        names.extend([path] * host.files.is_placeholder(os.lstat(path)))
        return real(path)

    for module in (versions, keeping, baseline):
        monkeypatch.setattr(module, "open_plain", open_plain)
    return names


def test_the_mark_is_that_of_onedrive_or_icloud():
    marked = {"st_file_attributes": 0x400020} if sys.platform == "win32" else {"st_flags": 1 << 30}
    assert host.files.is_placeholder(SimpleNamespace(**marked))
    assert not host.files.is_placeholder(os.stat(__file__))


async def test_a_move_and_its_undo_download_nothing_and_ask_nothing(desk, folder, opened):
    async with desk.record(ask=pytest.fail) as step:
        protected = await step.scan(ScanScope((folder,), named=(folder,)))
        for name in IN_CLOUD:
            (folder / name).rename(folder / os.path.basename(name))
    assert listed(step.changes) == {("moved", "small.txt"), ("moved", "large.txt")}
    assert not (await desk.undo(step)).conflicts and not opened
    assert set(protected) == {folder / name for name in IN_CLOUD}
    assert sorted(os.listdir(folder / "cloud")) == ["large.txt", "small.txt"]


async def test_it_asks_before_one_is_deleted(desk, folder, opened):
    async def refuse(question, detail):
        assert question == "Go on without Undo for cloud/small.txt?"

    with pytest.raises(Problem, match="Nothing was changed"):
        async with desk.record(ask=refuse) as step:
            await step.scan(desk.scope("rm cloud/s*"))
    assert not opened


def test_memory_and_search_leave_them_out_and_say_so(folder, opened):
    write(folder, {"here.txt": "x"})
    scan = Scanner(str(folder)).scan()
    assert scan.in_cloud == 2 and sum(map(bool, scan.stamps.values())) == 1
    found = search_folder(folder, Query("x"), None).splitlines()
    assert found[0] == "here.txt:1: x" and "2 files that are only in the cloud" in found[1]
    assert "small.txt:1:" in search_folder(folder / "cloud/small.txt", Query("x"), None)
