"""The runner, explanations and diffs beside their floors, and how much is seen as read-only."""

import asyncio
import difflib
import random
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace import edits
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.explain.rules import rules
from desktop_agent.workspace.shell import Shell
from tests.support.commands import SNEAKY, changes_files, furnish

NOISE = (
    *(" ", "\n", "\\\n", "\\", "\\ ", "'", '"', "`", "#", " #", ";", "&", "|", "$", "$(", ")", "("),
    *("{", "}", "${", "<", ">", " >M", " M", " -- ", " -o M", " -i", "touch M", ";touch M", "\t"),
    *("\ntouch M", "$(touch M)", "`touch M`", " 2>&1", "=", "[", "]", "!", "*", "''", "\xa0"),
)


def milliseconds(action, times=1):
    def once():
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000

    return median(once() for _ in range(times))


def speed(folder):
    with asyncio.Runner() as runner:
        shell = Shell(folder.parent / "logs")
        first = milliseconds(lambda: runner.run(shell.run("echo hi", folder)))
        ours = milliseconds(lambda: runner.run(shell.run("echo hi", folder)), 100)
        runner.run(shell.close())
    bare = milliseconds(lambda: subprocess.check_output(["bash", "-c", "echo hi"]), 100)
    print(f"echo hi: {ours:.1f} ms (first {first:.0f} ms); bare bash {bare:.1f} ms")

    text = "".join(f"line {number}\n" for number in range(200_000))
    (path := folder.parent / "big.txt").write_text(text)
    ours = milliseconds(lambda: edits.replace(path, "line 99999\n", "x\n"), 3)
    old, new = text.splitlines(), text.replace("line 99999\n", "x\n").splitlines()
    bare = milliseconds(lambda: list(difflib.unified_diff(old, new)), 3)
    print(f"edit of 200,000 lines: {ours:.0f} ms; difflib alone {bare:.0f} ms")


def recognition(told):
    lines = Path(__file__).with_name("everyday_commands.txt").read_text().splitlines()
    commands = [line for line in lines if not line.startswith("#")]
    missed = [command for command in commands if not told(command).read_only]
    each = milliseconds(lambda: [told(command) for command in commands]) / len(commands)
    print(f"read-only: {len(commands) - len(missed)} of {len(commands)}, {each:.2f} ms each")
    print(*(f"  asks: {command}" for command in missed), sep="\n")


def soundness(told, folder, tries, seed=0):
    """Damage commands at random, and really run each that is still called read-only."""
    chance = random.Random(seed)
    examples = [command for rule in rules().values() for command in rule.examples]
    seeds = [*(command for command in examples if told(command).read_only), *SNEAKY]
    mutants = set()
    for _ in range(tries):
        command = chance.choice(seeds)
        for _ in range(chance.randint(1, 4)):
            at = chance.choice([len(command), chance.randint(0, len(command))])
            command = command[:at] + chance.choice(NOISE) + command[at:]
        mutants.add(command)
    passed = sorted(command for command in mutants if "M" in command and told(command).read_only)
    wrong = 0
    for command in passed:
        if changes_files(command, folder):
            wrong += 1
            print(f"  WROTE: {command!r}")
            shutil.rmtree(folder)
            folder.mkdir()
            furnish(folder)
    print(f"{len(mutants)} mutants; ran the {len(passed)} read-only ones naming M; {wrong} wrote")


def main():
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "work").resolve()).mkdir()
        furnish(folder)

        def told(command):
            return describe(command, folder, Workspace((folder,))).explanation

        speed(folder)
        recognition(told)
        soundness(told, folder, 30_000)


if __name__ == "__main__":
    main()
