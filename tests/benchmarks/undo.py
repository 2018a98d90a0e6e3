"""What recording and Undo cost. docs/internals/performance.md has the method.

python -m tests.benchmarks.undo [steps] [rewrite] [tests]
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from desktop_agent.app.app import App
from desktop_agent.core.events import ApprovalNeeded
from desktop_agent.system.sandbox.scan import walk
from tests.support.chat import YES, Person, commands
from tests.support.recording import Desk
from tests.support.server import ModelServer

RUNS, STEPS = 7, 15
SOURCE = Path(__file__).parents[2]
REWRITE = """import pathlib
for path in pathlib.Path().glob('*/*'):
    path.write_text(path.read_text().swapcase())
"""


def fill(folder, count, size=40):
    for number in range(count):
        path = folder / f"d{number // 20}" / f"f{number % 20}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"Line {number:>8} of this file.\n" * size)
    return folder


async def timed(work):
    began = time.perf_counter()
    result = await work
    return time.perf_counter() - began, result


async def one_app(server, home, folder):
    """Seconds for an approved first step from its click, and for each later, confined one."""
    app = App(home)
    person, clicked = Person(app.new_chat(folder, "mock")), []
    person.chat.conversation.subscribe(
        lambda event: isinstance(event, ApprovalNeeded) and clicked.append(time.perf_counter())
    )
    await person.chat.warm()
    server.script(commands("date +%N > first"), "Done.")
    await person.say("Go.", YES)
    first = time.perf_counter() - clicked[0]
    person.chat.budget.run_continuous()
    server.script(commands("date +%N > step"), "Done.")
    await person.say("Go.")  # which waits for the walk
    server.script(*(commands(f"date +%N > step{n}") for n in range(STEPS)), "Done.")
    seconds, _ = await timed(person.say("Go on."))
    assert all(result.card.changed == 1 for result in person.results)
    await app.close()
    return first, seconds / STEPS


async def steps(scratch):
    folders = {count: fill(scratch / f"w{count}", count, 1) for count in (20, 200_000)}
    found = {count: [] for count in folders}
    with ModelServer() as server:
        os.environ["OPENAI_BASE_URL"] = server.url
        for run in range(RUNS):
            for count, folder in folders.items():
                found[count].append(await one_app(server, scratch / f"h{count}-{run}", folder))
    for at, name in enumerate(("An approved first step", "A confined writing step")):
        few, many = (median(each[at] for each in found[count]) * 1000 for count in folders)
        print(f"{name}: {few:.0f} ms at 20 files, {many:.0f} at 200,000: {many / few:.2f}x")
    seconds, _ = await timed(asyncio.to_thread(walk, folders[200_000], scratch / "home"))
    print(f"The walk for secrets, once and in the background: {seconds:.1f} s at 200,000 files")


async def beside_bare(desk, command):
    """Seconds without the journal and with it, and the step."""
    bare, _ = await timed(desk.shell.run(command, desk.folder))
    recorded, step = await timed(desk.do(command))
    assert step.result.code == 0, step.result.text
    return bare, recorded, step


async def rewrite(scratch):
    desk, found = Desk(scratch / "home", fill(scratch / "rewritten", 5000)), []
    for _ in range(RUNS):
        os.sync()
        bare, recorded, step = await beside_bare(desk, f'{sys.executable} -c "{REWRITE}"')
        assert len(step.changes) == 5000
        cp = ["cp", "-a", desk.folder, scratch / "copy"]
        copying, _ = await timed(asyncio.to_thread(subprocess.run, cp))
        shutil.rmtree(scratch / "copy")
        found.append((bare, copying, recorded, (await timed(desk.undo(step)))[0]))
    await desk.close()
    bare, copying, recorded, undoing = map(median, zip(*found, strict=True))
    print(f"Rewriting 5,000 files: {recorded:.2f} s; bare {bare:.2f} s, cp -a {copying:.2f} s")
    print(f"  {recorded / (2 * bare + copying):.2f} of the goal; its Undo takes {undoing:.2f} s")


async def tests(scratch):
    desk, files = Desk(scratch / "home", SOURCE), "tests/storage tests/workspace/test_edits.py"
    command = f"{sys.executable} -m pytest -q --basetemp {scratch / 'tests'} {files}"
    found = [(await beside_bare(desk, command))[:2] for _ in range(RUNS)]
    await desk.close()
    bare, recorded = map(median, zip(*found, strict=True))
    print(f"A test run: {recorded:.2f} s; bare {bare:.2f} s: {recorded / bare:.2f}x")


if __name__ == "__main__":
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    for part in sys.argv[1:] or ("steps", "rewrite", "tests"):
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(globals()[part](Path(scratch).resolve()))
