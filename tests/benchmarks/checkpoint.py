"""Checkpoints beside a bare stat walk: python -m tests.benchmarks.checkpoint [FILES]"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.checkpoints import Checkpoints


def fill(folder, files):
    for number in range(files):
        parent = folder / f"package{number // 400}" / f"module{number // 20}"
        parent.mkdir(parents=True, exist_ok=True)
        (parent / f"file{number}.py").write_text(f"value = {number}\n" * 20)
    return Workspace((folder,))


def stat_walk(folder):
    began = time.perf_counter()
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            os.lstat(os.path.join(parent, name))
    return time.perf_counter() - began


@asynccontextmanager
async def watched(what):
    """Print how long something takes, and the longest that it keeps the event loop waiting."""
    longest = 0

    async def tick():
        nonlocal longest
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.005)
            longest = max(longest, time.perf_counter() - before - 0.005)

    ticking, began, used = asyncio.create_task(tick()), time.perf_counter(), sum(os.times()[:4])
    yield
    ticking.cancel()
    seconds, used = time.perf_counter() - began, sum(os.times()[:4]) - used
    print(f"{what}: {seconds:.2f} s, {used:.2f} s of CPU, longest stall {longest * 1000:.0f} ms")


async def repeat(checkpoints, workspace, times):
    taking, whole, floor = [], [], []
    for _ in range(times):
        began = time.perf_counter()
        async with checkpoints.around(workspace, "nothing", run="run"):
            taking.append(time.perf_counter() - began)
        whole.append(time.perf_counter() - began)
        floor.append(stat_walk(workspace.root))
    return [median(seconds) * 1000 for seconds in (taking, whole, floor)]


async def measure(scratch, files):
    checkpoints = Checkpoints(scratch / "home" / "checkpoints", long=float("inf"))
    _, whole, _ = await repeat(checkpoints, fill(scratch / "small", 20), 50)
    print(f"20 files, checkpoint and comparison: {whole:.1f} ms")
    workspace = fill(scratch / "large", files)
    async with watched(f"{files:,} files, cp -a"):
        await asyncio.to_thread(subprocess.check_call, ["cp", "-a", workspace.root, scratch / "cp"])
    async with watched(f"{files:,} files, first checkpoint"):
        await checkpoints.gaps(workspace)
    taking, whole, floor = await repeat(checkpoints, workspace, 7)
    print(f"bare stat walk: {floor:.0f} ms")
    print(f"repeat checkpoint: {taking:.0f} ms, ratio {taking / floor:.2f} (goal: at most 2)")
    print(f"with the comparison after the command: {whole:.0f} ms, ratio {whole / floor:.2f}")
    async with watched("deleting it all"), checkpoints.around(workspace, "rm", run="run") as gone:
        await asyncio.to_thread(shutil.rmtree, workspace.root)
    async with watched("undoing that"):
        undone = await checkpoints.undo([gone.id])
    assert len(undone.changes) == len(gone.changes) > files


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(measure(Path(name).resolve(), int(sys.argv[1]) if sys.argv[1:] else 20_000))
