"""The conversation on whose behalf a server is used."""

import webbrowser
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from desktop_agent.core.actions import Question
from desktop_agent.core.errors import Steered
from desktop_agent.core.tools import Context, nobody_answers


@dataclass(frozen=True, slots=True)
class Caller:
    """What a server can reach of a conversation: the names of its folders, and the person."""

    folders: tuple[Path, ...] = ()
    question: Callable[[Question], Awaitable[str]] = nobody_answers
    tell: Callable[[str], None] = lambda _: None

    @classmethod
    def of(cls, context: Context) -> "Caller":
        tell = context.output if context.message else lambda _: None
        return cls(context.workspace.folders, context.ask, tell)

    async def ask(self, server: str, text: str, *choices: str) -> str:
        """The person's answer, or "" if they give none."""
        try:
            return (await self.question(Question(text, choices, server=server))).strip()
        except Steered:
            return ""


NOBODY = Caller()


def open_in_browser(url: str) -> None:
    """Open a web address in the person's browser, which may block until it is closed."""
    Thread(target=webbrowser.open, args=(url,), daemon=True).start()
