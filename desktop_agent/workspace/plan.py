"""A command as a step of a plan."""

from pathlib import Path

from desktop_agent.core.actions import Command
from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.explain import explain, folder_after


def describe(text: str, folder: Path, workspace: Workspace) -> Command:
    facts = explain(text, folder, workspace)
    return Command(text, folder, facts, folder_after(text, folder, workspace))
