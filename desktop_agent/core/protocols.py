"""Small protocols that services need from each other, filled in by `app`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from desktop_agent.core.messages import Message


@dataclass(frozen=True, slots=True)
class Progress:
    text: str
    done: int = 0
    total: int = 0  # 0 is unknown


Report = Callable[[Progress], None]


class TokenCounter(Protocol):
    async def count(self, texts: Sequence[str]) -> list[int]: ...


class Secrets(Protocol):
    async def get(self, address: str) -> str | None:
        """The key saved for exactly this server address."""


class Store(Protocol):
    """The history. Writes return at once and reach the disk in order, within moments."""

    def put_message(self, conversation: str, message: Message) -> None: ...

    def put_state(self, conversation: str, key: str, value: Any, before: Any = None) -> None:
        """Store one field of the state. Of a list, only the items that differ from `before`."""

    async def flush(self) -> None:
        """Wait until everything put is stored, or raise `Problem`."""
