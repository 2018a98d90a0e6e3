"""The app's desktop entry, without which a portal does not know who is asking."""

import os
import re
import shlex
import shutil
from pathlib import Path

import platformdirs

from desktop_agent.core.resources import resource
from desktop_agent.system.interpreter import python_command

APP_ID = "desktop-agent"


def ensure_installed() -> None:
    """Add an entry to the person's menu, unless there is one whose program exists. Blocking."""
    own, shared = platformdirs.user_data_dir(), platformdirs.site_data_dir(multipath=True)
    entries = [
        Path(folder, "applications", f"{APP_ID}.desktop")
        for folder in (own, *shared.split(os.pathsep))
    ]
    if (found := next(filter(Path.is_file, entries), None)) and _starts_something(found):
        return
    lines = (
        "[Desktop Entry]",
        "Type=Application",
        "Name=Desktop Agent",
        f"Exec={' '.join(map(_quoted, python_command('desktop_agent')))} %F",
        f"Icon={resource('icons/app.svg')}",
        "Categories=Utility;",
        f"StartupWMClass={APP_ID}",
    )
    entries[0].parent.mkdir(parents=True, exist_ok=True)
    entries[0].write_bytes(os.fsencode("\n".join(lines) + "\n"))


def _starts_something(entry: Path) -> bool:
    command = re.search(r"(?m)^Exec *=(.*)", os.fsdecode(entry.read_bytes()))
    try:
        return bool(command and shutil.which(shlex.split(command[1].replace("\\\\", "\\"))[0]))
    except (ValueError, IndexError):
        return False


def _quoted(argument: str) -> str:
    """Escaped once as an argument, and once more as a value of the file."""
    escaped = re.sub(r'(["`$\\])', r"\\\1", argument)
    return '"{}"'.format(escaped.replace("\\", "\\\\").replace("%", "%%"))
