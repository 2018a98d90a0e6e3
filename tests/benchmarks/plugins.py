"""What plugins cost: a warm call beside a Python start, and listing fifty of them.

With `--build MODEL`, how often that model builds a simple plugin that works. That run uses the
models of the present home.
"""

import asyncio
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from desktop_agent.app.app import App
from desktop_agent.core.actions import Grant
from desktop_agent.core.errors import Problem
from desktop_agent.system.paths import app_home
from tests.support.plugins import prepared, put, source, used

# The request, and a call that it does not mention, with its answer.
REQUESTS = {
    "reverse_text": ("(text) returns the text backwards.", {"text": "otter"}, "retto"),
    "add_numbers": ("(a, b) returns the sum of two integers.", {"a": 19, "b": 23}, "42"),
    "count_vowels": ("(text) counts the letters a, e, i, o, u.", {"text": "education"}, "5"),
    "to_fahrenheit": ("(celsius) converts a temperature.", {"celsius": 37.5}, "99.5"),
    "is_prime": ("(n) says whether an integer is prime.", {"n": 91}, "false"),
    "longest_word": ("(text) returns its longest word.", {"text": "a quick fox"}, "quick"),
    "to_binary": ("(n) returns an integer's binary digits, no prefix.", {"n": 37}, "100101"),
    "count_words": ("(path) counts the words in a text file.", {"path": "a.txt"}, "3"),
}


async def timed(work, times):
    took = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        took.append(time.perf_counter() - start)
    return median(took) * 1000


async def speed(app, home, folder):
    chat, plugins = app.new_chat(folder), app.services.extensions.plugins
    start = partial(asyncio.to_thread, subprocess.run, [sys.executable, "-I", "-c", "pass"])
    for name, access in {"none": [], "read": ["read"], "write": ["write"]}.items():
        put(home, name, source(f"@tool\ndef use_{name}(n: int): return n", access=access))
        await used(chat, f"use_{name}", n=1)
        tool = chat.runner.toolbox.find(f"use_{name}")

        async def call(tool=tool):
            await (await tool.prepare({"n": 1}, chat.runner.calls.context)).run(Grant())

        rounds = [(await timed(start, 3), await timed(call, 30)) for _ in range(10)]
        floor, took = map(median, zip(*rounds, strict=True))
        print(f"access {name}: {took:.2f} ms a call, {took / floor:.3f} starts of {floor:.1f} ms")
    for number in range(50):
        put(home, f"p{number}", source(f'@tool\ndef tool_{number}(text: str):\n """Echo."""'))
    first, again = await timed(plugins.refresh, 1), await timed(plugins.refresh, 20)
    print(f"listing 50 new plugins: {first:.1f} ms; before each later request: {again:.1f} ms")


async def build(app, folder, model):
    if obstacle := app.services.sandbox.probe():
        sys.exit(obstacle)
    (folder / "a.txt").write_text("one two\nthree\n")
    built = working = 0
    for name, (request, arguments, expected) in REQUESTS.items():
        chat = app.new_chat(folder, model)
        try:
            asked = {"name": name, "request": f"A tool {name}{request}"}
            action = await prepared(chat, "build_plugin", **asked)
            if "uses the network" in action.detail.partition("\n")[0]:
                raise Problem("It wants the network.")
            await action.run(Grant())
            built += 1
            answer = (await used(chat, name, **arguments)).text
            working += answer == expected
        except Problem as error:
            answer = repr(error)[-200:]
        print(f"{name}: {answer}", flush=True)
    print(f"of {len(REQUESTS)}, {built} passed their own tests and {working} gave the right answer")


async def main():
    with TemporaryDirectory() as scratch:
        home, folder = Path(scratch).resolve() / "home", Path(scratch).resolve() / "work"
        folder.mkdir()
        app = App(home)
        try:
            if sys.argv[1:2] == ["--build"]:
                (home / "models").symlink_to(app_home() / "models")
                await build(app, folder, sys.argv[2])
            else:
                await speed(app, home, folder)
        finally:
            await app.close()


if __name__ == "__main__":
    asyncio.run(main())
