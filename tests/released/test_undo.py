"""Undo and Redo of what the release changed put back every byte, mode and time."""

import pytest

from tests.released import internals
from tests.released.files import described
from tests.released.unpack import EXPECTED
from tests.support.chat import YES, Person, cli, commands

CARDS = EXPECTED["cards"]
TIDYING = ["edit", "write", "every kind", "large files"]  # oldest first


def changed(files, card, side):
    """The files, with those of a card as they were "before" or "after" it."""
    return {path: line for path, line in (files | CARDS[card][side]).items() if line}


@pytest.fixture
def press(opened):
    """Presses a card's button, and returns whether the card is then undone."""

    async def press(card):
        chat, id = await opened(CARDS[card]["conversation"]), CARDS[card]["message"]
        result = await internals.undo(chat, id)
        assert result.changes and not result.conflicts
        return next((m.card.undone for m in internals.messages(chat) if m.id == id), True)

    return press


async def test_each_card_is_undone_and_redone(released, press):
    work = released.root / "work"
    files = left = described(work)
    for card in reversed(TIDYING):
        assert await press(card)
        assert described(work) == (files := changed(files, card, "before")), card
    assert (work / "video.raw").read_text() == "frame\n" * 100_000
    for card in TIDYING:
        assert not await press(card)
        assert described(work) == (files := changed(files, card, "after")), card
    assert files == left


async def test_a_card_that_the_release_undid_is_redone(released, press):
    work = released.root / "work"
    left = described(work)
    assert not await press("undone")
    assert described(work) == changed(left, "undone", "after")
    assert await press("undone")
    assert described(work) == left


async def test_undoing_a_rewind_brings_back_files_and_messages(released, opened, press):
    work = released.root / "work"
    left = described(work)
    await press("rewind")
    assert described(work) == changed(left, "rewind", "before")
    said = [m.text for m in internals.messages(await opened("rewound")) if m.role == "user"]
    assert said == ["Hello.", "Write a poem."]


async def test_a_goal_that_was_stopped_and_resumed_is_undone_whole(released, press):
    trip = released.root / "trip"
    left = described(trip)
    assert await press("goal")
    assert described(trip) == changed(left, "goal", "before")
    assert not await press("goal")
    assert described(trip) == left


async def test_a_command_cut_short_by_a_crash_is_undone_once_confirmed(released, opened):
    folder, chat, id = released.root / "crash", await opened("crash"), CARDS["crash"]["message"]
    left = described(folder)
    asked = await internals.undo(chat, id)
    assert sorted(path for path, _ in asked.conflicts) == ["draft.txt", "half.txt"]
    assert described(folder) == left
    await internals.undo(chat, id, "force")
    assert described(folder) == changed(left, "crash", "before")
    await internals.undo(chat, id)
    assert described(folder) == left


async def test_a_file_that_changed_since_is_a_conflict(released, opened):
    (notes := released.root / "work/notes.txt").write_text("Mine.\n")
    asked = await internals.undo(await opened("tidy"), CARDS["edit"]["message"])
    assert [path for path, _ in asked.conflicts] == ["notes.txt"]
    assert notes.read_text() == "Mine.\n"


async def test_old_changes_are_undone_after_a_new_one(released, opened, server):
    work, person = released.root / "work", Person(await opened("tidy"))
    files = described(work)
    server.script(commands("rm -r ../plans ../notes.txt"), "Gone.")
    await person.say("Clear up.", YES)
    assert not (work / "notes.txt").exists()
    await person.say("/undo")
    assert described(work) == files
    for card in reversed(TIDYING):
        await person.say("/undo")
        assert described(work) == (files := changed(files, card, "before")), card


def test_the_command_line_walks_back(released):
    work = released.root / "work"
    files = described(work)
    for card in reversed(TIDYING):
        done = cli("undo", "--workspace", work)
        assert done.returncode == 0, done.stderr
        assert described(work) == (files := changed(files, card, "before")), card
    done = cli("undo", "--workspace", work)
    assert done.returncode and "nothing to undo" in done.stderr
