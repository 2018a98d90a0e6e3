"""The interface for starting scripts and following their processes."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

from desktop_agent.core.variables import VariableChanges

Sink = Callable[[bytes, bool], None]  # output, and whether it is stderr; called from any thread
Wrap = Callable[[list[str], Path], list[str]]


class ProcessTree(ABC):
    """A running script and every process that it started."""

    def __init__(self, sink: Sink) -> None:
        self.pid: int | None = None
        self.code: int | None = None
        self.folder: Path | None = None  # where the script ended
        self.gone = False  # no process is left
        self.returned = asyncio.Event()  # the script is over; what it started may not be
        self.ended = asyncio.Event()  # nothing is left, and all output has been delivered
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        self._open = 1  # the processes, and each pipe

    @abstractmethod
    def stop(self) -> None:
        """Begin to end every process."""

    @abstractmethod
    def answer(self, text: str) -> bool:
        """Type a line, unseen. False when there is no input to type into."""

    @abstractmethod
    def waiting(self) -> bool:
        """Whether a program waits for input; where that cannot be seen, whether one may."""

    @abstractmethod
    def end_input(self) -> None:
        """Release the program that is `waiting`."""

    @abstractmethod
    def changed_variables(self) -> VariableChanges | None:
        """What the script has said of its variables as it returned, if anything. Blocking."""

    def pipe(self, *, error: bool) -> int:
        """The writing end of a pipe that a thread empties, so that floods spare the loop."""
        source, far = os.pipe()

        def pump() -> None:
            while data := os.read(source, 1 << 16):
                self._sink(data, error)
            os.close(source)
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._one_ended)

        self._open += 1
        Thread(target=pump, daemon=True).start()
        return far

    def _one_ended(self) -> None:
        self._open -= 1
        if not self._open:
            self.ended.set()


class Launcher(ABC):
    """Starts scripts in the system's shell."""

    @abstractmethod
    def start(
        self,
        script: bytes,
        folder: Path,
        env: dict[str, str],
        sink: Sink,
        *,
        wrap: Wrap | None,
        interactive: bool,
        journal: str = "",
        prelude: bytes = b"",
    ) -> ProcessTree:
        """Start a script whose processes cannot outlive the app.

        `wrap` confines it, and `journal` is the address of the write journal that it runs under.
        `prelude` runs first, in the same shell and so within the sandbox.
        """

    def warm(self) -> None:  # noqa: B027
        """Do ahead what would slow the first script down."""

    async def close(self) -> None:  # noqa: B027
        """End the launcher's helper process, if it has one."""
