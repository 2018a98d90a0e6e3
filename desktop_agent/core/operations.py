"""What a file tool will do to files, exactly, so that the later steps of its plan can see it."""

from dataclasses import dataclass, field
from pathlib import Path

from desktop_agent.core.messages import Seen


@dataclass(frozen=True, slots=True)
class Write:
    """New content for a file. Missing folders above it are made, as for every operation."""

    path: Path
    before: bytes | None = field(repr=False)  # None for a new file
    after: bytes = field(repr=False)
    seen: Seen | None = None  # what the model knows of the file for having written this


@dataclass(frozen=True, slots=True)
class Move:
    source: Path
    path: Path


@dataclass(frozen=True, slots=True)
class Copy:
    source: Path
    path: Path


@dataclass(frozen=True, slots=True)
class Delete:
    path: Path


FileOperation = Write | Move | Copy | Delete


def changed_paths(operation: FileOperation) -> tuple[Path, ...]:
    return (operation.source, operation.path) if isinstance(operation, Move) else (operation.path,)
