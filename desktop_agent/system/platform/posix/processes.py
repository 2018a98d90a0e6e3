"""Starts a script in bash as a tree of processes that cannot outlive the app (POSIX)."""

import asyncio
import marshal
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile

from desktop_agent.core.errors import Problem
from desktop_agent.system.interpreter import python_command
from desktop_agent.system.platform.posix import terminal
from desktop_agent.system.platform.process_tree import Launcher, ProcessTree, Sink, Wrap

assert sys.platform != "win32"

# The script comes on a descriptor since an argument holds only 128 KiB. The folder is reported
# twice because the script may exit early, and may replace the trap.
_SCRIPT, _FOLDER, _STATUS = 197, 198, 199
_REPORT = f"{{ builtin printf '%s\\0' \"${{PWD-}}\" >&{_FOLDER}; }} 2>/dev/null"
_RUN = (
    f"IFS= read -r -d '' __script <&{_SCRIPT}; exec {_SCRIPT}<&- {_STATUS}>&-; "
    f"__report() {{ {_REPORT}; }}; trap '{{ __report; }} 2>/dev/null' EXIT; "
    'eval "$__script"; { __code=$?; set +x; } 2>/dev/null; __report; builtin exit $__code'
)
# A pid namespace ends with the program that it was made for, so that one stays for the others.
_LINGER = (
    '"$@"; code=$?; if (( $$ == 1 || PPID == 1 )) && kill -0 -1 2>/dev/null; then '
    f"echo $code >&{_STATUS}; while kill -0 -1 2>/dev/null; do sleep 0.1; done; fi; exit $code"
)


class PosixTree(ProcessTree):
    def __init__(self, sink: Sink, interactive: bool) -> None:
        super().__init__(sink)
        self._resources = ExitStack()
        self._socket, self.child_socket = socket.socketpair()
        self._resources.enter_context(self._socket)
        self._unparsed = b""
        self._folders = self._resources.enter_context(TemporaryFile(buffering=0))  # noqa: SIM115
        self._terminal = terminal.Terminal(sink) if interactive else None
        self._status, status = os.pipe()
        self._resources.callback(os.close, self._status)
        self.child_files = {
            0: self._terminal.device() if self._terminal else os.open(os.devnull, os.O_RDONLY),
            1: self.pipe(error=False),
            2: self.pipe(error=True),
            _FOLDER: os.dup(self._folders.fileno()),
            _STATUS: status,
        }
        self._loop.add_reader(self._socket.fileno(), self._read_supervisor)
        self._loop.add_reader(self._status, self._read_sandbox_status)

    def begin(self, argv: list[str], folder: Path, env: dict[str, str], journal: str) -> None:
        request = marshal.dumps((argv, str(folder), env, list(self.child_files), journal))
        self._socket.sendall(b"%d\n%s" % (len(request), request))

    def stop(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def answer(self, text: str) -> bool:
        return bool(self._terminal and self._terminal.type(text))

    def waiting(self) -> bool:
        return bool(self._terminal and self._terminal.waiting())

    def end_input(self) -> None:
        if self._terminal:
            self._terminal.end_input()

    def _read_supervisor(self) -> None:
        try:
            received = self._socket.recv(4096)
        except ConnectionError:
            received = b""
        *lines, self._unparsed = (self._unparsed + received).split(b"\n")
        for word, number in map(bytes.split, lines):
            if word == b"supervisor":
                self.pid = int(number)
            elif word == b"exit":
                self.code = int(number)
            else:
                self._mark_returned()
        if not received:
            self.gone = True
            self._mark_returned()
            self._loop.remove_reader(self._socket.fileno())
            self._loop.remove_reader(self._status)
            if self._terminal:
                self._terminal.close()
            self._resources.close()
            self._one_ended()

    def _read_sandbox_status(self) -> None:
        self._loop.remove_reader(self._status)
        if (code := os.read(self._status, 4).strip()).isdigit():
            self.code = int(code)
            self._mark_returned()

    def _mark_returned(self) -> None:
        if not self.returned.is_set():
            reports = os.pread(self._folders.fileno(), 1 << 16, 0).split(b"\0")[:-1]
            self.folder = Path(os.fsdecode(reports[-1])) if reports else None
            self.returned.set()


class BashLauncher(Launcher):
    """Owns the process that forks supervisors: the module `supervisor`, started on first use."""

    def __init__(self, helper_env: dict[str, str], supervisor: str) -> None:
        self._supervisor = supervisor
        self._helper_env = helper_env
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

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
    ) -> ProcessTree:
        bash = shutil.which("bash", path=os.pathsep.join([os.defpath, env.get("PATH", "")]))
        if not bash:
            raise Problem("Commands need bash, which is not installed.")
        argv = [bash, "--norc", "-c", _RUN, "bash"]
        if wrap:
            argv = wrap([bash, "--norc", "-c", _LINGER, "bash", *argv], folder)
        server = self._connect()
        with TemporaryFile() as text:
            text.write(script)
            text.seek(0)
            tree = PosixTree(sink, interactive)
            tree.child_files[_SCRIPT] = os.dup(text.fileno())
        try:
            with tree.child_socket:
                socket.send_fds(
                    server, [b"."], [tree.child_socket.fileno(), *tree.child_files.values()]
                )
        finally:
            for file in tree.child_files.values():
                os.close(file)
        tree.begin(argv, folder, env | {"PWD": str(folder)}, journal)
        return tree

    def warm(self) -> None:
        self._connect()

    async def close(self) -> None:
        if self._server:
            (process, line), self._server = self._server, None
            line.close()
            await asyncio.to_thread(process.wait)

    def _connect(self) -> socket.socket:
        if self._server and self._server[0].poll() is not None:
            self._server[1].close()
            self._server = None
        if not self._server:
            near, far = socket.socketpair()
            with near, far:
                process = subprocess.Popen(
                    python_command(self._supervisor),
                    stdin=far.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=self._helper_env,
                    start_new_session=True,
                )
                self._server = process, near.dup()
        return self._server[1]
