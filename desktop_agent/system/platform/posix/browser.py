"""Finds and starts Chrome, Edge or Chromium on Linux and macOS."""

import os
import shutil
import subprocess
import sys
from io import FileIO
from pathlib import Path

assert sys.platform != "win32"

_PROGRAMS = "google-chrome google-chrome-stable chromium chromium-browser microsoft-edge"
_MAC_APPS = ("Google Chrome", "Microsoft Edge", "Chromium")
# The browser takes commands on descriptor 3, and answers on 4.
_ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'


def find(env: dict[str, str]) -> Path | None:
    found = (shutil.which(name, path=env.get("PATH")) for name in _PROGRAMS.split())
    apps = (
        folder / "Applications" / f"{name}.app" / "Contents" / "MacOS" / name
        for name in _MAC_APPS
        for folder in (Path("/"), Path.home())
    )
    programs = (*map(Path, filter(None, found)), *apps)
    return next((each for each in programs if each.is_file() and not _is_snap(each)), None)


def start(
    arguments: list[str], env: dict[str, str]
) -> tuple[subprocess.Popen[bytes], FileIO, FileIO]:
    if os.geteuid() == 0:  # its own sandbox refuses to run as root
        arguments = [*arguments, "--no-sandbox"]
    process = subprocess.Popen(
        ["/bin/sh", "-c", _ON_PIPES, "browser", *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    )
    assert isinstance(process.stdin, FileIO) and isinstance(process.stdout, FileIO)
    return process, process.stdin, process.stdout


def _is_snap(program: Path) -> bool:
    """A snap cannot reach the app's folder. Ubuntu's chromium-browser is a script that runs one."""
    with program.open("rb") as file:
        return program.resolve().name == "snap" or b"/snap/bin/" in file.read(4096)
