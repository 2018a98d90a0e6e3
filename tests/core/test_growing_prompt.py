"""Each request starts with the whole of the one before, whatever happens in between."""

import json
import random
import threading
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.app.test_steering import WAITING, while_waiting
from tests.support.anthropic_protocol import THINKS
from tests.support.chat import YES, Person, as_typed, commands, offered, sent, until, using
from tests.support.protocols import prompt_parts

PATHS = {"vllm": "completions", "openai": "responses", "anthropic": "messages", "ollama": "/chat"}


def assert_growing(requests):
    for number, (earlier, later) in enumerate(pairwise(map(prompt_parts, requests)), 1):
        assert later[: len(earlier)] == earlier, f"request {number}"


class Story:
    """Things that a person and a model do, each of which changes what the model must know."""

    def __init__(self, server, app, person, folder, seed):
        self.server, self.app, self.person, self.folder = server, app, person, folder
        self.random = random.Random(seed)
        self.count = 0

    async def turn(self, *replies):
        self.count += 1
        self.server.script(*replies, f"Answer {self.count}.")
        await self.person.say(f"Question {self.count}.", *[YES] * len(replies))

    async def talk(self):
        await self.turn()

    async def add_task(self):
        await self.turn(using("add_task", title=f"Task {self.count}"))

    async def tick_task(self):
        number = self.random.randint(1, 3)
        await self.turn(using("complete_task", number=number))

    async def load_tools(self):
        family = self.random.choice(["media", "agents", "code"])
        await self.turn(using("load_tools", family=family))

    async def keep_note(self):
        await self.turn(using("use_tool", name="keep_note", arguments={"text": f"N{self.count}"}))

    async def add_to_memory(self):
        file = self.folder / f"memo{self.count}.txt"
        file.write_text(f"Memo {self.count}\n" * self.random.choice([1, 400]))
        await self.person.say(f"/read {file}")
        await self.turn()

    async def edit_memory(self):
        for file in self.folder.glob("memo*.txt"):
            file.write_text(f"{file.read_text()}Edit {self.count}\n")
        await self.turn()

    async def change_and_undo(self):
        await self.turn(commands(f"echo {self.count} > made.txt"))
        await self.person.say("/undo")
        await self.turn()

    async def steer_an_approval(self):
        self.server.script(commands("touch never"), "Left alone.")
        self.person.decisions, chat = [], self.person.chat
        chat.send("Make it.")
        await until(lambda: chat.approval)
        await self.person.say("No, do not.")

    async def steer_a_reply(self):
        hold, asked = threading.Event(), len(self.server.requests)
        self.server.script(replace(commands("touch never"), hold=hold), "Left alone.")
        self.person.chat.send("Make it.")
        await until(lambda: len(self.server.requests) > asked)
        self.person.chat.send("Wait, do not.")
        hold.set()
        await self.person.chat.wait()

    async def steer_a_command(self):
        self.server.script(commands(WAITING, "touch never"), "Stopped there.")
        self.person.decisions, chat = [YES], self.person.chat
        chat.send("Run both.")
        await while_waiting(self.folder, lambda: chat.send("Only the first."))
        await chat.wait()
        for name in ("begun", "go"):
            (self.folder / name).unlink()

    async def reopen(self):
        chat = self.person.chat
        await chat.close()
        self.person = Person(await self.app.open_chat(chat.conversation.id))
        await self.turn()

    async def tell(self, length):
        events = [
            *(self.talk, self.add_task, self.tick_task, self.load_tools, self.keep_note),
            *(self.add_to_memory, self.edit_memory, self.change_and_undo, self.reopen),
            *(self.steer_an_approval, self.steer_a_reply, self.steer_a_command),
        ]
        for event in self.random.sample(events, len(events)) + self.random.choices(
            events, k=length
        ):
            await event()


@pytest.mark.parametrize(("seed", "preset"), list(enumerate(PATHS)))
async def test_the_prompt_only_grows(server, app, person, folder, seed, preset):
    """In each protocol. Anthropic's refuses any change before a signed thinking block."""
    server.pages["/v1/models"]["data"][0] |= THINKS
    app.settings.change(servers={preset: server.url})
    person.chat.set_model(f"{preset}/mock")
    story = Story(server, app, person, folder, seed)
    await story.tell(3)
    assert len(server.requests) > 14
    assert_growing(server.requests)
    assert server.paths[-1].endswith(PATHS[preset])
    told = json.dumps(server.requests[-1])
    if preset == "anthropic":
        assert told.count('"signature"') == len(server.requests) - 1
    assert "Memo" in told and "has since undone" in told and "<tasks>" in told
    assert all(said in told for said in ("No, do not.", "Wait, do not.", "Only the first."))
    assert not (folder / "never").exists()


async def test_a_changed_file_is_told_as_a_diff(server, person, folder):
    memo = folder / "memo.txt"
    memo.write_text("".join(f"Line {number}\n" for number in range(500)))
    server.script("One.", "Two.")
    await person.say(f"/read {memo}")
    await person.say("First.")
    memo.write_text(memo.read_text().replace("Line 250\n", "Changed\n"))
    await person.say("Second.")
    news = server.requests[1]["messages"][-1]["content"]
    assert "-Line 250\n+Changed" in news and "Line 100" not in news
    assert_growing(server.requests)


async def test_a_file_that_is_taken_out_of_memory_is_sent_no_more(server, person, folder):
    (folder / "diary.txt").write_text("Private thoughts")
    server.script("One.", "Two.")
    await person.say(f"/read {folder / 'diary.txt'}")
    await person.say("First.")
    await person.say("/clear memory")
    await person.say("Second.")
    first, second = map(sent, server.requests)
    assert "Private thoughts" in first and "Private thoughts" not in second


async def test_a_loaded_tool_is_called_through_use_tool(server, person, folder):
    server.script(
        using("load_tools", family="media"),
        using("use_tool", name="read_file", arguments={"path": "a.txt"}),
        "Done.",
    )
    (folder / "a.txt").write_text("Apples")
    await person.say("Go.")
    first, second, third = server.requests
    assert set(offered(first)) < set(offered(second))
    assert person.results[-1].call.name == "read_file" and "Apples" in sent(third)
    assert third["messages"][-2]["tool_calls"][0]["function"]["name"] == "use_tool"
    assert_growing(server.requests)


async def test_the_first_request_is_small_and_tells_the_time(server, person):
    server.script("Hello.")
    await person.say("Hi.")
    (request,) = server.requests
    assert len(json.dumps(request, separators=(",", ":"))) < 41_000 // 4
    asked = request["messages"][-1]
    assert asked["content"].startswith("<time>") and as_typed(asked) == "Hi."
