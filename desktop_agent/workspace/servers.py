"""The loopback that a conversation's confined commands share, and the servers on it."""

import re
from contextlib import suppress
from threading import Lock

from desktop_agent.system.environment import own_environment
from desktop_agent.system.network.forward import PortForward, is_free
from desktop_agent.system.platform import host
from desktop_agent.system.platform.loopback import Loopback

_LOCAL_PORT = re.compile(r"(?<![\w.-])(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{1,5})\b")


class Servers:
    """Makes the loopback on first use, and forwards its ports on request. Its methods block."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._loopback: Loopback | None = None
        self._tried = False
        self._forwards: dict[tuple[int, int], PortForward] = {}  # by job and port

    def loopback(self) -> Loopback | None:
        """None where commands can share none."""
        with self._lock:
            if host.sandbox and not self._tried:
                self._loopback, self._tried = host.sandbox.loopback(own_environment()), True
            return self._loopback

    def forward(self, job: int, port: int) -> int:
        """Let this computer reach a port of a confined job. Returns the number to use."""
        if not ((loopback := self.loopback()) and loopback.entry):
            return port
        with self._lock:
            if (job, port) not in self._forwards:
                self._forwards[job, port] = PortForward(loopback, port)
            return self._forwards[job, port].port

    def is_unused(self, port: int) -> bool:
        """Whether no program outside the sandbox listens on that port of this computer."""
        if not ((loopback := self.loopback()) and loopback.entry):
            return bool(loopback and loopback.is_for_the_sandbox(port))
        with self._lock:
            return any(each.port == port for each in self._forwards.values()) or is_free(port)

    def withdraw(self, job: int) -> None:
        with self._lock:
            for key in [key for key in self._forwards if key[0] == job]:
                self._forwards.pop(key).close()

    def close(self) -> None:
        with self._lock:
            self._tried = True
            while self._forwards:
                self._forwards.popitem()[1].close()
            if self._loopback:
                self._loopback.close()


def named_ports(text: str) -> set[int]:
    """The ports of the addresses on localhost that a text gives."""
    return set(map(int, _LOCAL_PORT.findall(text)))


def listening_sockets(parent: int | None) -> set[tuple[str, int]]:
    """The listening TCP sockets of a process's descendants. Blocking."""
    import psutil

    found: set[tuple[str, int]] = set()
    with suppress(psutil.Error):
        for process in psutil.Process(parent).children(recursive=True) if parent else ():
            with suppress(psutil.Error, OSError):
                found |= host.listening_sockets(process.pid)
    return found
