"""The write journal: a process stops at each call that would change a file, until it is noted."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol


class Call(Protocol):
    """One system call that was let through."""

    def is_over(self) -> bool:
        """Whether it has surely returned. False may also mean that this cannot be seen yet."""


class Observer(Protocol):
    """Hears of each change just before it is tried, on the journal's thread.

    Paths are real. The call may still fail. Raising `OSError` makes it fail with that error.
    """

    def write(self, path: str, call: Call) -> None:
        """A file is opened for writing, made or truncated."""

    def create(self, path: str, call: Call) -> None:
        """A folder, symlink or pipe is made."""

    def link(self, source: str, path: str, call: Call) -> None:
        """A file gets a further name."""

    def remove(self, path: str, call: Call) -> None: ...

    def move(self, source: str, path: str, call: Call) -> None: ...

    def swap(self, one: str, other: str, call: Call) -> None: ...

    def change_attributes(self, path: str, call: Call) -> None:
        """A mode, owner, time or extended attribute is set."""

    def miss(self, why: str) -> None:
        """Something may change unseen. `why` is a sentence."""

    def settle(self) -> float | None:
        """Called soon after a call. Returns the seconds until it wants to be called again."""


class Journal(Protocol):
    """The journal of one process and all that it starts. Without an observer, calls just pass."""

    @property
    def wanted_privilege(self) -> bool:
        """Whether it started a program that must gain rights, such as sudo. Here none can."""

    @property
    def address(self) -> str:
        """Where the process hands its calls over."""

    def wrap(self, argv: list[str]) -> list[str]:
        """The command line that runs `argv` under this journal."""

    def replace_observer(
        self, observer: Observer | None, then: Callable[[set[str]], object]
    ) -> None:
        """Change observers between two calls, and run `then` before the next. Blocking.

        The new one first hears of the files that are open for writing or mapped already, and
        `then` gets their paths.
        """

    def moving(self, source: str, path: str) -> AbstractContextManager[None]:
        """Rename a file in here, and it counts as the work of its processes. Blocking."""

    def close(self) -> None:
        """From now on, any call of its processes that would change a file fails."""
