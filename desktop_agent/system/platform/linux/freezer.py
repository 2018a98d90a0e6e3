"""Suspends a confined plugin between calls, with ptrace.

SIGSTOP would not do: a process can set a timer that sends it SIGCONT.
"""

import asyncio
import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

assert sys.platform == "linux"

PATIENCE = 2  # seconds; a thread that waits for a slow disk stops only afterwards

_LIBC = ctypes.CDLL(None, use_errno=True)
_DETACH, _SEIZE, _INTERRUPT = 17, 0x4206, 0x4207
_KILL_WITH_TRACER, _THREADS_TOO = 1 << 20, 0x40000000


class PtraceFreezer:
    """A `Freezer`. `sandbox` is the id of bubblewrap's outer process."""

    def __init__(self, sandbox: int, writable: Sequence[Path]) -> None:
        self._sandbox = sandbox
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._inside: list[int] = []  # the sandbox's first process, then the plugin's
        self._held: dict[int, int] = {}  # each thread, and the signal that it was about to take
        # Only the thread that took hold can let go, and what it holds dies with it.
        self._tracer = ThreadPoolExecutor(1, "plugin-freezer")

    async def freeze(self) -> bool:
        return await self._do(self._freeze)

    async def thaw(self) -> bool:
        return await self._do(self._thaw)

    def close(self) -> None:
        self._tracer.shutdown(wait=False)

    async def _do(self, work: Callable[[], bool]) -> bool:
        try:
            async with asyncio.timeout(PATIENCE):
                return await asyncio.wrap_future(self._tracer.submit(work))
        except OSError:  # also the timeout, and a system that forbids tracing
            return False

    def _freeze(self) -> bool:
        self._inside = self._inside or _descendants(self._sandbox)
        if len(self._inside) != 2:
            return False
        # Until the last is held, a thread may start another.
        while new := [thread for thread in self._threads() if thread not in self._held]:
            self._hold(new)
        first, plugin = self._inside
        alone = len(_numbers(f"/proc/{first}/root/proc")) == 2
        # Undo may replace a file, and what then went to the one left open would be lost.
        files = (os.readlink(f"/proc/{plugin}/fd/{n}") for n in _numbers(f"/proc/{plugin}/fd"))
        return alone and not any(f"{file}/".startswith(self._writable) for file in files)

    def _threads(self) -> list[int]:
        return [thread for process in self._inside for thread in _numbers(f"/proc/{process}/task")]

    def _hold(self, threads: list[int]) -> None:
        for thread in threads:
            _trace(_SEIZE, thread, _KILL_WITH_TRACER)
            _trace(_INTERRUPT, thread)
        for thread in reversed(threads):  # should they die, the first is reported last
            _, status = os.waitpid(thread, _THREADS_TOO)
            if not os.WIFSTOPPED(status):
                raise ProcessLookupError
            self._held[thread] = 0 if status >> 16 else os.WSTOPSIG(status)

    def _thaw(self) -> bool:
        while self._held:
            _trace(_DETACH, *self._held.popitem())
        return True


def _trace(request: int, thread: int, data: int = 0) -> None:
    if _LIBC.ptrace(request, thread, None, ctypes.c_void_p(data)):
        raise OSError(ctypes.get_errno(), "ptrace")


def _numbers(folder: str) -> list[int]:
    return [int(name) for name in os.listdir(folder) if name.isdecimal()]


def _descendants(process: int) -> list[int]:
    import psutil

    try:
        return [child.pid for child in psutil.Process(process).children(recursive=True)]
    except psutil.Error:
        return []
