"""What a weak model's procedure may learn about the disk before it makes a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from desktop_agent.core.messages import ToolCall


@dataclass(frozen=True, slots=True)
class RealPaths:
    """Paths that exist, as a model writes them. A folder's ends with a slash."""

    shown: tuple[str, ...] = ()  # the few that the request most likely means
    named: tuple[str, ...] = ()  # all whose names are in the request, best first
    attached: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()  # Downloads and the like, and the conversation's folders
    others: tuple[str, ...] = ()  # what lies in the named and the usual folders


@dataclass(frozen=True, slots=True)
class Rehearsal:
    """What some calls would come to. None of them has run."""

    problem: str = ""  # why they would fail, or change nothing
    deleted: tuple[str, ...] = ()  # the files that a command would delete
    overwritten: tuple[str, ...] = ()  # and those whose content it would change


class Rehearser(Protocol):
    async def paths(self, wish: str) -> RealPaths:
        """The paths that a request may be about."""

    async def rehearse(self, calls: Sequence[ToolCall]) -> Rehearsal:
        """Prepare the calls, and give a command a trial run."""
