"""What an agent is told, and what a program has added to it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.core.errors import Fix, Problem, as_problem
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.resources import prompt
from desktop_agent.core.workspace import Workspace
from desktop_agent.storage.profiles import Profile
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode

if TYPE_CHECKING:
    from desktop_agent.core.commands import ChatCommand
    from desktop_agent.core.tools import Tool

LONGEST_PROMPT = 1_000_000  # bytes


@dataclass(frozen=True)
class Persona:
    """What the Python API can set beyond a profile. `tools` and `commands` join the built-ins."""

    profile: Callable[[], Profile] | None = None  # in place of the conversation's named agent
    tools: "tuple[Tool, ...]" = ()
    commands: "tuple[ChatCommand, ...]" = ()
    check_commands: bool = True
    history: int | None = None  # most messages in a request
    schema: dict[str, Any] | None = None  # of the answers
    loop_back: bool = True


def system_prompt(profile: Profile, model: ModelInfo, workspace: Workspace) -> str:
    """The profile's prompt with its tags filled in. Braces around other words stay as they are."""
    now = datetime.now()
    tags = {
        "name": profile.name,
        "description": profile.description,
        "date": f"{now:%A %Y-%m-%d}",
        "time": f"{now:%H:%M}",
        "system": host.name,
        "shell": host.shell.name,
        "workspace": " and ".join(map(str, workspace.folders)),
        "model": model.name,
    }
    tags["default"] = prompt("system-small" if model.weak else "system").format(**tags)
    file = workspace.root / os.path.expanduser(profile.prompt_file)
    text = _read(file) if profile.prompt_file else profile.prompt
    return re.sub(r"\{(\w+)\}", lambda tag: tags.get(tag[1], tag[0]), text.strip() or "{default}")


def _read(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > LONGEST_PROMPT:
            raise Problem(f"{path} is not a file of at most 1 MB.")
        return decode(path.read_bytes(), path.name).text
    except (Problem, OSError) as error:
        raise Problem(
            f"The agent's prompt cannot be read. {as_problem(error)}", fix=Fix.SETTINGS
        ) from None
