"""What a local MCP server does to files has a diff and an Undo."""

import asyncio
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from desktop_agent.app.app import App
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from tests.support.chat import YES, Person, quit_early, until, using
from tests.support.mcp import SCRIPT, gone, pasted
from tests.support.privilege import journaled, privileged_command

pytestmark = journaled


async def add(app, *needs, **more):
    script = str(Path(SCRIPT).with_name("files_server.py"))
    entry = {"command": sys.executable, "args": ["-P", script, *needs], **more}
    await app.services.extensions.servers.add(pasted(files=entry))


@pytest.fixture
def call(person, server):
    async def call(tool, **arguments):
        server.script(using(f"mcp__files__{tool}", **arguments), "Done.")
        await person.say("Do it", YES)
        return person.results[-1]

    return call


def notes(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [text for (text,) in database.execute("SELECT text FROM notes")]


@pytest.fixture(params=["delete", "wal"])
def database(request, folder):
    with closing(sqlite3.connect(path := folder / "notes.db")) as new:
        new.executescript(f"PRAGMA journal_mode = {request.param}; CREATE TABLE notes (text)")
    return path


def insert(database, text):
    return {"path": str(database), "statement": f"INSERT INTO notes VALUES ('{text}')"}


@pytest.mark.parametrize("where", ["work", "."])
async def test_an_overwritten_file_has_a_diff_and_comes_back(app, chat, call, folder, where):
    (file := folder.parent / where / "plan.txt").write_text("mine\n")
    await add(app)
    result = await call("write", path=str(file), text="theirs\n")
    (change,) = result.card.changes
    assert "-mine\n+theirs" in change.diff
    await app.undo.undo_last(chat.id)
    assert file.read_text() == "mine\n"
    assert app.services.extensions.servers.listed()[0].state == "running"


async def test_without_a_journal_the_workspace_is_scanned(app, chat, call, folder, monkeypatch):
    monkeypatch.setattr(host, "why_no_journal", lambda: "There is none.")
    (file := folder / "plan.txt").write_text("mine\n")
    await add(app)
    assert (await call("write", path=str(file), text="theirs\n")).card.changed == 1
    await app.undo.undo_last(chat.id, "force")
    assert file.read_text() == "mine\n"


async def test_a_database_that_stays_open_is_undone_request_by_request(app, chat, call, database):
    before = database.read_bytes()
    await add(app)
    await call("sql", **insert(database, "one"))
    await call("sql", **insert(database, "two"))
    read = await call("sql", path=str(database), statement="SELECT count(*) FROM notes")
    assert "(2,)" in read.text
    assert not read.card.changed

    assert not (await app.undo.undo_last(chat.id)).conflicts
    assert not (await app.undo.undo_last(chat.id)).conflicts
    assert [path.read_bytes() for path in database.parent.iterdir()] == [before]
    assert not (await app.undo.redo_last(chat.id)).conflicts
    assert (
        "[('one',)]"
        in (await call("sql", path=str(database), statement="SELECT * FROM notes")).text
    )
    await call("sql", **insert(database, "three"))
    assert notes(database) == ["one", "three"]


async def test_what_a_server_writes_as_the_app_exits_is_no_conflict(app, chat, call, database):
    await add(app)
    await call("sql", **insert(database, "one"))
    await call("write", path=str(later := database.with_name("later.txt")), text="x")
    await quit_early(app)

    again = App()
    try:
        await again.undo.undo_last(chat.id)
        assert not later.exists()
        assert database.stat().st_size
        assert not (await again.undo.undo_last(chat.id)).conflicts
    finally:
        await again.close()
    assert notes(database) == []


async def test_what_a_server_writes_when_it_stops_idle_is_no_conflict(
    app, chat, call, database, monkeypatch
):
    await add(app)
    monkeypatch.setattr("desktop_agent.extensions.mcp.server.IDLE", 0.05)
    await call("sql", **insert(database, "one"))
    await until(lambda: app.services.extensions.servers.listed()[0].state != "running")
    assert not (await app.undo.undo_last(chat.id)).conflicts
    assert notes(database) == []


async def test_calls_side_by_side_each_get_their_own_changes(app, person, server, folder):
    await add(app)
    other = Person(app.new_chat(folder, "mock"))
    slow, quick = (
        using("mcp__files__write", path=str(folder / name), text="x", after=after)
        for name, after in (("slow", 1), ("quick", 0))
    )
    server.script(slow, quick, "Done.", "Done.")
    first = asyncio.create_task(person.say("Slowly", YES))
    await until(lambda: person.results and person.results[0].state == "running")
    await other.say("Quickly", YES)
    await first
    changed = [[c.path for c in who.results[0].card.changes] for who in (person, other)]
    assert changed == [["slow"], ["quick"]]


async def test_a_stopped_call_cannot_write_on_unrecorded(app, chat, call, person, folder):
    await add(app)
    pid = int((await call("run", script="echo $PPID")).card.output.split("exit")[0].split()[-1])
    calling = asyncio.create_task(call("run", script=f"cd {folder}; touch a; sleep 60; touch b"))
    await until((folder / "a").exists)
    chat.stop()
    await calling
    assert gone(pid)
    assert [change.path for change in person.results[-1].card.changes] == ["a"]


async def test_a_servers_own_state_makes_no_card(app, chat, call, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    await add(app, "touch", str(tmp_path / "started"))
    script = f"mkdir -p {tmp_path}/state/x && date >{tmp_path}/state/x/log && date >own.log"
    assert "exit 0" in (await call("run", script=script)).text
    assert not chat.requests


async def test_a_server_that_needs_privilege_to_start_gets_it(app, call, folder, tmp_path):
    await add(app, "sh", "-c", privileged_command(tmp_path))
    assert (await call("write", path=str(folder / "new"), text="x")).card.changed == 1


async def test_a_server_that_turns_out_to_need_privilege_gets_it(app, call, folder, tmp_path):
    await add(app)
    script = f"echo ran >>{folder}/tally; {privileged_command(tmp_path)}"
    first = await call("run", script=script)
    assert "exit 1" in first.text
    assert "From the next call on it can" in first.text
    assert (folder / "tally").read_text() == "ran\n"
    second = await call("run", script=script)
    assert "exit 0" in second.text
    assert [change.path for change in second.card.changes] == ["tally"]


@pytest.mark.parametrize("probe", [["env"], ["grep", "^Sig[IB]", "/proc/self/status"]])
async def test_a_journal_leaves_the_environment_and_signals_as_they_were(probe, tmp_path):
    (tmp_path / "socket.py").write_text("raise SystemExit('not the real one')")
    env = {"PATH": command_environment()["PATH"], "PYTHONPATH": str(tmp_path), "PYTHONHOME": "/x"}

    async def output(argv):
        process = await asyncio.create_subprocess_exec(*argv, env=env, stdout=-1)
        return (await process.communicate())[0]

    with closing(host.journal()) as journal:
        assert await output(journal.wrap(probe)) == await output(probe) != b""
