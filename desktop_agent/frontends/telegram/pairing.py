"""Pairs Telegram accounts with the bot by a one-time code."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from desktop_agent.core.errors import Problem
from desktop_agent.system.files import write_atomically

GUESSES_EACH = 5
GUESSES_IN_ALL = 100

_LETTERS = "ABCDEFGHJKMNPQRSTVWXYZ23456789"  # none that looks like another
_GUESS = re.compile(r"(?:/start\s+)?([a-z0-9]{5})[- ]?([a-z0-9]{5})", re.IGNORECASE | re.ASCII)


class Pairing:
    """The paired accounts, each with its current conversation."""

    def __init__(self, file: Path, show: Callable[[str], None]) -> None:
        self.conversations = _load(file)  # by Telegram's user id; empty before the first message
        self._file = file
        self._show = show
        self._code = ""
        self._wrong = Counter[int]()

    def offer(self) -> None:
        self._code = "".join(secrets.choice(_LETTERS) for _ in range(10))
        self._show(f"To pair an account, send the bot this code: {self._code[:5]}-{self._code[5:]}")

    def admit(self, user: int, name: str, text: str) -> bool:
        """Pair the user if the text is the code."""
        guess = _GUESS.fullmatch(text.strip())
        if not (guess and self._code) or self._wrong[user] >= GUESSES_EACH:
            return False
        if secrets.compare_digest("".join(guess.groups()).upper(), self._code):
            self.assign(user, "")
            self._show(f"Paired with {name} ({user}).")
            self.offer()
            return True
        self._wrong[user] += 1
        if self._wrong.total() >= GUESSES_IN_ALL:
            self._code = ""
            self._show("Too many wrong codes were sent, so pairing is closed until the next start.")
        return False

    def assign(self, user: int, conversation: str) -> None:
        self._save(self.conversations | {user: conversation})

    def remove(self, user: int) -> None:
        self._save({other: id for other, id in self.conversations.items() if other != user})

    def _save(self, conversations: dict[int, str]) -> None:
        write_atomically(self._file, json.dumps(conversations, indent=2).encode())
        self.conversations = conversations


def _load(file: Path) -> dict[int, str]:
    try:
        return TypeAdapter(dict[int, str]).validate_json(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise Problem(f"{file} is damaged: mend it, or delete it and pair again.") from None
