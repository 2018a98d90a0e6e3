"""The record of what actions did to files, as the loop and front ends see it.

A *request* is one thing that the person asked for. A *step* is one action of it that changed files.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from desktop_agent.core.journal import Journal, Observer
from desktop_agent.core.workspace import Change

# What to do about files that changed since: change nothing and report them, leave them as they
# are, or revert them too.
Conflicts = Literal["ask", "skip", "force"]
UndoState = Literal["done", "partly undone", "undone"]
# Asks the person whether to go on although a file cannot be kept. It gets the question, and why.
AskToGoOn = Callable[[str, str], Awaitable[bool]]
FINISH = "-finish"  # follows a step's id, to make that of the step that finishes it
# Gets the steps that each checkpoint of format 1 stands for. Makes the stored cards name those, and
# returns the conversation, request, title and group of each step. It may be called again.
AdoptSteps = Callable[[Mapping[str, Sequence[str]]], Awaitable[Mapping[str, "Origin"]]]


@dataclass(frozen=True, slots=True)
class Origin:
    """Who makes a step, and what for."""

    conversation: str  # the person's own, also for a sub-agent's step
    request: str
    title: str  # of the request
    label: str  # of the step: its command, or the title of its action
    folders: tuple[str, ...]  # of the workspace
    group: str = ""  # steps with the same group count as one change, as those of a goal do


@dataclass(frozen=True, slots=True)
class ScanScope:
    """Where an action without a journal may change files, and what is known of that beforehand."""

    folders: tuple[Path, ...]  # of the workspace
    others: tuple[Path, ...] = ()  # files and folders beyond it
    named: tuple[Path, ...] = ()  # paths and patterns that it says it changes, with all in them
    previewed: tuple[Path, ...] = ()
    complete: bool = False  # a whole preview has shown all that it changes
    predicted: bool = False  # a prediction has followed all of it
    at_risk: tuple[Path, ...] = ()  # what it is expected to delete or overwrite, as opposed to move
    declared: bool = False  # its tool says that it edits the workspace, though not which files


@dataclass(frozen=True, slots=True)
class Step:
    """A step as it stands in the record."""

    id: str
    origin: Origin
    time: float
    state: UndoState
    changed: int  # files and folders; 0 if it changed only times
    job: bool = False  # it is a stretch of a background job
    gaps: tuple[str, ...] = ()  # sentences on what it changed that Undo cannot take back


@dataclass(frozen=True, slots=True)
class RequestCard:
    """All that one request did to files."""

    id: str
    title: str
    steps: tuple[Step, ...]  # oldest first
    changes: tuple[Change, ...]  # the first few of its net changes
    changed: int
    outcome: str = ""  # all of them in a few words
    revision: float = 0  # differs once a step is added, or any part of one is undone or redone
    after: str = ""  # the message of the current branch that it is shown after

    @property
    def state(self) -> UndoState:
        return combined(step.state for step in self.steps if step.changed)

    @property
    def awaits_comparison(self) -> bool:
        return any(change.is_document and not change.document for change in self.changes)

    @property
    def step_ids(self) -> tuple[str, ...]:
        return tuple(step.id for step in self.steps)


@dataclass(frozen=True, slots=True)
class Undone:
    """What came of an Undo or a Redo."""

    changes: tuple[Change, ...] = ()  # what it did to the files
    conflicts: tuple[tuple[str, str], ...] = ()  # each path that was not put back, and why
    refused: bool = False  # because of the conflicts, nothing was changed
    forceable: bool = False  # "force" would overcome at least one of them
    discarded: tuple[str, ...] = ()  # removed for good, since the disk was full
    title: str = ""  # of the step or request
    skippable: bool = False  # "skip" would put something back
    gaps: tuple[str, ...] = ()  # sentences on what its steps changed that Undo cannot take back


def combined(states: Iterable[UndoState]) -> UndoState:
    found = set(states)
    return found.pop() if len(found) == 1 else "partly undone" if found else "done"


class Recording(Protocol):
    """One step while its action runs. The action makes its changes known in one of four ways."""

    @property
    def id(self) -> str: ...

    @property
    def origin(self) -> Origin: ...

    @property
    def paths(self) -> frozenset[str]:
        """The real paths that it has changed so far."""

    @property
    def changes(self) -> tuple[Change, ...]:
        """Known once the action has ended."""

    @property
    def left_open(self) -> bool:
        """It could not be closed, as on a full disk, so its changes are not known yet."""

    @property
    def refusals(self) -> tuple[str, ...]:
        """Sentences on writes that were made to fail, since their files could not be kept."""

    async def keep(self, files: Iterable[Path]) -> None:
        """The action will change just these files."""

    async def perform(self, work: Callable[[Observer], None], stop: Callable[[], None]) -> None:
        """The action is `work`, which runs in a thread and announces each change before making it.

        Cancelling calls `stop`, and waits for the work to end.
        """

    async def watch(self, journal: Journal, only: Callable[[str], bool] | None = None) -> None:
        """The action is done by the processes of this journal. `only` picks among the paths."""

    def follow(self, ended: Awaitable[object]) -> None:
        """The watched processes go on as a job. Record them until `ended`, then close it."""

    async def scan(self, scope: ScanScope) -> tuple[Path, ...]:
        """The action may change anything in this scope. Returns paths of which there is no copy.

        Raises `Problem` if the person will not go on without those.
        """

    async def close(self) -> None:
        """End the step before its action has returned."""


class FileHolder(Protocol):
    """A process of ours that keeps files open while it is idle."""

    async def let_go(self, paths: frozenset[str]) -> None:
        """End it if it has one of these open for writing, or a file below one."""


class ChangeRecord(Protocol):
    holders: set[FileHolder]  # asked before each Undo and Redo

    def record(
        self, origin: Origin, ask: AskToGoOn | None = None, *, finishes: str = ""
    ) -> AbstractAsyncContextManager[Recording]:
        """Record one step. Without `ask`, a write fails if its file cannot be kept.

        A step that `finishes` another is undone and redone with it.
        """
