"""The stage under Landlock: a copy in memory, which grows as the trial asks for files."""

import errno
import os
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from desktop_agent.system.platform.linux.landlock import backend
from desktop_agent.system.platform.linux.landlock.policy import DEVICES
from desktop_agent.system.platform.linux.landlock.processes import is_below
from desktop_agent.system.platform.linux.landlock.program import needs_guard, program
from desktop_agent.system.platform.linux.programs import system_program
from desktop_agent.system.platform.linux.seccomp import notifications
from desktop_agent.system.platform.linux.seccomp.numbers import NATIVE
from desktop_agent.workspace.preview.caches import Caches
from desktop_agent.workspace.preview.calls import CURRENT_FOLDER, Call, Listener, Target, watching
from desktop_agent.workspace.preview.lookup import Lookup, Place
from desktop_agent.workspace.preview.mirror import reopened
from desktop_agent.workspace.preview.reach import Reach
from desktop_agent.workspace.preview.relocation import Copy, Usage, real_paths, relocation_gap
from desktop_agent.workspace.preview.stage import Gap, Observed, Plan, launch
from desktop_agent.workspace.preview.supervisor import Supervisor
from desktop_agent.workspace.preview.visibility import only_programs
from desktop_agent.workspace.preview.watcher import WatchedStage

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_SPARE = 4_000_000  # bytes; with less than this left, a write may have failed


class GuardedStage(WatchedStage):
    """Landlock lets the trial change only its copy. The guard removes that, even in a crash."""

    def __init__(self, plan: Plan, in_time: Callable[[], bool]) -> None:
        super().__init__(plan, in_time)
        self._copy = Copy(backend.new_temporary(backend.COPIES), plan)
        self.scratch, self.prefix = self._copy.scratch, self._copy.root
        # This limit counts the person's other threads too, of which there are at most these.
        threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        self.prologue = f"ulimit -u {threads + 4 * plan.limits.processes}"
        self._rules = only_programs(plan.rules, plan.workspace)
        self._usage = Usage(backend.COPIES)
        self._calls: GuardedListener | None = None

    def start(self, script: str, folder: str) -> subprocess.Popen[bytes]:
        with self._far_end, open(os.memfd_create("filter"), "wb", 0) as code:
            self._watch()
            code.write(program(network=False, watching=watching()))
            options: dict[str, list[object]] = {
                "temporary": [self._copy.folder],
                "channel": [self._far_end.fileno()],
                "filter": [reopened(code.fileno())],
                "folder": ["/"],
            }
            shell = [system_program("bash"), "--norc", "-c", script, "bash", folder]
            argv = backend.guarded(self._rules, options, self._copy.variables, shell)
            return launch(argv, pass_fds=[self._far_end.fileno(), code.fileno()])

    def used(self) -> tuple[int, int]:
        return self._usage()

    def observed(self, report: Sequence[str]) -> Observed | None:
        if not (seen := super().observed(report)) or (seen.gap and seen.gap.cause != "real"):
            return seen
        if self._usage.free - self.used()[0] < _SPARE:
            return replace(seen, gap=Gap("system", f"more than fits into {backend.COPIES}"))
        # The text has the whole of a real path, of which the first call may have had only a part.
        return replace(seen, gap=relocation_gap(self.plan, seen.mirror.read_files()) or seen.gap)

    def _listener(self, descriptor: int) -> Listener:
        self._calls = GuardedListener(descriptor, self._channel)
        return self._calls

    def _supervise(self, shell: int, listener: Listener, serving: ExitStack) -> Supervisor:
        rules, workspace = self._rules, self.plan.workspace
        assert self._calls
        self._calls.wanted_network = False  # the shell may have asked a service who the user is
        self._copy.make()
        self._write_steps()
        mirror = self._copy.mirror(self._hold(self.prefix, os.O_PATH))
        guard = int(Path(f"/proc/{shell}/stat").read_text().rpartition(")")[2].split()[1])
        return CopySupervisor(
            listener,
            mirror,
            Lookup(mirror, self._hold("/", os.O_PATH), rules.read, (*rules.hide, *workspace)),
            Reach(listener, lambda _, pid: is_below(pid, guard)),
            Caches(self.scratch),
            copy=self._copy,
            plan=self.plan,
            lend=_lend,
            shell=shell,
            commands=self.plan.commands,
            covered=rules.hide,
            room=self._room,
            in_time=self.in_time,
        )

    def _lacked_network(self, report: Sequence[str]) -> bool:
        return bool(self._calls and self._calls.wanted_network)

    def _room(self) -> int:
        return min(self.plan.limits.disk, self._usage.free - _SPARE) - self.used()[0]


class GuardedListener(Listener):
    """Leaves to the guard those calls that Landlock alone would not keep from the real files."""

    def __init__(self, descriptor: int, guard: socket.socket) -> None:
        super().__init__(descriptor)
        self.wanted_network = False
        self._guard = guard

    def _serve_socket(self, id: int, family: int, kind: int) -> None:
        if family in _INTERNET:  # for datagrams, with which a name is looked up
            self.wanted_network = True
            notifications.answer(self.descriptor, id, error=errno.EPERM)
        else:
            super()._serve_socket(id, family, kind)

    def _resume(self, id: int) -> None:
        _, _, number, _, _, *values = self._notice
        self.wanted_network |= number == NATIVE["connect"]
        if not needs_guard(number, values):
            super()._resume(id)
            return
        with suppress(ConnectionError):  # it has ended, and so has the caller
            self._guard.send(notifications.NOTICE.pack(*self._notice))


class CopySupervisor(Supervisor):
    """Also notes, and refuses, each call that leaves the copy for the real files.

    Unless that was a program's passing look, it then refuses every change, since the plan may
    have taken a turn that the real run does not.
    """

    def __init__(self, *parts: Any, copy: Copy, plan: Plan, **named: Any) -> None:
        super().__init__(*parts, **named)
        self._copy = copy
        self._names_real_paths = any(any(real_paths(plan, text)) for text in plan.commands)
        self._strayed = False
        rules, workspace = only_programs(plan.rules, plan.workspace), plan.workspace
        settings = backend.git_settings_place(rules.support)
        shared = [Path(os.path.realpath(path)) for path in (*rules.read, *rules.reveal, settings)]
        self._shared = tuple(f"{path}/" for path in (*shared, "/proc", *DEVICES))
        self._workspace = tuple(f"{folder}/" for folder in workspace)
        # Programs look at each folder above their own files, and above their working folder.
        self._ways = {str(above) for path in (*shared, Path(copy.folder)) for above in path.parents}
        self._drives: set[int] = set()  # on which the plan has moved or linked files
        self._runs_programs = not os.statvfs(copy.folder).f_flag & os.ST_NOEXEC

    def _diverted(self, call: Call, place: Place, target: Target) -> bool:
        if place.entry or (path := place.path).startswith(f"{self._copy.root}/"):
            if self._strayed and call.changes:
                self._listener.refuse(call, errno.EROFS)
                return True
            self._check_drive(call, place)
            return False
        if path.startswith(f"{self._copy.folder}/") or not path.startswith("/"):
            return False
        if f"{path}/".startswith(self._shared) and not f"{path}/".startswith(self._workspace):
            return False
        in_vain = call.kind == "make" and not place.missing  # as `mkdir -p` tries on its way
        if (in_vain or not call.changes) and self._is_harmless(call, place, target):
            return False
        if self.mirror.visibility.hides(path):
            self._withheld(call, path)
        else:
            self.note("real", path)
            self._strayed |= call.changes or self._names_real_paths
        self._listener.refuse(call, errno.EROFS if call.changes else errno.ENOENT)
        return True

    def _is_mirrored(self, place: Place) -> bool:
        return bool(place.entry) or place.path.startswith(f"{self._copy.root}/")

    def _is_harmless(self, call: Call, place: Place, target: Target) -> bool:
        """Whether a look at a real path finds what the real run will."""
        if not target.name:  # a file that was lent, or a folder that was entered
            return call.kind != "list"
        if not place.missing:
            above = place.path in self._ways or place.path == self._copy.folder
            return above and (call.kind != "open" or bool(call.flags & os.O_PATH))
        twin = Target(CURRENT_FOLDER, self._copy.root + place.path, target.follows)
        found = self._lookup.follow(call.pid, twin)
        os.close(found.descriptor)
        return bool(found.missing)

    def _check_drive(self, call: Call, place: Place) -> None:
        """The copy is one file system, with rules of its own."""
        if call.kind == "run" and not (place.missing or self._runs_programs):
            self.note("system", f"what a program does that it cannot start in {backend.COPIES}")
        if call.kind in ("link", "rename"):
            entries = filter(None, (place.entry, place.parent))
            if real := next((entry.real for entry in entries if entry.real), None):
                self._drives.add(real.st_dev)
            if len(self._drives) > 1:
                self.note("system", "what a move to another drive does")


def _lend(path: str, expected: os.stat_result) -> int:
    """A plain descriptor will do, since the guard refuses every change through it."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not os.path.samestat(os.fstat(descriptor), expected):
        os.close(descriptor)
        raise FileNotFoundError(path)
    return descriptor
