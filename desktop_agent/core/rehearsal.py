"""What a weak model's procedure may learn about the disk before it makes a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from desktop_agent.core.messages import ToolCall
from desktop_agent.core.workspace import Change


@dataclass(frozen=True, slots=True)
class RealPaths:
    """Paths that exist, as a model writes them. A folder's ends with a slash."""

    named: tuple[str, ...] = ()  # whose names are in the request, best first
    attached: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # the usual folders, and those around the named


@dataclass(frozen=True, slots=True)
class Rehearsal:
    """What some calls would come to. None of them has run."""

    problem: str = ""  # why they would fail, or change nothing
    changes: tuple[Change, ...] = ()


class Rehearser(Protocol):
    async def paths(self, wish: str) -> RealPaths:
        """The paths that a request may be about."""

    async def files_in(self, folder: str) -> tuple[str, ...]:
        """The first files below a folder."""

    async def rehearse(self, calls: Sequence[ToolCall]) -> Rehearsal:
        """Prepare the calls, and give commands a trial run."""
