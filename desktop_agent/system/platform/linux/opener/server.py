"""The app's side: a thread that starts the programs for which shims ask."""

import json
import os
import secrets
import socket
import struct
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread

from desktop_agent.system.apps import opens_app, waits_for_app
from desktop_agent.system.platform.linux.opener.request import VARIABLE
from desktop_agent.system.platform.linux.opener.shims import shim_folder

assert sys.platform == "linux"

FAILS_WITHIN = 1.0  # seconds; an app that still runs by then counts as opened
_MOST_OUTPUT = 1 << 14  # bytes


class AppOpener:
    """Starts apps in sessions of their own, so that they outlive the command and the app.

    `for_person` turns a command's environment into one for an app.
    """

    def __init__(self, shims: Path, for_person: Callable[[dict[str, str]], dict[str, str]]) -> None:
        self._shims = shims
        self._for_person = for_person
        self._address = f"desktop-agent-opener-{secrets.token_hex(12)}"
        self._password = secrets.token_hex(16)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{self._address}")
        self._socket.listen()
        Thread(target=self._serve, name="opener", daemon=True).start()

    def offer(self, env: dict[str, str], folder: Path) -> dict[str, str]:
        """The environment, with this folder of shims in front and the way to reach us."""
        path = f"{folder}{os.pathsep}{env['PATH']}"
        return env | {"PATH": path, VARIABLE: f"{self._address} {self._password}"}

    def _serve(self) -> None:
        while True:
            with suppress(OSError):
                Thread(target=self._answer, args=(self._socket.accept()[0],), daemon=True).start()

    def _answer(self, shim: socket.socket) -> None:
        """Hanging up without a word makes the shim run the program where it is."""
        app = None
        with ExitStack() as stack, suppress(OSError, ValueError):
            if not _is_unconfined(stack.enter_context(shim)):
                return
            (given,) = socket.recv_fds(shim, 1, 1)[1]
            stack.callback(os.close, given)
            with shim.makefile("rb") as request:
                password, argv, folder, env = json.loads(request.readline())
            if password != self._password or not opens_app(os.path.basename(argv[0]), argv[1:]):
                return
            output = stack.enter_context(TemporaryFile())  # a pipe would break when we exit
            app = subprocess.Popen(
                argv,
                cwd=folder,
                env=self._environment(env),
                stdin=subprocess.DEVNULL if os.isatty(given) else given,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            with suppress(subprocess.TimeoutExpired):
                app.wait(None if waits_for_app(argv[1:]) else FAILS_WITHIN)
            code = app.returncode or 0
            said = os.pread(output.fileno(), _MOST_OUTPUT, 0)
            shim.sendall(b"%d\n%s" % (128 - code if code < 0 else code, said))
        if app:
            app.wait()

    def _environment(self, env: dict[str, str]) -> dict[str, str]:
        path = (f for f in env.get("PATH", "").split(os.pathsep) if Path(f).parent != self._shims)
        del env[VARIABLE]
        return self._for_person(env | {"PATH": os.pathsep.join(path)})


_opener = cache(AppOpener)


def with_opener(
    env: dict[str, str], shims: Path, for_person: Callable[[dict[str, str]], dict[str, str]]
) -> dict[str, str]:
    with suppress(OSError):  # on a full disk, an app opens as any other program does
        if folder := shim_folder(shims, env["PATH"]):
            return _opener(shims, for_person).offer(env, folder)
    return env


def _is_unconfined(peer: socket.socket) -> bool:
    """Whether the peer is our user's, and in no sandbox. Anyone can find an abstract socket."""
    facts = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid, user, _ = struct.unpack("3i", facts)
    return user == os.geteuid() and os.path.samefile(f"/proc/{pid}/ns/mnt", "/proc/self/ns/mnt")
