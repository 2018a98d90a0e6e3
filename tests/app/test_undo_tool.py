"""The model undoes and redoes, when it is told to in the chat."""

import json
import os

import pytest

from desktop_agent.app.approvals import unattended
from tests.support.chat import NO, YES, Person, commands, using


@pytest.fixture
async def made(server, person):
    server.script(commands("touch a", "touch b"), "Made.")
    await person.say("Make two", YES)


async def test_it_always_asks_and_shows_what_it_would_do(made, server, chat, person, folder):
    chat.budget.run_continuous()
    server.script(using("undo"), "As you wish.")
    await person.say("Undo that", NO)
    approval = person.approvals[-1]
    (action,) = approval.actions
    assert action.title == "Undo “Make two”"
    assert [(c.kind, c.path) for c in action.changes] == [("deleted", "a"), ("deleted", "b")]
    assert not approval.offers and not unattended.approved_in_advance(approval, yes=True)
    assert "Redo" in (await chat.review.undo_note(approval)).text
    assert sorted(os.listdir(folder)) == ["a", "b"]
    for name, left, state in (("undo", [], "undone"), ("redo", ["a", "b"], "done")):
        server.script(using(name), "Done.")
        await person.say("Yes, do", YES)
        assert sorted(os.listdir(folder)) == left
        assert [card.state for card in chat.requests] == [state]
    assert len(person.approvals) == 4


async def test_in_mid_request_it_means_what_that_has_done(made, server, person, folder):
    server.script(commands("touch c"), using("undo"), "That was wrong.")
    await person.say("One more", YES, YES)
    assert sorted(os.listdir(folder)) == ["a", "b"]
    assert "has since undone" in server.requests[-1]["messages"][-1]["content"]


async def test_it_covers_no_other_conversation(made, server, app, folder):
    other = Person(app.new_chat(folder, "mock"))
    server.script(using("undo"), "There is none.")
    await other.say("Undo that")
    assert "nothing to undo" in other.results[0].text and len(os.listdir(folder)) == 2


async def test_it_cannot_force_and_reports_conflicts(made, server, person, folder):
    (folder / "a").write_text("mine")
    server.script(using("undo", force=True), using("undo"), "One is left.")
    await person.say("Undo that", YES)
    assert "a: It has changed since." in person.approvals[-1].actions[0].detail
    for result in person.results[-2:]:
        assert all("a: It has changed" in text for text in (result.text, result.card.output))
    assert [(p.name, p.read_text()) for p in folder.iterdir()] == [("a", "mine")]


async def test_a_file_saved_during_the_question_stops_it(made, server, person, folder):
    server.script(using("undo"), "It did not work.")
    await person.say("Undo that", lambda _: (folder / "a").write_text("mine") and YES)
    assert person.results[-1].state == "failed" and len(os.listdir(folder)) == 2


async def test_another_agent_does_not_have_it(made, server, person):
    asking = using("message_agent", agent="general", text="Undo")
    server.script(asking, using("undo"), "I cannot.", "It cannot.")
    person.chat.budget.run_continuous()
    await person.say("Have it undone")
    assert "no tool named undo" in server.requests[-2]["messages"][-1]["content"]


async def test_it_adds_little_to_the_first_request(made, server):
    tools = [t for t in server.requests[0]["tools"] if t["function"]["name"] in ("undo", "redo")]
    assert len(tools) == 2 and len(json.dumps(tools)) < 400
