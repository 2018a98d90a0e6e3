"""What a program can set on an `Agent`."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from logging import getLevelName
from os import PathLike
from pathlib import Path
from typing import Any

from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.core.actions import Approval, Decision, Question
from desktop_agent.core.commands import ChatCommand, command
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.core.tools import FunctionTool, tool
from desktop_agent.storage.profiles import Profile

File = str | PathLike[str]

_SETTINGS = ("tool_output_limit", "token_warning", "memory_limit", "line_numbers")
_LISTS: dict[str, Any] = {
    "tools": (FunctionTool, Callable),
    "commands": (ChatCommand, Callable),
    "builtin_tools": str,
    **dict.fromkeys(("files", "pinned"), (str, PathLike)),
}
_SINGLES: dict[str, Any] = {
    "system_prompt": (str, PathLike, Callable),
    "history_length": int,
    "json": (bool, dict),
    "log_level": (str, int),
    **dict.fromkeys(("name", "description", "model", "effort"), str),
    **dict.fromkeys(("approve", "answer", "review_plan"), Callable),
    **dict.fromkeys(
        ("workspace", "home", "save_file", "transcript_file", "log_file"), (str, PathLike)
    ),
}


@dataclass(frozen=True, kw_only=True)
class AgentConfig:
    """The options of an `Agent`, as in docs/python.md. One left at None is the person's own."""

    name: str = "Desktop Agent"
    description: str = ""
    model: str = ""
    effort: str = ""
    system_prompt: str | PathLike[str] | Callable[[], str] = "{default}"
    workspace: File | None = None
    home: File | None = None

    tools: Sequence[FunctionTool | Callable[..., Any]] = ()
    builtin_tools: bool | Sequence[str] = True
    search_history: bool = False
    loop_back: bool = True
    tool_output_limit: int | None = None
    commands: Sequence[ChatCommand | Callable[..., Any]] = ()
    check_commands: bool = True
    approve: Callable[[Approval], bool | Decision | Awaitable[bool | Decision]] | None = None
    answer: Callable[[Question], str | Awaitable[str]] | None = None
    review_plan: Callable[[Question], str | Awaitable[str]] | None = None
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
    log_level: str | int | None = None
    log_file: File | None = None

    def __post_init__(self) -> None:
        """A mistake is named here, and not by whatever it would break in a later turn."""
        for name, kinds in _LISTS.items():
            given = getattr(self, name)
            if name == "builtin_tools" and isinstance(given, bool):
                continue
            # One name is a list of one, and never a list of its letters.
            many = isinstance(given, Iterable) and not isinstance(given, str)
            object.__setattr__(self, name, items := tuple(given if many else filter(None, [given])))
            for item in items:
                _check(name, item, isinstance(item, kinds))
        for name, kinds in _SINGLES.items():
            _check(name, given := getattr(self, name), given is None or isinstance(given, kinds))
        _check("steps", self.steps, isinstance(self.steps, int) and self.steps >= 0)
        _check("history_length", self.history_length, (self.history_length or 0) >= 0)
        if inspect.iscoroutinefunction(self.system_prompt):
            raise Problem("The function for system_prompt cannot be async.")

    def settings(self) -> dict[str, Any]:
        """The settings that hold for this agent alone."""
        given = {name: getattr(self, name) for name in _SETTINGS}
        listed = () if isinstance(self.builtin_tools, bool) else self.builtin_tools
        given["search_history"] = self.search_history or "search_history" in listed
        level = self.log_level
        given["log_level"] = (
            level and (getLevelName(level) if isinstance(level, int) else level).lower()
        )
        return {name: value for name, value in given.items() if value is not None}

    def overrides(self) -> Overrides:
        return Overrides(
            self._profile,
            tuple(tool(each) if callable(each) else each for each in self.tools),
            tuple(command(each) if callable(each) else each for each in self.commands),
            self.check_commands,
            self.history_length,
            {"type": "object"} if self.json is True else self.json or None,
            self.loop_back,
        )

    def _profile(self) -> Profile:
        tools = () if self.builtin_tools is True else tuple(self.builtin_tools or ("none",))
        profile = Profile(self.name, self.description, tools=tools)
        given = self.system_prompt() if callable(self.system_prompt) else self.system_prompt
        if isinstance(given, PathLike):
            return replace(profile, prompt_file=str(Path(given).expanduser().absolute()))
        if given == AgentConfig.system_prompt and (
            self.description or self.name != AgentConfig.name
        ):
            given += "\n\nHere your name is {name}. {description}"
        return replace(profile, prompt=given or "")


def _check(name: str, given: object, fits: bool) -> None:
    if not fits:
        raise Problem(f"{name} cannot take {headline(repr(given))}.")
