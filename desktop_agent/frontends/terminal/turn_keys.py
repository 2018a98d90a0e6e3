"""What is typed at the terminal while a turn runs."""

import sys

from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.frontends.terminal.console import say


class TurnKeys:
    """Ctrl+C stops the turn, and a line steers it.

    A line that is typed while a command waits for input goes to that command, unseen. It may be a
    password, so no part of it ever becomes a message.
    """

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._message: list[str] = []
        self._answer: list[str] = []

    async def attend(self) -> str:
        """Wait for the turn to end. Returns the start of a message that was not sent."""
        keyboard = create_input()

        def pressed() -> None:
            for press in keyboard.read_keys():
                try:
                    self._take(press)
                except Problem as problem:
                    say(str(problem))

        with keyboard.raw_mode(), keyboard.attach(pressed):
            await self._chat.wait()
        return "".join(self._message).strip()

    def _take(self, press: KeyPress) -> None:
        unseen = bool(self._answer) or self._chat.shell.wants_input
        line = self._answer if unseen else self._message
        if press.key == Keys.ControlC:
            self._chat.stop()
        elif press.key in (Keys.ControlM, Keys.ControlJ):
            text = "".join(line)
            line.clear()
            (self._answer_command if unseen else self._steer)(text)
        elif press.key == Keys.ControlH:
            if line and line.pop() and not unseen:
                print("\b \b", end="", file=sys.stderr, flush=True)
        elif press.data.isprintable() or press.key == Keys.BracketedPaste:
            if not unseen:
                say("\n› " * (not line) + press.data, end="")
            line += press.data

    def _answer_command(self, text: str) -> None:
        if not self._chat.shell.answer(text):
            say("The command that asked has ended, so that line was dropped.")

    def _steer(self, text: str) -> None:
        if text.strip():
            self._chat.send(text)
            steers = self._chat.steering
            say("\nThe agent hears that before its next action." if steers else "")
