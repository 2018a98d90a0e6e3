"""What schedules cost an idle window: CPU, memory and start time, with none and with a hundred.

Run with `python -m tests.benchmarks.schedules`. It needs Xvfb.
"""

import compileall
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import desktop_agent
from desktop_agent.schedules.book import Book
from tests.benchmarks.window import PRODUCT, family, heard, pss, running

STARTS, SETTLING, IDLE = 7, 60, 120  # the last two in seconds
PROBED = PRODUCT.replace("time.monotonic()", "time.process_time()")  # which load hardly affects
WHENS = ("0 {} 1 7 *", "every {}0 days", "in {} weeks", "when a PDF lands in {}")


def make_home(scratch, count):
    """A quarter of the schedules are watchers, each on a folder of 200 files."""
    (home := scratch / f"home-{count}").mkdir()
    book = Book(home, Path.resolve)
    for number in range(count):
        kind, value = number % 4, number % 20 + 2
        if kind == 3:
            (value := scratch / f"folder-{number}").mkdir()
            for file in range(200):
                (value / f"{file}.pdf").write_text("x")
        limits = {"model": "mock", "folders": [], "steps": 5, "cost_cap": 1}
        book.add(book.draft_work(WHENS[kind].format(value), "Tidy up", scratch, **limits))
    return home


def window(home):
    os.environ["DESKTOP_AGENT_HOME"] = str(home)
    return running(sys.executable, "-c", PROBED, "--model", "mock", "--workspace", home.parent)


def cpu(process):
    """Seconds on a processor, of all its threads, counted more finely than in ticks."""
    stats = (
        s for each in family(process) for s in Path(f"/proc/{each.pid}/task").glob("*/schedstat")
    )
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def main():
    compileall.compile_dir(desktop_agent.__path__[0], quiet=1)
    figures = defaultdict(lambda: defaultdict(list))
    with (
        running("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1400x900x24") as display,
        tempfile.TemporaryDirectory() as scratch,
    ):
        os.environ |= {"DISPLAY": f":{display.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
        homes = {count: make_home(Path(scratch), count) for count in (0, 100)}
        for count, home in [*homes.items()] * STARTS:
            with window(home) as process:
                figures["CPU to a usable window (ms)"][count].append(
                    1000 * heard(process, "usable")
                )
        with window(homes[0]) as none, window(homes[100]) as hundred:
            processes = {0: none, 100: hundred}
            time.sleep(SETTLING)  # until the helpers of the warm-up have ended
            before = {count: cpu(process) for count, process in processes.items()}
            time.sleep(IDLE)
            for count, process in processes.items():
                used = cpu(process) - before[count]
                figures["Idle CPU (% of a core)"][count].append(100 * used / IDLE)
                figures["Idle PSS (MiB)"][count].append(pss(process))
    print(f"{'':32}{'none':>10}{'100':>10}")
    for name, values in figures.items():
        print(
            f"{name:32}" + "".join(f"{statistics.median(each):10.3f}" for each in values.values())
        )


if __name__ == "__main__":
    main()
