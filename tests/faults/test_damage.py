"""The history and the record of changes, damaged between one start and the next."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.messages import Message
from desktop_agent.storage import wal
from desktop_agent.storage.database import Database
from desktop_agent.storage.history import History
from tests.faults.stage import still_works
from tests.support.chat import YES, Person, commands

PAGE = 4096
TEXTS = [f"Message {number}: {'so it goes. ' * 10}" for number in range(200)]


def overwrite(path, at, size=PAGE):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(random.Random(at).randbytes(size))


def place(path, text):
    """The start of the last page that holds the text."""
    return path.read_bytes().rindex(text.encode()) // PAGE * PAGE


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


async def converse(home, folder):
    """Returns with the app still open."""
    app = App(home)
    chat = app.new_chat(folder, "mock")
    for number, text in enumerate(TEXTS):
        chat.conversation.add(Message(("user", "assistant")[number % 2], text))
        if number % 20 == 0:
            await app.services.history.flush()
    await app.services.history.flush()
    return app, chat.id


async def reopened(app, id, server):
    """The texts that have survived, in a conversation that can go on."""
    chat = await app.open_chat(id)
    kept = [message.text for message in chat.conversation.messages]
    assert kept == [text for text in TEXTS if text in kept]
    await still_works(server, Person(chat))
    assert await app.services.history.search("And now")
    return kept


@pytest.mark.parametrize(
    ("harm", "least"),
    [
        pytest.param(lambda path: overwrite(path, 0, 100), 200, id="header"),
        pytest.param(lambda path: overwrite(path, 0), 200, id="first page"),
        pytest.param(lambda path: overwrite(path, place(path, TEXTS[100])), 180, id="middle page"),
        pytest.param(lambda path: cut(path, 0.8), 100, id="truncated"),
    ],
)
async def test_what_can_be_read_of_a_history_is_saved(home, folder, server, app, harm, least):
    earlier, id = await converse(home, folder)
    await earlier.close()
    harm(home / "history.db")
    damaged, told = (home / "history.db").read_bytes(), []
    app.subscribe(told.append)

    assert len(await reopened(app, id, server)) >= least
    (aside,) = home.glob("history-damaged-*.db")
    assert aside.read_bytes() == damaged
    assert any(aside.name in getattr(event, "sentence", "") for event in told)


@pytest.mark.parametrize("harm", [lambda p: cut(p, 0.7), lambda p: overwrite(p, 600_000)])
async def test_a_damaged_log_costs_what_came_after_and_is_told(
    home, folder, tmp_path, server, app, harm, monkeypatch
):
    monkeypatch.setattr(wal, "SETTLE_AFTER", 3600)
    crashed, id = await converse(tmp_path / "crashed", folder)
    for file in (tmp_path / "crashed").glob("history.db*"):
        shutil.copy(file, home)
    await crashed.close()
    harm(home / "history.db-wal")
    app.subscribe((told := []).append)

    kept = await reopened(app, id, server)
    assert 20 < len(kept) < 200 and kept == TEXTS[: len(kept)]
    assert any("has lost what was saved after" in getattr(e, "sentence", "") for e in told)


async def test_no_page_is_fatal(home, folder, tmp_path):
    app, id = await converse(home, folder)
    await app.close()
    for page in range(17):  # the root of each table and index is among these
        path = shutil.copy(home / "history.db", tmp_path / f"{page}.db")
        overwrite(path, page * PAGE)
        database = Database(path, lambda _: None)
        history = History(database)
        history.put_message(id, Message("user", "Afterwards."))
        history.put_state(id, "draft", "Kept.")
        await history.add_note("Noted.")
        assert [listed.id for listed in await history.conversations()] == [id]
        assert (await history.messages(id))[-1].text == "Afterwards."
        stored = await history.state(id)
        assert stored.folders and stored.draft == "Kept."
        assert await history.search("Afterwards") and await history.notes()
        await database.close()


async def test_another_front_end_follows_to_the_mended_history(home, folder, app):
    earlier, id = await converse(home, folder)
    await earlier.close()
    overwrite(home / "history.db", place(home / "history.db", TEXTS[100]))
    other = App()
    await other.services.history.notes()
    await app.services.history.messages(id)

    await other.services.history.add_note("Afterwards.")
    await other.close()
    assert [note.text for note in await app.services.history.notes()] == ["Afterwards."]
    assert len(list(home.glob("history-damaged-*.db"))) == 1


@pytest.mark.parametrize(
    "harm",
    [
        pytest.param(lambda path: overwrite(path, 0, 100), id="header"),
        pytest.param(lambda path: overwrite(path, place(path, "rm a")), id="middle page"),
        pytest.param(lambda path: cut(path, 0.5), id="truncated"),
        pytest.param(lambda path: path.unlink(), id="deleted"),
    ],
)
async def test_a_damaged_index_of_changes_costs_nothing(home, folder, server, person, harm):
    (folder / "a").write_text("text")
    server.script(commands("rm a; touch b"), "Done.")
    await person.say("Go.", YES)
    # A new file, since what the app has open would hide the damage until its next start.
    index, copy = home / "changes/index.sqlite", home / "copy"
    with closing(sqlite3.connect(index)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(index, copy).replace(index)
    harm(index)

    await person.chat.undo.undo_last(person.chat.id)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("a", "text")]
    assert [card.state for card in person.chat.requests] == ["undone"]
    await still_works(server, person)
