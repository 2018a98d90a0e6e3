"""A child process that runs heavy functions, so that they cost the app no stall and no memory."""

import asyncio
import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.system.environment import own_environment
from desktop_agent.system.interpreter import python_command
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.platform import host
from desktop_agent.system.worker_child import LENGTH, frame


class Worker:
    """Runs functions in a child process.

    Starts on the first call, takes one call at a time, and ends when idle or with the app.
    The child finds `libraries` before the app's own packages; the first call installs them.
    """

    def __init__(self, name: str, idle: float = 60, libraries: Sequence[Libraries] = ()) -> None:
        self._name = name
        self._idle = idle
        self._libraries = libraries
        self._process: asyncio.subprocess.Process | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()

    async def call(self, function: str, *args: object, report: Report | None = None) -> Any:
        """Call "module:function". A generator yields `Progress`, then returns its result.

        Cancelling the call ends the child, so it works however stuck the function is.
        """
        async with self._lock:
            if self._timer:
                self._timer.cancel()
            try:
                answer = await self._exchange((function, args), report)
            except (asyncio.IncompleteReadError, ConnectionError):
                await self.close()
                raise Problem(f"The {self._name} stopped unexpectedly.") from None
            except BaseException:
                await self.close()
                raise
            self._timer = asyncio.get_running_loop().call_later(self._idle, self._let_exit)
        if isinstance(answer, Problem):
            raise answer
        return answer

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if process := self._process:
            self._let_exit()
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    def _let_exit(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None

    async def _exchange(self, request: object, report: Report | None) -> object:
        if self._process is None or self._process.returncode is not None:
            folders = [await libraries.provide(report) for libraries in self._libraries]
            self._process = await asyncio.create_subprocess_exec(
                *python_command("desktop_agent.system.worker_child"),
                *folders,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                env=own_environment(),
                start_new_session=True,  # Ctrl+C in a terminal is for the app to handle
                creationflags=host.creation_flags,
            )
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        stdin.write(frame(request))
        await stdin.drain()
        while True:
            (size,) = LENGTH.unpack(await stdout.readexactly(LENGTH.size))
            answer = pickle.loads(await stdout.readexactly(size))
            if not isinstance(answer, Progress):
                return answer
            if report:
                report(answer)
