"""Desktop Agent beside its peers, as whole processes. See docs/internals/performance.md."""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from platformdirs import user_cache_path

from tests.benchmarks.peers import desktop, install, scenarios, table
from tests.benchmarks.peers.bench import Bench
from tests.benchmarks.peers.model import Model
from tests.benchmarks.peers.programs import Codex, Floor, Gptme, Ours, PyGPT

NEEDED = ("Xvfb", "xdotool", "openbox", "tesseract", "bwrap", "unshare", "ip")
RUNS = {
    "start": 2,
    "terminal": 2,
    "small": 3,
    "large": 3,
}  # the others take minutes, or repeat within one run
# With processes of its own too, so that nothing that a program starts outlives the benchmark.
UNSHARE = "unshare --map-root-user --net --pid --kill-child --mount-proc"


def parse():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.peers", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=table.ROWS, metavar="ROW", help=", ".join(table.ROWS)
    )
    parser.add_argument("--runs", type=int, metavar="N", help="starts of each program for each row")
    parser.add_argument("--ours-only", action="store_true", help="leave the peers out")
    parser.add_argument(
        "--cache",
        type=lambda text: Path(text).resolve(),
        default=user_cache_path("desktop-agent-benchmark"),
        metavar="DIR",
        help="for the environments, logs and screenshots (%(default)s)",
    )
    return parser.parse_args()


def measure(options, rows, scratch):
    """Returns the values by row and program, and what went wrong."""
    values, failures = defaultdict(list), []
    logs = options.cache / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()

    def take(scenario, bench):
        name, began, taken = bench.program.name, time.monotonic(), []
        try:
            for row, value in bench.play(getattr(scenarios, scenario)):
                values[row, name].append(value)
                taken.append(f"{row} {value:.3g}")
        except desktop.Failure as failure:
            failures.append(f"{name}, {scenario}: {failure}. Its output and screen are in {logs}.")
        print(f"{name}, {time.monotonic() - began:.0f} s:", ", ".join(taken), file=sys.stderr)

    with desktop.opened(scratch) as screen, Model() as model:
        programs = [Ours, Floor] if options.ours_only else [PyGPT, Gptme, Codex, Ours, Floor]
        benches = {
            kind.name: Bench(kind(options.cache, scratch, model.url), screen, model, logs)
            for kind in programs
        }
        for scenario, peer in {row.scenario: row.peer for row in rows.values()}.items():
            for _ in range(options.runs or RUNS.get(scenario, 1)) if scenario else ():
                for name in (peer, "ours", "floor"):  # in turn, as the machine's speed drifts
                    if name in benches:
                        take(scenario, benches[name])
    for kind in {PyGPT, Ours}.intersection(programs) if "size" in rows else ():
        values["size", kind.name].append(install.size(options.cache / kind.environment))
    values["size", "untrimmed"] = [
        size + install.trimmed(options.cache) for size in values["size", "ours"]
    ]
    return values, failures


def main():
    options = parse()
    rows = {name: table.ROWS[name] for name in options.only or table.ROWS}
    if os.getpid() != 1:  # not yet in the namespaces
        if missing := [name for name in NEEDED if not shutil.which(name)]:
            sys.exit(f"The benchmark needs Linux, with {', '.join(missing)}.")
        if not options.ours_only:
            install.peers(options.cache, {row.peer for row in rows.values()})
        install.ours(options.cache)
        os.execvp("unshare", [*UNSHARE.split(), sys.executable, "-m", __package__, *sys.argv[1:]])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The benchmark runs only where loopback is the sole network.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Hides the sockets of the system's services, such as D-Bus and sound.
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "none", "/run"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        values, failures = measure(options, rows, Path(scratch))
    print(table.markdown(rows, values))
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
