import asyncio

import pytest
from PIL import Image

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Card, Message
from tests.support.chat import YES, Person, commands, sent, until, using
from tests.support.systems import needs_confinement


async def test_everything_is_there_after_a_restart(server, folder):
    (folder / "notes.txt").write_text("The code is 7.")
    app = App()
    chat = app.new_chat(folder, "mock")
    await chat.remember(str(folder / "notes.txt"))
    chat.conversation.tasks.add("Later")
    server.script(commands("touch a"), "Made.", commands("touch M"), "Not made.")
    person = Person(chat)
    await person.say("Make a", YES)
    chat.send("Make M")
    await until(lambda: chat.approval)
    chat.box.set_draft("Half a thou")
    await app.close()  # with the dialog open

    app = App()
    (listed,) = await app.services.history.conversations()
    again = await app.open_chat(listed.id)
    assert (listed.title, again.state.draft) == ("Make a", "Half a thou")
    assert again.conversation.messages == chat.conversation.messages
    await again.timeline.undo_card(person.results[0].id)
    await Person(again).say("Well?")
    await app.close()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    assert all(text in sent(server.requests[-1]) for text in ("The code is 7.", "Later", "undone"))


async def test_undo_can_be_undone(server, chat, person, folder):
    (folder / "a").write_text("old\n")
    server.script(using("edit_file", path="a", old="old", new="new"), "Done.")
    await person.say("Go", YES)
    (result,) = person.results
    assert "+new" in person.approvals[0].actions[0].diff
    assert [(change.kind, change.path) for change in result.card.changes] == [("modified", "a")]
    for text, undone in (("old\n", True), ("new\n", False), ("old\n", True)):
        await chat.timeline.undo_card(result.id, redo=not undone)
        assert ((folder / "a").read_text(), person.results[0].card.undone) == (text, undone)


async def test_an_edit_is_refused_if_the_file_changed_since_its_diff(server, person, folder):
    (folder / "a").write_text("old\n")

    def meddle(_):
        (folder / "a").write_text("old\nmine\n")
        return YES

    server.script(using("edit_file", path="a", old="old", new="new"), "Oh.")
    await person.say("Go", meddle)
    assert "changed since" in person.results[0].text
    assert (folder / "a").read_text() == "old\nmine\n"


async def test_rewind_takes_back_files_and_conversation(server, chat, person, folder):
    server.script(commands("echo 1 > a"), "One.", commands("echo 2 > a", "mkdir b"), "Two.")
    await person.say("First", YES)
    await person.say("Second", YES)
    before = chat.conversation.messages
    await chat.timeline.rewind(before[4].id)
    assert [(p.name, p.read_text()) for p in folder.iterdir()] == [("a", "1\n")]
    assert chat.conversation.messages[:-1] == before[:4]
    assert chat.state.draft == "Second"

    await chat.timeline.undo_card(person.last.id)
    assert (folder / "a").read_text() == "2\n"
    assert chat.conversation.messages == before
    await chat.timeline.undo_card(person.results[-1].id)
    assert not (folder / "b").exists()


async def test_a_conflict_changes_nothing_until_the_person_decides(server, chat, person, folder):
    server.script(commands("touch a b"), "Done.")
    await person.say("Go", YES)
    (folder / "a").write_text("mine")
    first = chat.conversation.messages[0].id
    undone = await chat.timeline.rewind(first)
    assert [path for path, _ in undone.conflicts] == ["a"]
    assert (folder / "b").exists() and person.last.text == "Done."
    await chat.timeline.rewind(first, "skip")
    assert [path.name for path in folder.iterdir()] == ["a"]


@needs_confinement
async def test_a_deleted_project_comes_back(server, chat, person, folder):
    (folder / ".git").mkdir()
    (folder / ".git/HEAD").write_text("ref")
    (folder.parent / "neighbour").write_text("safe")
    server.script(commands(f"cd .. && rm -r {folder.name}"), "Gone.")
    chat.budget.run_continuous()
    await person.say("Go", YES)
    assert not (folder / ".git/HEAD").exists()
    await chat.timeline.undo_card(person.results[0].id)
    assert (folder / ".git/HEAD").read_text() == "ref"
    assert (folder.parent / "neighbour").read_text() == "safe"


@pytest.mark.usefixtures("every_command_asks")
async def test_a_shell_block_runs_through_the_gate(server, chat, person):
    server.script("Try `ls nowhere`.", "It is missing.")
    await person.say("How?")
    person.decisions = [YES]
    chat.run("ls nowhere")
    await chat.wait()
    chat.explain_and_fix(person.results[0].id)
    await chat.wait()
    assert len(person.approvals) == 1
    assert "No such file" in server.requests[1]["messages"][-1]["content"]


async def test_a_fork_goes_its_own_way(server, app, chat, person):
    server.script(commands("touch a"), "One.", "Two.", "Three.")
    await person.say("First", YES)
    await person.say("Second")
    fork = app.fork(chat, chat.conversation.messages[3].id)
    await Person(fork).say("Instead")
    assert "One." in sent(server.requests[-1]) and "Second" not in sent(server.requests[-1])
    assert person.last.text == "Two." and not fork.conversation.messages[2].card.checkpoints
    assert {c.title for c in await app.services.history.conversations()} == {
        "First",
        "First (fork)",
    }


async def test_a_message_sent_during_a_rewind_waits_for_it(server, chat, person, folder):
    server.script(commands("touch a"), "Made.", "Hello.")
    await person.say("Make a", YES)
    rewinding = asyncio.create_task(chat.timeline.rewind(chat.conversation.messages[0].id))
    await asyncio.sleep(0)
    with pytest.raises(Problem, match="Wait for the undo"):
        await chat.timeline.rewind(chat.conversation.messages[0].id)
    await person.say("Hi")
    assert (await rewinding).changes and not (folder / "a").exists()
    assert "Make a" not in sent(server.requests[-1]) and chat.state.draft == "Make a"


async def test_an_undo_is_recorded_though_its_card_has_left_the_branch(server, chat, person):
    server.script(commands("touch a"), "Made.")
    await person.say("Make a", YES)
    made = person.results[0].id
    undoing = asyncio.create_task(chat.timeline.undo_card(made))
    await asyncio.sleep(0)
    chat.conversation.branch([])
    await undoing
    await chat.timeline.switch(made)
    assert chat.conversation.message(made).card.undone


async def test_pictures_go_with_the_last_conversation_that_shows_them(app, chat, folder, home):
    Image.new("RGB", (8, 8)).save(mine := folder / "mine.png")
    sent_one, waiting = [await app.services.picture(mine) for _ in range(2)]
    chat.conversation.add(Message("user", "See", images=(sent_one,)))
    last = chat.conversation.add(Message("tool", card=Card(media=(str(mine),))))
    chat.box.set_pictures([waiting])
    fork = app.fork(chat, last.id)
    await app.delete_chat(chat.id)
    assert [str(path) for path in home.glob("media/*/*")] == [sent_one]
    await app.delete_chat(fork.id)
    assert mine.exists() and not list(home.glob("media/*"))
