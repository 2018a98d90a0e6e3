"""Elicitation, roots, prompts and instructions, in the newer protocol and the older."""

import asyncio
import json
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import anyio
import pytest
from mcp import Client

from desktop_agent.core.events import QuestionAsked
from desktop_agent.extensions.mcp.caller import Caller
from desktop_agent.extensions.mcp.elicitation import Elicitation
from tests.core.test_growing_prompt import assert_growing
from tests.support.chat import YES, Person, sent, until, using
from tests.support.mcp import SCRIPT, pasted

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
def mode():
    return "auto"


@pytest.fixture
async def tables(app, mode, monkeypatch, tmp_path):
    client = partial(Client, mode=mode)
    monkeypatch.setattr("desktop_agent.extensions.mcp.connection.Client", client)
    (own := tmp_path / "own").mkdir()
    arguments = ["-P", str(Path(SCRIPT).with_name("asking_server.py")), str(own)]
    entry = {"command": sys.executable, "args": arguments}
    await app.extensions.servers.add(pasted(tables=entry))
    return own


def answering(person, *answers):
    """Have the person give these answers in turn. Returns the texts that they are asked."""
    asked, answers = [], list(answers)

    def heard(event):
        if isinstance(event, QuestionAsked) and answers:
            asked.append(event.question.text)
            person.chat.answer(event.question.id, answers.pop(0))

    person.chat.conversation.subscribe(heard)
    return asked


async def call(server, person, tool):
    server.script(using(f"mcp__tables__{tool}"), "Done.")
    await person.say("Go", YES)
    return person.results[-1]


@both_protocols
async def test_forms_pages_and_roots(app, server, person, tables, folder, tmp_path, monkeypatch):
    asked = answering(person, "many", "9", "4", "Hall", "Yes", "Send", "")
    assert (await call(server, person, "book")).card.output == "4 in the hall, cake True"
    assert asked[0] == "The server tables asks: Who is coming?\n\nGuests (1 of 3)"
    assert "a whole number" in asked[1] and "at most 8" in asked[2]
    assert asked[5].endswith("Guests: 4\nRoom: hall\nCake: Yes")
    assert (await call(server, person, "book")).state == "failed"

    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    asked = answering(person, "Open it in this computer's browser", "Done")
    assert (await call(server, person, "pay")).card.output == "accept"
    assert "a page at pay.example.org:" in asked[0]
    assert await until(lambda: opened) == ["https://pay.example.org/1"]

    (other := tmp_path / "other place").mkdir()
    for who, place in ((person, folder), (Person(app.new_chat(other, "mock")), other)):
        told = (await call(server, who, "folders")).card.output
        assert told == f"{place.as_uri()} {tables.as_uri()}"


@pytest.mark.parametrize("mode", ["legacy"])
async def test_the_persons_time_is_not_the_servers_and_stop_ends_the_question(
    server, person, chat, tables, monkeypatch
):
    clocks = []

    @contextmanager
    def fail_after(seconds, real=anyio.fail_after):
        with real(seconds) as clock:
            clocks.append(clock)
            yield clock

    monkeypatch.setattr(anyio, "fail_after", fail_after)
    calling = asyncio.create_task(call(server, person, "book"))
    question = await until(lambda: chat.question)
    assert clocks[0].deadline == float("inf") and question.server == "tables"
    chat.stop()
    await calling
    await until(lambda: not chat.question)


async def test_prompts_and_instructions(server, person, chat, tables):
    assert (await chat.completions("/tab"))[1] == [("/tables:invite", "Write an invitation.")]
    asked = answering(person, "tea", "")
    server.script("One.", using("load_tools", family="mcp-tables"), "Two.")
    await person.say('/tables:invite "Ann Lee" my birthday party tone=dry')
    assert "Invite Ann Lee to my birthday party, in a dry tone." in sent(server.requests[0])
    await person.say("/tables:invite Bo")
    assert asked == ["/tables:invite needs occasion."]
    assert "Invite Bo to tea, in a warm tone." in sent(server.requests[1])

    first, _, loaded = map(json.dumps, server.requests)
    assert "Books tables." in first and "Monday." not in first
    assert loaded.count("Never book on a Monday.") == 1
    assert_growing(server.requests)

    await person.say("/tables:invite")
    assert "needs guest" in chat.failure.sentence and len(server.requests) == 3


async def elicited(request, *answers):
    answers = list(answers)

    async def answer(question):
        return answers.pop(0)

    result = await Elicitation("s", Caller(question=answer), {"message": "?"} | request).result()
    assert not answers
    return result


COLOURS = [{"const": "#f00", "title": "Red"}, {"const": "#0f0", "title": "Green"}]


@pytest.mark.parametrize(
    ("schema", "answers", "value"),
    [
        ({"type": "number"}, ["nan", "1,5", "1e999", "1.5"], 1.5),
        ({"type": "integer", "minimum": 0}, ["-1", "2.5", "0"], 0),
        ({"type": "boolean"}, ["maybe", "no"], False),
        ({"type": "string", "minLength": 2}, ["a", "Decline"], "Decline"),
        ({"type": "string", "format": "date"}, ["31.12.", "2031-12-31"], "2031-12-31"),
        ({"type": "string", "format": "email"}, ["ann", "a@b.org"], "a@b.org"),
        ({"type": "string", "oneOf": COLOURS}, ["blue", "red"], "#f00"),
        ({"type": "string", "enum": ["a", "b"], "enumNames": ["X", "X"]}, ["X (b)"], "b"),
        ({"type": "array", "items": {"anyOf": COLOURS}}, ["Red, green"], ["#f00", "#0f0"]),
        ({"type": "string"}, ["Leave it empty"], None),
    ],
)
async def test_an_answer_must_fit_its_field(schema, answers, value):
    result = await elicited({"requestedSchema": {"properties": {"it": schema}}}, *answers)
    assert result == {"action": "accept", "content": {} if value is None else {"it": value}}


async def test_nothing_is_agreed_to_without_a_yes():
    for answer, action in (("Accept", "accept"), ("no way", "decline"), ("", "cancel")):
        assert (await elicited({"requestedSchema": {}}, answer))["action"] == action
    for url in ("file:///etc/passwd", "javascript:alert(1)", "https://a.org\\@b.org", "http://["):
        assert await elicited({"mode": "url", "url": url}) == {"action": "decline"}
