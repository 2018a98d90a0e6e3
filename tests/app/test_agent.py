import asyncio
import json
import re
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from desktop_agent import Agent, AgentConfig, Problem, Result, command, tool
from desktop_agent.core.events import TextDelta
from tests.support.chat import commands, sent, until, using
from tests.support.server import Reply

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text(), re.S
)


@pytest.mark.parametrize(
    ("example", "replies", "printed"),
    [
        (0, ["Hello."], "Hello.\n"),
        (1, [using("count", step=2)] * 2 + [lambda body: body["messages"][-1]["content"]], "4\n"),
        (2, [], "HI 5\n"),
        (3, [commands("echo there"), "Here."], "there\nHere."),
        (
            4,
            [using("ask_poet", text="Rain"), lambda body: sent(body)[:13], sent],
            "You are poet.\n",
        ),
    ],
)
def test_the_documented_examples_run(server, folder, example, replies, printed):
    server.script(*replies)
    code = EXAMPLES[example].replace("local/small", "mock")
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert (done.stdout[-len(printed) :], done.stderr, len(EXAMPLES)) == (printed, "", 5)


@pytest.fixture
def config(server, folder):
    server.default = "Fine."
    return AgentConfig(model="mock", workspace=folder)


async def test_ask_approve_undo(server, config, folder):
    server.script(commands("touch a"))
    async with Agent(config, approve=lambda _: asyncio.sleep(0, True)) as agent:
        assert await agent.send_message("Go") == "Fine."
        assert (folder / "a").exists()
        assert [change.path for change in (await agent.undo()).changes] == ["a"]
    assert not (folder / "a").exists()


async def test_undo_and_redo_walk_by_change_or_by_request(server, config, folder):
    server.script(commands("touch a"), "One.", commands("touch b", "touch c"))
    async with Agent(config, approve=lambda _: True) as agent:
        await agent.send_message("First")
        await agent.send_message("Second")
        undo, redo, whole = agent.undo, agent.redo, lambda: agent.undo(request=True)
        walk = [(undo, "ab"), (redo, "abc"), (whole, "a"), (whole, ""), (redo, "a"), (redo, "abc")]
        for act, left in walk:
            await act()
            assert "".join(sorted(path.name for path in folder.iterdir())) == left


@pytest.mark.parametrize("approve", [None, lambda _: 1 / 0, lambda _: "no"])
async def test_without_a_clear_yes_nothing_runs(server, config, folder, approve):
    server.script(commands("touch M"))
    async with Agent(config, approve=approve) as agent:
        await agent.send_message("Go")
    assert "rejected" in sent(server.requests[1]) and not (folder / "M").exists()


async def test_a_failure_raises_and_cancelling_stops(server, config):
    async with Agent(config) as agent:
        server.script(Reply("Half", hold=threading.Event()))
        sending = asyncio.create_task(agent.send_message("Go"))
        await until(lambda: agent.messages and agent.messages[-1].text == "Half")
        sending.cancel()
        await asyncio.wait([sending])
        assert agent.messages[-1].state == "stopped"
        server.key = "right"
        with pytest.raises(Problem, match="key"):
            await agent.send_message("Go")
    with pytest.raises(Problem, match="does not exist"):
        await Agent(config, files=["gone.txt"]).send_message("Go")


def test_an_agent_outlives_its_event_loop(server, config):
    agent = Agent(config)
    for text in ("First", "Second"):
        asyncio.run(agent.send_message(text))
    assert "First" in sent(server.requests[1])


async def test_the_config_shapes_the_request(server, config, folder, home):
    (folder / "a.txt").write_text("one\ntwo\n")
    prompts = (f"Prompt {n} of {{name}}" for n in range(99))
    server.default = "{}"
    shouting = command(name="shout")(lambda: "AH")
    async with Agent(
        config,
        name="Bo",
        system_prompt=lambda: next(prompts),
        history_length=3,
        json=True,
        builtin_tools=["read_file"],
        commands=[shouting],
        check_commands=False,
        pinned=[folder / "a.txt"],
        line_numbers=True,
    ) as agent:
        for text in ("First", "Second", "/shout"):
            await agent.send_message(text)
    request = server.requests[-1]
    assert re.fullmatch(r"Prompt [1-9]\d* of Bo", request["messages"][0]["content"])
    assert len(request["messages"]) == 4 and "First" not in sent(request)
    assert re.search(r"2\W+two", sent(request)) and "response_format" in request
    assert [tool["function"]["name"] for tool in request["tools"]] == ["read_file"]
    assert not (home / "settings.json").exists()


async def test_results_need_not_loop_back(server, config):
    @tool(effect="read")
    def look() -> Result:
        """Look."""
        return Result("x" * 999, data={"n": 1}, tasks=("Look again",))

    server.script(using("look"))
    async with Agent(config, tools=[look], loop_back=False, tool_output_limit=200) as agent:
        result = await agent.send_message("Go")
        assert str((await agent.start()).conversation.tasks) == "1. [waiting] Look again"
    assert len(server.requests) == 1 and len(result) < 300 and result.endswith('{"n": 1}')


async def test_files_are_kept_up_to_date(server, config, tmp_path):
    files = {name: tmp_path / name for name in ("save_file", "transcript_file", "log_file")}
    for text in ("First", "Second"):
        async with Agent(config, **files) as agent:
            await agent.send_message(text)
            with pytest.raises(Problem):
                await agent.send_message("/read gone.txt")
    assert "First" in sent(server.requests[1])
    assert len(json.loads(files["save_file"].read_text())["messages"]) == 4
    assert re.findall("## You\n\n(.*)", files["transcript_file"].read_text()) == ["First", "Second"]
    assert "gone.txt" in files["log_file"].read_text()


async def test_a_save_file_goes_on_with_its_conversation_unless_it_was_edited(
    server, config, app, folder
):
    config = replace(config, save_file=folder / "saved", approve=lambda _: True)
    server.script(commands("touch a"))
    async with Agent(config) as agent:
        await agent.send_message("First")
    async with Agent(config) as agent:
        await agent.undo()
    assert len(await app.services.history.conversations()) == 1 and not (folder / "a").exists()
    config.save_file.write_text(config.save_file.read_text().replace("First", "Other"))
    async with Agent(config) as agent:
        assert agent.messages[0].text == "Other"
    assert len(await app.services.history.conversations()) == 2


async def test_streams_side_by_side_each_get_their_own_turn(server, config):
    async def text_of(events):
        return "".join([event.text async for event in events if isinstance(event, TextDelta)])

    server.script("One.", "Two.")
    async with Agent(config) as agent:
        assert await asyncio.gather(*map(text_of, map(agent.stream, "ab"))) == ["One.", "Two."]


async def test_a_listener_that_raises_does_not_silence_the_others(server, folder):
    server.script("Hello.")
    async with Agent(AgentConfig(model="mock", workspace=folder)) as agent:
        agent.subscribe(lambda event: 1 / 0)
        heard = [event async for event in agent.stream("Hi.")]
    assert "".join(event.text for event in heard if isinstance(event, TextDelta)) == "Hello."
