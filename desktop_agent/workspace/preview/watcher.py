"""The thread that answers a trial's calls, from its first process to its last."""

import os
import select
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from desktop_agent.system.platform.linux.seccomp.load import receive_listener
from desktop_agent.workspace.preview.calls import Listener
from desktop_agent.workspace.preview.lender import Lender
from desktop_agent.workspace.preview.lookup import Lookup
from desktop_agent.workspace.preview.mirror import Mirror
from desktop_agent.workspace.preview.sandbox import SCRATCH, Layout
from desktop_agent.workspace.preview.scripts import Step, control_files
from desktop_agent.workspace.preview.supervisor import Supervisor

CONTROL = f"{SCRATCH}/.trial"  # holds the steps and their output


class Watcher(threading.Thread):
    """Lets the sandbox build itself, then starts the mirror and hands each call to a supervisor.

    The plan's shell says that the sandbox is built by entering `SCRATCH`.
    """

    def __init__(
        self,
        channel: socket.socket,
        layout: Layout,
        steps: Sequence[Step],
        disk: int,
        in_time: Callable[[], bool],
    ) -> None:
        """The listener's descriptor arrives on `channel`."""
        super().__init__(name="preview", daemon=True)
        self.supervisor: Supervisor | None = None
        self.output = -1
        self.error: Exception | None = None
        self.held = ExitStack()  # keeps the mirror, which outlives the trial's processes
        self._channel = channel
        self._layout = layout
        self._steps = steps
        self._disk = disk
        self._in_time = in_time
        self._mounts: list[int] = []
        self._ending, self._ended = socket.socketpair()

    def run(self) -> None:
        try:
            with self._channel:
                descriptor = receive_listener(self._channel)
            if descriptor is not None:
                with Lender(self._layout.bwrap) as lender:
                    lender.callback(os.close, descriptor)  # the calls then fail, and do not hang
                    self._serve(Listener(descriptor), lender)
        except Exception as error:
            self.error = error

    def end(self) -> None:
        """Call once the processes have been killed. It waits for the thread."""
        self._ending.close()
        self.join()
        self._ended.close()

    def used(self) -> tuple[int, int]:
        """The bytes and the files that the trial's file systems hold."""
        found = [os.fstatvfs(mount) for mount in self._mounts]
        size = sum((one.f_blocks - one.f_bfree) * one.f_frsize for one in found)
        return size, sum(one.f_files - one.f_ffree for one in found)

    def _serve(self, listener: Listener, lender: Lender) -> None:
        ready, woken = select.poll(), [(listener.descriptor, select.POLLIN)]
        for end in (listener.descriptor, self._ended.fileno()):
            ready.register(end, select.POLLIN)
        while ready.poll() == woken:
            try:
                call = listener.receive(only=None if self.supervisor else "enter")
            except PermissionError:
                if self.supervisor:
                    self.supervisor.note("system", "what one of its programs did")
                continue
            if call and self.supervisor:
                self.supervisor.serve(call)
            elif call:
                if call.targets[0].name == SCRATCH:
                    self.supervisor = self._start(call.pid, listener, lender)
                listener.resume(call)

    def _start(self, pid: int, listener: Listener, lender: Lender) -> Supervisor:
        """No command has run yet, so the sandbox's paths can still be trusted."""
        layout, top = self._layout, f"/proc/{pid}/root"
        self._hold(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
        paths = (Path("/"), *layout.drives, *layout.inner)
        mounts = {path: self._hold(f"{top}{path}", os.O_PATH) for path in paths}
        devices = {os.fstat(mount).st_dev for mount in mounts.values()}
        self._mounts = [*mounts.values(), self._hold(f"{top}{SCRATCH}", os.O_PATH)]
        control = Path(f"{top}{CONTROL}")
        control.mkdir()
        for name, content in control_files(self._steps, CONTROL):
            (control / name).write_bytes(content)
        self.output = self._hold(f"{control}/output", os.O_RDONLY | os.O_CREAT)
        mirror = Mirror(mounts[Path("/")], devices, layout.visibility)
        for folder in layout.inner:
            mirror.graft(mounts[folder], str(folder))
        return Supervisor(
            listener,
            mirror,
            Lookup(mirror, layout.rules.read, (*layout.rules.hide, *layout.inner)),
            lender,
            shell=pid,
            commands=[step for step in self._steps if isinstance(step, str)],
            covered=layout.rules.hide,
            room=lambda: self._disk - self.used()[0],
            in_time=self._in_time,
        )

    def _hold(self, path: str, flags: int) -> int:
        descriptor = os.open(path, flags, 0o600)
        self.held.callback(os.close, descriptor)
        return descriptor
