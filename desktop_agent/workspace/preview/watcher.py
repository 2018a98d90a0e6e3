"""The stages of Linux, in which a thread answers a trial's calls from its first to its last."""

import os
import select
import socket
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from desktop_agent.system.platform.linux.seccomp.load import receive_listener
from desktop_agent.workspace.preview.calls import Listener
from desktop_agent.workspace.preview.stage import Observed, Plan, Stage
from desktop_agent.workspace.preview.supervisor import Supervisor


class WatchedStage(Stage):
    """Lets the sandbox build itself, then starts the mirror and hands each call to a supervisor.

    The plan's shell says that the sandbox is built by entering the scratch folder.
    """

    epilogue = "kill -0 -1 2>/dev/null && echo running\n"

    def __init__(self, plan: Plan, in_time: Callable[[], bool]) -> None:
        super().__init__(plan, in_time)
        self._supervisor: Supervisor | None = None
        self._error: Exception | None = None
        self._thread: threading.Thread | None = None
        self._ending, self._ended = map(self.held.enter_context, socket.socketpair())
        # The sandbox gets the far end, and sends the listener's descriptor through it.
        ends = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel, self._far_end = map(self.held.enter_context, ends)

    def end(self) -> None:
        self._ending.close()
        if self._thread:
            self._thread.join()

    def observed(self, report: Sequence[str]) -> Observed | None:
        if self._error:
            raise self._error
        if not (supervisor := self._supervisor):
            return None
        reach = supervisor.reach
        return Observed(
            supervisor.mirror,
            supervisor.gap,
            self._lacked_network(report),
            tuple(reach.programs),
            tuple(reach.beyond),
        )

    @abstractmethod
    def _listener(self, descriptor: int) -> Listener: ...

    @abstractmethod
    def _supervise(self, shell: int, listener: Listener, serving: ExitStack) -> Supervisor:
        """Make the mirror. No command has run yet, so the sandbox's paths can still be trusted."""

    @abstractmethod
    def _lacked_network(self, report: Sequence[str]) -> bool: ...

    def _room(self) -> int:
        return self.plan.limits.disk - self.used()[0]

    def _watch(self) -> None:
        self._thread = threading.Thread(target=self._run, name="preview", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            if (descriptor := receive_listener(self._channel)) is not None:
                with ExitStack() as serving:
                    serving.callback(os.close, descriptor)  # the calls then fail, and do not hang
                    self._serve(self._listener(descriptor), serving)
        except Exception as error:
            self._error = error

    def _serve(self, listener: Listener, serving: ExitStack) -> None:
        ready, woken = select.poll(), [(listener.descriptor, select.POLLIN)]
        for end in (listener.descriptor, self._ended.fileno()):
            ready.register(end, select.POLLIN)
        while ready.poll() == woken:
            try:
                call = listener.receive(only=None if self._supervisor else "enter")
            except PermissionError:
                if self._supervisor:
                    self._supervisor.note("system", "what one of its programs did")
                continue
            if call and self._supervisor:
                self._supervisor.serve(call)
            elif call:
                if call.targets[0].name == self.scratch:
                    self._supervisor = self._supervise(call.pid, listener, serving)
                listener.resume(call)
