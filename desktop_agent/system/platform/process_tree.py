"""A running script with all that it started, as every system presents it."""

import asyncio
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

Sink = Callable[[bytes, bool], None]  # output, and whether it is stderr; called from any thread
Wrap = Callable[[list[str], Path], list[str]]


class Tree(ABC):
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

    def listening(self) -> set[tuple[str, int]]:
        """Blocking. The TCP sockets that wait for connections: an identity and a port each."""
        import psutil

        found: set[tuple[str, int]] = set()
        with suppress(psutil.Error):
            for process in psutil.Process(self.pid).children(recursive=True) if self.pid else ():
                with suppress(psutil.Error, OSError):
                    if sys.platform == "linux":
                        found |= _listening_in_namespace(Path(f"/proc/{process.pid}"))
                    else:
                        found |= {
                            (f"{process.pid}:{one.fd}", one.laddr.port)
                            for one in process.net_connections("tcp")
                            if one.status == psutil.CONN_LISTEN
                        }
        return found

    def _one_ended(self) -> None:
        self._open -= 1
        if not self._open:
            self.ended.set()


def _listening_in_namespace(process: Path) -> set[tuple[str, int]]:
    # psutil looks only in our own network namespace, and a sandbox has another.
    held = {os.readlink(link) for link in (process / "fd").iterdir()}
    if not any(name.startswith("socket:") for name in held):
        return set()
    tables = (table.read_text().splitlines()[1:] for table in process.glob("net/tcp*"))
    return {
        (row[9], int(row[1].rpartition(":")[2], 16))
        for table in tables
        for row in map(str.split, table)
        if row[3] == "0A" and f"socket:[{row[9]}]" in held
    }
