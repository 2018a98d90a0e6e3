"""What a background job does to files is recorded for as long as it lives."""

import asyncio
import time

import pytest

from desktop_agent.app.app import App
from tests.support.chat import YES, cli, commands, quit_early, until, using
from tests.support.privilege import journaled

pytestmark = journaled

HOLD_A_PORT = """
import os, socket, time
with socket.create_server(("127.0.0.1", 0)):
    while not os.path.exists("go"):
        time.sleep(0.02)
os.remove("thesis.txt")
"""


def when(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


def paths(card):
    return [change.path for change in card.changes]


@pytest.fixture
def start(person, server):
    async def start(command):
        server.script(using("run_command", command=command, background=True), "Started.")
        await person.say("Start it", YES)
        assert person.results[-1].card.status.startswith("job")

    return start


@pytest.fixture
def shell(chat):
    return chat.runner.calls.context.shell


@pytest.mark.parametrize("confined", [False, True])
async def test_a_command_holds_a_port_then_deletes_a_file(app, person, server, folder, confined):
    if confined and (obstacle := app.services.sandbox.probe()):
        pytest.skip(obstacle)
    (folder / "thesis.txt").write_text("mine")
    (folder / "serve.py").write_text(HOLD_A_PORT)
    if confined:
        person.chat.budget.grant(5)
    server.script(commands("/usr/bin/python3 serve.py"), "It runs.")
    await person.say("Serve", YES)
    card = person.results[0].card
    assert (card.status[:3], card.confined, person.chat.requests) == ("job", confined, [])
    (folder / "go").touch()
    (request,) = await until(lambda: person.chat.requests)
    assert paths(request) == ["thesis.txt"]
    await app.undo.revert_request(request.id)
    assert (folder / "thesis.txt").read_text() == "mine"


async def test_a_later_change_reaches_the_card_while_the_job_lives(chat, start, shell, folder):
    await start(f"touch early; {when('go')}; touch late; sleep 60")
    (request,) = chat.requests
    assert paths(request) == ["early"]
    (folder / "go").touch()
    await until(lambda: paths(chat.requests[0]) == ["early", "late"])
    assert shell.jobs


async def test_a_file_that_stays_open_is_recorded_for_each_request(
    app, chat, person, server, start, shell, folder
):
    (log := folder / "log").write_text("old\n")
    await start(f"exec 3>>log; echo one >&3; {when('go')}; echo two >&3")
    server.script(commands("touch go; until grep -q two log; do sleep 0.02; done"), "Done.")
    await person.say("Go on", YES)
    await until(lambda: not shell.jobs)
    assert not (await app.undo.undo_last(chat.id, whole_request=True)).conflicts
    assert log.read_text() == "old\none\n"
    assert not (await app.undo.undo_last(chat.id, whole_request=True)).conflicts
    assert log.read_text() == "old\n"


async def test_undo_leaves_a_file_that_the_job_has_open(app, chat, start, shell, folder):
    (log := folder / "log").write_text("old\n")
    await start(f"exec 3>>log; echo one >&3; {when('go')}; echo two >&3")
    undone = await app.undo.undo_last(chat.id)
    assert (undone.refused, [path for path, _ in undone.conflicts]) == (True, ["log"])
    (folder / "go").touch()
    await until(lambda: not shell.jobs)
    assert log.read_text() == "old\none\ntwo\n"
    assert not (await app.undo.undo_last(chat.id)).conflicts
    assert log.read_text() == "old\n"


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_undo_has_the_latest_change_of_a_living_job(
    app, chat, start, shell, folder, elsewhere, monkeypatch
):
    monkeypatch.setattr("desktop_agent.workspace.undo.jobs.FIRST_STRETCH", 600)
    (thesis := folder / "thesis.txt").write_text("mine")
    await start(f"{when('go')}; rm thesis.txt; {when('on')}; touch next; sleep 60")
    (folder / "go").touch()
    await until(lambda: not thesis.exists())
    if elsewhere:
        done = await asyncio.to_thread(cli, "undo", cwd=folder)
        assert done.returncode == 0, done.stderr
    else:
        await app.undo.undo_last(chat.id)
    assert thesis.read_text() == "mine"

    (folder / "on").touch()
    await until((folder / "next").exists)
    await app.undo.undo_last(chat.id)
    assert not (folder / "next").exists()
    assert shell.jobs


async def test_stop_keeps_what_a_command_had_done(app, chat, person, server, folder):
    (folder / "thesis.txt").write_text("mine")
    server.script(commands("trap 'touch bye' TERM; rm thesis.txt; sleep 60"))
    saying = asyncio.create_task(person.say("Go", YES))
    await until(lambda: not (folder / "thesis.txt").exists())
    chat.stop()
    await saying
    await app.undo.undo_last(chat.id)
    assert [path.name for path in folder.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize("ending", ["stop", "exit"])
async def test_what_a_job_does_as_it_is_ended_is_recorded(app, chat, start, shell, folder, ending):
    (thesis := folder / "thesis.txt").write_text("mine")
    await start("trap 'rm thesis.txt' TERM; sleep 60 & wait")
    if ending == "stop":
        await shell.stop(shell.jobs[0].number)
        await until(lambda: chat.requests)
    await quit_early(app)
    assert not thesis.exists()
    again = App()
    try:
        assert not (await again.undo.undo_last(folder)).conflicts
    finally:
        await again.close()
    assert thesis.read_text() == "mine"


@pytest.mark.parametrize("background", [False, True])
async def test_files_that_the_sandbox_set_aside_are_undone_too(
    app, chat, person, server, shell, folder, background
):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)
    script = "git init -q; echo id >.git/hooks/pre-commit; echo id >.envrc"
    (folder / "plant.sh").write_text(f"sleep {1.5 * background}; {script}")
    chat.budget.grant(1)
    server.script(using("run_command", command="sh plant.sh", background=background), "Done.")
    await person.say("Go")
    await until(lambda: (folder / ".envrc.blocked").exists() and not shell.jobs)
    assert not (await app.undo.undo_last(chat.id)).conflicts
    assert [path.name for path in folder.rglob("*")] == ["plant.sh"]


async def test_an_idle_job_costs_next_to_nothing(start):
    await start("exec 3>log; sleep 60")
    await asyncio.sleep(0.5)
    before = time.process_time()
    await asyncio.sleep(2)
    assert time.process_time() - before < 0.1
