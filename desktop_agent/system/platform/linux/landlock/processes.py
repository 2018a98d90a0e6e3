"""The guard's view of the confined processes, and the calls that act on another process."""

import errno
import os
import signal
import sys
from contextlib import suppress

from desktop_agent.system.platform.linux.seccomp import notifications
from desktop_agent.system.platform.linux.seccomp.memory import Memory
from desktop_agent.system.platform.linux.seccomp.native import error, system_call

assert sys.platform == "linux"

# The first argument of each is a process or a thread.
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open")
TUNING = ("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler")


class Request:
    """One stopped call. Whatever is read of its thread is a copy, which that cannot change."""

    def __init__(self, listener: int, memory: Memory, name: str, notice: tuple[int, ...]) -> None:
        self.name = name
        self.id, self.thread, _, _, _, *self.values = notice
        self._listener = listener
        self._memory = memory
        self._held: list[int] = []

    def number(self, place: int) -> int:
        """An argument of the type `int`."""
        return ((self.values[place] & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000

    def text(self, place: int) -> str:
        return self._memory.string(self.thread, self.values[place])

    def data(self, place: int, size: int) -> bytes:
        start, data = self.values[place], b""
        while len(data) < size:
            data += self._memory.read(self.thread, start + len(data), size - len(data))
        return data

    @property
    def process(self) -> int:
        return int(self._status(b"Tgid"))

    @property
    def umask(self) -> int:
        return int(self._status(b"Umask"), 8)

    def descriptor(self, number: int) -> int:
        """Our copy of one of its open files."""
        process = self.hold(os.pidfd_open(self.process))
        return self.hold(system_call("pidfd_getfd", process, number, 0))

    def hold(self, descriptor: int) -> int:
        """Keep one of our descriptors open until the call is answered."""
        self._held.append(descriptor)
        return descriptor

    def answer(self, value: int = 0, code: int = 0) -> None:
        self._release()
        with suppress(FileNotFoundError):  # its thread has gone
            notifications.answer(self._listener, self.id, value, code)

    def answer_with_file(self, descriptor: int, flags: int) -> None:
        """Hand over an open file. Ours is closed first, or its locks would outlast the thread's."""
        self.hold(descriptor)
        self.answer(notifications.add_descriptor(self._listener, self.id, descriptor, flags))

    def resume(self) -> None:
        """Let the kernel carry it out. Only for a call of which no memory was checked."""
        self._release()
        notifications.resume(self._listener, self.id)

    def _release(self) -> None:
        while self._held:
            os.close(self._held.pop())

    def _status(self, field: bytes) -> bytes:
        return _read(f"/proc/{self.thread}/status").partition(b"\n%s:" % field)[2].split()[0]


def is_below(pid: int, ancestor: int) -> bool:
    """Whether a process or thread descends from another. The guard adopts all orphans."""
    with suppress(OSError, IndexError):
        while pid > 1:
            if (pid := int(_stat(pid)[1])) == ancestor:
                return True
    return False


def confined() -> list[int]:
    numbers = (int(name) for name in os.listdir("/proc") if name.isdecimal())
    return [pid for pid in numbers if is_below(pid, os.getpid())]


def end_all() -> None:
    """Kill every confined process, and wait until none is left."""
    with suppress(ChildProcessError):
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            for pid in confined():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def serve(request: Request) -> None:
    """To a confined process, no other process exists."""
    target = request.number(0)
    if request.name == "kill" and target <= 0:
        _signal_many(request, target)
    elif is_below(target, os.getpid()):
        request.resume()
    else:
        raise error(errno.ESRCH)


def _signal_many(request: Request, target: int) -> None:
    """As `kill` with -1, which spares the caller, or with a process group."""
    caller, reached = request.process, False
    group = -target or os.getpgid(caller)
    for pid in confined():
        with suppress(ProcessLookupError):
            if pid != caller if target == -1 else os.getpgid(pid) == group:
                os.kill(pid, request.number(1))
                reached = True
    request.answer(code=0 if reached else errno.ESRCH)


def _stat(pid: int) -> list[bytes]:
    """The fields that follow the name, which may hold anything."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, 4096)
    finally:
        os.close(file)
