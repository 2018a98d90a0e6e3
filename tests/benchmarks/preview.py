"""A trivial preview beside bare bubblewrap doing the same: python -m tests.benchmarks.preview"""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.preview import preview

COMMAND = "touch new"


async def measure(scratch):
    folder = scratch / "work"
    folder.mkdir()
    for number in range(20):
        (folder / f"{number}.txt").write_text("text\n")
    sandbox, workspace = Sandbox(scratch / "home"), Workspace((folder,))
    # --tmp-overlay needs bubblewrap 0.11, which the product does not.
    bare = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    bare += ["--overlay-src", folder, "--tmp-overlay", folder, "--chdir", folder]
    confined = sandbox.confine(workspace)(["bash", "-c", ":"], folder)
    floors = {
        "bare bubblewrap, showing the whole disk": [*bare, "bash", "-c", COMMAND],
        "bubblewrap with our mounts and filter, and no overlay": confined,
    }
    ours, times = [], {name: [] for name in floors}
    for _ in range(60):
        began = time.perf_counter()
        found = await preview(sandbox, workspace, [COMMAND], folder)
        ours.append(time.perf_counter() - began)
        assert [change.path for change in found.changes] == ["new"], found
        for name, argv in floors.items():
            began = time.perf_counter()
            subprocess.run(argv, check=True)
            times[name].append(time.perf_counter() - began)
    print(f"preview: {median(ours) * 1000:.1f} ms (goal: at most twice bare bubblewrap)")
    for name, floor in times.items():
        print(f"{name}: {median(floor) * 1000:.1f} ms, ratio {median(ours) / median(floor):.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(measure(Path(name).resolve()))
