"""A value of the registry's Run key, which Windows starts at login."""

import subprocess
import sys
import winreg
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"

_KEY = (winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run")
_NAME = "Desktop Agent"


class RunKey:
    def exists(self) -> bool:
        with suppress(FileNotFoundError), winreg.OpenKey(*_KEY) as key:
            winreg.QueryValueEx(key, _NAME)
            return True
        return False

    def create(self, command: Sequence[str]) -> None:
        program, *arguments = command
        windowless = Path(program).with_name("pythonw.exe")  # which opens no console
        if Path(program).name.lower() == "python.exe" and windowless.exists():
            program = str(windowless)
        line = subprocess.list2cmdline([program, *arguments])
        with winreg.CreateKey(*_KEY) as key:
            winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, line)

    def remove(self) -> None:
        with suppress(FileNotFoundError), winreg.CreateKey(*_KEY) as key:
            winreg.DeleteValue(key, _NAME)
