"""A message that is sent during a run reaches the model before its next action."""

import asyncio
import os
import threading

from desktop_agent import Agent
from desktop_agent.core.events import Done
from tests.app.test_goals import plan, playing, states
from tests.support.chat import YES, as_typed, commands, sent, until, using
from tests.support.server import Reply, call
from tests.support.systems import needs_bash, needs_confinement

WAITING = "touch begun; until [ -e go ]; do sleep 0.02; done"


async def while_waiting(folder, act):
    """Do something while the `WAITING` command runs."""
    await until((folder / "begun").exists)
    act()
    (folder / "go").touch()


@needs_bash
async def test_the_rest_of_an_approved_plan_is_dropped(server, chat, person, folder):
    server.script(commands(WAITING, "touch committed"), commands("touch other"), "Not committed.")
    person.decisions = [YES, YES]
    chat.send("Fix it and commit")
    await while_waiting(folder, lambda: chat.send("Do NOT commit"))
    await chat.wait()
    *_, dropped, said = server.requests[1]["messages"]
    assert "sent a message" in dropped["content"] and as_typed(said) == "Do NOT commit"
    assert [result.state for result in person.results] == ["done", "stopped", "done"]
    assert not (folder / "committed").exists() and len(person.saw(Done)) == 1
    await person.say("/undo")  # it is all one request
    assert os.listdir(folder) == ["go"]


async def test_calls_that_were_still_being_written_are_dropped(server, chat, person, folder):
    hold = threading.Event()
    calls = [call("write_file", path="a", content="A"), call("read_file", path="b")]
    server.script(Reply("Writing", calls=calls, hold=hold), "Fine.")
    chat.budget.grant(5)
    chat.send("Go")
    await until(lambda: server.requests)
    chat.send("Wait")
    chat.send("I mean it")
    hold.set()
    await chat.wait()
    assert [result.card.status for result in person.results] == ["not run"] * 2
    assert sent(server.requests[1]).endswith("I mean it") and "Wait" in sent(server.requests[1])
    assert (os.listdir(folder), chat.budget.left) == ([], 5)


async def test_an_open_approval_is_dropped_also_once_edited(server, chat, person, folder):
    server.script(commands("touch a"), commands("touch b"), "Made b.")
    chat.send("Go")
    dropped = await until(lambda: chat.approval)
    chat.edit_command(dropped.id, 0, text="touch c")
    await person.say("Call it b", YES)
    chat.decide(dropped.id, YES)
    assert os.listdir(folder) == ["b"]


async def test_an_open_question_is_dropped(server, chat, person):
    server.script(using("ask_user", question="Which?"), "Blue it is.")
    chat.send("Go")
    await until(lambda: chat.question)
    await person.say("Take blue")
    assert sent(server.requests[1]).endswith("Take blue") and not chat.question


@needs_bash
async def test_a_message_for_later_and_a_chat_command_wait(server, chat, person, folder):
    server.script(commands(WAITING, "touch committed"), "Committed.", "Pushed.", "Tagged.")

    def send():
        chat.send("Push", later=True)
        chat.send("/later Tag")
        chat.send("/history")

    person.decisions = [YES]
    chat.send("Commit")
    await while_waiting(folder, send)
    await chat.wait()
    assert (folder / "committed").exists() and "Push" not in sent(server.requests[1])
    assert [as_typed(request["messages"][-1]) for request in server.requests[2:]] == ["Push", "Tag"]


@needs_confinement
async def test_steps_apply_at_once(server, chat, person, folder):
    server.script(commands("touch a"), commands(WAITING), commands("touch b"))
    chat.send("Go")
    await until(lambda: chat.approval)
    chat.send("/steps many")
    chat.send("/steps 9")
    await while_waiting(folder, lambda: chat.send("/steps 0"))
    await until(lambda: len(person.approvals) == 2)
    assert sorted(os.listdir(folder)) == ["a", "begun", "go"]
    assert any("Give a number" in message.text for message in chat.conversation.messages)


async def test_a_message_that_cannot_be_sent_ends_the_run(server, chat, person, folder):
    server.script(commands("touch a"))
    chat.send("Go")
    await until(lambda: chat.approval)
    await person.say("Not so: --r [missing.txt]")
    assert chat.failure and chat.state.draft.startswith("Not so") and not os.listdir(folder)


@needs_confinement
async def test_tasks_wait_and_then_get_the_message(server, chat, person, folder):
    planned = plan({"title": "work"}, {"title": "commit", "after": [1]})
    server.default = playing(planned, work=[commands(WAITING, "touch committed")])
    chat.budget.run_continuous()
    chat.send("/goal Fix it")

    def steer():
        server.script(using("run_tasks", first=1))
        chat.send("Do NOT commit")

    await while_waiting(folder, steer)
    await chat.wait()
    _, _, heard, resumed, second, _ = map(sent, server.requests)
    assert heard.endswith("Do NOT commit") and "run_tasks(first=1)" in heard
    assert "1. [interrupted]" in heard and "2. [waiting]" in heard
    assert "Do NOT commit" in resumed and "Do NOT commit" in second
    assert not (folder / "committed").exists() and states(chat) == ["done"] * 2


async def test_another_agent_waits_too(server, chat, person, folder):
    server.script(using("message_agent", agent="coder", text="Commit."), commands("touch a"))
    server.script(using("delegate_task", agent="coder", title="Commit"), commands("touch b"), "No.")
    chat.send("Go")
    for count in (1, 2):
        await until(lambda count=count: len(person.approvals) == count)
        chat.send("Do NOT commit")
    await chat.wait()
    assert ["paused" in result.text for result in person.results] == [True, True]
    assert (os.listdir(folder), states(chat)) == ([], ["interrupted"])


@needs_confinement
async def test_a_program_steers_while_its_messages_take_turns(server, folder):
    server.script(commands(WAITING, "touch committed"), "Not committed.", "Next.")
    async with Agent(model="mock", workspace=folder, steps=5) as agent:
        assert not agent.steer("Nothing runs")
        replies = asyncio.gather(agent.send_message("Commit"), agent.send_message("Then this"))
        await while_waiting(folder, lambda: agent.steer("Do NOT commit"))
        assert await replies == ["Not committed.", "Next."]
    assert not (folder / "committed").exists()
