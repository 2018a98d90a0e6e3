"""A launch agent, which launchd starts at login."""

import plistlib
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.system.platform.login import LoginFile

LABEL = "desktop-agent"


class LaunchAgent(LoginFile):
    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"

    def content(self, command: Sequence[str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": LABEL,
                "ProgramArguments": list(command),
                "RunAtLoad": True,
                "ProcessType": "Interactive",
            }
        )
