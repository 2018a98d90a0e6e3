import json

import pytest

from desktop_agent.core.errors import Fix
from desktop_agent.core.messages import Message, marked
from tests.models.talk import TOOLS, ask, failing, ignore, tool
from tests.support.server import Error
from tests.support.systems import needs_bash

CHAT = '{"chat": true}'
NOTES = marked("file", "The code is otter42.", name="notes.txt")


def choice(name, **arguments):
    return json.dumps({name: arguments if len(arguments) != 1 else next(iter(arguments.values()))})


@pytest.fixture
def small(server):
    server.pages["/v1/models"] = {"data": [{"id": "mock", "supported_parameters": ["seed"]}]}
    return "mine/mock"


@needs_bash
async def test_a_choice_becomes_a_call_and_its_result_is_worded(models, server, small):
    server.script(choice("run_command", command="df -h"), "9 GB is free.")

    heard = await ask(models, small, "Disk?", tools=TOOLS)
    answer = await ask(models, small, "Disk?", *heard.turn("9G"), tools=TOOLS)

    assert (heard.text, heard.calls) == ("", [("run_command", '{"command": "df -h"}')])
    assert answer.text == "9 GB is free."
    wording = server.requests[1]
    assert not {"tools", "response_format"}.intersection(wording)
    assert [m["role"] for m in wording["messages"]] == ["system", "user", "assistant", "user"]
    assert "9G" in wording["messages"][-1]["content"]


@pytest.mark.parametrize("chosen", [CHAT, choice("read_file", path="notes.txt")])
async def test_an_attached_file_is_read_for_the_answer_only(models, server, small, chosen):
    server.script(chosen, "It is otter42.")
    heard = await ask(models, small, f"{NOTES}\n\nHello.", tools=TOOLS)
    assert (heard.text, heard.calls) == ("It is otter42.", [])
    choosing, answering = (body["messages"][-1]["content"] for body in server.requests)
    assert choosing == "Hello.\nPaths: notes.txt (attached)"
    assert "otter42" in answering


async def test_both_prompts_only_grow_from_one_turn_to_the_next(models, server, small):
    server.script(CHAT, "a", CHAT, "b")
    first = f"{NOTES}\n\nHello."
    heard = await ask(models, small, first, tools=TOOLS)
    await ask(models, small, first, *heard.turn(), "Sure?", tools=TOOLS)
    prompts = [body["messages"] for body in server.requests]
    assert prompts[2][:-2] == prompts[0]
    assert prompts[3][:-2] == prompts[1]


async def test_undo_can_be_chosen_once_there_is_a_step(models, server, small):
    tools = (*TOOLS, tool("undo", "Take it back."), tool("redo", "Bring it back."))
    server.script(choice("run_command", command="rm a"), choice("undo"))
    turn = (await ask(models, small, "Remove a", tools=tools)).turn("")
    said = ("Remove a", *turn, Message("assistant", "Gone."), "Mach das rückgängig")
    assert (await ask(models, small, *said, tools=tools)).calls == [("undo", "{}")]
    first, second = server.requests
    assert ["undo" in str(body["response_format"]) for body in (first, second)] == [False, True]
    assert second["messages"][:-2] == first["messages"]


async def test_a_long_chat_keeps_the_choice_short(models, server, small):
    server.script(CHAT, "a")
    await ask(models, small, *["Old", Message("assistant", "Yes")] * 99, "New", tools=TOOLS)
    assert 1 <= str(server.requests[0]).count("'Old'") <= 5


async def test_any_tools_can_be_offered(models, server, small):
    server.script(choice("weather", city="Oslo"))
    heard = await ask(models, small, tools=(tool("weather", "Get the {forecast}.", "city"),))
    assert heard.calls == [("weather", '{"city": "Oslo"}')]
    assert "weather: Get the {forecast}." in server.requests[0]["messages"][0]["content"]
    assert "run_command" not in str(server.requests[0])


@pytest.mark.parametrize("state", ["rejected", "failed", "stopped"])
async def test_it_gets_no_chance_to_call_a_failure_a_success(models, server, small, state):
    server.script(choice("run_command", command="mkdir a"))
    turn = (await ask(models, small, tools=TOOLS)).turn("No", state)
    assert "not" in (await ask(models, small, "Hi", *turn, tools=TOOLS)).text
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("said", "corrected"),
    [
        ("I've created the folder.", True),
        ("The folder has been created.", True),
        ("Python was created in 1991.", False),
    ],
)
async def test_a_claim_of_work_that_was_not_done_is_corrected(
    models, server, small, said, corrected
):
    server.script(CHAT, said)
    heard = await ask(models, small, "Can you make a folder?", tools=TOOLS)
    assert ("Nothing was run" in heard.text) == corrected


@pytest.mark.parametrize("chosen", ['{"run_comm', "[]", choice("made_up"), '{"edit_file": 1}'])
async def test_a_choice_that_makes_no_sense_is_a_problem(models, server, small, chosen):
    server.script(*[chosen] * 3)
    assert (await failing(models, small, tools=TOOLS)).fix == Fix.MODEL


async def test_a_model_whose_server_refuses_tools_is_constrained_from_then_on(models, server):
    server.script(Error(400, "mock does not support tools"), choice("add_task", title="a"))
    assert (await ask(models, "mine/mock", tools=TOOLS)).calls == [("add_task", '{"title": "a"}')]
    assert (await models.open("mine/mock", ignore)).info.weak


@pytest.mark.parametrize(
    ("answer", "added"),
    [("The cat is Marmalade.", "\n\nSee [a.pdf p. 300](memory:a.pdf#page=300)."), ("No idea.", "")],
)
async def test_an_answer_from_a_passage_cites_it(models, server, small, answer, added):
    passages = marked(
        "passages",
        "[a.pdf p. 2](memory:a.pdf#page=2)\nThe cat sat.\n\n"
        "[a.pdf p. 300](memory:a.pdf#page=300)\nThe cat is called Marmalade.",
    )
    server.script(CHAT, answer)
    heard = await ask(models, small, f"{passages}\n\nWhat is the cat called?", tools=TOOLS)
    assert heard.text == answer + added


@pytest.mark.parametrize(
    "wish",
    ["Can you update the date in notes.txt?", "Write a Makefile", "Erstelle notes.txt", "写"],
)
async def test_no_wording_withholds_a_tool(models, server, small, wish):
    server.script(CHAT, "a")
    await ask(models, small, wish, tools=TOOLS)
    options = server.requests[0]["response_format"]["json_schema"]["schema"]["anyOf"]
    assert {option["required"][1] for option in options} == {"chat", *(t.name for t in TOOLS)}
