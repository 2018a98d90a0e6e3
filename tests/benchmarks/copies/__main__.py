"""Compares the trials in a copy with bubblewrap's on every command, and times all three.

python -m tests.benchmarks.copies [answers] [times]
"""

import asyncio
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from tests.benchmarks.copies import Computer, answer, commands
from tests.support.trees import write

KINDS = ("mounted", "guarded", "copied")
VERDICTS = ("complete", "predicted", "marked", "mispredicted", "wrong")
FILES = 5000
TIMED = {
    "list them, move 50": "cd ~/Downloads && mkdir Papers && mv *00.pdf Papers/",
    "move all": "cd ~/Downloads && mkdir Papers && mv *.pdf Papers/",
}


async def answers(computer):
    computer.furnish()
    wrong = 0
    for name in ("near", "far"):
        counts = {kind: Counter() for kind in KINDS}
        for command in commands(name):
            verdicts = await computer.judge(command, KINDS[1:])
            _, truth = verdicts["mounted"]
            for kind, (verdict, found) in verdicts.items():
                counts[kind][verdict] += 1
                if verdict in VERDICTS[-2:]:
                    print(f"{verdict.upper()}, {kind}: {command}")
                    print(f"  {answer(found)}\n  {answer(truth)}")
                elif verdict == "marked" and "-v" in sys.argv:
                    print(f"marked, {kind}: {command}: {found.incomplete}")
        for kind, count in counts.items():
            told = ", ".join(f"{count[one]} {one}" for one in VERDICTS)
            print(f"{name} ({count.total()} commands), {kind}: {told}", flush=True)
            wrong += count["wrong"] + count["mispredicted"]
    return wrong


async def times(computer):
    write(computer.home / "Downloads", {f"{n:04}.pdf": f"{n:04}" * 1000 for n in range(FILES)})
    for name, command in TIMED.items():
        taken, busy = ({kind: [] for kind in KINDS} for _ in range(2))
        for _ in range(5):
            for kind in KINDS:
                began, used = time.perf_counter(), time.process_time()
                found = await computer.preview(kind, command)
                taken[kind].append(time.perf_counter() - began)
                busy[kind].append(time.process_time() - used)
                assert len(found.files) in (51, FILES + 1) and not found.incomplete
        for kind in KINDS:
            print(
                f"{FILES:,} files of 4 kB, {name}, {kind}: {median(taken[kind]):.2f} s, "
                f"at best {min(taken[kind]):.2f} s; the app's CPU time {median(busy[kind]):.2f} s"
            )


if __name__ == "__main__":
    failed = False
    for part in [part for part in (answers, times) if part.__name__ in sys.argv] or (
        answers,
        times,
    ):
        with tempfile.TemporaryDirectory() as top, Computer(Path(top).resolve()).entered() as made:
            failed |= bool(asyncio.run(part(made)))
    sys.exit(failed)
