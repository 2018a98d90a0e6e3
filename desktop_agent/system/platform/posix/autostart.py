"""The autostart entry of freedesktop.org, which Linux and BSD desktops read."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.system.platform.login import LoginFile


class Autostart(LoginFile):
    @property
    def path(self) -> Path:
        settings = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(settings, "autostart", "desktop-agent.desktop")

    def content(self, command: Sequence[str]) -> bytes:
        lines = (
            "[Desktop Entry]",
            "Type=Application",
            "Name=Desktop Agent",
            "Comment=Runs your schedules from the tray",
            "Icon=desktop-agent",
            f"Exec={' '.join(map(_quoted, command))}",
        )
        return os.fsencode("\n".join(lines) + "\n")

    def exists(self) -> bool:
        """A desktop's own settings switch an entry off, and leave its file."""
        off = rb"(?m)^(Hidden=true|X-GNOME-Autostart-enabled=false)"
        return super().exists() and not re.search(off, self.path.read_bytes())


def _quoted(argument: str) -> str:
    """Quoted as an argument, and then escaped as a value."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", argument).replace("%", "%%")
    return '"' + quoted.replace("\\", "\\\\").replace("\n", "\\n") + '"'
