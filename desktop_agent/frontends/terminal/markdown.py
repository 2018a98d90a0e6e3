"""Streams replies to a terminal as Markdown, drawing only the end of the open block again."""

import asyncio
import time
from typing import TYPE_CHECKING

from desktop_agent.core.events import Event, MessageAdded, MessageChanged, Retrying, TextDelta
from desktop_agent.core.text import inert

if TYPE_CHECKING:
    from rich.live import Live

FRAME = 0.05  # seconds


class MarkdownReplies:
    """Prints replies as Markdown. Rich loads with the first, so the prompt shows sooner."""

    def __init__(self) -> None:
        self._open = ""  # the text that is not printed for good yet
        self._typed = ""  # the line that the person is typing meanwhile
        self._live: Live | None = None
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case TextDelta(_, text):
                self._open += inert(text)
                self._draw_soon()
            case MessageChanged(message) if message.role == "assistant":
                self._end()
            case Retrying():
                self._end()
            case MessageAdded(message) if message.role == "notice":
                print(inert(message.text), flush=True)

    def show_typed(self, line: str) -> bool:
        """Show this under the reply that is being drawn. False if none is."""
        if self._live:
            self._typed = line
            self._draw_soon()
        return bool(self._live)

    def _draw_soon(self) -> None:
        wait = self._due - time.monotonic()
        self._timer = self._timer or asyncio.get_running_loop().call_later(wait, self._frame)

    def _frame(self) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.text import Text

        from desktop_agent.frontends import blocks
        from desktop_agent.frontends.terminal import rendering

        began = time.monotonic()
        if self._live is None:
            self._live = Live(auto_refresh=False, transient=True)
            self._live.start()
        console, cut = self._live.console, blocks.finished_length(self._open)
        done, self._open = self._open[:cut], self._open[cut:]
        typed = [Text(inert(self._typed))] if self._typed else []
        screen = Group(rendering.last_screen(console, self._open), *typed)
        self._live.update(screen, refresh=not done)
        if done:
            console.print(rendering.Markdown(done), "", crop=False)
        # What takes longer to draw is drawn less often.
        self._timer, self._due = None, began + max(FRAME, (time.monotonic() - began) * 10)

    def _end(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._live:
            self._live.stop()
        if self._open:
            from rich import get_console

            from desktop_agent.frontends.terminal import rendering

            get_console().print(rendering.Markdown(self._open), crop=False)
        self._open, self._typed, self._live, self._due, self._timer = "", "", None, 0, None
