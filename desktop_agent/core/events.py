"""What a conversation tells its front ends."""

from dataclasses import dataclass

from desktop_agent.core.actions import Approval, Question
from desktop_agent.core.errors import Fix
from desktop_agent.core.messages import Message
from desktop_agent.core.protocols import Progress
from desktop_agent.core.tasks import Task
from desktop_agent.core.undo import RequestCard


@dataclass(frozen=True, slots=True)
class Started:
    """A turn has begun. Exactly one `Done` follows, however it ends."""


@dataclass(frozen=True, slots=True)
class Done:
    stopped: bool = False


@dataclass(frozen=True, slots=True)
class MessageAdded:
    message: Message


@dataclass(frozen=True, slots=True)
class MessageChanged:
    """The whole of a message as it is now, in place of any deltas or output so far."""

    message: Message


@dataclass(frozen=True, slots=True)
class BranchChanged:
    """Other messages are current now, after a retry or a rewind: read them again."""


@dataclass(frozen=True, slots=True)
class TextDelta:
    message: str
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    message: str
    text: str


@dataclass(frozen=True, slots=True)
class Output:
    """Live output of a running tool."""

    message: str
    text: str
    stderr: bool = False


@dataclass(frozen=True, slots=True)
class ApprovalNeeded:
    approval: Approval


@dataclass(frozen=True, slots=True)
class ApprovalChanged:
    """The pending approval as it is now: edited, commented on, or explained anew."""

    approval: Approval


@dataclass(frozen=True, slots=True)
class QuestionAsked:
    question: Question


@dataclass(frozen=True, slots=True)
class ApprovalClosed:
    """An approval or a question was answered, or withdrawn by Stop."""

    approval: str


@dataclass(frozen=True, slots=True)
class Working:
    """What the turn is waiting for, such as a download; None when that is over."""

    progress: Progress | None


@dataclass(frozen=True, slots=True)
class Retrying:
    cause: str
    seconds: float
    attempt: int


@dataclass(frozen=True, slots=True)
class Failed:
    sentence: str
    fix: Fix | None = None


@dataclass(frozen=True, slots=True)
class TasksChanged:
    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class RequestChanged:
    """The card of a request that changed files, as it is now. It comes before the turn's `Done`."""

    request: RequestCard


@dataclass(frozen=True, slots=True)
class RequestRemoved:
    """A request's card is no longer shown: it is on another branch, running again, or not kept."""

    request: str


@dataclass(frozen=True, slots=True)
class StateChanged:
    """A field of the state has changed, or the budget, the notes or the background jobs."""

    part: str


Event = (
    Started
    | Done
    | MessageAdded
    | MessageChanged
    | BranchChanged
    | TextDelta
    | ReasoningDelta
    | Output
    | ApprovalNeeded
    | ApprovalChanged
    | QuestionAsked
    | ApprovalClosed
    | Working
    | Retrying
    | Failed
    | TasksChanged
    | RequestChanged
    | RequestRemoved
    | StateChanged
)
