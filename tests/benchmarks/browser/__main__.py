"""The same jobs with our browser tools, Playwright MCP and agent-browser, side by side.

    python -m tests.benchmarks.browser NODE_MODULES MINIWOB_HTML [ROUNDS]

NODE_MODULES has `@playwright/mcp` and `agent-browser`. Debian's packages chromium,
debian-reference-en and python3.11-doc must be installed. Each tool gets the fewest calls with which
a model could do the job, and a browser that has started. Tokens are those of calls and results.
"""

import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from desktop_agent.system.tokens import TokenCounter
from tests.benchmarks.browser.contenders import AgentBrowser, Ours, Playwright
from tests.benchmarks.browser.driving import serve


async def sign_in(tool, sites):
    page = await tool.open(f"{sites['wob']}/miniwob/login-user.html?seed=7")
    name, password = re.findall(r'(?:username|password) \\?"(\w+)', page)
    steps = ("type", "textbox", name), ("type", "textbox", password), ("click", "Login", "")
    return await tool.act(*steps), "Reward 1"


async def tick_boxes(tool, sites):
    page = await tool.open(f"{sites['wob']}/miniwob/click-checkboxes-large.html?seed=7")
    names = re.search(r"Select (.*) and click", page)[1].split(", ")
    return await tool.act(
        *(("tick", name, "") for name in names), ("click", "Submit", "")
    ), "Reward 1"


async def choose(tool, sites):
    page = await tool.open(f"{sites['wob']}/miniwob/choose-list.html?seed=7")
    wanted = re.search(r"Select (.*) from the list", page)[1]
    return await tool.act(("select", "select", wanted), ("click", "Submit", "")), "Reward 1"


async def follow_links(tool, sites):
    await tool.open(f"{sites['python']}/index.html")
    await tool.act(("click", "Tutorial", ""))
    return await tool.text("easy to learn"), "powerful programming language"


async def search(tool, sites):
    await tool.open(f"{sites['python']}/search.html")
    await tool.act(("type", "textbox", "pairwise"), ("press", "", "Enter"), until="itertools.pair")
    return tool.page, "itertools.pairwise"


async def look_up(tool, sites):
    found = await tool.look_up(f"{sites['debian']}/ch01.en.html", "prevents a file in")
    return found, "from being removed"


async def read_a_page(tool, sites):
    await tool.open(f"{sites['python']}/library/colorsys.html", look=False)
    return await tool.text(), "Convert the color from HSV"


JOBS = sign_in, tick_boxes, choose, follow_links, search, look_up, read_a_page


async def main(modules, miniwob, rounds="5"):
    folders = {"wob": miniwob, "python": "/usr/share/doc/python3.11/html"}
    folders["debian"] = "/usr/share/debian-reference"
    sites = {name: serve(folder) for name, folder in folders.items()}
    counter, seconds, tokens = TokenCounter(), defaultdict(list), {}
    async with AsyncExitStack() as stack:
        tools = [kind(Path(modules)) for kind in (Ours, Playwright, AgentBrowser)]
        for tool in tools:
            await tool.start(stack, sites.values())
            started = time.perf_counter()
            await tool.open(f"{sites['python']}/about.html")
            print(f"{tool.name}: first page in {time.perf_counter() - started:.2f} s")
        stack.push_async_callback(counter.close)
        for _ in range(int(rounds)):
            for job in JOBS:
                for tool in tools:
                    tool.traffic, started = [], time.perf_counter()
                    text, wanted = await job(tool, sites)
                    seconds[job, tool].append(time.perf_counter() - started)
                    assert wanted in text, (job.__name__, tool.name, text[:2000])
                    texts = (t if isinstance(t, str) else json.dumps(t) for t in tool.traffic)
                    tokens[job, tool] = sum(await counter.count(list(texts)))
    print(f"{'tokens, ms':14}", *(f"{tool.name:>18}" for tool in tools))
    for name, jobs in (*((job.__name__, [job]) for job in JOBS), ("all", JOBS)):
        used = [sum(tokens[job, tool] for job in jobs) for tool in tools]
        spent = [sum(median(seconds[job, tool]) for job in jobs) * 1000 for tool in tools]
        print(f"{name:14}", *(f"{n:10,} {ms:7,.0f}" for n, ms in zip(used, spent, strict=True)))


asyncio.run(main(*sys.argv[1:]))
