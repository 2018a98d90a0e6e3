"""An agent's system prompt."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from desktop_agent.core.errors import Fix, Problem, as_problem
from desktop_agent.core.model import ModelInfo
from desktop_agent.core.resources import prompt
from desktop_agent.core.workspace import Workspace
from desktop_agent.storage.profiles import Profile
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode

LONGEST_PROMPT = 1_000_000  # bytes


def facts(workspace: Workspace) -> dict[str, str]:
    """The tags that keep their first value in a prompt. The model hears of a change as news."""
    folders = " and ".join(map(str, workspace.folders))
    return {"date": f"{datetime.now():%A %Y-%m-%d}", "workspace": folders}


def system_prompt(
    profile: Profile, model: ModelInfo, workspace: Workspace, facts: Mapping[str, str]
) -> str:
    """The profile's prompt with its tags filled in. Braces around other words stay as they are."""
    tags = {
        "name": profile.name,
        "description": profile.description,
        "time": f"{datetime.now():%H:%M}",
        "system": host.name,
        "shell": host.shell.description,
        "model": model.name,
        **facts,
    }
    tags["default"] = prompt("system-small" if model.weak else "system").format(**tags)
    if model.weak and not host.shell.is_posix:  # which it would otherwise assume
        tags["default"] += f" Commands run in {host.shell.description}."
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
