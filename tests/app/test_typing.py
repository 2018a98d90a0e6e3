"""Flags, completion and chat commands."""

import json

import pytest

from desktop_agent.core.messages import Message
from tests.support.chat import NO, YES, Person, as_typed, commands, sent, using
from tests.support.systems import needs_bash


@pytest.fixture(autouse=True)
def files(server, folder):
    server.default = "Fine."
    (folder / "a b.txt").write_text("spaced words")
    (folder / "a.txt").write_text("plain words")


@pytest.mark.parametrize(
    "text", ["--r a.txt", "Sum up --r [a b.txt] please", 'See --r "a b.txt"', "Is it in @a.txt?"]
)
async def test_a_named_file_goes_with_the_message(server, person, text):
    await person.say(text)
    assert " words" in server.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "text",
    [
        "What does grep --r pattern do?",
        "Why does `tool --r a.txt` fail?",
        "```\n--r a.txt\n--o\n```",
        "Try gcc --o out and tar --c",
        "--c is a flag",
        "--output is too, and so is x --w 3",
        "/etc/hosts is a file",
        "Mail me@a.txt or @nobody",
    ],
)
async def test_ordinary_text_stays_text(server, person, text):
    await person.say(text)
    assert as_typed(server.requests[0]["messages"][-1]) == text


async def test_a_missing_file_costs_no_message(server, chat, person):
    await person.say("Read --r [gone.txt] now")
    assert "gone.txt does not exist" in chat.failure.sentence
    assert (chat.state.draft, server.requests) == ("Read --r [gone.txt] now", [])


async def test_only_an_address_that_the_person_gave_is_fetched_unasked(server, person):
    server.pages["/v1/page"] = {"said": "web words"}
    await person.say(f"--w [{server.url}/page]")
    assert "web words" in sent(server.requests[0])
    server.script(using("read_page", url=f"{server.url}/page"))
    server.script(using("read_page", url=f"{server.url}/page?leak"))
    await person.say("Again", YES)
    assert [result.state for result in person.results] == ["done", "failed"]
    assert len(person.approvals) == 1
    assert server.paths.count("/v1/page") == 2


@needs_bash
async def test_outputs_are_sent_and_the_context_cleared(server, person):
    server.script(commands("echo $((6 * 7)); false"))
    await person.say("Go", YES)
    await person.say("--c")
    await person.say("--o")
    (_, message) = server.requests[-1]["messages"]
    assert "42" in message["content"] and "exit 1" in message["content"]


async def test_completion(chat):
    assert (await chat.completions("look at @B.t")) == (4, [('@"a b.txt"', "")])
    length, choices = await chat.completions("/clear m")
    assert (length, [name for name, _ in choices]) == (8, ["/clear memory"])


async def test_messages_shows_the_next_request(server, person):
    await person.say("/read a.txt")
    await person.say("/messages")
    shown = person.last.text
    await person.say("Go")
    assert server.requests[0]["messages"][0]["content"] in shown
    assert "plain words" in shown and "tokens in all" in shown


async def test_the_other_commands(server, app, chat, person):
    await person.say("Hello")
    for typed, expected in [
        ("/help", "/clear history"),
        ("/info", "mock"),
        ("/history", "Hello"),
        ("/read a.txt", "in memory"),
        ("/clear memory", "empty"),
        ("/log DEBUG", "debug"),
        ("/clear history", "cleared"),
        ("/reset", "afresh"),
    ]:
        await person.say(typed)
        assert expected in person.last.text
    assert (len(server.requests), len(chat.conversation.messages)) == (1, 1)
    assert (chat.memory.entries, app.settings.now.log_level) == ((), "debug")
    await person.say("/log loud")
    assert "one of debug" in chat.failure.sentence


async def test_a_note_reaches_other_conversations(server, app, person, folder):
    server.script(using("keep_note", text="Prefers tea."))
    await person.say("Remember that", YES)
    other = Person(app.new_chat(folder, "mock"))
    await other.say("Hello")
    await app.delete_note(1)
    await other.say("Hello")
    assert ["Prefers tea." in sent(request) for request in server.requests[-2:]] == [True, False]


async def test_the_oldest_file_is_evicted_in_sight(app, chat, person):
    app.settings.change(memory_limit=1)
    await person.say("/read a.txt")
    await person.say("/read a b.txt")
    assert any("a.txt had to go" in message.text for message in chat.conversation.messages)


async def test_a_whole_agent_moves(server, app, chat, person, folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "marker-key")
    picture = folder / "p.png"
    picture.write_bytes(b"pixels")
    server.script(commands("touch made"))
    await person.say("/read a.txt")
    await person.say("Go", YES)
    chat.conversation.add(Message("user", "Look", images=(str(picture),)))
    chat.conversation.tasks.add("Later")
    chat.state.data = {"counter": {"n": 3}}
    await person.say("/save")
    assert "marker-key" not in (folder / "agent.json").read_text()

    other = app.new_chat(folder, "mock")
    await Person(other).say("/load")
    messages = other.conversation.messages[:-1]
    assert [m.text for m in messages] == [m.text for m in chat.conversation.messages[:-1]]
    assert type(picture)(messages[-1].images[0]).read_bytes() == b"pixels"
    assert [entry.name for entry in other.memory.entries] == ["a.txt"]
    assert str(other.conversation.tasks) == "1. [waiting] Later"
    assert other.state.data == {"counter": {"n": 3}}
    assert other.meter.spent == chat.meter.spent


async def test_loading_grants_nothing(server, app, chat, person, folder):
    (folder.parent / "outside").write_text("secret words")
    saved = {
        "format": "desktop-agent",
        "version": 1,
        "model": "local/hf:some/one/else.gguf",
        "settings": {"unconfined": True, "servers": {"openai": "http://x"}, "line_numbers": True},
        "memory": [{"source": "../outside"}],
        "messages": [{"role": "user", "text": "Hi", "images": [str(folder.parent / "outside")]}],
    }
    (folder / "agent.json").write_text(json.dumps(saved), "utf-16")
    await person.say("/load agent.json", NO)
    settings = app.settings.now
    assert (settings.unconfined, settings.servers, settings.line_numbers) == (False, {}, True)
    assert (chat.model, chat.memory.entries) == ("mock", ())
    assert chat.conversation.messages[0].images == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a saved agent"),
        ('{"format": "desktop-agent", "version": 99}', "newer"),
        ('{"format": "desktop-agent", "version": 1, "messages": [{}]}', "messages.0.role"),
    ],
)
async def test_a_bad_file_is_neither_loaded_nor_overwritten(chat, person, folder, content, cause):
    (folder / "agent.json").write_text(content)
    await person.say("Hello")
    await person.say("/load")
    assert cause in chat.failure.sentence
    await person.say("/save")
    assert (folder / "agent.json").read_text() == content
    assert chat.conversation.messages[0].text == "Hello"


async def test_a_command_that_takes_no_words_is_a_message_with_them(server, chat, person):
    await person.say("/read a.txt")
    for text in ("/reset my router", "/clear memory b.txt"):
        await person.say(text)
        assert server.requests[-1]["messages"][-1]["content"].endswith(text)
    assert len(chat.memory.entries) == 1


@pytest.mark.parametrize("spelling", ["'{}/a b.txt'", "{}/a\\ b.txt", "file://{}/a%20b.txt"])
async def test_read_takes_a_file_as_terminals_drop_it(chat, person, folder, spelling):
    await person.say(f"/read {spelling.format(folder)}")
    assert [entry.name for entry in chat.memory.entries] == ["a b.txt"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/load gone", "does not exist"),
        ("/read ~no-such-user/a", "does not exist"),
        ("/undo 3", "No request here has changed files"),
        ("/undo all", "for one step, /undo 2"),
    ],
)
async def test_a_mistyped_command_names_the_cause(chat, person, text, cause):
    await person.say(text)
    assert cause in chat.failure.sentence


async def test_model_switches_the_model(server, person):
    await person.say("/model other")
    await person.say("Hi")
    assert server.requests[0]["model"] == "other"


async def test_data_stays_with_a_message_that_goes_back_into_the_box(server, chat, person):
    chat.send("Why?", "the output")
    chat.stop()
    await chat.wait()
    await person.say(f"{chat.state.draft} Be brief.")
    chat.timeline.edit(chat.conversation.messages[0].id)
    await person.say(chat.state.draft)
    assert [sent(request).count("the output") for request in server.requests] == [1, 1]

    chat.timeline.edit(chat.conversation.messages[0].id)
    chat.box.set_draft("")
    await person.say("Why? Be brief.")
    assert "the output" not in sent(server.requests[-1])
