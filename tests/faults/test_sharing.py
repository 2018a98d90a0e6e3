"""Two front ends on one home."""

import asyncio
import sys

import pytest

from desktop_agent.app.app import App
from desktop_agent.app.writer_lock import WAITING
from desktop_agent.core.errors import Problem
from desktop_agent.storage.settings_file import SettingsFile
from tests.support.chat import YES, Person, cli, commands, sent, until, using
from tests.support.systems import needs_bash

TURNS = 8
FRONT_END = f"""
import asyncio, sys
from desktop_agent.app.app import App

async def main(name, id):
    app = App()
    shared = await app.open_chat(id)
    own = app.new_chat(shared.conversation.workspace.root, "mock")
    await shared.warm()
    print(flush=True)
    sys.stdin.readline()
    for number in range({TURNS}):
        for chat in (shared, own):
            chat.budget.run_continuous()
            chat.send(f"{{name}} {{number}}")
        await asyncio.gather(shared.wait(), own.wait())
        assert not (shared.failure or own.failure), (shared.failure, own.failure)
        await app.services.history.add_note(f"{{name}} {{number}}")
        app.settings.change(**{{name: f"{{number}}"}})
    await app.close()

asyncio.run(main(*sys.argv[1:]))
"""


@needs_bash
async def test_two_processes_at_once_lose_nothing(home, folder, server, app, person):
    def answer(body):
        last = body["messages"][-1]
        line = (last["content"] or "").rpartition("\n")[2]
        if last["role"] == "tool":
            return "Written."
        return using("run_command", command=f"echo {line} >>log")

    server.script("Hello.").default = answer
    await person.say("Hello.")
    history, names, pipe = app.services.history, ("voice", "language"), asyncio.subprocess.PIPE
    await history.flush()
    both = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-c", FRONT_END, name, person.chat.id, stdin=pipe, stdout=pipe
        )
        for name in names
    ]
    await asyncio.gather(*(process.stdout.readline() for process in both))
    await asyncio.gather(*(process.communicate(b"\n") for process in both))
    assert [process.returncode for process in both] == [0, 0]

    said = sorted(f"{name} {number}" for name in names for number in range(TURNS))
    stored = await history.messages(person.chat.id)
    assert sorted(m.text for m in stored[2:] if m.role == "user") == said
    assert sum(message.text == "Written." for message in stored) == len(said)
    assert [message.parent for message in stored[1:]] == [message.id for message in stored[:-1]]
    assert sorted(note.text for note in await history.notes()) == said
    assert sorted((folder / "log").read_text().splitlines()) == sorted(said * 2)
    assert len(await history.conversations()) == 3
    settings = SettingsFile(home / "settings.json", print).now
    assert settings.voice == settings.language == f"{TURNS - 1}"


async def test_front_ends_that_take_turns_go_on_from_each_other(server, app, person):
    server.script("Hello.", using("add_task", title="First"), "Added one.")
    server.script(using("add_task", title="Second"), "Added another.")
    await person.say("Hello.")
    await app.services.history.flush()
    other = App()
    elsewhere = Person(await other.open_chat(person.chat.id))
    await elsewhere.say("Add a task.")
    await other.close()

    await person.say("Add another.")
    assert "Added one." in sent(server.requests[-1])
    tasks = (await app.services.history.state(person.chat.id)).tasks
    assert [task.title for task in tasks] == ["First", "Second"]


async def test_lists_that_both_change_keep_the_changes_of_both(folder, server, app, person):
    server.default = "Hello."
    await person.say("Hello.")
    await person.chat.edit_tasks(lambda tasks: tasks.add("Shared"))
    (folder / "dropped").write_text("dropped")
    await person.chat.remember(str(folder / "dropped"))
    other = App()
    elsewhere = await other.open_chat(person.chat.id)
    await elsewhere.edit_tasks(lambda tasks: tasks.mark(1, "done"))
    await elsewhere.edit_memory(lambda memory: memory.remove("dropped"))
    for name, chat in {"theirs": elsewhere, "ours": person.chat}.items():
        (folder / name).write_text(name)
        await chat.remember(str(folder / name))
        await chat.edit_tasks(lambda tasks, name=name: tasks.add(name, after=(len(tasks),)))
    await other.close()

    assert [entry.name for entry in person.chat.memory.entries] == ["theirs", "ours"]
    assert [(t.number, t.title, t.state, t.after) for t in person.chat.conversation.tasks] == [
        (1, "Shared", "done", ()),
        (2, "theirs", "waiting", (1,)),
        (3, "ours", "waiting", (2,)),
    ]


async def test_an_open_conversation_follows_another_front_end_and_keeps_its_draft(server, person):
    server.script("Hello.", "Hello again.")
    await person.say("Hello.")
    other = App()
    elsewhere = Person(await other.open_chat(person.chat.id))
    person.chat.box.set_draft("Half a thought")
    await elsewhere.say("Me too.")
    await other.close()
    await until(lambda: person.last.text == "Hello again.")
    assert person.chat.state.draft == "Half a thought"


async def test_a_turn_waits_for_that_of_another_front_end(server, person):
    server.script(commands("touch a"), "Made it.", "Second answer.")
    person.chat.send("Make a")
    approval = await until(lambda: person.chat.approval)
    other = App()
    elsewhere = await other.open_chat(person.chat.id)
    elsewhere.send("And then?")
    await until(lambda: elsewhere.progress == WAITING)
    person.chat.decide(approval.id, YES)
    await elsewhere.wait()
    await other.close()
    assert "Made it." in sent(server.requests[-1])
    assert [m.state for m in elsewhere.conversation.messages] == ["done"] * 6


async def make_a_file(server, person):
    server.script(commands("touch a"), "Made it.")
    person.chat.budget.grant(1)
    await person.say("Make a")
    person.chat.budget.withdraw()


async def test_the_card_and_the_model_hear_of_a_terminals_undo_even_in_mid_turn(
    folder, server, person
):
    await make_a_file(server, person)
    server.script(commands("touch b"), "Made that too.")
    person.chat.send("Make b")
    await until(lambda: person.chat.approval)
    assert (await asyncio.to_thread(cli, "undo", "--workspace", folder)).returncode == 0
    assert not (folder / "a").exists()
    await until(lambda: [card.state for card in person.cards.values()] == ["undone"])
    person.chat.decide(person.chat.approval.id, YES)
    await person.chat.wait()
    assert "has since undone" in sent(server.requests[-1])
    assert [card.state for card in person.cards.values()] == ["undone", "done"]


async def test_a_change_that_another_front_end_has_just_undone_stays_undone(folder, server, person):
    await make_a_file(server, person)
    other = App()
    elsewhere = await other.open_chat(person.chat.id)
    await person.chat.undo.undo_last(person.chat.id)
    with pytest.raises(Problem, match="nothing to undo"):
        await elsewhere.undo.undo_last(elsewhere.id)
    await other.close()
    assert not (folder / "a").exists()


async def test_a_rewind_takes_back_what_another_front_end_has_just_done(folder, server, person):
    server.script("Hello.")
    await person.say("Hello.")
    other = App()
    elsewhere = await other.open_chat(person.chat.id)
    await make_a_file(server, person)
    await elsewhere.timeline.rewind(elsewhere.conversation.messages[0].id)
    await other.close()
    assert not (folder / "a").exists()
