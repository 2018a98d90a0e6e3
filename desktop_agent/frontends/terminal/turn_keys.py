"""What is typed at the terminal while a turn runs."""

import asyncio
import sys
from collections.abc import Callable
from os.path import commonprefix

from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Done, Event, MessageChanged, Output
from desktop_agent.core.text import inert
from desktop_agent.frontends.terminal.console import say


class TurnKeys:
    """Ctrl+C stops the turn, and a line steers it.

    A line that is typed while a command waits for input goes to that command, unseen. It may be a
    password, so no part of it ever becomes a message. `under_reply` shows a line beneath a reply
    that is being drawn, and says whether there is one.
    """

    def __init__(self, chat: Chat, under_reply: Callable[[str], bool]) -> None:
        self._under_reply = under_reply
        self._echoed = ""  # what stands before the cursor, if that is the line being typed
        self._chat = chat
        self._message: list[str] = []
        self._answer: list[str] = []
        self._pressed = asyncio.Event()
        chat.conversation.subscribe(self._on_event)

    async def attend(self) -> str:
        """Wait for the turn to end. Returns the start of a message that was not sent."""
        keyboard = create_input()

        def pressed() -> None:
            for press in keyboard.read_keys():
                try:
                    self._take(press)
                except Problem as problem:
                    say(str(problem))
            self._echo()
            self._pressed.set()

        with keyboard.raw_mode(), keyboard.attach(pressed):
            await self._chat.wait()
        unsent, self._message, self._answer = self._message, [], []
        return "".join(unsent).strip()

    async def line_ended(self) -> None:
        """Wait while a message is half written, so that its rest cannot answer a question."""
        if self._message:
            say("\nThe agent has a question. Send your line first, or erase it with Ctrl+U.")
            self._echoed = ""
            self._echo()
        while self._message:
            self._pressed.clear()
            await self._pressed.wait()

    def _take(self, press: KeyPress) -> None:
        unseen = bool(self._answer) or self._chat.shell.wants_input
        line = self._answer if unseen else self._message
        if press.key == Keys.ControlC:
            self._chat.stop()
        elif press.key in (Keys.ControlM, Keys.ControlJ):
            text = "".join(line)
            line.clear()
            (self._answer_command if unseen else self._steer)(text)
        elif press.key in (Keys.ControlH, Keys.ControlU):
            del line[-1 if press.key == Keys.ControlH else 0 :]
        elif press.data.isprintable() or press.key == Keys.BracketedPaste:
            line += press.data

    def _echo(self) -> None:
        line = f"› {''.join(self._message)}" * bool(self._message)
        if self._under_reply(line) or line == self._echoed:
            return
        kept = len(commonprefix([line, self._echoed]))  # noqa: RUF071 (these are no paths)
        start = "\b \b" * (len(self._echoed) - kept) if self._echoed else "\n"
        print(start, inert(line[kept:]), sep="", end="", file=sys.stderr, flush=True)
        self._echoed = line

    def _on_event(self, event: Event) -> None:
        if isinstance(event, MessageChanged | Output | Done):  # which others print
            self._echoed = ""

    def _answer_command(self, text: str) -> None:
        if not self._chat.shell.answer(text):
            say("The command that asked has ended, so that line was dropped.")

    def _steer(self, text: str) -> None:
        if text.strip():
            say("" if self._echoed == f"› {text}" else f"\n› {text}")
            self._echoed = ""
            self._chat.send(text)
            if self._chat.steering:
                say("The agent hears that before its next action.")
