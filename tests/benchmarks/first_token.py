"""Seconds from Enter to an embedded model's first token, just after a restart.

Run with `python -m tests.benchmarks.first_token [--model M] [--runs N]`, on a quiet machine. The
model is downloaded if need be, and reads its instructions once before anything is timed.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from desktop_agent.app.app import App
from desktop_agent.core.events import ReasoningDelta, TextDelta, Working
from desktop_agent.models.constrained.choices import CHOOSING
from desktop_agent.system.paths import app_home
from tests.evals.homes import as_home

REQUEST = "Put the PDFs in Downloads into a Papers folder"
WAYS = {"pasted": 0, "typed": 0.2}  # seconds for each character


def cpu_seconds():
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


async def once(data, model, pace):
    """In a new process, as after a restart: the app is up, and the model is not loaded."""
    app, first = App(data), asyncio.Event()

    def heard(event):
        if event == Working(CHOOSING) or isinstance(event, TextDelta | ReasoningDelta):
            first.set()

    try:
        chat = app.new_chat(None, model)
        chat.conversation.subscribe(heard)
        await chat.warm()
        for end in range(1, len(REQUEST) + 1) if pace else [len(REQUEST)]:
            chat.box.set_draft(REQUEST[:end])
            await asyncio.sleep(pace)
        cpu, start = cpu_seconds(), time.monotonic()
        chat.send(REQUEST)
        waits = [asyncio.create_task(each) for each in (first.wait(), chat.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        assert first.is_set(), chat.failure
        return time.monotonic() - start, cpu_seconds() - cpu, psutil.getloadavg()[0]
    finally:
        await app.close()


def in_a_new_process(model, way):
    command = [sys.executable, "-m", __spec__.name, "--model", model, "--once", way]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local/small")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--once", choices=WAYS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        (models := app_home() / "models").mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as scratch, as_home(home := Path(scratch).resolve() / "home"):
            (home / "Downloads").mkdir(parents=True)
            (home / "Downloads/paper.pdf").touch()
            (data := home.with_name("data")).mkdir()
            os.symlink(models, data / "models")
            print(json.dumps(asyncio.run(once(data, given.model, WAYS[given.once]))))
        return
    in_a_new_process(given.model, "pasted")
    for way in WAYS:
        runs = [in_a_new_process(given.model, way) for _ in range(given.runs)]
        seconds, cpu, load = map(statistics.median, zip(*runs, strict=True))
        print(f"{way}: {seconds:.1f} s, {cpu:.1f} CPU seconds, load average {load:.1f}", flush=True)


if __name__ == "__main__":
    main()
