"""`@command`: something a person types instead of a message."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, overload

from desktop_agent.core.tools import Context


@dataclass(frozen=True)
class ChatCommand:
    """The function may take `context`, and one further parameter for the rest of the line."""

    function: Callable[..., Any]
    name: str
    pattern: re.Pattern[str]

    @property
    def description(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def usage(self) -> str:
        return " ".join((f"/{self.name}", *(name.upper() for name in self._texts)))

    @property
    def _texts(self) -> list[str]:
        return [name for name in inspect.signature(self.function).parameters if name != "context"]

    async def run(self, text: str, context: Context) -> str:
        """What to tell the person."""
        match = self.pattern.fullmatch(text)
        assert match
        groups = ((group or "").strip() for group in match.groups() or (text,))
        values: dict[str, Any] = dict(zip(self._texts, groups, strict=False))
        if "context" in inspect.signature(self.function).parameters:
            values["context"] = context
        if inspect.iscoroutinefunction(self.function):
            return str(await self.function(**values) or "")
        return str(await asyncio.to_thread(self.function, **values) or "")


@overload
def command(function: Callable[..., Any], /) -> ChatCommand: ...
@overload
def command(
    *, name: str = ..., pattern: str = ...
) -> Callable[[Callable[..., Any]], ChatCommand]: ...
def command(
    function: Callable[..., Any] | None = None, /, *, name: str = "", pattern: str = ""
) -> ChatCommand | Callable[[Callable[..., Any]], ChatCommand]:
    """Make a function a chat command, matched by `/name` or by a pattern for the whole message.

    A pattern's groups fill the function's parameters in order.
    """

    def declare(function: Callable[..., Any]) -> ChatCommand:
        words = name or function.__name__.replace("_", " ")
        by_name = rf"(?is)/{re.escape(words)}(?:\s+(.*))?"
        return ChatCommand(function, words, re.compile(pattern or by_name))

    return declare(function) if function else declare


def find_command(commands: Iterable[ChatCommand], text: str) -> ChatCommand | None:
    matching = (command for command in commands if command.pattern.fullmatch(text))
    return max(matching, key=lambda command: len(command.name), default=None)
