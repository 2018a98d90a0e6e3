"""Reports of changes in folders, in terms that are the same on every system."""

from enum import Enum, auto
from typing import NamedTuple, Protocol


class Changed(Enum):
    FILE = auto()  # a file or link of this name came or went
    FOLDER = auto()  # a folder of this name came or went
    ATTRIBUTES = auto()  # of the watched folder, such as its permissions
    PLACE = auto()  # the watched folder was moved, deleted or unmounted
    ANYTHING = auto()  # reports were lost, so every watch must be set anew


class FolderEvent(NamedTuple):
    watch: int
    what: Changed
    name: str = ""


class FolderWatcher(Protocol):
    """Watches single folders. A change can be read as soon as the call that made it returns."""

    def add(self, folder: str) -> int | None:
        """The folder's watch, the same by whichever name; None if changes could go unreported."""

    def remove(self, watch: int) -> None: ...

    def read(self) -> list[FolderEvent]:
        """All that has happened since the last call. It does not wait."""

    def mounts(self, folder: str) -> object:
        """A value that changes when something is mounted above or in the folder."""

    def wait(self, seconds: float) -> None:
        """Block until there is something to read, or for so long, or until `interrupt`."""

    def interrupt(self) -> None:
        """End every `wait`, now and later. Any thread may call it."""

    def close(self) -> None: ...
