"""What an agent is told, and what it can use."""

import platform
import sys
from dataclasses import dataclass
from datetime import date

from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.resources import prompt
from desktop_agent.core.tools import Tool
from desktop_agent.core.workspace import Workspace


@dataclass(frozen=True)
class Persona:
    """`tools` and `commands` join the built-in ones."""

    tools: tuple[Tool, ...] = ()
    commands: tuple[ChatCommand, ...] = ()

    def system(self, model: ModelInfo, workspace: Workspace) -> str:
        return prompt("system-small" if model.small else "system").format(
            date=f"{date.today():%A %Y-%m-%d}",
            system=platform.system().replace("Darwin", "macOS"),
            shell="PowerShell" if sys.platform == "win32" else "bash",
            workspace=" and ".join(map(str, workspace.folders)),
        )
