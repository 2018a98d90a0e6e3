"""A goal's plan is informed and agreed, and its ticks tell the truth."""

import os

import pytest

from desktop_agent import Agent
from desktop_agent.app.agents.goals import EDIT, RUN
from tests.app.test_goals import plan, playing, states
from tests.core.test_growing_prompt import assert_growing
from tests.support.chat import NO, YES, commands, sent, until, using
from tests.support.server import Reply, call
from tests.support.systems import needs_confinement


def write(name):
    return using("write_file", path=name, content=name)


def titles(chat):
    return [task.title for task in chat.conversation.tasks]


@needs_confinement
async def test_the_planner_looks_and_can_change_nothing(server, chat, person, folder):
    (folder / "todo.txt").write_text("Water the ferns")
    looking = [call("read_file", path="todo.txt"), call("run_command", command="ls")]
    server.script(Reply("Let me look.", calls=looking), write("a"), commands("rm todo.txt"))
    server.script(
        using("add_task", title="Early"), using("delegate_task", agent="coder", title="A")
    )
    server.default = playing(plan({"title": "water"}))
    chat.budget.run_continuous()
    await person.say("/goal Do my list")
    assert "Water the ferns" in sent(server.requests[1])
    assert [result.state for result in person.results] == ["done"] * 2 + ["failed"] * 4 + ["done"]
    assert (os.listdir(folder), titles(chat), states(chat)) == (["todo.txt"], ["water"], ["done"])
    said = [message.text for message in chat.conversation.messages if message.role == "assistant"]
    assert list(filter(None, said)) == ["Let me look.", "All is reported."]
    assert_growing([request for request in server.requests if "follow: water" not in sent(request)])


@pytest.mark.parametrize("in_the_box", [False, True])
async def test_a_plan_is_shown_and_changed_in_words(server, chat, person, in_the_box):
    person.runs_plans = False
    server.script(plan({"title": "sort", "detail": "By size"}, {"title": "drop", "after": [1]}))
    server.default = playing(plan({"title": "keep"}))
    chat.send("/goal Tidy")
    first = await until(lambda: chat.question)
    assert first.text == "The plan:\n1. sort\n    By size\n2. drop (after 1)"
    assert states(chat) == ["waiting"] * 2
    chat.send("Drop nothing") if in_the_box else chat.answer(first.id, "Drop nothing")
    await until(lambda: chat.question not in (None, first))
    assert sent(server.requests[1]).endswith("Drop nothing") and "By size" in sent(
        server.requests[1]
    )
    chat.answer(chat.question.id, RUN)
    await chat.wait()
    assert (titles(chat), states(chat)) == (["keep"], ["done"])


async def test_a_plan_is_kept_edited_and_then_run(server, chat, person, folder):
    person.runs_plans = False
    server.default = playing(plan({"title": "one"}, {"title": "two"}), other=[write("a")])
    chat.send("/goal Go")
    chat.answer((await until(lambda: chat.question)).id, EDIT)
    await chat.wait()
    assert len(server.requests) == 1
    await person.say("/task 1 other")
    await person.say("/task 2 delete")
    await person.say("/run", YES)
    assert (titles(chat), os.listdir(folder), chat.requests[0].title) == (["other"], ["a"], "Go")


async def test_a_program_runs_a_plan_unless_it_reviews_it(server, folder):
    server.default = playing(plan({"title": "one"}))
    async with Agent(model="mock", workspace=folder, answer=lambda _: "Blue") as agent:
        assert await agent.send_message("/goal Go") == "All is reported."
    async with Agent(model="mock", workspace=folder, review_plan=lambda _: "no") as agent:
        assert "The plan waits" in await agent.send_message("/goal Go")


BAD_EDIT = using("edit_file", path="missing", old="a", new="b")
LOOK = using("list_tasks")


@needs_confinement
@pytest.mark.parametrize(
    ("steps", "state"),
    [
        ([using("read_file", path="missing")], "failed"),
        ([using("read_file", path="missing"), LOOK], "done"),
        ([commands("false", "touch a"), LOOK], "failed"),
        ([commands("false"), commands("true")], "done"),
        ([commands("false"), using("confirm_task", reason="It was to fail.")], "done"),
        ([BAD_EDIT, commands("ls")], "failed"),
        ([BAD_EDIT, write("a")], "done"),
    ],
)
async def test_a_task_is_ticked_only_if_its_steps_bear_that_out(server, chat, person, steps, state):
    server.default = playing(plan({"title": "one"}), one=steps)
    chat.budget.run_continuous()
    await person.say("/goal Go")
    assert states(chat) == [state]


async def test_a_task_whose_edit_was_rejected_is_not_ticked(server, chat, person):
    server.default = playing(plan({"title": "one"}), one=[write("a"), LOOK])
    await person.say("/goal Go", NO)
    assert states(chat) == ["failed"]


@needs_confinement
async def test_tasks_that_write_and_then_run_tests_take_turns(server, chat, person, folder):
    (folder / "check").write_text("mkdir lock && sleep 0.05 && rmdir lock && echo ran >> log")
    steps = {name: [write(name), commands("sh check")] for name in "abcd"}
    server.default = playing(plan(*({"title": name, "files": [name]} for name in steps)), **steps)
    chat.budget.run_continuous()
    await person.say("/goal Go")
    assert (states(chat), (folder / "log").read_text()) == (["done"] * 4, "ran\n" * 4)


async def test_undo_unticks_and_redo_ticks_again(server, app, chat, person, folder):
    planned = plan({"title": "one"}, {"title": "check", "after": [1]}, {"title": "two"})
    server.default = playing(planned, one=[write("a")], two=[write("b")])
    chat.budget.run_continuous()
    await person.say("/goal Go")
    await chat.undo.revert(chat.conversation.tasks[1].steps)
    assert states(chat) == ["waiting", "waiting", "done"]
    await person.say("/undo")
    assert states(chat) == ["waiting"] * 3
    chat.stop()
    await app.release(chat)
    await app.undo.revert_request(chat.requests[0].id, redo=True)
    assert states(await app.open_chat(chat.id)) == ["done"] * 3


async def test_undo_unticks_what_the_model_ticked_itself(server, chat, person):
    chat.conversation.tasks.add("Write a")
    chat.conversation.tasks.add("Mine", state="done")
    server.script(write("a"), using("complete_task", number=1), "Done.")
    await person.say("Go", YES)
    await person.say("/undo")
    assert states(chat) == ["waiting", "done"]
