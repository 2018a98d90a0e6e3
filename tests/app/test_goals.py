import json
import os
import re
import subprocess
import threading

import pytest

from desktop_agent.core.errors import Fix
from desktop_agent.core.messages import Usage
from desktop_agent.storage.profiles import Profile
from tests.support.chat import CLI, YES, cli, commands, is_planning, sent, until, using
from tests.support.server import Reply
from tests.support.systems import needs_confinement


def plan(*tasks):
    return json.dumps({"tasks": [{"id": n, **task} for n, task in enumerate(tasks, 1)]})


def playing(planned, **steps):
    """A model that plans so, and then takes each task's steps in turn, by its title."""

    def reply(body):
        if is_planning(body):
            return planned
        found = re.search(r"tasks that follow: (\w+)", sent(body))
        if not found:
            return "All is reported."
        taken = sum(message["role"] == "tool" for message in body["messages"])
        left = steps.get(found[1], [])[taken:]
        return (
            (left[0](body) if callable(left[0]) else left[0]) if left else f"Result of {found[1]}."
        )

    return reply


def states(chat):
    return [task.state for task in chat.conversation.tasks]


@needs_confinement
async def test_a_goal_runs_side_by_side_and_is_undone_at_once(server, chat, person, folder):
    met = threading.Barrier(2, timeout=20)

    def meeting(reply):
        return lambda _: (met.wait(), reply)[1]

    server.default = playing(
        plan({"title": "one"}, {"title": "two"}, {"title": "join", "after": [1, 2]}),
        one=[meeting(using("write_file", path="a", content="A"))],
        two=[meeting(commands("printf B > b"))],
        join=[commands("cat a b > c; rm a")],
    )
    chat.budget.grant(10)
    await person.say("/goal Make c")
    assert (states(chat), (folder / "c").read_text()) == (["done"] * 3, "AB")
    assert any("Result of one." in sent(r) and "follow: join" in sent(r) for r in server.requests)
    assert (chat.budget.left, person.last.text) == (7, "All is reported.")
    assert [c.id for c in await chat.services.history.conversations()] == [chat.id]
    (month,) = await chat.services.spending.months()
    assert (
        month.usage.input
        == chat.meter.spent.input
        == sum(len(json.dumps(r)) // 4 for r in server.requests)
    )

    (whole,) = person.results
    await chat.timeline.undo_card(whole.id)
    assert os.listdir(folder) == []
    await chat.timeline.undo_card(whole.id, redo=True)
    assert sorted(os.listdir(folder)) == ["b", "c"]


async def test_a_failure_blocks_only_what_depends_on_it_and_is_replanned(server, chat, person):
    first = plan({"title": "bad"}, {"title": "later", "after": [1]}, {"title": "apart"})
    server.default = playing(first, bad=[using("fail_task", reason="No ladder.")])
    await person.say("/goal Go")
    assert states(chat) == ["failed", "waiting", "done"]
    assert re.findall(r'state="(\w+)"', person.results[0].text) == ["failed", "blocked", "done"]
    assert "2. [blocked] later" in str(chat.conversation.tasks)
    server.default = playing(plan({"title": "climb"}))
    await person.say("/replan 1")
    assert states(chat) == ["skipped", "done", "done", "done"]
    assert any(
        "Result of climb." in sent(r) and "follow: later" in sent(r) for r in server.requests
    )


async def test_a_goal_that_took_two_runs_is_undone_at_once(server, chat, person, folder):
    def write(name):
        return using("write_file", path=name, content=name)

    chat.budget.run_continuous()
    for name in ("other", "early"):
        steps = [write(name), using("fail_task", reason="No ladder.")]
        server.default = playing(plan({"title": "bad"}), bad=steps)
        await person.say(f"/goal Make {name}")
    chat.conversation.tasks.delete(1)
    server.default = playing("", bad=[write("late")])
    await person.say("/run")  # with nothing else left, it retries what failed
    assert states(chat) == ["done"]
    assert [(card.changed, card.after) for card in chat.requests][1:] == [(2, person.last.id)]
    undo, redo = chat.undo.undo_last, chat.undo.redo_last
    for act, left in ((undo, ["other"]), (redo, ["early", "late", "other"]), (undo, ["other"])):
        await act(folder)
        assert sorted(os.listdir(folder)) == left


async def test_a_task_that_is_tried_again_keeps_what_it_has_cost(server, chat, person):
    server.default = playing("")
    chat.conversation.tasks.add("again", cost=0.25)
    await person.say("/run")
    assert [(task.state, task.cost) for task in chat.conversation.tasks] == [("done", 0.25)]


async def test_a_new_goal_leaves_the_tasks_of_an_earlier_one_alone(server, chat, person):
    server.default = playing(plan({"title": "wash"}))
    await person.say("/goal Laundry")
    chat.conversation.tasks.mark(1, "waiting")
    server.default = playing(plan({"title": "cook"}))
    await person.say("/goal Dinner")
    assert states(chat) == ["waiting", "done"]
    await person.say("/run")
    assert "Laundry" in sent(server.requests[-2]) and "Dinner" not in sent(server.requests[-2])


@pytest.mark.parametrize(
    "sloppy",
    [
        '[{"id": 1, "title": "a", "after": null, "agent": null}]',
        'Mind {this}:\n```json\n{"tasks": [{"id": "1", "title": "a", "detail": "b\nc"}]}\n```',
        plan({"title": "a", "difficulty": "Easy", "model": "auto", "depends_on": []}),
        plan({"title": "a", "tools": ["functions.read_file"]}),
    ],
)
async def test_a_plan_whose_meaning_is_plain_is_taken(server, chat, person, sloppy):
    server.default = playing(sloppy)
    await person.say("/goal Go")
    assert states(chat) == ["done"]


async def test_a_task_spawns_another_and_asks_the_person(server, chat, person):
    server.default = playing(
        plan({"title": "one"}, {"title": "last", "after": [1]}),
        one=[using("add_task", title="extra")],
        extra=[using("ask_user", question="Which?", choices=["Red", "Blue"])],
    )
    chat.send("/goal Go")
    question = await until(lambda: chat.question and not chat.question.plan and chat.question)
    assert (question.choices, states(chat)) == (("Red", "Blue"), ["done", "waiting", "running"])
    chat.answer(question.id, "Blue")
    await chat.wait()
    assert states(chat) == ["done"] * 3
    assert any("answered: Blue" in sent(request) for request in server.requests)


async def test_a_questions_card_shows_it_with_its_answer(server, chat, person):
    server.script(using("ask_user", question="Which?"), "Fine.")
    chat.send("Go")
    chat.answer((await until(lambda: chat.question)).id, "Blue")
    await chat.wait()
    assert (person.results[0].card.title, person.results[0].card.status) == ("Which?", "Blue")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"tasks": [', "not valid JSON"),
        ('{"tasks": [{"id": 1}]}', "title"),
        (plan(), "1 to 50 tasks"),
        (plan({"title": "a", "depends_on": [2]}, {"title": "b"}), "depends_on: No such field"),
        (plan({"title": "a", "after": [2]}, {"title": "b", "after": [1]}), "cycle"),
        (plan({"title": "a", "after": [7]}), "7, which is no task"),
        (plan({"title": "a", "tools": ["teleport"]}), "tool teleport"),
        (plan({"title": "a", "model": "other/big"}), "model other/big"),
    ],
)
async def test_a_bad_plan_goes_back_a_bounded_number_of_times(server, chat, person, bad, cause):
    server.default = bad
    await person.say("/goal Go")
    assert len(server.requests) == 3
    assert cause in server.requests[1]["messages"][-1]["content"]
    assert cause in chat.failure.sentence and not chat.conversation.tasks


@needs_confinement
async def test_the_cost_cap_holds_in_continuous_mode(server, app, chat, person, monkeypatch):
    add = chat.meter.add
    monkeypatch.setattr(chat.meter, "add", lambda model, _: add(model, Usage(cost=1)))
    app.settings.change(cost_cap=3)
    server.default = playing(plan({"title": "one"}), one=[commands(f"touch {n}") for n in range(3)])
    chat.budget.run_continuous()
    await person.say("/goal Go")
    assert (len(server.requests), states(chat)) == (3, ["interrupted"])
    assert (chat.failure.fix, "$3.00" in chat.failure.sentence) == (Fix.CONTINUE, True)
    chat.resume()
    await chat.wait()
    assert states(chat) == ["done"]


async def test_an_unknown_price_stays_unknown_and_is_still_capped(chat):
    chat.meter.add("a", Usage(10, 10, cost=1))
    chat.meter.add("a", Usage(10**7, 10, cost=None))
    chat.meter.add("a", Usage(10, 10, cost=1))
    (month,) = await chat.services.spending.months()
    assert month.usage.cost is chat.meter.spent.cost is None
    with pytest.raises(Exception, match="may have reached"):
        chat.meter.check(5)


@needs_confinement
@pytest.mark.parametrize("point", range(1, 6))
def test_a_run_killed_at_any_request_resumes_and_repeats_nothing(server, folder, point):
    steps = {name: [commands(f"echo {name} >> log")] for name in ("one", "two")}
    model = playing(plan({"title": "one"}, {"title": "two", "after": [1]}), **steps)
    reached = threading.Event()

    def reply(body):
        if len(server.requests) != point + 1:
            return model(body)
        reached.set()
        return Reply(hold=threading.Event())

    server.default = reply
    options = ["--model", "mock", "--continuous", "--workspace", folder]
    with subprocess.Popen([*CLI, "ask", "/goal Log", *options], stdin=subprocess.DEVNULL) as first:
        assert reached.wait(60)
        first.kill()
    cli("ask", "/run", "--continue", *options)
    assert (folder / "log").read_text() == "one\ntwo\n"


@needs_confinement
def test_a_step_that_may_have_run_is_not_repeated_unasked(server, folder):
    command = "echo once >> log; echo begun; sleep 600"
    reworded = using("run_command", reason="Once more", command=command)
    server.default = playing(plan({"title": "one"}), one=[commands(command), reworded])
    options = ["--model", "mock", "--continuous", "--workspace", folder]
    with subprocess.Popen([*CLI, "ask", "/goal Log", *options], stdin=subprocess.DEVNULL) as first:
        while not ((folder / "log").exists() and (folder / "log").read_text()):
            assert first.poll() is None
        first.kill()
    done = cli("ask", "/run", "--continue", *options)
    assert "ask for approval in: echo once" in done.stderr and "one (failed)" in done.stderr
    assert done.returncode == 1 and done.stderr.endswith("1 task failed.\n")
    assert (folder / "log").read_text() == "once\n"


async def test_an_exchange_is_remembered_and_can_be_opened(server, app, person):
    server.script(using("message_agent", agent="coder", text="Pick a name."), "Ada.")
    server.script(using("message_agent", agent="coder", text="Why?"), "It is short.", "Settled.")
    await person.say("Ask the coder")
    assert "careful programmer" in sent(server.requests[1]) and "Ask the" not in sent(
        server.requests[1]
    )
    assert "Ada." in sent(server.requests[3])
    exchange = await app.services.history.messages(person.results[0].card.exchange)
    assert [m.text for m in exchange] == ["Pick a name.", "Ada.", "Why?", "It is short."]


@needs_confinement
async def test_a_delegate_has_no_more_permission_than_its_sender(server, app, chat, person, folder):
    (folder.parent / "outside").write_text("secret words")
    app.services.profiles.save(Profile("reader", tools=("read_file", "agents")))
    app.services.profiles.save(Profile("rich", pinned=(str(folder.parent / "outside"),)))
    await chat.set_agent("reader")
    chat.budget.run_continuous()
    server.script(using("delegate_task", agent="rich", title="Touch"), commands("touch M"))
    server.script("Could not.", "It could not.")
    await person.say("Go")
    assert "no tool named run_command" in sent(server.requests[2])
    assert "secret words" not in sent(server.requests[1])
    assert "Could not." in chat.conversation.tasks[1].result and states(chat) == ["failed"]


async def test_agents_go_only_so_deep(server, person):
    def reply(body):
        asked = body["messages"][-1]["role"] == "tool"
        return (
            body["messages"][-1]["content"]
            if asked
            else using("message_agent", agent="general", text="You.")
        )

    server.default = reply
    await person.say("Go")
    assert len(server.requests) == 8 and "no deeper" in person.last.text


async def test_a_profile_sets_prompt_model_and_pins(server, app, chat, person, folder):
    (folder / "prompt.txt").write_text("I am {name} in {workspace}, and write {json}.")
    (folder / "facts.txt").write_text("Pinned words")
    profile = Profile(
        "mine", prompt_file=str(folder / "prompt.txt"), model="other", pinned=("facts.txt",)
    )
    app.services.profiles.save(profile)
    server.script("Yes.")
    await person.say("/agent Mine")
    await person.say("Go")
    (request,) = server.requests
    assert request["messages"][0]["content"] == f"I am mine in {folder}, and write {{json}}."
    assert request["model"] == "other" and "Pinned words" in sent(request)


async def test_the_slide_maker_writes_a_deck(server, app, chat, person, folder):
    await chat.set_agent("slide maker")
    slides = [{"title": "Herons"}, {"title": "They nest", "points": ["In May"], "notes": "Pause."}]
    server.script(using("make_slides", path="deck.pptx", slides=slides), "Made.")
    await person.say("Go", YES)
    assert "make_slides" in json.dumps(server.requests[0]["tools"])
    text = (await app.services.library.read(str(folder / "deck.pptx"))).text
    assert all(words in text for words in ("Herons", "In May", "Pause."))


async def test_what_came_with_a_goal_reaches_the_planner_and_the_tasks(server, chat, person):
    server.default = playing(plan({"title": "one"}))
    chat.send("/goal Mend it", "the piped log")
    await chat.wait()
    assert ["the piped log" in sent(request) for request in server.requests] == [True] * 3


@needs_confinement
async def test_only_the_tasks_spend_steps_and_one_that_asks_is_named(server, chat, person):
    server.default = playing(plan({"title": "one"}), one=[commands("touch a"), commands("touch b")])
    chat.budget.grant(1)
    await person.say("/goal Look", YES)
    (approval,) = person.approvals
    assert approval.actions[0].command.text == "touch b"
    assert approval.note == "This is for “one”. The approved steps are used up."


@needs_confinement
def test_the_undo_command_takes_a_goal_back_whole_and_the_model_is_told(server, folder):
    server.default = playing(plan({"title": "one"}), one=[commands("touch a"), commands("touch b")])
    cli("ask", "/goal Go", "--steps", "5", "--model", "mock", cwd=folder)
    assert sorted(os.listdir(folder)) == ["a", "b"]
    assert (cli("undo", cwd=folder).returncode, os.listdir(folder)) == (0, [])
    cli("ask", "And now?", "--continue", cwd=folder)
    assert "undone" in sent(server.requests[-1])
