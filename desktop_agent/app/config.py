"""What a program can set on an `Agent`."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.tools import Tool

File = str | PathLike[str]


@dataclass(frozen=True, kw_only=True)
class AgentConfig:
    """A setting that is left at None is the person's own. docs/python.md describes each."""

    name: str = "Desktop Agent"
    description: str = ""
    model: str = ""
    system_prompt: str | PathLike[str] | Callable[[], str] = "{default}"
    workspace: File | None = None
    home: File | None = None

    tools: Sequence[Tool | Callable[..., Any]] = ()
    builtin_tools: bool | Sequence[str] = True
    loop_back: bool = True
    tool_output_limit: int | None = None
    commands: Sequence[ChatCommand | Callable[..., Any]] = ()
    check_commands: bool = True
    approve: Callable[[Approval], bool | Decision | Awaitable[bool | Decision]] | None = None
    answer: Callable[[Question], str | Awaitable[str]] | None = None
    steps: int = 0
    continuous: bool = False

    history_length: int | None = None
    json: bool | dict[str, Any] = False
    token_warning: int | None = None

    files: Sequence[File] = ()
    pinned: Sequence[File] = ()
    memory_limit: int | None = None
    line_numbers: bool | None = None

    save_file: File | None = None
    load_on_start: bool = True
    save_on_change: bool = True
    transcript_file: File | None = None
    log_level: str | None = None
    log_file: File | None = None

    def __post_init__(self) -> None:
        """One name is a list of one, and never a list of its letters."""
        for name in ("files", "pinned", "builtin_tools"):
            if isinstance(value := getattr(self, name), str | PathLike):
                object.__setattr__(self, name, (value,))
        object.__setattr__(self, "log_level", self.log_level and self.log_level.lower())
