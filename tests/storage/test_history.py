import asyncio
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Card, Message, ToolCall, Usage
from desktop_agent.core.workspace import Change
from desktop_agent.storage import wal
from desktop_agent.storage.database import Database
from desktop_agent.storage.history import History
from desktop_agent.storage.migrations import STEPS, migrate
from tests.support.chat import until
from tests.support.systems import ON_WINDOWS, needs_posix_files


@pytest.fixture
def problems():
    return []


@pytest.fixture
async def database(home, problems):
    database = Database(home / "history.db", problems.append)
    yield database
    await database.close()


@pytest.fixture
def history(database):
    return History(database)


@needs_posix_files
async def test_messages_come_back_whole_and_private(history, database, home):
    call = ToolCall("1", "t", "{")
    card = Card("t", changes=(Change("moved", "b\udcff", "a"),), media=("x",))
    messages = [
        Message("user", "报告\0", data="d", images=("i",)),
        Message("assistant", calls=(call,), usage=Usage(cost=0), replay={"a": [1]}),
        Message("tool", "r", call=call, card=card),
    ]
    for message in messages:
        history.put_message("c", message)
    assert await history.messages("c") == messages
    assert await database.read(lambda db: db.execute("PRAGMA journal_mode").fetchone()) == ("wal",)
    files = [file for file in home.glob("history.db*") if file.suffix != ".lock"]
    assert ON_WINDOWS or {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


async def test_search_follows_changes_and_takes_any_text(history):
    async def found(text):
        return [hit.message for hit in await history.search(text)]

    history.put_message("c", Message("user", 'Say "hello" NOT 报告', id="a"))
    history.put_message("c", Message("assistant", "Hello wor", id="b", state="running"))
    assert await found("hello") == ["a"]
    history.put_message("c", Message("assistant", "Hello world", id="b"))
    assert await found("HELLO") == ["b", "a"]
    assert await found('"hello" NOT') == await found("报告") == ["a"]
    await history.delete("c")
    assert await found("hello") == await history.conversations() == []


async def test_a_full_disk_is_reported_and_loses_nothing(history, database, problems):
    await database.read(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())
    history.put_message("c", Message("user", "word " * 100_000))
    await until(lambda: problems)
    assert "could not be saved: database or disk is full" in str(problems[0])
    await database.read(lambda db: db.execute("PRAGMA max_page_count = 100000").fetchall())
    assert len((await history.messages("c"))[0].text) == 500_000


async def test_a_damaged_file_is_kept_aside(history, home, problems):
    (home / "history.db").write_bytes(b"not a database" * 100)
    assert await history.conversations() == []
    (aside,) = home.glob("history-damaged-*.db")
    assert aside.read_bytes().startswith(b"not a database")
    assert aside.name in str((await until(lambda: problems))[0])


async def test_two_writers_lose_nothing(history, home):
    second = Database(home / "history.db", print)

    async def write(store, name):
        for number in range(50):
            store.put_message(name, Message("user", str(number)))
            await store.flush()

    await asyncio.gather(write(history, "a"), write(History(second), "b"))
    await second.close()
    assert [len(await history.messages(name)) for name in "ab"] == [50, 50]


def test_a_migration_that_fails_midway_changes_nothing(home):
    with closing(sqlite3.connect(home / "a.db", isolation_level=None)) as db:
        migrate(db)
        db.execute("INSERT INTO note (text) VALUES ('kept')")
        with pytest.raises(sqlite3.Error):
            migrate(db, [*STEPS, ["DROP TABLE note", "nonsense"]])
        migrate(db)
        assert db.execute("SELECT text FROM note").fetchall() == [("kept",)]
        with pytest.raises(Problem, match="newer"):
            migrate(db, [])


async def test_a_conversation_that_is_only_a_draft_is_listed_by_it(history):
    history.put_state("c", "draft", "Half\na thought")
    history.put_state("c", "folders", ["/caf\udce9"])
    (listed,) = await history.conversations()
    assert (listed.title, listed.begun, listed.workspace) == ("Half a thought", False, "/caf\udce9")


async def test_the_list_follows_each_change(history):
    async def listed():
        return [(row.title, row.pinned) for row in await history.conversations()]

    history.put_state("c", "title", "First")
    assert await listed() == []
    history.put_message("c", Message("user", "Hi."))
    assert await listed() == [("First", False)]
    history.put_state("c", "title", "Second")
    history.put_state("c", "pinned", True)
    assert await listed() == [("Second", True)]
    history.put_state("c", "owner", "another")
    assert await listed() == []


async def test_branch_ends_are_those_of_one_conversation(history):
    for id, parent in {"a": None, "b": "a", "c": "a", "d": "b"}.items():
        history.put_message("one", Message("user", id=id, parent=parent))
    history.put_message("fork", Message("user", id="e", parent="c"))
    assert [message.id for message in await history.branch_ends("one")] == ["c", "d"]


async def test_soon_after_a_save_the_log_is_not_needed(history, home, tmp_path, monkeypatch):
    monkeypatch.setattr(wal, "SETTLE_AFTER", 0)
    history.put_message("c", Message("user", "Kept."))
    await history.flush()
    await until(lambda: (home / "history.db-wal").stat().st_size < 5000)
    for name in ("history.db", "history.db-saved"):
        shutil.copy(home / name, tmp_path)
    copy = Database(tmp_path / "history.db", (told := []).append)
    assert len(await History(copy).messages("c")) == 1 and not told
    await copy.close()
