"""Finds and starts Chrome, Edge or Chromium on Windows."""

import msvcrt
import os
import subprocess
import sys
from io import FileIO
from pathlib import Path

assert sys.platform == "win32"

_ROOTS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_PROGRAMS = (
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
    "Chromium/Application/chrome.exe",
)


def find(env: dict[str, str]) -> Path | None:
    programs = (Path(env[root], name) for name in _PROGRAMS for root in _ROOTS if root in env)
    return next(filter(Path.is_file, programs), None)


def start(
    arguments: list[str], env: dict[str, str]
) -> tuple[subprocess.Popen[bytes], FileIO, FileIO]:
    (reads, commands), (answers, writes) = os.pipe(), os.pipe()
    ours = FileIO(commands, "w"), FileIO(answers)
    handles = [msvcrt.get_osfhandle(reads), msvcrt.get_osfhandle(writes)]
    try:
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        process = subprocess.Popen(
            [*arguments, f"--remote-debugging-io-pipes={handles[0]},{handles[1]}"],
            env=env,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
        )
    finally:
        os.close(reads)
        os.close(writes)
    return process, *ours
