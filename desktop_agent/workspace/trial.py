"""One bounded run of a plan, confined, over an overlay that lives in memory. Linux only."""

import os
import select
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform.linux import bubblewrap
from desktop_agent.system.platform.sandbox import Rules

_WATCH_SECONDS = 0.05
_OUTPUT_READ = 100_000


@dataclass(frozen=True, slots=True)
class Limits:
    """The most that a trial run may use."""

    seconds: float = 15
    disk: int = 512_000_000
    files: int = 200_000
    memory: int = 2_000_000_000
    processes: int = 256


@dataclass(frozen=True, slots=True)
class TrialResult:
    """How a trial run ended."""

    stopped: str = ""  # the limit that ended it
    passed: int = 0  # commands that succeeded
    code: int | None = None  # None if the plan did not get to its end
    lacked_network: bool = False
    left_running: bool = False
    output: str = ""  # its start and its end


# In a mount namespace of its own. It waits for the layers to be laid out, then mounts them.
# Plain sh, in the C locale, and a mount that looks nothing up take half the time of the usual.
_MOUNT = """set -e
{mount} -nci -t tmpfs -o size={disk},nr_inodes={files},mode=700 trial {place}
cd {place}; echo; read -r _
for n in {numbers}; do
    {mount} -nci -t overlay -o lowerdir=lower$n,upperdir=upper$n,workdir=work$n,userxattr \\
        trial merged$n
done
exec {bwrap} --seccomp 9 "$@" 9<{seccomp}
"""
# Confined. Like the real runner, it keeps only the working folder from one command to the next.
# The kernel counts connections that found no way, even if the command hides its error.
_PLAN = """ulimit -c 0 -u {processes} -d {kibibytes} 2>/dev/null
cd -- "$1" || exit
set --
echo started
for ((_step = 0, _code = 0; _step < {count} && !_code; _step++)); do
    (
        trap 'printf %s "$PWD" >/dev/shm/.trial/folder' EXIT
        IFS= read -rd '' _command </dev/shm/.trial/$_step
        eval "$_command"
        _code=$?; printf %s "$PWD" >/dev/shm/.trial/folder; exit $_code
    ) </dev/null >>/dev/shm/.trial/output 2>&1  # before a && it would ignore `set -e`
    _code=$?; ((_code)) || echo passed
    IFS= read -rd '' _folder </dev/shm/.trial/folder; cd -- "${{_folder:-.}}"
done 2>/dev/null
kill -0 -1 2>/dev/null && echo running
echo "code $_code"
echo "$(</proc/net/snmp)"
echo "$(</proc/net/snmp6)"
echo end
"""
_FAILED_CONNECTIONS = (
    "Ip:OutNoRoutes",
    "Udp:NoPorts",
    "Tcp:AttemptFails",
    "Ip6OutNoRoutes",
    "Udp6NoPorts",
)


def missing() -> str:
    if bubblewrap.program("unshare") and bubblewrap.program("mount"):
        return ""
    return "The preview needs the unshare and mount programs of util-linux."


class Trial:
    def __init__(self, process: subprocess.Popen[bytes], scratch: Path, limits: Limits) -> None:
        self._process = process
        self.scratch = scratch
        self._limits = limits

    def run(self, commands: Sequence[str], deadline: float, stop: threading.Event) -> TrialResult:
        control = self.scratch / "tmp" / ".trial"
        control.mkdir(parents=True)
        for number, command in enumerate(commands):
            (control / str(number)).write_bytes(os.fsencode(command))
        stdin = self._process.stdin
        assert stdin
        with (control / "output").open("w+b") as output:
            stdin.write(b"\n")
            said = bytearray()
            stopped = self._wait(said, deadline, stop)
            _kill(self._process)
            report = said.decode(errors="replace").splitlines()
            if "running" in report or "end" not in report:
                self._wait(said, time.monotonic() + 1, threading.Event())  # until all is still
            text = output.read(_OUTPUT_READ)
            output.seek(max(output.tell(), os.fstat(output.fileno()).st_size - _OUTPUT_READ))
            text += output.read(_OUTPUT_READ)
        if "started" not in report and not stopped:
            raise _not_started(report)
        codes = [int(line[5:]) for line in report if line[:5] == "code " and line[5:].isdecimal()]
        return TrialResult(
            stopped=stopped,
            passed=report.count("passed"),
            code=codes[-1] if codes else None,
            lacked_network=_lacked_network(report),
            left_running="running" in report,
            output=text.decode(errors="replace"),
        )

    def _wait(self, said: bytearray, deadline: float, stop: threading.Event) -> str:
        """Collect the report until it ends, or until a limit is passed, which is returned."""
        stdout, ready, watched = self._process.stdout, select.poll(), time.monotonic()
        assert stdout
        ready.register(stdout, select.POLLIN)
        while len(said) < _OUTPUT_READ:
            if ready.poll(_WATCH_SECONDS * 1000):
                said += (more := stdout.read(_OUTPUT_READ))
                if not more or said.endswith(b"\nend\n"):
                    break
            if stop.is_set() or time.monotonic() > deadline:
                return f"{self._limits.seconds:g} seconds"
            if time.monotonic() - watched >= _WATCH_SECONDS:
                if excess := self._exceeded_limit():
                    return excess
                watched = time.monotonic()
        return ""

    def _exceeded_limit(self) -> str:
        """The limit that the processes have passed together, if any.

        ulimit caps memory only for each process, and does not cap root's processes.
        """
        import psutil

        family, memory = [], 0
        with suppress(psutil.Error):
            family = psutil.Process(self._process.pid).children(recursive=True)
        if len(family) >= self._limits.processes:
            return f"{self._limits.processes} processes"
        for member in family:
            with suppress(psutil.Error):
                memory += member.memory_info().rss
        return f"{self._limits.memory // 10**6:,} MB of memory" * (memory > self._limits.memory)


@contextmanager
def trial(rules: Rules, folder: Path, count: int, limits: Limits) -> Iterator[Trial]:
    """Start a trial of `count` commands. Its scratch folder vanishes with it, even in a crash."""
    place = rules.support / "trial"  # covered in the trial's namespace only
    place.mkdir(exist_ok=True)
    sources = {path: place / f"merged{number}" for number, path in enumerate(rules.write)}
    temporary = ["--bind", f"{place}/tmp", "/tmp", "--bind", f"{place}/tmp", "/dev/shm"]
    options = [*bubblewrap.options(rules, sources, temporary), "--remount-ro", "/dev"]
    mount = _MOUNT.format(
        mount=bubblewrap.program("mount"),
        disk=limits.disk,
        files=limits.files,
        numbers=" ".join(map(str, range(len(sources)))),
        bwrap=bubblewrap.program("bwrap"),
        seccomp=shlex.quote(str(rules.support / "seccomp")),
        place=shlex.quote(str(place)),
    )
    plan = _PLAN.format(processes=2 * limits.processes, kibibytes=limits.memory >> 10, count=count)
    inside = [bubblewrap.program("bash"), "--norc", "-c", plan, "bash", str(folder)]
    env = command_environment()
    options += (
        ["--setenv", "LC_ALL", env["LC_ALL"]] if "LC_ALL" in env else ["--unsetenv", "LC_ALL"]
    )
    stage = [bubblewrap.program("unshare"), "-Urm", "/bin/sh", "-c", mount, "preview"]
    with subprocess.Popen(
        [*stage, *options, "--", *inside],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env | {"LC_ALL": "C"},
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout
            if (line := process.stdout.readline()) != b"\n":
                raise _not_started([line.decode(errors="replace")])
            scratch = os.open(f"/proc/{process.pid}/cwd", os.O_RDONLY | os.O_DIRECTORY)
            try:
                yield Trial(process, Path(f"/proc/self/fd/{scratch}"), limits)
            finally:
                os.close(scratch)
        finally:
            _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    # The group holds the first process of the sandbox, whose end takes all the others with it.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _not_started(lines: list[str]) -> Problem:
    return Problem(f"The preview could not start ({' '.join(lines[:1]).strip().rstrip('.')}).")


def _lacked_network(report: list[str]) -> bool:
    """Whether the kernel counted connections that found no route.

    IPv4's counters come as a line of names and a line of values; IPv6's as one pair a line.
    """
    rows = [line.split() for line in report]
    counts = {row[0]: row[1] for row in rows if len(row) == 2}
    for names, values in pairwise(rows):
        if names and names[:1] == values[:1]:
            counts |= {names[0] + name: value for name, value in zip(names, values, strict=False)}
    return any(counts.get(name, "0") != "0" for name in _FAILED_CONNECTIONS)
