"""The release's checkpoints become steps: whole, once, and whatever cuts that short."""

import asyncio
import hashlib
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from desktop_agent.app.app import App
from tests.released import internals
from tests.released.files import described
from tests.released.test_undo import CARDS, TIDYING, changed

KILLED = """
import asyncio, itertools, os, sys
from desktop_agent.app.app import App
from desktop_agent.workspace.undo.migration import convert

def count(event, arguments, calls=itertools.count(1)):
    if event in ("open", "os.link", "os.remove") and "home/ch" in str(arguments[0]):
        if next(calls) == int(sys.argv[1]):
            os._exit(9)

async def main():
    app = App()
    sys.addaudithook(count)
    await app.undo.requests()
    await app.close()

asyncio.run(main())
"""


async def walk_back(app, released):
    work = released.root / "work"
    files = described(work)
    for card in reversed(TIDYING):
        assert not (await app.undo.undo_last(work)).conflicts
        assert described(work) == (files := changed(files, card, "before")), card


async def test_old_conversations_get_the_cards_of_their_requests(released, opened):
    tidy = await opened("tidy")
    asked = {m.id: m.text for m in internals.messages(tidy) if m.role == "user"}
    assert tidy.requests and all(card.title == asked[card.id] for card in tidy.requests)
    assert [step.state for card in tidy.requests for step in card.steps] == [
        *["done"] * len(TIDYING),
        "undone",
    ]
    assert "+" in tidy.requests[0].changes[0].diff
    (goal,) = (await opened("goal")).requests
    assert len(goal.steps) == 3
    assert not (released.root / "home/checkpoints").exists()


async def test_a_resumed_goal_is_one_change(app, released):
    trip = released.root / "trip"
    left = described(trip)
    await app.undo.undo_last(trip)
    assert described(trip) == changed(left, "goal", "before")


async def test_the_last_undo_of_the_release_can_be_redone(app, released):
    await app.undo.redo_last(released.root / "work")
    assert (released.root / "work/poem.txt").exists()


async def test_it_is_begun_again_after_each_kill(app, released):
    for calls in (2, 9, 17, 30, 45):
        assert subprocess.run([sys.executable, "-c", KILLED, str(calls)]).returncode == 9
    await walk_back(app, released)


async def test_two_apps_that_start_together_convert_it_once(app, released):
    other = App()
    try:
        first, second = await asyncio.gather(app.undo.requests(), other.undo.requests())
    finally:
        await other.close()
    assert first == second and first
    await walk_back(app, released)


def change_old_store(released, query, *values):
    with closing(sqlite3.connect(released.root / "home/checkpoints/index.sqlite")) as db, db:
        return db.execute(query, values).fetchall()


async def test_an_undo_whose_action_was_pruned_can_still_be_redone(released, opened):
    change_old_store(released, "DELETE FROM checkpoints WHERE label = 'rm ../report.txt'")
    await internals.undo(await opened("tidy"), CARDS["undone"]["message"])
    assert not (released.root / "work/report.txt").exists()


async def test_the_persons_version_that_an_old_undo_displaced_comes_back(released, opened):
    mine = hashlib.sha256(b"Mine").hexdigest()
    change_old_store(released, "INSERT INTO contents VALUES (?, 'copy', 4, ?)", mine, b"Mine")
    query = "UPDATE changes SET before = ? WHERE checkpoint = 7 AND before IS NULL"
    change_old_store(released, query, json.dumps([0o100644, 4, 1, 0, 1, 0, 0, mine]))
    await internals.undo(await opened("tidy"), CARDS["undone"]["message"])
    assert (released.root / "work/report.txt").read_text() == "Mine"


@pytest.mark.parametrize("harm", [b"not a database" * 100, b"SQLite format 3\0" + b"x" * 5000])
async def test_a_damaged_store_is_set_aside_and_conversations_still_open(released, opened, harm):
    (released.root / "home/checkpoints/index.sqlite").write_bytes(harm)
    assert not (await opened("tidy")).requests
    (aside,) = (released.root / "home").glob("checkpoints*")
    assert (aside / "index.sqlite").read_bytes() == harm
