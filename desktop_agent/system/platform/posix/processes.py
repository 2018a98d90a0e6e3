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
from desktop_agent.core.variables import VariableChanges
from desktop_agent.system.interpreter import python_command
from desktop_agent.system.platform.posix import declarations, terminal
from desktop_agent.system.platform.process_tree import Launcher, ProcessTree, Sink, Wrap

assert sys.platform != "win32"

# The script comes on a descriptor since an argument holds only 128 KiB. The folder and the
# variables are reported before it and after it: by a trap if it exits early, else directly, since
# it may replace the trap.
_SCRIPT, _REPORTS, _STATUS = 197, 198, 199
_LONGEST_REPORTS = 4 << 20  # bytes
_REPORT = (
    "builtin unset __script; builtin printf '%s\\0' \"${PWD-}\"; builtin declare -p; "
    "((BASH_VERSINFO > 3)) || builtin export -p; builtin printf '\\0'"  # macOS has bash 3
)
_READ = f"IFS= read -r -d '' __script <&{_SCRIPT}"
_RUN = (
    f"__say() {{ {{ {_REPORT}; }} >&{_REPORTS}; }} 2>/dev/null; __say; "
    f'{_READ}; eval "$__script"; {_READ}; exec {_SCRIPT}<&- {_STATUS}>&-; '
    "__report() { __say; __say() { :; }; }; trap '{ __report; } 2>/dev/null' EXIT; "
    'eval "$__script"; { __code=$?; set +x; } 2>/dev/null; __report; builtin exit $__code'
)
# A pid namespace ends with the program that it was made for, so that one stays for the others.
# So does a sandbox that sets this variable.
ENDS_TOGETHER = "DESKTOP_AGENT_ENDS_TOGETHER"
_LINGER = (
    f'together=${ENDS_TOGETHER}; unset {ENDS_TOGETHER}; "$@"; code=$?; '
    "if (( $$ == 1 || PPID == 1 || together )) && kill -0 -1 2>/dev/null; then "
    f"echo $code >&{_STATUS}; while kill -0 -1 2>/dev/null; do sleep 0.1; done; fi; exit $code"
)


class PosixTree(ProcessTree):
    def __init__(self, sink: Sink, interactive: bool) -> None:
        super().__init__(sink)
        self._resources = ExitStack()
        self._socket, self.child_socket = socket.socketpair()
        self._resources.enter_context(self._socket)
        self._unparsed = b""
        self._listings: list[bytes] = []
        self._reports = self._resources.enter_context(TemporaryFile(buffering=0))  # noqa: SIM115
        self._terminal = terminal.Terminal(sink) if interactive else None
        self._status, status = os.pipe()
        self._resources.callback(os.close, self._status)
        self.child_files = {
            0: self._terminal.device() if self._terminal else os.open(os.devnull, os.O_RDONLY),
            1: self.pipe(error=False),
            2: self.pipe(error=True),
            _REPORTS: os.dup(self._reports.fileno()),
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

    def changed_variables(self) -> VariableChanges | None:
        return declarations.changed_variables(*self._listings) if self._listings[1:] else None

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
            file = self._reports.fileno()
            size = min(os.fstat(file).st_size, _LONGEST_REPORTS)
            reports = os.pread(file, size, 0).split(b"\0", 4)[:-1]
            self.folder = Path(os.fsdecode(reports[2])) if reports[2:] else None
            self._listings = reports[1::2]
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
        prelude: bytes = b"",
    ) -> ProcessTree:
        bash = shutil.which("bash", path=os.pathsep.join([os.defpath, env.get("PATH", "")]))
        if not bash:
            raise Problem("Commands need bash, which is not installed.")
        argv = [bash, "--norc", "-c", _RUN, "bash"]
        if wrap:
            argv = wrap([bash, "--norc", "-c", _LINGER, "bash", *argv], folder)
        server = self._connect()
        with TemporaryFile() as text:
            text.write(prelude + b"\0" + script)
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
