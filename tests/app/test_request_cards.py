"""One card for a request, wherever the conversation goes."""

import asyncio
import os

import pytest

from desktop_agent.app import undo_wording
from desktop_agent.workspace.undo.index import Index
from tests.support.chat import CLI, YES, commands, until, using
from tests.support.plugins import put, source
from tests.support.systems import needs_confinement
from tests.support.trees import write


def shown(person):
    """The cards as the events tell of them, which must be as the chat lists them."""
    assert person.cards == {card.id: card for card in person.chat.requests}
    return [(undo_wording.headline(card), card.state) for card in person.chat.requests]


async def test_a_request_has_one_card_whose_steps_are_undone_alone(server, chat, person, folder):
    server.script(commands("echo 1 > a", "ls"), commands("touch b"), "Done.", "Welcome.")
    await person.say("Go", YES, YES)
    reply = person.last.id
    await person.say("Thanks")
    assert shown(person) == [("Created 2 files", "done")] and chat.requests[0].after == reply
    await person.say("/changes")
    assert "2. touch b (1 change)" in person.last.text and "+1" in person.last.text
    for typed, state, left in (
        ("/undo 1", "partly undone", ["b"]),
        ("/undo", "undone", []),
        ("/redo", "partly undone", ["b"]),
        ("/redo", "done", ["a", "b"]),
    ):
        await person.say(typed)
        assert (shown(person)[0][1], sorted(os.listdir(folder))) == (state, left)
    await person.say("/undo 3")
    assert "has 2 steps" in chat.failure.sentence


async def test_the_headline_counts_more_changes_than_the_card_holds(server, person, folder):
    write(folder, {f"{number}.pdf": str(number) for number in range(250)})
    server.script(commands("mkdir Papers && mv *.pdf Papers"), "Done.")
    await person.say("Tidy", YES)
    assert shown(person) == [("Moved 250 files into Papers", "done")]


async def test_undoing_twice_at_once_undoes(server, chat, person, folder):
    server.script(commands("touch a"), "Done.")
    await person.say("Go", YES)
    await asyncio.gather(*(chat.undo.revert_request(chat.requests[0].id) for _ in range(2)))
    assert shown(person) == [("Created a", "undone")] and not os.listdir(folder)


async def test_cards_follow_a_rewind_a_reset_and_a_change_of_branch(server, chat, person):
    server.script(commands("touch a"), "One.", commands("touch b"), "Two.")
    await person.say("First", YES)
    await person.say("Second", YES)
    both, end = shown(person), person.last.id
    await chat.timeline.rewind(chat.requests[1].id)
    assert shown(person) == both[:1]
    await person.say("/reset")
    assert shown(person) == []
    await chat.timeline.switch(end)
    assert shown(person) == [both[0], ("Created b", "undone")]


async def test_a_retry_adds_to_the_request_that_it_answers(server, chat, person):
    server.script(commands("touch a"), "One.", "Two.", commands("touch b"), "Better.")
    await person.say("First", YES)
    reply = person.last.id
    await person.say("Second")
    chat.retry(reply)
    await until(lambda: chat.approval)
    assert shown(person) == []
    chat.decide(chat.approval.id, YES)
    await chat.wait()
    assert shown(person) == [("Created 2 files", "done")]
    assert (chat.requests[0].title, chat.requests[0].after) == ("First", person.last.id)


async def test_a_stopped_request_has_its_card(server, chat, person, folder):
    server.script(commands("touch a; sleep 60"))
    person.decisions = [YES]
    chat.send("Go")
    await until((folder / "a").exists)
    chat.stop()
    await chat.wait()
    assert shown(person) == [("Created a", "done")]


@needs_confinement
async def test_a_request_whose_process_is_killed_gets_its_card(server, chat, person, folder):
    server.script("Hello.", commands("sleep 60 > a"))  # still open, so its row cannot settle
    await person.say("Hello")
    asking = ("ask", "Go", "--continue", "--yes", "--workspace", str(folder))
    other = await asyncio.create_subprocess_exec(*CLI, *asking, stdin=asyncio.subprocess.DEVNULL)
    await until((folder / "a").exists)
    other.kill()
    await other.wait()
    await until(lambda: person.cards and person.results[0].card.changed)
    assert shown(person) == [("Created a", "done")]
    await person.say("/undo")  # nobody saw how the step left its file
    assert "Someone else may" in person.last.text and "/undo force" in person.last.text
    await person.say("/undo force")
    assert not os.listdir(folder)


async def test_what_a_job_does_later_comes_onto_the_card(server, chat, person, folder):
    waiting = "until [ -e ../go ]; do sleep 0.05; done; touch late"
    server.script(using("run_command", command=waiting, background=True), "Started.")
    await person.say("Go", YES)
    assert shown(person) == []
    (folder.parent / "go").touch()
    await until(lambda: person.cards)
    assert shown(person) == [("Created late", "done")]


async def test_a_plugins_chat_command_has_a_card_of_its_own(server, chat, person, folder, home):
    body = '''
        @command
        def stamp(context: Context):
            """Leave a stamp."""
            (context.workspace.root / "stamp").write_text("here")
    '''
    put(home, "stamps", source(body, access=["write"]))
    server.script(commands("touch a"), "Done.")
    await person.say("Go", YES)
    reply = person.last.id
    await person.say("/stamp")
    assert shown(person) == [("Created a", "done"), ("Created stamp", "done")], chat.failure
    assert chat.requests[0].after == reply
    await person.say("/undo")
    assert os.listdir(folder) == ["a"]


async def test_cards_go_when_what_is_kept_is_cleared(server, app, person):
    server.script(commands("touch a"), "Done.")
    await person.say("Go", YES)
    await app.undo.clear()
    assert shown(person) == []


async def test_a_turn_reads_no_earlier_request(server, chat, person, monkeypatch):
    chat.budget.run_continuous()
    read, steps = set(), Index.steps

    def noting(*arguments, **options):
        found = steps(*arguments, **options)
        read.update(step.origin.title for step in found)
        return found

    for name in "abcd":
        if name == "d":
            monkeypatch.setattr(Index, "steps", noting)
        server.script(using("write_file", path=name, content=name), "Done.")
        await person.say(name)
    assert read == {"d"} and len(shown(person)) == 4


async def test_undo_takes_back_what_the_sandbox_set_aside(server, chat, person, folder):
    if await chat.services.permissions.why_no_sandbox():
        pytest.skip("there is no sandbox on this system")
    (folder / ".envrc.blocked").write_text("from before")
    chat.budget.run_continuous()
    server.script(commands("perl -e 'open F, q(>.envrc); print F 1'"), "Done.")
    await person.say("Go")
    assert shown(person) == [("Created .envrc.blocked1", "done")]
    await person.say("/undo")
    assert os.listdir(folder) == [".envrc.blocked"]
    await person.say("/redo")
    assert sorted(os.listdir(folder)) == [".envrc.blocked", ".envrc.blocked1"]


async def test_a_file_that_another_is_moved_over_is_shown_as_lost(person, server, folder):
    (folder / "new.txt").write_text("stays\n")
    (folder / "old.txt").write_text("is lost\n")
    server.script(commands("mv new.txt old.txt"), "Moved.")
    await person.say("Move it", YES)
    (command,) = (action.command for action in person.approvals[0].actions)
    (card,) = person.chat.requests
    await person.chat.undo.revert_request(card.id, "ask")
    assert (folder / "old.txt").read_text() == "is lost\n"
    for changes in (card.changes, (await person.chat.review.preview([command])).changes):
        shown = {(c.kind, c.path, c.moved_from, "-is lost" in c.diff) for c in changes}
        assert shown == {("deleted", "old.txt", "", True), ("moved", "old.txt", "new.txt", False)}
