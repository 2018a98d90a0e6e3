"""The bounds of a trial run."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """The most that a trial run may use."""

    seconds: float = 15
    disk: int = 512_000_000
    files: int = 200_000
    memory: int = 2_000_000_000
    processes: int = 256
