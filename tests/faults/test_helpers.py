"""A helper process is killed in the middle of its work."""

import asyncio
import os
from contextlib import suppress

import psutil
import pytest

from desktop_agent.core.events import Retrying, TextDelta
from tests.faults.stage import provide_speech, still_works
from tests.support.chat import YES, Person, commands, until, using
from tests.support.embedded import provide
from tests.support.mcp import gone, pasted, sample
from tests.support.plugins import put, source
from tests.support.systems import needs_bash, needs_signals

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(autouse=True)
def no_orphans():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert not psutil.wait_procs(set(psutil.Process().children(recursive=True)) - before, 20)[1]


def helpers(part):
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (part in " ".join(child.cmdline()))
    return found


async def test_the_embedded_model(home, folder, app, server):
    chat = app.new_chat(folder, await provide(home))
    person, killed = Person(chat), []

    def kill(event):
        if isinstance(event, TextDelta) and not killed:
            killed.extend(helper for helper in helpers("worker_child") if helper.net_connections())
            killed[0].kill()
        if isinstance(event, TextDelta) and person.saw(Retrying):
            chat.stop()  # it is back, and the rest would only take time

    chat.conversation.subscribe(kill)
    chat.state.allowed_tools = ("no tool",)  # so that it can do nothing but write
    chat.send("Write a long story about an otter.")
    await chat.wait()
    assert killed and person.saw(Retrying) and not chat.failure
    assert person.last.role == "assistant" and person.last.text
    chat.set_model("mock")
    chat.state.allowed_tools = ()
    await still_works(server, person)


async def test_the_speech_worker(home, folder, server, person):
    await provide_speech(home)
    speak = using("speak_to_file", items=[{"text": "Hello there.", "path": "a.wav"}])
    server.script(speak, speak, "Done.")
    known = helpers("worker_child")
    turn = asyncio.create_task(person.say("Say hello.", YES, YES))
    await until(lambda: person.approvals)
    (await until(lambda: set(helpers("worker_child")) - set(known))).pop().kill()
    await turn
    assert "stopped unexpectedly" in person.results[0].text
    assert person.results[1].state == "done" and os.listdir(folder) == ["a.wav"]
    await still_works(server, person)


@needs_signals
async def test_a_plugin(home, folder, server, person):
    body = '''
        import os, signal, subprocess

        @tool
        def work(die: bool) -> str:
            """Work."""
            if die:
                subprocess.Popen(["sleep", "613"])
                os.kill(os.getpid(), signal.SIGKILL)
            return "Worked."
    '''
    put(home, "worker", source(body))
    server.script(using("work", die=True), using("work", die=False), "Done.")
    await person.say("Work.", YES, YES)
    assert [result.state for result in person.results] == ["failed", "done"]
    await until(lambda: not [p for p in psutil.process_iter(["cmdline"]) if sleeps(p, "613")])
    await still_works(server, person)


async def test_an_mcp_server(app, server, person):
    servers = app.services.extensions.servers
    await servers.add(pasted(sample=sample()))
    hang = next(tool.name for tool in servers.tools() if tool.name.endswith("hang"))
    start = next(tool.name for tool in servers.tools() if "would stay" in tool.spec.description)
    server.script(using(start), using(hang), using(start), "Done.")
    turn = asyncio.create_task(person.say("Go.", YES, YES, YES))
    await until(lambda: [r.state for r in person.results] == ["done", "running"])
    (left,) = helpers("sleep 100")
    left.parent().kill()
    await turn
    assert [result.state for result in person.results] == ["done", "failed", "done"]
    await until(lambda: gone(left.pid))
    await still_works(server, person)


@needs_bash
@pytest.mark.usefixtures("every_command_asks")
async def test_the_process_that_starts_commands(server, person):
    server.script(commands("true"), "Done.")
    await person.say("Go.", YES)
    (launcher,) = await until(lambda: (found := helpers(".supervisor"))[1:] == [] and found)
    launcher.kill()
    await until(lambda: gone(launcher.pid))
    await still_works(server, person)


def sleeps(process, seconds):
    return process.info["cmdline"] == ["sleep", seconds]
