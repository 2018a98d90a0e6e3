"""/rewind, /compact, !command and /skill-name."""

import os

import pytest

from desktop_agent import Agent
from tests.support.chat import NO, YES, as_typed, commands, sent
from tests.support.systems import needs_confinement


@pytest.fixture
async def two_files(server, person):
    for name in "ab":
        server.script(commands(f"touch {name}"), f"Made {name}.")
        await person.say(f"Make {name}", YES)


@pytest.mark.parametrize(
    ("typed", "left", "draft"),
    [
        ("/rewind", ["a"], "Make b"),
        ("/rewind keep", ["a", "b"], "Make b"),
        ("/rewind 1", [], "Make a"),
    ],
)
async def test_rewind_with_or_without_the_files(
    server, chat, person, folder, two_files, typed, left, draft
):
    await person.say(typed)
    assert (sorted(os.listdir(folder)), chat.state.draft) == (left, draft)
    server.script("Well.")
    await person.say("Something else")
    told = sent(server.requests[-1])
    assert draft not in told and ("kept the file changes" in told) == ("keep" in typed)


async def test_a_rewind_that_cannot_be_done_changes_nothing(chat, person, folder, two_files):
    for typed in ("/rewind 2", "/rewind 99", "/rewind all"):
        await person.say(typed)
        assert "/history" in chat.failure.sentence
    (folder / "b").write_text("Mine")
    await person.say("/rewind 1")
    assert "/rewind 1 skip" in person.last.text and len(person.results) == 2
    await person.say("/rewind 1 skip")
    assert os.listdir(folder) == ["b"]


@needs_confinement
@pytest.mark.parametrize("files", [True, False])
async def test_a_program_rewinds(server, folder, files):
    server.script(commands("touch a"), "Made.")
    async with Agent(model="mock", workspace=folder, steps=1) as agent:
        await agent.send_message("Make a")
        await agent.rewind(agent.messages[0], files=files)
        assert "Made." not in [message.text for message in agent.messages]
    assert (folder / "a").exists() != files


async def test_compact_summarises_now(server, chat, person, two_files):
    server.script("Two files were made.", "Yes.")
    await person.say("/compact")
    await person.say("Still there?")
    told = sent(server.requests[-1])
    assert "Two files were made." in told and "Made a." not in told


async def test_a_command_of_ones_own_passes_the_gate_and_the_model_has_it(server, person, folder):
    (folder / "notes.txt").write_text("Ferns")
    await person.say("!cat notes.txt")
    await person.say("! rm notes.txt", NO)
    await person.say("/shell touch a", YES)
    assert (len(person.approvals), sorted(os.listdir(folder))) == (2, ["a", "notes.txt"])
    assert not server.requests
    server.default = "Seen."
    for text in ("!", "!!! help", "![a](b.png)", "/shellfish"):
        await person.say(text)
        assert as_typed(server.requests[-1]["messages"][-1]).endswith(text)
    assert "Ferns" in sent(server.requests[0])


async def test_a_skill_is_named_with_a_slash(server, app, chat, person):
    (skill := app.home / "skills" / "haiku").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: haiku\ndescription: Short poems\n---\nCount to 17.")
    server.default = "Rain."
    await person.say("/haikus are nice")
    await person.say("/haiku on rain")
    assert ["Count to 17." in sent(request) for request in server.requests] == [False, True]
    assert await chat.completions("/hai") == (4, [("/haiku", "Short poems")])
