"""One bounded run of a plan, confined, in a mirror of the real files. Linux only."""

import os
import select
import signal
import socket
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
from desktop_agent.workspace.preview.calls import installer
from desktop_agent.workspace.preview.limits import Limits
from desktop_agent.workspace.preview.mirror import Mirror
from desktop_agent.workspace.preview.sandbox import SCRATCH, Layout
from desktop_agent.workspace.preview.scripts import Step
from desktop_agent.workspace.preview.supervisor import Gap
from desktop_agent.workspace.preview.watcher import CONTROL, Watcher
from desktop_agent.workspace.variables import NEVER_KEPT

_WATCH_SECONDS = 0.05
_OUTPUT_READ = 100_000


@dataclass(frozen=True, slots=True)
class TrialResult:
    """How a trial run ended."""

    mirror: Mirror
    gap: Gap | None
    stopped: str  # a sentence on the limit that ended it
    steps: int
    passed: int  # steps that succeeded
    code: int | None  # None if the plan did not get to its end
    lacked_network: bool
    left_running: bool
    output: str  # its start and its end
    programs: tuple[str, ...]
    beyond: tuple[str, ...]


# Like the real runner, it keeps the working folder and the variables from one command to the next.
# The kernel counts connections that found no way, even if the command hides its error.
_PLAN = """ulimit -c 0 -u {processes} -d {memory} -f {disk} 2>/dev/null
cd {scratch} && cd -- "$1" || exit
unset OLDPWD
set --
_own='^(_.*|BASH.*|(OLD)?PWD|S?RANDOM|EPOCH.*|SECONDS|LINENO|SHELLOPTS|HISTCMD|E?UID|PPID|GROUPS'
_own+='|FUNCNAME|PIPESTATUS|DIRSTACK|OPTIND|{never_kept})$'
_list() {{
    compgen -v >|{control}/names; mapfile -t _all <{control}/names; _names=()
    for _name in "${{_all[@]}}"; do [[ $_name =~ $_own ]] || _names+=("$_name"); done
}}
_keep() {{
    set +eu; printf %s "$PWD" >|{control}/folder
    ((_step + 1 < {count})) && _list && declare -p "${{_names[@]}}" >|{control}/variables
}}
echo started
for ((_step = 0, _code = 0; _step < {count} && !_code; _step++)); do
    (
        [[ -s {control}/variables ]] && _list && unset -v "${{_names[@]}}" && . {control}/variables
        trap _keep EXIT
        IFS= read -rd '' _command <{control}/$_step
        eval "$_command"
        _code=$?; _keep; exit $_code
    ) </dev/null >>{control}/output 2>&1  # before a && it would ignore `set -e`
    _code=$?; ((_code)) || echo passed
    IFS= read -rd '' _folder <{control}/folder; cd -- "${{_folder:-.}}"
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


@contextmanager
def trial(
    layout: Layout, steps: Sequence[Step], folder: Path, limits: Limits, stop: threading.Event
) -> Iterator[TrialResult]:
    """Run the steps. The mirror lasts as long as the context, and vanishes even in a crash."""
    deadline = time.monotonic() + limits.seconds
    ours, theirs = socket.socketpair()
    watcher = Watcher(
        ours,
        layout,
        steps,
        limits.disk,
        lambda: time.monotonic() < deadline and not stop.is_set(),
    )
    watcher.start()
    with watcher.held:
        try:
            with theirs:
                process = _start(layout, theirs, len(steps), folder, limits)
            with process:
                report, stopped = _Run(process, watcher, limits).finish(deadline, stop)
        finally:
            watcher.end()
        if watcher.error:
            raise watcher.error
        if not watcher.supervisor or ("started" not in report and not stopped):
            raise Problem(_over(stopped)) if stopped else _not_started(report)
        codes = [int(line[5:]) for line in report if line[:5] == "code " and line[5:].isdecimal()]
        yield TrialResult(
            mirror=watcher.supervisor.mirror,
            gap=watcher.supervisor.gap,
            stopped=stopped and _over(stopped),
            steps=len(steps),
            passed=report.count("passed"),
            code=codes[-1] if codes else None,
            lacked_network=_lacked_network(report),
            left_running="running" in report,
            output=_ends(watcher.output),
            programs=tuple(watcher.supervisor.reach.programs),
            beyond=tuple(watcher.supervisor.reach.beyond),
        )


def _start(
    layout: Layout, channel: socket.socket, count: int, folder: Path, limits: Limits
) -> subprocess.Popen[bytes]:
    plan = _PLAN.format(
        processes=2 * limits.processes,
        memory=limits.memory >> 10,
        disk=(limits.disk >> 10) + 1,
        count=count,
        never_kept=NEVER_KEPT.pattern,
        control=CONTROL,
        scratch=SCRATCH,
    )
    with (layout.rules.support / "seccomp-watched").open("rb") as seccomp:
        try:
            return subprocess.Popen(
                layout.command(seccomp.fileno(), plan, str(folder)),
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=command_environment(),
                pass_fds=[seccomp.fileno()],
                preexec_fn=installer(channel),  # noqa: PLW1509 (it takes no lock)
                start_new_session=True,
            )
        except subprocess.SubprocessError:
            raise _not_started(["this system does not let it watch a program's calls"]) from None


@dataclass(frozen=True, slots=True)
class _Run:
    process: subprocess.Popen[bytes]
    watcher: Watcher
    limits: Limits

    def finish(self, deadline: float, stop: threading.Event) -> tuple[list[str], str]:
        """Wait for the plan, and end all its processes. Gives its report, and a limit it met."""
        said = bytearray()
        try:
            stopped = self._wait(said, deadline, stop)
        finally:
            _kill(self.process)
        report = said.decode(errors="replace").splitlines()
        if "running" in report or "end" not in report:
            self._wait(said, time.monotonic() + 1, threading.Event())  # until all is still
        return report, stopped or self._exceeded_space()

    def _wait(self, said: bytearray, deadline: float, stop: threading.Event) -> str:
        """Collect the report until it ends, or until a limit is passed, which is returned."""
        stdout, ready, watched = self.process.stdout, select.poll(), time.monotonic()
        assert stdout
        ready.register(stdout, select.POLLIN)
        while len(said) < _OUTPUT_READ:
            if ready.poll(_WATCH_SECONDS * 1000):
                said += (more := stdout.read(_OUTPUT_READ))
                if not more or said.endswith(b"\nend\n"):
                    break
            if stop.is_set() or time.monotonic() > deadline:
                return f"{self.limits.seconds:g} seconds"
            if time.monotonic() - watched >= _WATCH_SECONDS:
                if excess := self._exceeded_space() or self._exceeded_processes():
                    return excess
                watched = time.monotonic()
        return ""

    def _exceeded_space(self) -> str:
        (size, files), limits = self.watcher.used(), self.limits
        if size < limits.disk and files < limits.files:
            return ""
        return f"{limits.disk // 10**6:,} MB or {limits.files:,} files"

    def _exceeded_processes(self) -> str:
        """The limit that the processes have passed together, if any.

        ulimit caps memory only for each process, and does not cap root's processes.
        """
        import psutil

        family, memory = [], 0
        with suppress(psutil.Error):
            family = psutil.Process(self.process.pid).children(recursive=True)
        if len(family) >= self.limits.processes:
            return f"{self.limits.processes} processes"
        for member in family:
            with suppress(psutil.Error):
                memory += member.memory_info().rss
        return f"{self.limits.memory // 10**6:,} MB of memory" * (memory > self.limits.memory)


def _ends(output: int) -> str:
    start = os.pread(output, _OUTPUT_READ, 0)
    end = os.pread(output, _OUTPUT_READ, max(len(start), os.fstat(output).st_size - _OUTPUT_READ))
    return (start + end).decode(errors="replace")


def _over(limit: str) -> str:
    return f"The preview stopped at its limit of {limit}."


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
