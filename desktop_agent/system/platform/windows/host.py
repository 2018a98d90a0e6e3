"""The `Host` of Windows."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from desktop_agent.system.platform.base import Host

if TYPE_CHECKING:
    from asyncio.subprocess import Process
    from io import FileIO
    from pathlib import Path
    from subprocess import Popen

    from desktop_agent.system.platform.desktop import Desktop
    from desktop_agent.system.platform.files import Files
    from desktop_agent.system.platform.login import LoginItem
    from desktop_agent.system.platform.process_tree import Launcher
    from desktop_agent.system.platform.shell import PowerShell

assert sys.platform == "win32"

_BEYOND_ANY_END = 1 << 40


class Windows(Host):
    name = "Windows"
    longest_secret = 1280  # Credential Manager takes 2,560 bytes of UTF-16
    has_global_keys = True
    creation_flags = 0x08000000  # CREATE_NO_WINDOW

    @cached_property
    def shell(self) -> PowerShell:
        from desktop_agent.system.platform.shell import PowerShell
        from desktop_agent.system.platform.windows import programs

        return PowerShell(programs.powershell())

    @cached_property
    def files(self) -> Files:
        from desktop_agent.system.platform.windows.files import WindowsFiles

        return WindowsFiles()

    @property
    def login_item(self) -> LoginItem:
        from desktop_agent.system.platform.windows.run_key import RunKey

        return RunKey()

    def find_program(self, name: str, path: str | None = None) -> str | None:
        from desktop_agent.system.platform.windows import programs

        return programs.find(name, os.environ.get("PATH", "") if path is None else path)

    def launcher(self, helper_env: dict[str, str]) -> Launcher:
        from desktop_agent.system.platform.windows.processes import PowerShellLauncher

        return PowerShellLauncher(self.shell)

    def kill_group(self, process: Process) -> None:
        process.kill()

    def lock(self, file: int) -> None:
        import msvcrt

        # The lock is on the byte at the file's position, and keeps others from reading that.
        position = os.lseek(file, 0, os.SEEK_CUR)
        os.lseek(file, _BEYOND_ANY_END, os.SEEK_SET)
        try:
            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        finally:
            os.lseek(file, position, os.SEEK_SET)

    def reveal_command(self, path: Path) -> list[str]:
        explorer = os.path.join(os.environ.get("WINDIR", r"C:\Windows"), "explorer.exe")
        # Explorer splits what is not quoted at commas, and only a path with a space gets quotes.
        return [explorer, "/select,", str(path)] if "," not in str(path) else []

    def desktop(self, toolkit: str, folder: Path) -> Desktop:
        from desktop_agent.system.platform.windows.desktop import WindowsDesktop

        return WindowsDesktop()

    def find_browser(self, env: dict[str, str]) -> Path | None:
        from desktop_agent.system.platform.windows import browser

        return browser.find(env)

    def start_browser(
        self, arguments: list[str], env: dict[str, str]
    ) -> tuple[Popen[bytes], FileIO, FileIO]:
        from desktop_agent.system.platform.windows import browser

        return browser.start(arguments, env)

    def install_hint(self, *, apt: str, brew: str, winget: str) -> str:
        return f"winget install {winget}"
