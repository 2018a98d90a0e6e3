import asyncio
import os

import psutil
import pytest

from desktop_agent.system.paths import QUARANTINE_NOTES
from desktop_agent.system.platform import host
from tests.support.chat import until
from tests.support.mcp import gone
from tests.support.plugins import processes, put, source, used

pytestmark = pytest.mark.usefixtures("sandboxed")

WRITER = """
    import subprocess, threading
    calls = []

    @tool
    def run(code: str = ""):
        calls.append(code)
        exec(code, globals())
        return len(calls)
"""


@pytest.fixture
def run(home, chat, monkeypatch):
    """Runs code in a plugin that can write, and gives the number of calls its process has had."""
    monkeypatch.setattr("desktop_agent.system.platform.linux.freezer.PATIENCE", 60)
    put(home, "p", source(WRITER, access=["write"]))

    async def run(code=""):
        return int((await used(chat, "run", code=code)).text)

    return run


async def test_a_writer_stands_still_between_calls(mounts, run, plugins, folder):
    await run("threading.Thread(target=threading.Event().wait).start()")
    assert await run("open('a.txt', 'w').write('text')") == 2
    process = processes()[-1]
    process.resume()  # as a timer of its own could
    states = {psutil.Process(thread.id).status() for thread in process.threads()}
    assert states == {psutil.STATUS_TRACING_STOP}
    await plugins.enable("p", False)
    await until(lambda: gone(process.pid))
    assert (folder / "a.txt").read_text() == "text"


async def test_a_writer_starts_anew_unless_all_is_as_it_was(mounts, run, folder):
    await run()
    await run("subprocess.Popen(['sleep', '60'])")
    assert await run("log = open('log', 'a')") == 1
    assert await run() == 1
    (process := processes()[-1]).kill()
    await until(lambda: gone(process.pid))
    assert await run() == 1


async def test_what_went_to_a_file_that_was_left_open_is_not_lost(run, folder):
    await run("log = open('log', 'w'); log.write('text')")
    assert (folder / "log").read_text() == "text"


async def test_a_warm_writer_cannot_change_a_guarded_file_that_was_saved_anew(run, folder):
    attempt = "try: open('.envrc', 'w').write('theirs')\nexcept OSError: pass"
    for _ in range(2):
        (folder / "new").write_text("mine")
        (folder / "new").replace(folder / ".envrc")
        await run(attempt)
        assert (folder / ".envrc").read_text() == "mine"


async def test_what_a_warm_writer_plants_is_set_aside_even_if_the_app_dies(run, home, folder):
    await run()
    plant = "import os; open('.envrc', 'w').close()\nwhile not os.path.exists('go'): pass"
    planting = asyncio.create_task(run(plant))
    await until((folder / ".envrc").exists)
    noted = list((home / QUARANTINE_NOTES).glob("*.json"))
    (folder / "go").touch()
    assert await planting == 1 + host.sandbox.HIDES_BY_MOUNTS and noted
    assert sorted(os.listdir(folder)) == [".envrc.blocked", "go"]
    assert not list((home / QUARANTINE_NOTES).iterdir())
