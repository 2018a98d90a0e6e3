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
    ours, floor = [], []
    for _ in range(60):
        began = time.perf_counter()
        found = await preview(sandbox, workspace, [COMMAND], folder)
        middle = time.perf_counter()
        subprocess.run([*bare, "bash", "-c", COMMAND], check=True)
        floor.append(time.perf_counter() - middle)
        ours.append(middle - began)
        assert [change.path for change in found.changes] == ["new"], found
    print(f"preview {median(ours) * 1000:.1f} ms, bare bubblewrap {median(floor) * 1000:.1f} ms")
    print(f"ratio {median(ours) / median(floor):.2f} (goal: at most 2)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(measure(Path(name).resolve()))
