"""Desktop Agent. Its names load on first use, so that importing it costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from desktop_agent.app.api.agent import Agent
    from desktop_agent.app.api.config import AgentConfig
    from desktop_agent.core.actions import Decision, Result
    from desktop_agent.core.commands import command
    from desktop_agent.core.errors import Problem
    from desktop_agent.core.tools import Context, tool

__all__ = ["Agent", "AgentConfig", "Context", "Decision", "Problem", "Result", "command", "tool"]

_MODULES = {
    "Agent": "app.api.agent",
    "AgentConfig": "app.api.config",
    "Context": "core.tools",
    "Decision": "core.actions",
    "Problem": "core.errors",
    "Result": "core.actions",
    "command": "core.commands",
    "tool": "core.tools",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
