"""The writer's lock when its holders overlap or are cancelled, or the conversation goes."""

import asyncio

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.memory.entry import MemoryEntry
from tests.support.chat import Person, until


def adding(title):
    return lambda tasks: tasks.add(title)


@pytest.fixture
async def elsewhere(server, person):
    """The person's conversation, as a second front end has it."""
    server.default = "Hello."
    await person.say("Hello.")
    other = App()
    yield await other.open_chat(person.chat.id)
    await other.close()


@pytest.fixture
def readable(monkeypatch):
    """Files are slow to read, until this is set."""
    event, read = asyncio.Event(), MemoryEntry.read

    async def slowly(*arguments):
        await event.wait()
        return await read(*arguments)

    monkeypatch.setattr(MemoryEntry, "read", slowly)
    return event


async def test_quick_edits_apply_in_order_and_all_reach_the_next_writer(person, elsewhere):
    titles, edits = [str(number) for number in range(40)], []
    for number, title in enumerate(titles):
        edits.append(asyncio.create_task(person.chat.edit_tasks(adding(title))))
        await asyncio.sleep(number % 4 / 1000)
    await asyncio.gather(*edits)
    await elsewhere.edit_tasks(adding("last"))
    assert [task.title for task in elsewhere.conversation.tasks] == [*titles, "last"]


async def test_an_edit_that_is_cancelled_while_it_is_saved_is_handed_on(person, elsewhere):
    def edit(tasks):
        tasks.add("first")
        editing.cancel()

    editing = asyncio.create_task(person.chat.edit_tasks(edit))
    await asyncio.wait([editing])
    await elsewhere.edit_tasks(adding("second"))
    assert [task.title for task in elsewhere.conversation.tasks] == ["first", "second"]


async def test_a_file_that_is_being_read_holds_nobody_up(folder, person, elsewhere, readable):
    (folder / "long").write_text("words")
    reading = asyncio.create_task(person.chat.remember(str(folder / "long")))
    await until(lambda: person.chat.memory.entries)
    await asyncio.wait_for(elsewhere.edit_tasks(adding("Meanwhile")), 10)
    readable.set()
    await reading
    assert [(e.name, e.state) for e in person.chat.memory.entries] == [("long", "ready")]
    assert [task.title for task in person.chat.conversation.tasks] == ["Meanwhile"]


async def test_a_conversation_deleted_during_a_reading_stays_deleted(folder, app, person, readable):
    (folder / "long").write_text("words")
    reading = asyncio.create_task(person.chat.remember(str(folder / "long")))
    await until(lambda: person.chat.memory.entries)
    await app.delete_chat(person.chat.id)
    readable.set()
    with pytest.raises(Problem, match="no longer exists"):
        await reading
    assert not (await app.services.history.state(person.chat.id)).values


async def test_a_conversation_that_another_front_end_deleted_stays_deleted(app, person, elsewhere):
    await app.delete_chat(person.chat.id)
    await Person(elsewhere).say("Still there?")
    assert "no longer exists" in elsewhere.failure.sentence
    assert elsewhere.state.draft == "Still there?"
    await elsewhere.conversation.save()
    assert await app.conversations() == []


async def test_a_lock_that_cannot_be_made_stops_neither_edits_nor_deleting(home, app, person):
    (home / "locks").write_text("not a folder")
    await person.chat.edit_tasks(adding("Kept"))
    assert len(await app.conversations()) == 1
    await app.delete_chat(person.chat.id)
    assert await app.conversations() == []


async def test_releasing_a_conversation_twice_leaves_its_reopening_alone(app, person):
    await person.chat.edit_tasks(adding("Kept"))
    await app.release(person.chat)
    reopened = await app.open_chat(person.chat.id)
    await app.release(person.chat)
    assert app.chats == {reopened.id: reopened}
