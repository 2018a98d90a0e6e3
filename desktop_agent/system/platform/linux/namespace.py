"""A network namespace that outlasts the commands in it, and holds nothing but a loopback."""

import fcntl
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from threading import Lock

from desktop_agent.system.interpreter import standalone_command
from desktop_agent.system.platform.linux import socket_maker
from desktop_agent.system.platform.loopback import Loopback

assert sys.platform == "linux"

_GET_OWNER = 0xB701  # NS_GET_USERNS


class NetworkNamespace(Loopback):
    """Two open descriptors keep it alive. Raises `OSError` if it cannot be made."""

    def __init__(self, bwrap: str, nsenter: str, helper_env: dict[str, str]) -> None:
        self._helper_env = helper_env
        self._lock = Lock()
        self._maker: socket.socket | None = None
        self._closed = False
        # bubblewrap brings the loopback up, and may make namespaces where other programs may not.
        whole = ["--ro-bind", "/", "/"]
        first = [
            bwrap,
            "--unshare-user",
            "--unshare-net",
            *whole,
            "/bin/sh",
            "-c",
            "echo $$; read _",
        ]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        with (
            subprocess.Popen(first, stdin=pipe, stdout=pipe, stderr=quiet, env={}) as process,
            ExitStack() as held,
        ):
            assert process.stdout
            pid = process.stdout.readline().strip().decode() or "none"
            held.callback(os.close, network := os.open(f"/proc/{pid}/ns/net", os.O_RDONLY))
            held.callback(os.close, owner := fcntl.ioctl(network, _GET_OWNER))
            ours = f"/proc/{os.getpid()}/fd"
            joined = (f"--user={ours}/{owner}", f"--net={ours}/{network}")
            self.entry = (nsenter, "--preserve-credentials", *joined, "--")
            trial = [*self.entry, bwrap, "--unshare-user", *whole, "/bin/sh", "-c", ":"]
            if subprocess.call(trial, stdin=quiet, stderr=quiet, env={}):
                raise OSError("No sandbox can start in the namespace")
            self._held = held.pop_all()

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        with self._lock:
            if self._closed:
                raise OSError("The conversation has closed")
            self._maker = self._maker or self._start_maker()
            self._maker.send(bytes([family]))
            if not (made := socket.recv_fds(self._maker, 1, 1)[1]):
                raise OSError("No socket could be made in the sandbox")
        os.set_inheritable(made[0], False)
        return socket.socket(fileno=made[0])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._held.close()

    def _start_maker(self) -> socket.socket:
        near, far = socket.socketpair()
        with far:
            argv = [*self.entry, *standalone_command(socket_maker)]
            process = subprocess.Popen(
                argv, stdin=far.fileno(), env=self._helper_env, start_new_session=True
            )
        self._held.callback(process.wait)
        return self._held.enter_context(near)
