"""Eight tasks side by side on a slow server, and how much of each prompt repeats the last.

Run with `python -m tests.benchmarks.goals`.
"""

import asyncio
import json
import os
import re
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path

from desktop_agent.app.app import App
from tests.support.chat import commands, is_planning, sent, using
from tests.support.server import ModelServer

RUNS, TASKS, STEPS = 3, 8, 20
WORK = {
    "only answer": None,
    "write a file": lambda name: using("write_file", path=name, content=name),
    "run a command": lambda name: commands(f"echo {name} > {name}"),
}


@asynccontextmanager
async def chatting(server):
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        app = App(Path(home))
        try:
            chat = app.new_chat(Path(folder), "mock")
            chat.budget.run_continuous()
            await chat.warm()
            server.requests.clear()
            yield chat, Path(folder)
            assert not chat.failure, chat.failure
        finally:
            await app.close()


async def goal(server, numbers, step):
    """Seconds from the plan to the request for the report. Task 8 is the slowest."""
    times = {}

    def reply(body):
        if is_planning(body):
            times["planned"] = time.monotonic()
            return json.dumps({"tasks": [{"id": n, "title": f"task{n}"} for n in numbers]})
        task = re.search(r"tasks that follow: (task(\d))", sent(body))
        if not task:
            times["finished"] = time.monotonic()
            return "All is done."
        time.sleep(0.6 + int(task[2]) * 0.05)
        taken = any(message["role"] == "tool" for message in body["messages"])
        return step(task[1]) if step and not taken else "Done."

    server.default = reply
    async with chatting(server) as (chat, folder):
        chat.send("/goal Do them all")
        await chat.wait()
        assert [task.state for task in chat.conversation.tasks] == ["done"] * len(numbers)
        assert len(os.listdir(folder)) == (len(numbers) if step else 0)
    return times["finished"] - times["planned"]


async def repeated(server, target):
    """The share of prompt bytes that begin a request just as they began the one before."""
    async with chatting(server) as (chat, folder):
        (folder / "log.txt").write_text("Begun.\n")
        (folder / "background.txt").write_text("Background that stays the same.\n" * 300)
        for name in ("log.txt", "background.txt"):
            await chat.remember(str(folder / name))
        server.script(*(commands(f"echo step {n} >> {target}") for n in range(STEPS)), "Done.")
        chat.send("Log twenty steps.")
        await chat.wait()
    prompts = [json.dumps([body["tools"], body["messages"]]) for body in server.requests]
    assert len(prompts) == STEPS + 1
    kept = sum(len(os.path.commonprefix(pair)) for pair in pairwise(prompts))
    return kept / sum(map(len, prompts[1:]))


async def main(server):
    print("| Eight tasks that each | Together | The slowest alone | Ratio (goal 1.3x) |")
    print("|---|--:|--:|--:|")
    for name, step in WORK.items():
        runs = [
            (await goal(server, range(1, TASKS + 1), step), await goal(server, [TASKS], step))
            for _ in range(RUNS)
        ]
        together, alone = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {together:.2f} s | {alone:.2f} s | {together / alone:.2f}x |")
    print("\n| Twenty steps, two memory files | Prompt bytes that repeat |\n|---|--:|")
    for name, target in {
        "Neither changes": "other.txt",
        "The small one changes at every step": "log.txt",
        "The large one changes at every step": "background.txt",
    }.items():
        print(f"| {name} | {await repeated(server, target):.1%} |")


if __name__ == "__main__":
    with ModelServer(models=[{"id": "mock", "context_length": 128_000}]) as slow:
        os.environ["OPENAI_BASE_URL"] = slow.url
        os.environ.pop("OPENAI_API_KEY", None)
        asyncio.run(main(slow))
