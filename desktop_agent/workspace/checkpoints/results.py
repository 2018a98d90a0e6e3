"""What callers get from `Checkpoints`."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from desktop_agent.core.workspace import Change


@dataclass(slots=True)
class Checkpoint:
    """`changes` is filled in when the action has ended."""

    id: str = ""
    uncopied: tuple[Path, ...] = ()
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True, slots=True)
class Undone:
    id: str = ""  # the checkpoint whose undoing redoes it; empty if nothing was done
    changes: tuple[Change, ...] = ()
    conflicts: tuple[tuple[str, str], ...] = ()  # each path that was not put back, and why


class Last(NamedTuple):
    id: str
    label: str
