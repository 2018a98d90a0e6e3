"""`@command`: something a person types instead of a message."""

import asyncio
import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, overload

from desktop_agent.core.errors import Problem
from desktop_agent.core.tools import Context

_NUMBERS: dict[object, type] = {int: int, "int": int, float: float, "float": float}


@dataclass(frozen=True)
class ChatCommand:
    """A function that a message can call.

    Of the parameters besides `context`, each gets a word, and the last the rest of the line.
    """

    function: Callable[..., Any]
    name: str
    pattern: re.Pattern[str]
    at_once: bool = False  # it does not wait for a running turn to end

    @property
    def description(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def usage(self) -> str:
        return " ".join((f"/{self.name}", *(name.upper() for name in self._texts)))

    @property
    def _texts(self) -> list[str]:
        return _texts(self.function)

    async def run(self, text: str, context: Context) -> str:
        """Call the function, and return what to tell the person."""
        match = self.pattern.fullmatch(text)
        assert match
        groups = ((group or "").strip() for group in match.groups() or (text,))
        values = self.values(dict(zip(self._texts, groups, strict=False)), context)
        if inspect.iscoroutinefunction(self.function):
            said = await self.function(**values)
        else:
            said = await asyncio.to_thread(self.function, **values)
        return "" if said is None else str(said)

    def values(self, texts: dict[str, str], context: object) -> dict[str, Any]:
        """The function's arguments: numbers where it asks for them, and defaults for blanks."""
        parameters = inspect.signature(self.function).parameters
        values = {"context": context} if "context" in parameters else {}
        for name, text in texts.items():
            if text or parameters[name].default is inspect.Parameter.empty:
                try:
                    values[name] = _NUMBERS.get(parameters[name].annotation, str)(text)
                except ValueError:
                    raise Problem(f"{name.upper()} must be a number in {self.usage}.") from None
        return values


@overload
def command(function: Callable[..., Any], /) -> ChatCommand: ...
@overload
def command(
    *, name: str = ..., pattern: str = ..., at_once: bool = ...
) -> Callable[[Callable[..., Any]], ChatCommand]: ...
def command(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str = "",
    pattern: str = "",
    at_once: bool = False,
) -> ChatCommand | Callable[[Callable[..., Any]], ChatCommand]:
    """Make a function a chat command, matched by `/name` or by a pattern for the whole message.

    A pattern's groups fill the function's parameters in order.
    """

    def declare(function: Callable[..., Any]) -> ChatCommand:
        words = name or function.__name__.replace("_", " ")
        # With no parameter it matches only alone: "/reset my router" is a message.
        count = len(_texts(function))
        rest = r"(?:\s+(\S+))?" * (count - 1) + r"(?:\s+(.*))?" * bool(count)
        by_name = rf"(?is)/{re.escape(words)}{rest}"
        return ChatCommand(function, words, re.compile(pattern or by_name), at_once)

    return declare(function) if function else declare


def find_command(commands: Iterable[ChatCommand], text: str) -> ChatCommand | None:
    matching = (command for command in commands if command.pattern.fullmatch(text))
    return max(matching, key=lambda command: len(command.name), default=None)


def _texts(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name != "context"]
