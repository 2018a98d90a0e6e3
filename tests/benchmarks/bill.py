"""What a long run costs at Claude Sonnet 5.6's prices, and under Anthropic's caching rules.

Run with `python -m tests.benchmarks.bill [CHECKOUT...]`; other checkouts are measured beside this.
`desktop-agent ask` reads 50 files of 1,800 tokens, and ticks a task with every fifth. The bill is
the scripted server's, which counts in o200k_base since Claude's vocabulary is not public.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import tiktoken

from desktop_agent.core.resources import resource
from tests.support.anthropic_protocol import THINKS
from tests.support.protocols import prompt_parts
from tests.support.server import ModelServer, Reply, call

MODEL = "claude-sonnet-5-6"
READS, TOKENS, TICK_EVERY = 50, 1800, 5
DOLLARS_A_MILLION = {"fresh": 2, "written": 2.5, "cached": 0.1, "output": 10}
WORDS = "the order for each customer was sent by train and paid in full last month".split()  # noqa: SIM905


@lru_cache(None)
def tokens(text):
    os.environ["TIKTOKEN_CACHE_DIR"] = str(resource("tokens"))
    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def count(part):
    """The tokens of all the names and texts in a part of a request."""
    match part:
        case dict():
            return sum(1 + count(value) for value in part.values() if value is not None)
        case list() | tuple():
            return sum(map(count, part))
    return tokens(str(part))


def document(seed):
    chooser, text = random.Random(seed), ""
    while tokens(text) < TOKENS:
        text += " ".join(chooser.choices(WORDS, k=14)) + ".\n"
    return text


def script():
    yield Reply(calls=[call("add_task", title=f"Part {n}") for n in range(READS // TICK_EVERY)])
    for step in range(1, READS + 1):
        tick = [] if step % TICK_EVERY else [call("complete_task", number=step // TICK_EVERY)]
        yield Reply(calls=[call("read_file", path=f"{step}.txt"), *tick])
    yield Reply("All fifty files agree.")


def run(checkout, scratch):
    """Return the tokens of each kind that were billed, and the cost that the app showed."""
    for name, target in {
        "desktop_agent": "desktop_agent",
        "desktop_agent_resources": "resources",
    }.items():
        (scratch / name).symlink_to(checkout / target)
    (home := scratch / "home").mkdir()
    (folder := scratch / "work").mkdir()
    for step in range(1, READS + 1):
        (folder / f"{step}.txt").write_text(document(step))
    listed = {"id": MODEL, "max_input_tokens": 1_000_000, "max_tokens": 128_000, **THINKS}
    with ModelServer(models=[listed]) as server:
        billed = server.messages.billed
        server.messages.count = count

        def metered(reply):
            def answer(body):
                if "system" in body:  # Messages, which keeps its own account
                    return reply
                # Anthropic's copy of Chat Completions caches nothing.
                used, made = count(prompt_parts(body)), server.messages.output(reply)
                billed.update(fresh=used, output=made)
                return replace(reply, usage=(used, made, 0))

            return answer

        server.script(*map(metered, script()))
        (home / "settings.json").write_text(
            json.dumps({"servers": {"anthropic": server.url}, "cost_cap": 0})
        )
        asked = ["ask", "Compare the files.", "--model", f"anthropic/{MODEL}", "--continuous"]
        subprocess.run(
            [sys.executable, "-m", "desktop_agent", *asked, "--workspace", folder],
            cwd=scratch,
            env=os.environ | {"DESKTOP_AGENT_HOME": str(home), "PYTHONPATH": str(scratch)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    assert not server.rejected and len(server.requests) == READS + 2
    assert document(READS).split("\n")[0] in json.dumps(server.requests[-1])
    with closing(sqlite3.connect(home / "history.db")) as history:
        [(shown,)] = history.execute("SELECT cost FROM spending")
    return billed, shown


def main():
    bills = []
    for checkout in (Path(__file__).parents[2], *map(Path, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as scratch:
            billed, shown = run(checkout.resolve(), Path(scratch))
        bills.append(sum(billed[kind] * price for kind, price in DOLLARS_A_MILLION.items()) / 1e6)
        counts = ", ".join(f"{billed[kind]:,} {kind}" for kind in DOLLARS_A_MILLION)
        print(f"{checkout}: ${bills[-1]:.3f} ({counts}); the app showed ${shown:.3f}")
    for other, bill in zip(sys.argv[1:], bills[1:], strict=True):
        print(f"{other} costs {bill / bills[0]:.1f} times as much")


if __name__ == "__main__":
    main()
