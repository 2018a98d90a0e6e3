"""What plugins, MCP servers and skills have in common."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.tools import Tool

Picture = Callable[[Path], Awaitable[str]]  # makes the copy of a picture that is fit for a model
State = Literal[
    "ready", "running", "off", "needs approval", "needs sign-in", "signing in", "failed"
]


@dataclass(frozen=True, slots=True)
class Extension:
    """A row of the Extensions page."""

    kind: Literal["plugin", "server", "skill"]
    name: str
    description: str
    origin: str  # "shipped", "written by the agent", a path, a command or an address
    state: State
    error: str = ""
    version: str = ""
    access: tuple[str, ...] = ()  # in plain words
    tools: tuple[str, ...] = ()
    removable: bool = True
    signed_in: bool = False
    link: str = ""  # where the person signs in, while that is awaited


class Vault(Protocol):
    """The keyring."""

    def has(self, address: str) -> bool: ...

    def forget(self, address: str) -> None:
        """Read it from the keyring again, since another process may have changed it."""

    async def get(self, address: str) -> str | None: ...

    async def save(self, address: str, key: str) -> str:
        """Returns a sentence if the secret is only held until quit."""

    async def delete(self, address: str) -> None: ...


class Source(Protocol):
    """A provider of extensions: plugins, MCP servers or skills.

    Creating one does no I/O, so that the window starts as fast with many as with none.
    """

    async def refresh(self) -> None:
        """Notice what has changed on disk. It comes before each request, so it must be quick."""

    def tools(self) -> Iterable[Tool]: ...

    def commands(self) -> Iterable[ChatCommand]: ...

    def families(self) -> Mapping[str, str]:
        """A few words on each family that its tools belong to."""

    def listed(self) -> Sequence[Extension]: ...

    async def enable(self, name: str, on: bool) -> None: ...

    async def delete(self, name: str) -> None: ...
