"""A home and a saved agent that the release wrote open whole, and can be used."""

import json

import pytest

from desktop_agent import Agent
from tests.released import internals
from tests.released.unpack import EXPECTED
from tests.support.chat import NO, Person, commands, using

PICTURE = "data:image/png;base64,"


def known_part(actual, expected):
    """`actual` without the fields that `expected` lacks, so that later code may add some."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {
            name: known_part(actual.get(name), each) if actual.get(name) or each else each
            for name, each in expected.items()
        }
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(known_part, actual, expected))
    return actual


def last_request(server):
    return json.dumps(server.requests[-1]["messages"])


async def test_conversations_are_listed_and_searched(app, released):
    listed = await internals.listed(app)
    assert [each.id for each in listed] == list(map(released.id, released.expected["listed"]))
    assert [each.title for each in listed if each.pinned] == ["Bread, not milk."]
    assert await internals.found(app, "turquoise") == set(map(released.id, ("branches", "fork")))


@pytest.mark.parametrize("name", EXPECTED["conversations"])
async def test_a_conversation_has_all_its_messages_and_state(app, released, name):
    expected = released.expected["conversations"][name]
    messages, state = expected["messages"], expected["state"]
    if name == "crash":  # what was waiting to be sent goes back into the message box
        state |= {"queue": [], "draft": "And then tell me."}
    assert known_part(await internals.all_messages(app, expected["id"]), messages) == messages
    assert known_part(await internals.state(app, expected["id"]), state) == state


async def test_settings_notes_spending_and_extensions_are_kept(app, released):
    settings, spending = released.expected["settings"], released.expected["spending"]
    assert known_part(internals.settings(app), settings) == settings
    assert known_part(await internals.spending(app), spending) == spending
    assert await internals.notes(app) == ["Prefers trains."]
    own = {("plugin", "tally"): "ready", ("skill", "minutes"): "ready", ("server", "clock"): "off"}
    assert own.items() <= (await internals.extensions(app)).items()


async def test_every_branch_can_be_shown(opened):
    chat = await opened("branches")
    assert [m.text for m in internals.messages(chat)] == ["Name a colour.", "Turquoise."]
    shown = []
    for end in await internals.branch_ends(chat):
        await internals.switch_branch(chat, end.id)
        shown.append([m.text for m in internals.messages(chat)])
    assert shown == [
        ["Name a colour.", "Crimson."],
        ["Name a colour.", "Turquoise.", "What is in this log?", "An error."],
    ]


async def test_a_draft_is_sent_with_its_picture_and_data(opened, server):
    chat = await opened("branches")
    server.script("The disk is full.")
    await Person(chat).say(chat.state.draft)
    for part in ("What is in this log?", "error: disk full", PICTURE):
        assert part in last_request(server)


async def test_a_fork_goes_on_as_its_agent_with_its_context_cleared(opened, server):
    server.script("Blue will do.")
    await Person(await opened("fork")).say("One more.")
    request = last_request(server)
    assert "Answer in rhyme." in request and "Green is seen." in request
    assert "Turquoise" not in request


async def test_a_conversation_goes_on_with_its_memory_tasks_and_plugin(opened, server):
    chat = await opened("assistant")
    assert internals.memory(chat) == [("packing.txt", True), ("budget.txt", False)]
    assert internals.tasks(chat) == [
        ("Buy tickets", "done", ()),
        ("Print tickets", "waiting", (1,)),
    ]
    person = Person(chat)
    server.script(using("tally", amount=2), using("read_skill", name="minutes"), "Seven.")
    await person.say("Count two more.")
    assert person.results[-2].text == "7" and "Decisions first." in person.results[-1].text
    for part in ("red umbrella", "400 euros", "Prefers trains.", "Print tickets", PICTURE):
        assert part in last_request(server)


async def test_another_agent_remembers_the_exchange(opened, server):
    server.script(using("message_agent", agent="poet", text="Again."), "Planes.", "Done.")
    person = Person(await opened("assistant"))
    await person.say("Ask the poet again.")
    assert "Trains in the rains." in json.dumps(server.requests[1]["messages"])
    assert "Help me pack" not in json.dumps(server.requests[1]["messages"])
    assert "Planes." in person.results[-1].text


async def test_a_goal_goes_on_from_its_results(opened, server):
    chat = await opened("goal")
    server.script("Booked.", "All is planned.")
    await Person(chat).say("/run")
    briefing = json.dumps(server.requests[0]["messages"])
    assert all(part in briefing for part in ("Plan the trip", "Two stops.", "Book a room"))
    assert [state for _, state, _ in internals.tasks(chat)] == ["done"] * 3


async def test_a_permitted_command_runs_unasked_in_the_folder_that_was_kept(opened, server):
    person = Person(await opened("tidy"))
    server.script(commands("ls"), "The same two.")
    await person.say("And now?")
    assert not person.approvals and "photo list.txt\nsound.raw" in person.results[-1].text


async def test_a_conversation_goes_on_after_a_crash(opened, server):
    chat = await opened("crash")
    person = Person(chat)
    server.script("It was cut short.")
    await person.say(chat.state.draft)
    assert [m.text for m in internals.messages(chat)[-2:]] == [
        "And then tell me.",
        "It was cut short.",
    ]


async def test_the_saved_agent_loads_into_a_new_home(released, server, home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    root, stored = released.root, released.expected["conversations"]["assistant"]["messages"]
    (root / "home").rename(root / "gone")
    saved = root / "agent.json"
    async with Agent(home=home, workspace=root / "trip", model="mock", save_file=saved) as agent:
        said = [(m.role, m.text) for m in agent.messages]
        assert said == [(m["role"], m.get("text", "")) for m in stored[:-1]]  # less "Saved as"
        server.script("Yes.")
        assert await agent.send_message("Ready?") == "Yes."
    for part in ("red umbrella", "400 euros", "Print tickets", "Trains in the rains.", PICTURE):
        assert part in last_request(server)
    again = json.loads(saved.read_text("utf-8"))
    assert again["data"] == {"plugin:tally": {"total": 5}}
    assert [each.get("pinned", False) for each in again["memory"]] == [True, False]


async def test_the_saved_agent_goes_on_with_its_model_and_plugin_data(released, server):
    root = released.root
    async with Agent(workspace=root / "trip", save_file=root / "agent.json") as agent:
        server.script(using("tally", amount=1), "Six.")
        assert await agent.send_message("One more.") == "Six."
        assert agent.messages[-2].text == "6"


async def test_a_model_finds_what_the_release_stored_and_a_cloud_one_only_if_asked(
    app, released, server, folder
):
    # As the release left a local conversation in which a cloud model was picked later.
    (await app.open_chat(released.id("branches"))).state.locality = "cloud"
    for model, questions in (("office/mock", 0), ("office/big:cloud", 1)):
        person = Person(app.new_chat(folder, model))
        server.script(using("search_history", query="turquoise"), "Done.")
        await person.say("Look it up", NO)
        assert len(person.approvals) == questions
        assert ("Name a colour" in last_request(server)) == (not questions)
