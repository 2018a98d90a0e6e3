"""An entry that makes the desktop start the app at login. Every call blocks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol


class LoginItem(Protocol):
    def exists(self) -> bool: ...

    def create(self, command: Sequence[str]) -> None: ...

    def remove(self) -> None: ...


class LoginFile(ABC):
    """A login item that is one file in a folder that the desktop reads."""

    @property
    @abstractmethod
    def path(self) -> Path: ...

    @abstractmethod
    def content(self, command: Sequence[str]) -> bytes: ...

    def exists(self) -> bool:
        return self.path.exists()

    def create(self, command: Sequence[str]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.content(command))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
