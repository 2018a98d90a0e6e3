"""Sound as it passes between the parts, and the two devices that a plugin can replace."""

from array import array
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass, field
from math import log10
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import asyncio  # the child processes start sooner without it

RATE = 16_000  # what recognition takes
WIDTH = 2  # bytes in a sample
_QUIETEST = 60  # decibels below full scale, where the level meter starts


@dataclass(frozen=True, slots=True)
class Sound:
    """Signed 16-bit samples, with the channels interleaved."""

    data: bytes
    rate: int
    channels: int = 1

    @property
    def seconds(self) -> float:
        return len(self.data) / (WIDTH * self.channels * self.rate)

    @property
    def level(self) -> float:
        """The peak, from 0 to 1 as the ear hears it."""
        peak = max(map(abs, array("h", self.data)), default=0)
        return max(0, 1 + 20 * log10(peak / 32768) / _QUIETEST) if peak else 0


@dataclass(frozen=True, slots=True)
class Segment:
    """Speech that is short enough to be recognised in one pass: mono samples at `RATE`."""

    data: bytes
    overlaps: bool = False  # it begins with the last moments of the segment before


@dataclass(frozen=True, slots=True)
class Heard:
    """The words of a segment. A recogniser that tells nothing of the language gives only those."""

    text: str
    language: str = ""
    scores: Mapping[str, float] = field(default_factory=dict)  # by language; they can be added up


class Microphone(Protocol):
    def record(self, device: str, released: "asyncio.Event") -> AsyncGenerator[Sound, None]:
        """Open the device, yield short blocks of one format until `released`, and close it."""


class Speaker(Protocol):
    async def play(self, sounds: AsyncIterator[Sound]) -> None:
        """Play mono sounds of one rate to their end. Cancelling silences them at once."""
