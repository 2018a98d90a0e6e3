"""One window for each app home. A later launch hands its request to it over a local socket.

Python has no Unix sockets on Windows. There it is a loopback port, which anyone can reach, so a
request begins with a password that only this user can read.
"""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core.errors import Problem
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

PATIENCE = 20  # seconds for a window that is just starting or quitting
LONGEST = 10_000_000  # bytes of a request
_SOCKET = "socket"  # relative, since a socket's path can have only about 100 bytes
_PORT, _PASSWORD = Path("port"), Path("password")
_OWN_PASSWORD = os.urandom(16).hex()


class LaunchRequest(NamedTuple):
    """What the command line asked for. Paths are relative to `folder`."""

    folder: str
    workspace: str = ""
    model: str = ""
    files: tuple[str, ...] = ()
    signal: str = ""

    @classmethod
    def read(cls, line: bytes) -> "LaunchRequest":
        password, folder, workspace, model, files, signal = json.loads(line)
        if password != _OWN_PASSWORD:
            raise ValueError("not from this user")
        return cls(folder, workspace, model, tuple(files), signal)


class HandedOver(Exception):
    """The window that was open already has taken the launch."""


@contextmanager
def claim_instance(home: Path, launch: LaunchRequest) -> Iterator[socket.socket | None]:
    """Become the home's one window, or pass `launch` to that and raise `HandedOver`.

    Gives the socket that later launches come to, or None where there can be none.

    It changes the current folder for a moment, so call it before there are other threads.
    """
    with ExitStack() as held:
        listener = None
        with suppress(OSError):  # a home that cannot be written is the app's to tell of
            listener = _claim(home, launch, held)
        yield listener


def _claim(home: Path, launch: LaunchRequest, held: ExitStack) -> socket.socket:
    folder = private_folder(private_folder(home) / "window")
    # The lock says who is first. It ends with its process, so a socket left by a crash is harmless.
    lock = held.enter_context((folder / "lock").open("a"))
    deadline = time.monotonic() + PATIENCE
    with chdir(folder):
        while time.monotonic() < deadline:
            if _locked(lock.fileno()):
                return _listen(held)
            _hand_over(launch)
            time.sleep(0.05)
    raise Problem("Desktop Agent is already running, but does not answer.")


def _locked(file: int) -> bool:
    # Not filelock, whose import would delay the window.
    with suppress(BlockingIOError, PermissionError):
        host.lock(file)
        return True
    return False


def _socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX if host.has_unix_sockets else socket.AF_INET)


def _listen(held: ExitStack) -> socket.socket:
    listener = held.enter_context(_socket())
    _PASSWORD.write_text(_OWN_PASSWORD)
    if host.has_unix_sockets:
        Path(_SOCKET).unlink(missing_ok=True)
        listener.bind(_SOCKET)
        os.chmod(_SOCKET, 0o600)
    else:
        listener.bind(("127.0.0.1", 0))
        _PORT.write_text(str(listener.getsockname()[1]))
    listener.listen()
    return listener


def _hand_over(launch: LaunchRequest) -> None:
    """Send the request to the open window, and raise its answer. Returns if none came."""
    with suppress(OSError, ValueError), _socket() as link:
        link.settimeout(PATIENCE)
        link.connect(_SOCKET if host.has_unix_sockets else ("127.0.0.1", int(_PORT.read_text())))
        link.sendall(json.dumps([_PASSWORD.read_text(), *launch]).encode() + b"\n")
        with link.makefile("rb") as answers:
            sentence = json.loads(answers.readline())
        raise Problem(sentence) if sentence else HandedOver
