"""The stage under bubblewrap: the system's programs, and empty file systems for the mirror."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from desktop_agent.system.platform.linux import bubblewrap
from desktop_agent.system.platform.linux.programs import system_program
from desktop_agent.system.platform.sandbox import within
from desktop_agent.workspace.preview.caches import Caches, trial_variables
from desktop_agent.workspace.preview.calls import Listener, installer
from desktop_agent.workspace.preview.lender import Lender
from desktop_agent.workspace.preview.lookup import Lookup
from desktop_agent.workspace.preview.mirror import Mirror
from desktop_agent.workspace.preview.reach import Reach
from desktop_agent.workspace.preview.stage import CannotWatch, Plan, launch
from desktop_agent.workspace.preview.supervisor import Supervisor
from desktop_agent.workspace.preview.visibility import TEMPORARY, Visibility, only_programs
from desktop_agent.workspace.preview.watcher import WatchedStage

_FAILED_CONNECTIONS = (
    "Ip:OutNoRoutes",
    "Udp:NoPorts",
    "Tcp:AttemptFails",
    "Ip6OutNoRoutes",
    "Udp6NoPorts",
)


class MountedStage(WatchedStage):
    """No real folder is writable, and none of the person's is mounted.

    The mirror has the real paths, and vanishes even in a crash.
    """

    scratch = "/dev/shm"
    # The kernel counts connections that found no way, even if the command hides its error.
    epilogue = f'{WatchedStage.epilogue}echo "$(</proc/net/snmp)"; echo "$(</proc/net/snmp6)"\n'

    def __init__(self, plan: Plan, in_time: Callable[[], bool]) -> None:
        super().__init__(plan, in_time)
        self.prologue = f"ulimit -u {2 * plan.limits.processes}"
        self._rules = rules = only_programs(plan.rules, plan.workspace)
        self._visibility = Visibility(plan.workspace, rules.home)
        # Each drive has a file system of its own, so that moves fail as they would. A workspace
        # folder within the system's needs one too.
        self._drives = [d for d in self._visibility.drives() if not within(rules.read, [d])]
        self._inner = [folder for folder in within(rules.read, plan.workspace) if folder.is_dir()]
        self._mounts: list[int] = []

    def start(self, script: str, folder: str) -> subprocess.Popen[bytes]:
        with self._far_end, (self._rules.support / "seccomp-watched").open("rb") as seccomp:
            self._watch()
            sandbox = [system_program("bwrap"), "--seccomp", str(seccomp.fileno())]
            shell = [system_program("bash"), "--norc", "-c", script, "bash", folder]
            try:
                return launch(
                    [*sandbox, *self._options(), "--", *shell],
                    pass_fds=[seccomp.fileno()],
                    preexec_fn=installer(self._far_end),  # it takes no lock
                )
            except subprocess.SubprocessError:
                raise CannotWatch from None

    def used(self) -> tuple[int, int]:
        found = [os.fstatvfs(mount) for mount in self._mounts]
        size = sum((one.f_blocks - one.f_bfree) * one.f_frsize for one in found)
        return size, sum(one.f_files - one.f_ffree for one in found)

    def _options(self) -> list[str]:
        first = [word for path in (self.scratch, *self._drives) for word in ("--tmpfs", str(path))]
        words = bubblewrap.options(self._rules, [*first, *self._links(), "--dir", TEMPORARY])
        for folder in self.plan.workspace:
            words += ["--tmpfs" if folder in self._inner else "--dir", str(folder)]
        for name, value in trial_variables(self.scratch).items():
            words += ["--setenv", name, value]
        if os.getuid() == 0:  # like the real root, it may write a read-only file of its own
            words += ["--cap-add", "CAP_DAC_OVERRIDE"]
        return [*words, "--remount-ro", "/dev", "--chdir", "/"]

    def _links(self) -> Iterator[str]:
        """Options that make the links on the way to a mount, which would otherwise be folders."""
        ways = {Path.home(), *(path.parent for path in self._rules.read)}
        steps = {step for way in ways for step in (way, *way.parents)}
        links = {step.parent.resolve() / step.name for step in steps if step.is_symlink()}
        for link in sorted(links):
            # Relative, since bubblewrap follows it before the sandbox has its own root.
            text = os.path.relpath(target := link.resolve(), link.parent)
            yield from ("--dir", str(target), "--symlink", text, str(link))

    def _listener(self, descriptor: int) -> Listener:
        return Listener(descriptor)

    def _supervise(self, shell: int, listener: Listener, serving: ExitStack) -> Supervisor:
        rules, top = self._rules, f"/proc/{shell}/root"
        self._hold(f"/proc/{shell}/ns/mnt", os.O_RDONLY)
        paths = (Path("/"), *self._drives, *self._inner)
        mounts = {path: self._hold(f"{top}{path}", os.O_PATH) for path in paths}
        devices = {os.fstat(mount).st_dev for mount in mounts.values()}
        self._mounts = [*mounts.values(), self._hold(f"{top}{self.scratch}", os.O_PATH)]
        self._write_steps(top)
        mirror = Mirror(mounts[Path("/")], devices, self._visibility)
        for folder in self._inner:
            mirror.graft(mounts[folder], str(folder))
        return Supervisor(
            listener,
            mirror,
            Lookup(mirror, mirror.root, rules.read, (*rules.hide, *self._inner)),
            Reach(listener, _is_in_namespace),
            Caches(self.scratch),
            lend=serving.enter_context(Lender(system_program("bwrap"))).open,
            shell=shell,
            commands=self.plan.commands,
            covered=rules.hide,
            room=self._room,
            in_time=self.in_time,
        )

    def _lacked_network(self, report: Sequence[str]) -> bool:
        """IPv4's counters are a line of names and a line of values; IPv6's one pair a line."""
        rows = [line.split() for line in report]
        counts = {row[0]: row[1] for row in rows if len(row) == 2}
        for names, values in pairwise(rows):
            if names and names[:1] == values[:1]:
                counts |= {names[0] + n: value for n, value in zip(names, values, strict=False)}
        return any(counts.get(name, "0") != "0" for name in _FAILED_CONNECTIONS)


def _is_in_namespace(caller: int, pid: int) -> bool:
    return os.path.exists(f"/proc/{caller}/root/proc/{pid}")
