"""One bounded run of a plan, confined, in a mirror of the real files."""

import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from shlex import quote

from desktop_agent.core.errors import Problem
from desktop_agent.workspace.preview.limits import Limits
from desktop_agent.workspace.preview.stage import Observed, Plan, Stage
from desktop_agent.workspace.variables import NEVER_KEPT

_WATCH_SECONDS = 0.05
_OUTPUT_READ = 100_000


@dataclass(frozen=True, slots=True)
class TrialResult:
    """How a trial run ended."""

    seen: Observed
    prefix: str  # see `Stage`
    stopped: str  # a sentence on the limit that ended it
    steps: int
    passed: int  # steps that succeeded
    code: int | None  # None if the plan did not get to its end
    left_running: bool
    output: str  # its start and its end


# Like the real runner, it keeps the working folder and the variables from one command to the next.
# It must run in the bash 3 of macOS.
_PLAN = """{{ ulimit -c 0 -f {disk}; ulimit -d {memory}; {prologue}
}} 2>/dev/null
cd {scratch} && cd -- "$1" || exit
unset OLDPWD
set --
_own='^(_.*|BASH.*|(OLD)?PWD|S?RANDOM|EPOCH.*|SECONDS|LINENO|SHELLOPTS|HISTCMD|E?UID|PPID|GROUPS'
_own+='|FUNCNAME|PIPESTATUS|DIRSTACK|OPTIND|{never_kept})$'
_list() {{
    compgen -v >|{control}/names; IFS=$'\\n' read -rd '' -a _all <{control}/names; _names=()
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
echo "code $_code"
{epilogue}echo end
"""


@contextmanager
def trial(
    kind: Callable[[Plan, Callable[[], bool]], Stage], plan: Plan, stop: threading.Event
) -> Iterator[TrialResult]:
    """Run the plan on a stage of this kind. The mirror lasts as long as the context."""
    deadline = time.monotonic() + plan.limits.seconds
    stage = kind(plan, lambda: time.monotonic() < deadline and not stop.is_set())
    with stage.held:
        try:
            with stage.start(_script(stage), f"{stage.prefix}{plan.folder}") as process:
                report, stopped = _Run(process, stage, plan.limits).finish(deadline, stop)
        finally:
            stage.end()
        if not (seen := stage.observed(report)) or ("started" not in report and not stopped):
            said = " ".join(report[:1]).replace(stage.prefix, "").strip().rstrip(".")
            raise Problem(_over(stopped) if stopped else f"The preview could not start ({said}).")
        codes = [int(line[5:]) for line in report if line[:5] == "code " and line[5:].isdecimal()]
        yield TrialResult(
            seen=seen,
            prefix=stage.prefix,
            stopped=stopped and _over(stopped),
            steps=len(plan.steps),
            passed=report.count("passed"),
            code=codes[-1] if codes else None,
            left_running="running" in report,
            output=_ends(stage.output).replace(stage.prefix, ""),
        )


def _script(stage: Stage) -> str:
    limits = stage.plan.limits
    return _PLAN.format(
        memory=limits.memory >> 10,
        disk=(limits.disk >> 10) + 1,
        count=len(stage.plan.steps),
        never_kept=NEVER_KEPT.pattern,
        control=quote(stage.control),
        scratch=quote(stage.scratch),
        prologue=stage.prologue,
        epilogue=stage.epilogue,
    )


@dataclass(frozen=True, slots=True)
class _Run:
    process: subprocess.Popen[bytes]
    stage: Stage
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
        (size, files), limits = self.stage.used(), self.limits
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
    # On Linux the group holds the sandbox's first process, whose end takes all others with it.
    with suppress(ProcessLookupError, PermissionError):  # macOS gives that for a group of zombies
        os.killpg(process.pid, signal.SIGKILL)
