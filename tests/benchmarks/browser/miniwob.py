"""How many MiniWoB++ tasks the outline and the actions suffice for.

    python -m tests.benchmarks.browser.miniwob HTML_FOLDER [TASK...]

HTML_FOLDER is `html` in the `miniwob` package. miniwob.toml has the calls that a model wrote for
each task, seeing only the tools' results. They are played again, and the page gives the reward.
With tasks named, each result is printed.
"""

import asyncio
import re
import sys
import tomllib
from pathlib import Path

from tests.benchmarks.browser.driving import conversation, serve

CALLS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def steps_of(call):
    """From "type e1 tea; click e2"."""
    found = (re.fullmatch(r"(\w+) ?(e\d+)? ?(.*)", step, re.S) for step in call.split("; "))
    return [{"action": step[1], "ref": step[2] or "", "text": step[3]} for step in found]


async def main(folder, *named):
    site, solved = serve(folder), []
    tasks = named or sorted(page.stem for page in Path(folder, "miniwob").glob("*.html"))
    async with conversation() as begin:
        for task in tasks:
            call = await begin(address := f"{site}/miniwob/{task}.html?seed=1")
            page = await call("browser_open", url=address)
            for steps in CALLS.get(task, ()):
                page = await call("browser_act", steps=steps_of(steps))
            reward = re.search(r"Reward (\S+)", page)
            solved += [task] * bool(reward and float(reward[1]) >= 1)
            if named and task not in solved:
                print(f"== {task}", page, sep="\n", flush=True)
    print(f"{len(solved)} of {len(tasks)}. Not:", *(task for task in tasks if task not in solved))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
