"""What a Python program changes about its agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from desktop_agent.storage.profiles import Profile

if TYPE_CHECKING:
    from desktop_agent.core.commands import ChatCommand
    from desktop_agent.core.tools import Tool


@dataclass(frozen=True)
class Overrides:
    """The choices of an `AgentConfig`. Its `tools` and `commands` join the built-ins."""

    profile: Callable[[], Profile] | None = None  # in place of the conversation's named agent
    tools: "tuple[Tool, ...]" = ()
    commands: "tuple[ChatCommand, ...]" = ()
    check_commands: bool = True
    history: int | None = None  # most messages in a request
    schema: dict[str, Any] | None = None  # of the answers
    loop_back: bool = True
