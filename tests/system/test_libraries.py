"""Sets of libraries, installed by the real uv from a folder of wheels."""

import asyncio
import os
import socket
from importlib.util import find_spec
from zipfile import ZipFile

import pytest

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.system import libraries
from desktop_agent.system.environment import command_environment
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.worker import Worker

TINY = Libraries("tiny", "the tiny library")


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    """uv's settings, which name a folder with two versions of `tiny` as the only index."""
    for version in (1, 2):
        with ZipFile(tmp_path / f"tiny-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("tiny.py", f"def version(): return {version}")
            about = f"tiny-{version}.dist-info"
            wheel.writestr(
                f"{about}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n"
            )
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "")
    (tmp_path / "libraries").mkdir()
    (tmp_path / "libraries/tiny.txt").write_text("# for tests\ntiny==1\n")
    (path := tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = [{str(tmp_path)!r}]")
    monkeypatch.setattr(libraries, "resource", tmp_path.joinpath)
    monkeypatch.setitem(command_environment(), "UV_CONFIG_FILE", str(path))
    monkeypatch.delenv("DESKTOP_AGENT_LIBRARIES")
    return path


async def version_in_a_worker(report=None):
    worker = Worker("test", libraries=[TINY])
    try:
        return await worker.call("tiny:version", report=report)
    finally:
        await worker.close()


async def test_a_worker_installs_its_libraries_once_and_the_app_never_sees_them(home):
    said = []
    assert [await version_in_a_worker(said.append) for _ in range(2)] == [1, 1]
    assert [progress.text for progress in said] == ["Installing the tiny library, once"]
    assert TINY.folder().is_relative_to(home) and not find_spec("tiny")


async def test_a_changed_pin_is_installed_and_a_long_replaced_version_goes(tmp_path):
    os.utime(old := await TINY.provide(), (0, 0))
    (tmp_path / "libraries/tiny.txt").write_text("tiny==2")
    assert await version_in_a_worker() == 2
    assert not old.exists()


async def test_installations_at_one_time_agree_and_clear_an_interrupted_one(home):
    (draft := home / f"libraries/.draft-{TINY.folder_name}-x").mkdir(parents=True)
    (folder,) = set(await asyncio.gather(*(TINY.provide() for _ in range(3))))
    assert (folder / "tiny.py").exists() and not draft.exists()


async def test_a_stopped_installation_leaves_nothing_and_can_be_repeated(settings, home):
    working, asked = settings.read_text(), asyncio.Queue()
    async with await asyncio.start_server(lambda _, w: asked.put_nowait(w), "127.0.0.1") as silent:
        settings.write_text(f"index-url = 'http://127.0.0.1:{silent.sockets[0].getsockname()[1]}'")
        task = asyncio.create_task(TINY.provide())
        connection = await asked.get()
        task.cancel()
        await asyncio.wait([task])
        connection.close()
    assert not [path for path in (home / "libraries").iterdir() if path.is_dir()]
    settings.write_text(working)
    assert await version_in_a_worker() == 1


async def test_with_no_network_the_sentence_says_so(settings, monkeypatch):
    monkeypatch.setitem(command_environment(), "UV_HTTP_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings.write_text(f"index-url = 'http://127.0.0.1:{server.getsockname()[1]}'")
    with pytest.raises(Problem, match=r"^The tiny library could not .* check the network") as told:
        await version_in_a_worker()
    assert told.value.fix is Fix.RETRY


async def test_a_set_that_came_with_the_app_needs_no_network(settings, tmp_path, monkeypatch, home):
    monkeypatch.setattr(libraries, "SHIPPED", tmp_path / "shipped")
    await TINY.install(libraries.SHIPPED / TINY.folder_name)
    settings.write_text("no-index = true")
    assert await version_in_a_worker() == 1
    assert not (home / "libraries").exists()
