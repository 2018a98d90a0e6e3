"""What confinement costs in a small and a large workspace: python -m tests.benchmarks.sandbox"""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.sandbox import Sandbox
from tests.support.trees import write

STEPS = 30


def fill(folder, folders):
    write(folder, {".env": "", ".git/config": ""})
    for number in range(folders):
        (inner := folder / f"{number // 100}/{number}").mkdir(parents=True)
        for file in range(20):
            (inner / f"{file}.txt").touch()
    return Workspace((folder,))


def step(sandbox, workspace, name):
    """The seconds that a writing command takes to confine and quarantine, and those in all."""
    began = time.perf_counter()
    confinement = sandbox.confine(workspace)
    argv = confinement(["sh", "-c", f"mkdir {name}; touch {name}/a"], workspace.root)
    started = time.perf_counter()
    subprocess.run(argv, check=True)
    ran = time.perf_counter() - started
    confinement.quarantine()
    whole = time.perf_counter() - began
    return whole - ran, whole


def first_walk(sandbox, workspace):
    memory, began, longest = psutil.Process().memory_info().rss, time.perf_counter(), 0
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sandbox.confine, workspace)
        while not waiting.done():
            tick = time.perf_counter()
            time.sleep(0.002)
            longest = max(longest, time.perf_counter() - tick - 0.002)
    grown = (psutil.Process().memory_info().rss - memory) / 1e6
    took = time.perf_counter() - began
    return f"{took * 1000:.0f} ms, {grown:.1f} MB, main thread held up {longest * 1000:.1f} ms"


def measure(scratch):
    sandbox = Sandbox(scratch / "home")
    assert not sandbox.probe(), sandbox.probe()
    sizes = {20: fill(scratch / "small", 1), 200_000: fill(scratch / "large", 10_000)}
    for files, workspace in sizes.items():
        print(f"the walk of {files:,} files: {first_walk(sandbox, workspace)}")
    rounds = [[step(sandbox, each, f"new{n}") for each in sizes.values()] for n in range(STEPS)]
    for part, name in enumerate(("confine and quarantine", "with the command")):
        small, large = (median(times[size][part] for times in rounds) * 1000 for size in (0, 1))
        print(f"{name}: {small:.1f} ms and {large:.1f} ms, ratio {large / small:.2f} (goal: 1.5)")
    time.sleep(0.5)
    used = time.process_time()
    time.sleep(2)
    print(f"CPU in 2 idle seconds: {(time.process_time() - used) * 1000:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name).resolve())
