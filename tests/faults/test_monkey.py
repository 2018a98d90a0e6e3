"""A restless person and a wayward model, both by seeded chance. MONKEYS=N runs more seeds."""

import asyncio
import json
import logging
import os
import random
from contextlib import AsyncExitStack, suppress
from functools import partial

import pytest

from desktop_agent.app.app import App
from desktop_agent.core.actions import Decision
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Done, Failed, Started
from tests.faults.stage import still_works
from tests.support.chat import Person, is_planning, until
from tests.support.server import Error, ModelServer, Reply, call
from tests.support.site import Site

SEEDS = range(int(os.environ.get("MONKEYS", "3")))
TYPED = ("Go on", "More", "/goal Do it", "/run", "/steps 3", "/steps continuous", "/undo", "--c")
TYPED += ("/reset", "/info", "/messages", "/replan 1", "--o", "/agent coder", "/history", "@a")
TYPED += ("/redo", "/undo 1", "/changes")
WAYS = ("ask", "skip", "force")


def reply(chance, site, body):
    name = chance.choice("abc")
    if is_planning(body):
        steps = [{"id": n, "title": f"Step {n}", "after": [1] * (n == 3)} for n in (1, 2, 3)]
        return json.dumps({"tasks": steps})
    calls = (
        call("run_command", command=chance.choice(["echo 1 >>a", "rm b", "ls", "sleep 0.05"])),
        call("write_file", path=name, content=str(chance.random())),
        call("read_file", path=name),
        call("add_task", title=name),
        call("delete_task", number=chance.randint(1, 4)),
        call("ask_user", question="Which?"),
        call("message_agent", agent="coder", text="Help."),
        call("delegate_task", agent="general", title="Help"),
        call("run_tasks"),
        call(chance.choice(["undo", "redo"])),
        call("no_such_tool"),
        call("run_command", command="echo 1 >>../beside", background=chance.random() < 0.3),
        call("manage_files", rules=[{"action": "move", "path": name, "to": "moved/"}]),
        call("set_cells", path="sums.xlsx", rows=[[chance.random()]]),
        call("browser_open", url=site),
        call("browser_act", steps=[{"ref": "e1", "action": "download", "text": "page.html"}]),
        call("add_reminder", when="now", text=name),
    )
    return chance.choice(
        [
            *[Reply("It is all done now.", delay=0.002)] * 4,
            *[Reply("Well.", calls=chance.sample(calls, chance.randint(1, 3)))] * 4,
            Reply("Half of", drop=True),
            Error(500),
        ]
    )


async def act(chance, chat):
    gate, timeline, tasks = chat.gate, chat.timeline, chat.conversation.tasks

    def some(fits):
        return chance.choice([m.id for m in chat.conversation.messages if fits(m)] or [""])

    match chance.randrange(30):
        case _ if gate.pending and chance.random() < 0.7:
            chat.decide(gate.pending.id, Decision(chance.random() < 0.8))
        case _ if gate.question and chance.random() < 0.7:
            chat.answer(gate.question.id, chance.choice(["That one.", "yes", "yes"]))
        case 0:
            chat.stop()
        case 1:
            chat.retry(some(lambda m: m.role == "assistant"))
        case 2 if id := some(lambda m: m.role == "user"):
            await timeline.rewind(id, chance.choice(WAYS))
        case 3 if id := some(lambda m: m.role == "user"):
            timeline.edit(id)
        case 4 | 5 if id := some(lambda m: m.card and m.card.checkpoints):
            await timeline.undo_card(id, chance.choice(WAYS), redo=chance.random() < 0.4)
        case 6 if ends := await timeline.branches():
            await timeline.switch(chance.choice(ends).id)
        case 7:
            gate.budget.grant(chance.randint(1, 5))
        case 8:
            tasks.mark(chance.randint(1, 5), chance.choice(["waiting", "skipped", "done"]))
        case 9:
            tasks.delete(chance.randint(1, 5))
        case 10:
            chat.run("touch c")
        case 17 if cards := chat.requests:
            request, redo = chance.choice(cards).id, chance.random() < 0.4
            await chat.undo.revert_request(request, chance.choice(WAYS), redo=redo)
        case 11 | 12 | 13 | 14 | 15 | 16 if not chat.state.queue:
            chat.send(chance.choice(TYPED), later=chance.random() < 0.3)


async def attempt(chance, chat):
    with suppress(Problem):
        await act(chance, chat)


@pytest.fixture
def wayward(server, seed):
    with Site() as site:
        site.pages["/"] = "<a href=/>Again</a>"
        server.default = partial(reply, random.Random(-seed), site.url)
        yield


async def be_restless(seed, *chats):
    """Nobody waits for one click to end before the next."""
    chance, clicks = random.Random(seed), []

    def all_over():
        for chat in chats:  # a click in one may be waiting for the other's turn
            chat.stop()
        return all(click.done() for click in clicks) and not any(chat.busy for chat in chats)

    for _ in range(150):
        clicks.append(asyncio.create_task(attempt(chance, chance.choice(chats))))
        await asyncio.sleep(chance.choice([0, 0, 0.002, 0.02, 0.1]))
    await until(all_over)
    await asyncio.gather(*clicks)
    for chat in chats:
        await asyncio.gather(*(chat.shell.ended(job.number) for job in chat.shell.jobs))
        await chat.browser.close()


def check_quiet(person, caplog):
    assert len(person.saw(Started)) == len(person.saw(Done))
    assert [f.sentence for f in person.saw(Failed) if "went wrong" in f.sentence] == []
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


async def check_still_works(chat, monkeypatch):
    chat.conversation.state.agent = ""
    with ModelServer() as fresh:  # a stopped request may still be on its way to the other
        monkeypatch.setenv("OPENAI_BASE_URL", fresh.url)
        chat.services.models.forget()
        await still_works(fresh, Person(chat))


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_order_of_operations_does_harm(app, wayward, chat, seed, caplog, monkeypatch):
    person = Person(chat)
    await chat.warm()
    app.scheduler.start()
    await be_restless(seed, chat)

    check_quiet(person, caplog)
    messages, tasks = chat.conversation.messages, list(chat.conversation.tasks)
    assert not {each.state for each in messages} & {"running", "waiting"}
    assert not [task for task in tasks if task.state == "running"]

    cards = chat.requests
    assert {card.id: card for card in cards} == person.cards

    await app.release(chat)
    again = await app.open_chat(chat.id)
    assert again is not chat and again.conversation.messages == messages
    assert list(again.conversation.tasks) == tasks
    assert again.requests == cards
    await check_still_works(again, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS[: max(len(SEEDS) // 3, 1)])
async def test_nor_does_it_from_two_front_ends(app, wayward, chat, seed, caplog, monkeypatch):
    chat.rename("Shared")
    await chat.conversation.save()
    async with AsyncExitStack() as closing:
        closing.push_async_callback((other := App()).close)
        people = Person(chat), Person(await other.open_chat(chat.id))
        await be_restless(seed, *(person.chat for person in people))
        for person in people:
            check_quiet(person, caplog)
    await app.release(chat)
    again = await app.open_chat(chat.id)
    assert not {each.state for each in again.conversation.messages} & {"running", "waiting"}
    await check_still_works(again, monkeypatch)
