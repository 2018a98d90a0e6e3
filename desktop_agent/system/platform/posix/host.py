"""The `Host` of any Unix, which Linux and macOS extend."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from desktop_agent.system.platform.base import Host

if TYPE_CHECKING:
    from asyncio.subprocess import Process
    from io import FileIO
    from pathlib import Path
    from subprocess import Popen

    from desktop_agent.system.platform.files import Files
    from desktop_agent.system.platform.login import LoginItem
    from desktop_agent.system.platform.process_tree import Launcher
    from desktop_agent.system.platform.shell import ShellSyntax

assert sys.platform != "win32"

# A subshell waits on a pipe that only the app writes to, then ends the server's process group.
# Opening the pipe both ways first keeps that from blocking if the app is gone already.
_TETHER = (
    'exec 3<>"$0" 4<"$0" 3>&-; '
    "(trap '' TERM; read _ <&4; kill -TERM 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 & "
    'exec "$@" 4<&-'
)
# The first NUL parts the variables from whatever a profile prints.
_SHOW_VARIABLES = r"printf '\0'; /usr/bin/env -0"


class Posix(Host):
    name = os.uname().sysname
    has_signals = True
    has_unix_sockets = True
    prompts_without_stdin = True
    _supervisor = "desktop_agent.system.platform.posix.supervisor"

    @property
    def login_item(self) -> LoginItem:
        from desktop_agent.system.platform.posix.autostart import Autostart

        return Autostart()

    @cached_property
    def shell(self) -> ShellSyntax:
        from desktop_agent.system.platform.shell import Bash

        return Bash()

    @cached_property
    def files(self) -> Files:
        from desktop_agent.system.platform.posix import files

        return files.PosixFiles()

    def launcher(self, helper_env: dict[str, str]) -> Launcher:
        from desktop_agent.system.platform.posix import processes

        return processes.BashLauncher(helper_env, self._supervisor)

    def kill_group(self, process: Process) -> None:
        import signal

        os.killpg(process.pid, signal.SIGKILL)

    def lock(self, file: int) -> None:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    @contextmanager
    def tethered(self, command: list[str]) -> Iterator[list[str]]:
        from tempfile import TemporaryDirectory

        with ExitStack() as stack:
            pipe = os.path.join(stack.enter_context(TemporaryDirectory()), "tether")
            os.mkfifo(pipe)
            stack.callback(os.close, os.open(pipe, os.O_RDWR))
            yield ["/bin/sh", "-c", _TETHER, pipe, *command]

    def wipe_variables(self, names: Sequence[str]) -> None:
        import ctypes

        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_void_p
        for name in map(os.fsencode, names):
            if first := getenv(name):
                os.putenv(name, value := ctypes.string_at(first))  # which makes a copy elsewhere
                if getenv(name) != first:
                    ctypes.memset(first, 0, len(value))

    def find_browser(self, env: dict[str, str]) -> Path | None:
        from desktop_agent.system.platform.posix import browser

        return browser.find(env)

    def start_browser(
        self, arguments: list[str], env: dict[str, str]
    ) -> tuple[Popen[bytes], FileIO, FileIO]:
        from desktop_agent.system.platform.posix import browser

        return browser.start(arguments, env)

    def login_environment(self, env: dict[str, str]) -> dict[str, str]:
        if env.get("TERM", "dumb") not in ("dumb", "linux"):
            return {}  # a terminal started us, so the profile has been read
        import subprocess
        from tempfile import TemporaryFile

        # A file, not a pipe: a daemon that a profile starts would hold a pipe open.
        with TemporaryFile() as output:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    [env.get("SHELL", "/bin/sh"), "-i", "-l", "-c", _SHOW_VARIABLES],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    env=env,
                    timeout=5,
                    start_new_session=True,
                    check=False,
                )
            output.seek(0)
            return dict(re.findall(r"\0(\w+)=([^\0]*)(?=\0)", os.fsdecode(output.read())))
