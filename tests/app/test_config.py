"""An `AgentConfig` as people write it."""

import logging
import re

import pytest

from desktop_agent import Agent, Problem, command, tool
from tests.support.chat import sent, using
from tests.support.server import Reply
from tests.support.systems import set_home


@pytest.fixture
def agent(server, folder):
    server.default = "Fine."
    return lambda **fields: Agent(model="mock", workspace=folder, **fields)


async def test_one_name_is_a_list_of_one_and_a_function_is_a_tool(server, agent, folder):
    def double(number: int) -> int:
        """Double it."""

    (folder / "a.txt").write_text("file words")
    async with agent(files=str(folder / "a.txt"), builtin_tools="read_file", tools=[double]) as one:
        await one.send_message("Hi")
    (request,) = server.requests
    assert "file words" in sent(request)
    assert [each["function"]["name"] for each in request["tools"]] == ["read_file", "double"]


async def test_a_mistake_in_the_tools_is_named(agent):
    def odd(agent: Agent): ...

    with pytest.raises(Problem, match="named raed_file"):
        await agent(builtin_tools=["raed_file"]).start()
    async with agent(tools=[odd]) as one:
        with pytest.raises(Problem, match="odd takes a type"):
            await one.send_message("Hi")


async def test_null_reaches_a_tool_unless_it_stands_for_a_default(server, agent):
    @tool(effect="read")
    def show(first: int | None, second: int = 2):
        return [first, second]

    server.script(using("show", first=None, second=None))
    async with agent(tools=[show], loop_back=False) as one:
        assert await one.send_message("Go") == "[null, 2]"


async def test_the_default_prompt_takes_a_name_and_a_description(server, agent):
    async with agent(name="Bard", description="You rhyme.") as one:
        await one.send_message("Hi")
    assert "Bard. You rhyme." in sent(server.requests[0])


async def test_files_may_be_empty_or_in_new_folders(agent, folder, monkeypatch):
    set_home(monkeypatch, folder)
    (folder / "empty").touch()
    files = {"transcript_file": "~/b/said", "log_file": "~/c/log", "log_level": "DEBUG"}
    for save_file in ("~/a/saved", "~/empty"):
        async with agent(save_file=save_file, **files) as one:
            await one.send_message("private words")
    for name in ("a/saved", "empty", "b/said"):
        assert "private words" in (folder / name).read_text()
    logged = (folder / "c/log").read_text()
    assert "Asking mock" in logged and "mock replied" in logged and "private" not in logged


async def test_a_command_gets_words_and_numbers_and_keeps_data(agent, folder):
    @command
    def add(context, name: str, step: int = 1):
        context.data[name] = context.data.get(name, 0) + step
        return context.data[name]

    async with agent(commands=[add], save_file=folder / "saved") as one:
        assert [await one.send_message(f"/add a {step}") for step in (0, 5, "")] == ["0", "5", "6"]
        with pytest.raises(Problem, match="STEP must be a number"):
            await one.send_message("/add a lot")
        await one.send_message("/agent coder")
    async with agent(commands=[add], save_file=folder / "saved") as again:
        assert await again.send_message("/add a") == "7"
        assert "coder" in await again.send_message("/info")


@pytest.mark.parametrize(
    "field",
    [
        *({"steps": -1}, {"steps": "3"}, {"history_length": -2}, {"approve": True}),
        *({"json": "yes"}, {"tools": ["read_file"]}, {"files": [1]}, {"model": 4}),
    ],
)
def test_a_wrong_value_is_named_at_once(field):
    with pytest.raises(Problem, match=f"^{next(iter(field))} cannot take"):
        Agent(**field)


@pytest.mark.parametrize("field", ["log_file", "transcript_file", "save_file"])
async def test_a_file_that_cannot_be_written_costs_no_turn(server, agent, folder, field):
    with pytest.raises(Problem, match=folder.name):
        await agent(**{field: folder}).send_message("Hi")
    assert not server.requests


async def test_empty_text_and_prose_in_place_of_json_are_failures(server, agent):
    server.script(using("ask_user", question="Which?"))
    async with agent(json=True, answer=lambda _: None, log_level=logging.INFO) as one:
        with pytest.raises(Problem, match="did not answer in JSON: Fine"):
            await one.send_message("Hi")
        with pytest.raises(Problem, match="empty"):
            await one.send_message(" ")
    assert "No answer came" in sent(server.requests[1])


async def test_the_transcript_closes_a_block_that_was_cut_off(server, agent, folder):
    server.script(Reply("```sh\nls \ud800", length=True))
    async with agent(transcript_file=folder / "said") as one:
        with pytest.raises(Problem, match="length limit"):
            await one.send_message("Hi")
    assert re.search(r"```sh\nls .\n```\n", (folder / "said").read_text())
