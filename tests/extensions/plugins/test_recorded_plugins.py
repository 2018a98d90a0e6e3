"""What a plugin does to files is recorded, and nothing else is."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.chat import YES, until, using
from tests.support.plugins import put, source
from tests.support.privilege import journaled, privileged_command

pytestmark = journaled

BODY = """
import functools, pathlib, sqlite3, subprocess

connect = functools.cache(lambda path: sqlite3.connect(path, check_same_thread=False))

@tool
def shell(script: str) -> str:
    "Run a script."
    return subprocess.run(script, shell=True, check=True, capture_output=True, text=True).stdout

@tool
def insert(path: str) -> None:
    "Add a row."
    with connect(path) as database:
        database.execute("INSERT INTO notes VALUES (1)")

@command
def spoil(context: Context) -> str:
    "Overwrite a file, and fail."
    (context.workspace.root / "plan.txt").write_text("spoilt")
    raise Problem("It went wrong.")
"""


@pytest.fixture(params=["confined", "full access"])
def plugin(request, home):
    if request.param == "confined":
        request.getfixturevalue("sandboxed")
    declared = {"access": ["write"]} if request.param == "confined" else {}
    put(home, "files", source(BODY, **declared))


@pytest.fixture
def call(person, server):
    async def call(tool, **arguments):
        server.script(using(tool, **arguments), "Done.")
        await person.say("Do it", YES)
        return person.results[-1]

    return call


async def test_what_the_person_saves_meanwhile_is_left_alone(plugin, app, chat, call, folder):
    for name in ("first", "second"):  # the second call finds the process warm
        script = f"cd {folder}; touch {name}; until [ -e my-{name} ]; do sleep 0.02; done"
        calling = asyncio.create_task(call("shell", script=script))
        await until((folder / name).exists)
        (folder / f"my-{name}").write_text("mine")
        assert [change.path for change in (await calling).card.changes] == [name]
    await app.undo.undo_last(chat.id)
    assert {path.name for path in folder.iterdir()} == {"first", "my-first", "my-second"}


async def test_a_file_outside_the_workspace_comes_back(app, chat, call, home, tmp_path):
    put(home, "files", source(BODY))
    (file := tmp_path / "thesis.txt").write_text("mine")
    await call("shell", script=f"rm {file}")
    await app.undo.undo_last(chat.id)
    assert file.read_text() == "mine"


async def test_a_database_that_stays_open_is_undone(plugin, app, chat, call, folder):
    with closing(sqlite3.connect(path := folder / "notes.db")) as new:
        new.executescript("PRAGMA journal_mode = wal; CREATE TABLE notes (text)")
    for _ in range(2):
        assert (await call("insert", path=str(path))).card.changed
    assert not (await app.undo.undo_last(chat.id)).conflicts
    await call("insert", path=str(path))
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM notes").fetchone() == (2,)


async def test_a_chat_command_that_fails_half_way_can_be_undone(plugin, app, person, folder):
    (folder / "plan.txt").write_text("mine")
    await app.services.extensions.refresh()
    await person.say("/spoil")
    (card,) = person.chat.requests
    assert (card.title, (folder / "plan.txt").read_text()) == ("/spoil", "spoilt")
    await app.undo.revert_request(card.id)
    assert (folder / "plan.txt").read_text() == "mine"


async def test_a_plugin_that_turns_out_to_need_privilege_gets_it(call, home, folder, tmp_path):
    put(home, "files", source(BODY))
    script = f"{privileged_command(tmp_path)} >{folder}/user"
    assert "From the next call on it can" in (await call("shell", script=script)).text
    second = await call("shell", script=script)
    assert (second.state, second.card.changed) == ("done", 1)
