"""A trivial preview beside bare bubblewrap doing the same, and one in a small and a large home.

python -m tests.benchmarks.preview [FILES]
"""

import asyncio
import subprocess
import sys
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
        "bubblewrap with our mounts and filter, and no mirror": confined,
    }
    ours, times = [], {name: [] for name in floors}
    for _ in range(60):
        began = time.perf_counter()
        found, _ = await preview(sandbox, workspace, [COMMAND], folder)
        ours.append(time.perf_counter() - began)
        assert [change.path for change in found.changes] == ["new"], found
        for name, argv in floors.items():
            began = time.perf_counter()
            subprocess.run(argv, check=True)
            times[name].append(time.perf_counter() - began)
    print(f"preview: {median(ours) * 1000:.1f} ms (goal: at most twice bare bubblewrap)")
    for name, floor in times.items():
        print(f"{name}: {median(floor) * 1000:.1f} ms, ratio {median(ours) / median(floor):.2f}")


async def measure_in_a_home(scratch, files):
    """Tidying Downloads, in a home with so many other files, some of them below Downloads."""
    home = scratch / f"home of {files}"
    for number in range(files):
        place = home / ("Downloads/old", "Pictures")[number % 2] / str(number // 1000)
        if number % 1000 < 2:
            place.mkdir(parents=True)
        (place / str(number)).touch()
    for number in range(40):
        (home / "Downloads" / f"{number}.pdf").write_text("text\n")
    sandbox, workspace = Sandbox(scratch / "home"), Workspace((home / "Documents",))
    plan, times, checks = ["cd ../Downloads && mkdir Papers && mv *.pdf Papers/"], [], []
    for _ in range(20):
        began = time.perf_counter()
        found, basis = await preview(sandbox, workspace, plan, workspace.root)
        times.append(time.perf_counter() - began)
        assert (len(found.changes), found.incomplete) == (41, ""), found
        began = time.perf_counter()
        assert not basis.has_changed()
        checks.append(time.perf_counter() - began)
    print(
        f"40 moves in a home of {files:,} files: {median(times) * 1000:.1f} ms; "
        f"whether it is stale: {median(checks) * 1000:.2f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(measure(Path(name).resolve()))
        for count in (20, int(sys.argv[1]) if sys.argv[1:] else 50_000):
            asyncio.run(measure_in_a_home(Path(name).resolve(), count))
