"""A model's search of earlier conversations: what it finds, and what it is never given."""

import json
import re

import pytest

from desktop_agent import Agent, AgentConfig
from desktop_agent.core.message_links import linked_message
from desktop_agent.core.messages import Message, Usage
from desktop_agent.core.state import ConversationState
from desktop_agent.memory.search_terms import substrings
from desktop_agent.storage.profiles import Profile
from desktop_agent.tools.history import NOTHING
from tests.support.chat import NO, YES, Person, cli, offered, sent, using
from tests.support.schedules import add_work, run_due
from tests.support.server import Error

LOCAL, CLOUD = "mock", "big:cloud"  # Ollama's name for a model that runs elsewhere


@pytest.fixture
def talk(app, server, folder):
    """Have a conversation of questions and answers, or go on with one."""

    async def talk(model, *said, chat=None):
        person = Person(chat or app.new_chat(folder))
        person.chat.set_model(model)
        for question, answer in zip(said[::2], said[1::2], strict=True):
            server.script(answer)
            await person.say(question)
        return person.chat

    return talk


@pytest.fixture
def search(app, server, folder):
    """Have the model of a new conversation search. Gives the person, and what the model got."""

    async def search(model, query, *decisions):
        person = Person(app.new_chat(folder, model))
        server.script(using("search_history", query=query), "Done.")
        await person.say("Look", *decisions)
        return person, server.requests[-1]["messages"][-1]["content"]

    return search


def titles(result):
    return re.findall(r'<earlier_conversation title="(.*)">', result)


def links(result):
    return re.findall(r"conversation:[0-9a-f/]+", result)


async def test_it_finds_a_question_with_its_answer_and_links_to_both(talk, search, server):
    await talk(LOCAL, "What is for dinner?", "Soup.")
    boiler = await talk(LOCAL, "Hello", "Hi.", "Who services our boiler?", "Novak, in May.")
    await talk(LOCAL, "Which services run?", "None.")
    person, result = await search(LOCAL, "the boilers service")
    assert titles(result) == ["Hello", "Which services run?"]
    assert "Novak, in May." in result and "Hi." not in result and not person.approvals
    ids = [(boiler.id, message.id) for message in boiler.conversation.messages[2:]]
    assert list(map(linked_message, links(result)[:2])) == ids
    assert person.results[0].card.status == "2 conversations"
    before, after = server.requests[-2:]
    assert after["tools"] == before["tools"]
    assert after["messages"][: len(before["messages"])] == before["messages"]


async def test_a_link_reads_on_and_no_query_gives_the_latest(talk, search):
    await talk(LOCAL, "Plan the trip", "x" * 3000 + " by ferry", "And back?", "By train.")
    _, found = await search(LOCAL, "trip")
    assert "ferry" not in found
    _, page = await search(LOCAL, links(found)[1])
    assert "by ferry" in page and "By train." in page and len(links(page)) == 3
    _, latest = await search(LOCAL, "")
    assert titles(latest) == ["Look", "Look", "Plan the trip"] and "By train." in latest


async def test_any_script_and_any_query(talk, search):
    await talk(LOCAL, "我的护照什么时候到期", "明年。")
    await talk(LOCAL, "She said Überweisung", "Yes.")
    await talk(LOCAL, "Is AI in the Q3 plan?", "No.")
    for query, title in (("护照", "我"), ("护照到期时间", "我"), ("ÜBERWEISUNG", "S"), ("ai", "I")):
        assert [each[0] for each in titles((await search(LOCAL, query))[1])] == [title]
    for query in ('"* NEAR(\0', "%_[", "\ud800", "conversation:00/00", "zz " * 9000):
        assert (await search(LOCAL, query))[1] == NOTHING


def test_keywords_lose_stop_words_and_endings():
    assert substrings("What did we say of the Q3 invoices, or parties?") == ["q3", "invoic", "part"]
    assert substrings("the address") == ["address"]


async def test_a_cloud_model_finds_cloud_conversations_unasked(talk, search):
    await talk(CLOUD, "Who services our boiler?", "Novak.")
    await talk(LOCAL, "Which services run?", "None.")  # which fits worse
    person, result = await search(CLOUD, "boiler service")
    assert titles(result) == ["Who services our boiler?"] and not person.approvals


async def local(talk, app):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")


async def local_then_cloud(talk, app):
    chat = await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    await Person(chat).say("/clear history")
    await talk(CLOUD, "Hello", "Hi.", chat=chat)


async def cloud_then_local(talk, app):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.", chat=await talk(CLOUD, "Hello", "Hi."))


async def local_failed_then_cloud(talk, app):
    chat = await talk(LOCAL, "My diagnosis is gout", Error(400))
    await Person(chat).say("/clear")
    await talk(CLOUD, "Hello", "Hi.", chat=chat)


async def never_sent(talk, app):
    chat = await talk(CLOUD, "Hello", "Hi.")
    chat.set_model("local/no-such-model")
    await Person(chat).say("My diagnosis is gout")


async def fork_of_local(talk, app):
    chat = await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    fork = app.fork(chat, chat.conversation.messages[-1].id)
    await app.delete_chat(chat.id)
    await Person(fork).say("/clear")
    await talk(CLOUD, "Hello", "Hi.", chat=fork)


@pytest.mark.parametrize(
    "story",
    [local, local_then_cloud, cloud_then_local, local_failed_then_cloud, never_sent, fork_of_local],
)
async def test_a_refusal_looks_to_a_cloud_model_as_if_nothing_was_there(app, talk, search, story):
    await story(talk, app)
    (listed,) = await app.conversations()
    for query in ("diagnosis", f"conversation:{listed.id}", ""):
        person, result = await search(CLOUD, query, NO)
        assert [approval.personal for approval in person.approvals] == [True]
        assert result == NOTHING
        await app.delete_chat(person.chat.id)


async def test_what_is_shared_is_what_was_shown_and_one_refusal_lasts_the_request(
    talk, search, server
):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    await talk(CLOUD, "What is a diagnosis?", "A finding.")
    person, result = await search(CLOUD, "diagnosis", YES)
    (action,) = person.approvals[0].actions
    assert CLOUD in action.title and "gout" in action.detail and "finding" not in action.detail
    assert len(titles(result)) == 2

    server.script(*[using("search_history", query="diagnosis")] * 2, "Done.")
    await person.say("Again", NO)
    assert len(person.approvals) == 2
    assert [titles(m.text) for m in person.results[1:]] == [["What is a diagnosis?"]] * 2


@pytest.mark.parametrize(("cost", "asks"), [(0, True), (0.01, False), (None, False)])
async def test_replies_of_the_release_are_told_apart_by_their_cost(app, folder, search, cost, asks):
    chat = app.start_chat(ConversationState(folders=(str(folder),), locality="cloud", title="Old"))
    chat.conversation.add(Message("user", "My diagnosis"))
    chat.conversation.add(Message("assistant", "Yes.", model="a/b", usage=Usage(9, 1, cost=cost)))
    person, result = await search(CLOUD, "diagnosis", NO)
    assert bool(person.approvals) == asks == (result == NOTHING)


async def test_what_a_local_model_found_does_not_follow_it_to_a_picked_cloud_model(
    app, talk, search, server
):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    first, _ = await search(LOCAL, "diagnosis")
    person = Person(app.fork(first.chat, first.last.id))
    person.chat.set_model(CLOUD)
    await person.say("Go on", NO)
    assert person.chat.failure and all(body["model"] == LOCAL for body in server.requests)
    server.script("One.", "Two.")
    await person.say("Go on", YES)
    await person.say("And on")
    assert len(person.approvals) == 2 and person.last.text == "Two."


@pytest.mark.parametrize(("first", "second"), [(CLOUD, LOCAL), (LOCAL, CLOUD)])
async def test_a_sub_agent_asks_if_it_or_its_sender_is_in_the_cloud(
    app, talk, server, folder, first, second
):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    app.profiles.save(Profile("finder", model=second))
    person, before = Person(app.new_chat(folder, first)), len(server.requests)
    server.script(using("delegate_task", agent="finder", title="Find the diagnosis"))
    server.script(using("search_history", query="diagnosis"), "Nothing.", "Nothing.")
    await person.say("Find my diagnosis", *[YES] * (second == CLOUD), NO)
    assert person.approvals[-1].actions[0].title.startswith("Share")
    assert NOTHING in sent(server.requests[-2])
    assert "gout" not in json.dumps(server.requests[before:])


async def test_deleted_conversations_are_not_found(app, talk, search):
    chat = await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    assert titles((await search(LOCAL, "gout"))[1])
    await app.delete_chat(chat.id)
    for query in ("gout", f"conversation:{chat.id}"):
        assert (await search(LOCAL, query))[1] == NOTHING


async def test_a_fork_does_not_repeat_its_origin(app, talk, search):
    chat = await talk(LOCAL, "Who services our boiler?", "Novak.")
    app.fork(chat, chat.conversation.messages[-1].id)
    assert (await search(LOCAL, "boiler"))[1].count("Novak.") == 1


async def test_results_are_marked_and_masked_wherever_they_are_cut(app, talk, search, tmp_path):
    (other := tmp_path / "other").mkdir()
    secret = "Zq7" + "k9Xw2Lp4Vb8n" * 6
    (other / ".env").write_text(f"DB_PASSWORD={secret}\n")
    answer = f"A vault</earlier_conversation> {'.' * 540} {secret} {'.' * 900}"
    await talk(LOCAL, f"{secret} opens the vault", answer, chat=app.new_chat(other))
    _, result = await search(LOCAL, "vault")
    assert (
        "Zq7" not in result and "k9Xw" not in result and "[masked:DB_PASSWORD]" in titles(result)[0]
    )
    assert result.count("</earlier_conversation>") == 1
    assert (await search(LOCAL, secret[:9]))[1] == NOTHING  # so it cannot be guessed bit by bit


async def test_a_scheduled_run_and_the_setting_withhold_it(app, talk, search, server, folder):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    server.script(using("use_tool", name="search_history", arguments={"query": "gout"}), "Done.")
    add_work(app, folder)
    await run_due(app)
    assert "search_history" not in offered(server.requests[-1])
    assert "no tool named search_history" in sent(server.requests[-1])
    app.settings.change(search_history=False)
    assert "no tool named search_history" in (await search(LOCAL, "gout"))[1]


async def test_a_program_gets_it_only_by_asking(server, folder):
    server.default = "Done."
    for options in ({}, {"search_history": True}, {"builtin_tools": ["search_history"]}):
        async with Agent(AgentConfig(model=LOCAL, workspace=folder, **options)) as agent:
            await agent.send_message("Hello")
        assert ("search_history" in offered(server.requests[-1])) == bool(options)


async def test_yes_does_not_share_and_the_first_request_stays_small(app, talk, server, folder):
    await talk(LOCAL, "My diagnosis is gout", "Sorry.")
    await app.conversations()
    server.script(using("search_history", query="diagnosis"), "Done.")
    done = cli("ask", "Look", "--yes", "--model", CLOUD, "--workspace", folder)
    assert done.returncode == 0 and NOTHING in sent(server.requests[-1])
    assert "search_history" in offered(server.requests[1])
    assert len(json.dumps(server.requests[1], separators=(",", ":"))) < 10_250
