"""A running program and all that it has started, seen from outside."""

import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


class Tree:
    def __init__(self, process, started):
        self.started = started
        self._process = process
        self._root = psutil.Process(process.pid)
        self._members = {self._root}
        self._listed = 0
        self._cpu = {}  # by process, so that one that ends still counts

    @property
    def ended(self):
        return self._process.poll() is not None

    def cpu(self):
        """Seconds so far, from each process's CPU clock: /proc counts only hundredths."""
        if time.monotonic() - self._listed > 0.2:
            self._list()
        for member in self._members:
            with suppress(OSError):
                self._cpu[member] = time.clock_gettime(~member.pid << 3 | 2)
        return sum(self._cpu.values())

    def pss(self):
        total = 0
        for member in self._list():
            with suppress(psutil.NoSuchProcess):
                total += member.memory_full_info().pss
        return total

    def kill(self):
        for member in self._list():
            with suppress(psutil.NoSuchProcess):
                member.kill()

    def _list(self):
        self._listed = time.monotonic()
        with suppress(psutil.NoSuchProcess):
            self._members.update(self._root.children(recursive=True))
        self._members = {member for member in self._members if member.is_running()}
        return self._members


@contextmanager
def started(command, folder, env, log):
    with log.open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        now = time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=env, **streams) as process:
            tree = Tree(process, now)
            try:
                yield tree
            finally:
                tree.kill()
