"""What MCP servers and skills cost, beside having none: python -m tests.benchmarks.mcp"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters

from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.skills import Skills
from tests.support.mcp import Vault, pasted, sample, servers_at, use


async def timed(label, work, times=30):
    spent = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        spent.append(time.perf_counter() - start)
    print(f"{median(spent) * 1000:9.3f} ms  {label}")


def sources(home):
    return servers_at(home, Vault()), Skills(home, lambda: None)


async def start(home):
    sources(home)


async def request(home, kept=None):
    servers, skills = kept or sources(home)
    for source in (servers, skills):
        await source.refresh()
        [tool.spec for tool in source.tools()]
    await skills.attachments(Workspace((home,)), "Sum the ledger")


async def measure(empty, full):
    for number in range(50):
        (folder := full / "skills" / f"chore-{number}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: Do the chore {number}.\n---\nThus.")
    servers, _ = kept = sources(full)
    await servers.add(pasted(big=sample("--many", "200"), **{f"s{n}": sample() for n in range(4)}))
    for label, home in (("none", empty), ("5 servers and 50 skills", full)):
        await timed(f"before the window, with {label}", partial(start, home))
        await timed(f"before the first request, with {label}", partial(request, home))
    await timed("before each later request", partial(request, full, kept))

    await timed("a warm call", partial(use, servers, "mcp__s0__add", a=1, b=2), 200)
    async with Client(StdioServerParameters(**sample())) as client:
        await timed(
            "the same with the bare SDK", partial(client.call_tool, "add", {"a": 1, "b": 2}), 200
        )
    python = [sys.executable, "-c", ""]
    await timed("a Python start", partial(asyncio.to_thread, subprocess.run, python))

    offered = json.dumps([astuple(t.spec) for t in servers.tools() if t.family == "mcp-big"])
    whole = max(path.stat().st_size for path in (full / "mcp").glob("*.json"))
    print(f"{len(offered):9,} characters offered for 200 tools, whose schemas have {whole:,}")
    await servers.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as full:
        asyncio.run(measure(Path(empty), Path(full)))
