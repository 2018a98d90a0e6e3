"""Streams replies to a terminal as Markdown, drawing only the open block again."""

import asyncio
import time
from typing import TYPE_CHECKING

from desktop_agent.core.events import Event, MessageAdded, MessageChanged, Retrying, TextDelta
from desktop_agent.core.text import inert

if TYPE_CHECKING:
    from rich.live import Live
    from rich.markdown import Markdown

FRAME = 0.05  # seconds
_AS_TEXT = {"html_inline": "text", "html_block": "code_block"}


class MarkdownReplies:
    def __init__(self) -> None:
        self._open = ""  # the text that is not printed for good yet
        self._live: Live | None = None
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, event: Event) -> None:
        match event:
            case TextDelta(_, text):
                self._open += inert(text)
                wait = self._due - time.monotonic()
                self._timer = self._timer or asyncio.get_running_loop().call_later(
                    wait, self._frame
                )
            case MessageChanged(message) if message.role == "assistant":
                self._end()
            case Retrying():
                self._end()
            case MessageAdded(message) if message.role == "notice":
                print(inert(message.text), flush=True)

    def _frame(self) -> None:
        self._timer, began = None, time.monotonic()
        self._draw()
        # A long block takes longer to draw, and so is drawn less often.
        self._due = began + max(FRAME, (time.monotonic() - began) * 10)

    def _draw(self) -> None:
        from rich.live import Live

        if self._live is None:
            self._live = Live(auto_refresh=False, transient=True)
            self._live.start()
        shown = _markdown(self._open)
        starts = [token.map[0] for token in shown.parsed if token.level == 0 and token.map]
        # The last block stays open, and while it has but one line it may yet join the one before.
        lines = self._open.split("\n")
        if len(starts) > 1 and len(lines) > starts[-1] + 1:
            self._open = "\n".join(lines[starts[-1] :])
            self._live.console.print(_markdown("\n".join(lines[: starts[-1]])), "")
            shown = _markdown(self._open)
        self._live.update(shown, refresh=True)

    def _end(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._open:
            self._draw()
        if self._live:
            self._live.stop()
            self._live.console.print(_markdown(self._open))
        self._open, self._live, self._due, self._timer = "", None, 0, None


def _markdown(text: str) -> "Markdown":
    from rich.markdown import Markdown

    shown = Markdown(text, code_theme="ansi_dark", hyperlinks=False)
    # Rich leaves out what looks like HTML, and with it the <int> of List<int>.
    for block in shown.parsed:
        for token in (block, *(block.children or ())):
            token.type = _AS_TEXT.get(token.type, token.type)
    return shown
