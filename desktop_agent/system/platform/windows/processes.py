"""Starts a script in PowerShell, inside a job object that ends with the app (Windows)."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread

from desktop_agent.core.variables import Variable, VariableChanges
from desktop_agent.system.platform.process_tree import Launcher, ProcessTree, Sink, Wrap
from desktop_agent.system.platform.shell import PowerShell

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = ctypes.c_void_p
_kernel.OpenProcess.restype = ctypes.c_void_p
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_KILL_ON_CLOSE, _SET_QUOTA_AND_TERMINATE, _SUSPENDED = 0x2000, 0x101, 0x4


class WindowsTree(ProcessTree):
    def __init__(
        self, argv: list[str], folder: Path, env: dict[str, str], sink: Sink, interactive: bool
    ) -> None:
        import psutil

        super().__init__(sink)
        self._listings: list[set[str]] = []
        self._job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, 64-bit
        limits[4] = _KILL_ON_CLOSE
        _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        out, error = self.pipe(error=False), self.pipe(error=True)
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=folder,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE if interactive else subprocess.DEVNULL,
                stdout=out,
                stderr=error,
                creationflags=subprocess.CREATE_NO_WINDOW | _SUSPENDED,
            )
        finally:
            os.close(out)
            os.close(error)
        self.pid = self._process.pid
        handle = ctypes.c_void_p(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.pid))
        _kernel.AssignProcessToJobObject(self._job, handle)
        _kernel.CloseHandle(handle)
        psutil.Process(self.pid).resume()
        Thread(target=self._watch, args=(Path(env["DESKTOP_AGENT_SCRIPT"]),), daemon=True).start()

    def stop(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)

    def answer(self, text: str) -> bool:
        with suppress(OSError, ValueError):
            return bool(self._process.stdin and self._process.stdin.write(f"{text}\r\n".encode()))
        return False

    def waiting(self) -> bool:
        return bool(self._process.stdin and not self._process.stdin.closed)

    def end_input(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def changed_variables(self) -> VariableChanges | None:
        if not self._listings:
            return None
        start, end = self._listings
        return _variables(start - end), _variables(end - start)

    def _watch(self, notes: Path) -> None:
        self.code = self._process.wait()
        with suppress(OSError):
            self.folder = Path((notes / "folder").read_text("utf-8"))
            listed = ((notes / name).read_bytes() for name in ("start", "end"))
            self._listings = [set(data.decode(errors="replace").split("\0")) for data in listed]
        shutil.rmtree(notes, ignore_errors=True)
        self._loop.call_soon_threadsafe(self.returned.set)
        counts = (ctypes.c_uint32 * 12)()  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
        ask = _kernel.QueryInformationJobObject
        while ask(self._job, _ACCOUNTING, counts, ctypes.sizeof(counts), None) and counts[10]:
            time.sleep(0.05)
        self.gone = True
        self.end_input()
        job, self._job = self._job, ctypes.c_void_p()
        _kernel.CloseHandle(job)
        self._loop.call_soon_threadsafe(self._one_ended)


def _variables(lines: set[str]) -> list[Variable]:
    return [Variable(*line.partition("=")[::2]) for line in lines]


class PowerShellLauncher(Launcher):
    def __init__(self, shell: PowerShell) -> None:
        self._shell = shell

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
        argv = self._shell.running("run")
        notes = mkdtemp()
        Path(notes, "script").write_bytes(script)
        Path(notes, "prelude").write_bytes(prelude)
        # Into a pipe, Python would write in the ANSI code page, which lacks most letters.
        env = {"PYTHONIOENCODING": "utf-8"} | env | {"DESKTOP_AGENT_SCRIPT": notes}
        return WindowsTree(wrap(argv, folder) if wrap else argv, folder, env, sink, interactive)
