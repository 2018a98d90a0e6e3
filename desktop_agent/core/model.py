"""What the loop needs from a language model."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

from desktop_agent.core.messages import Message, ToolCall, Usage
from desktop_agent.core.protocols import Report
from desktop_agent.core.rehearsal import Rehearser

Effort = Literal["low", "medium", "high"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
DEFAULT_EFFORT = "default"  # what a person picks to leave it to the model
# It decides itself how much; it takes a number of tokens; it takes an effort; it is on or off.
Thinking = Literal["", "adaptive", "budget", "levels", "switch"]


def as_effort(choice: str) -> Effort | None:
    return next((effort for effort in EFFORTS if effort == choice), None)


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """A model's profile of capabilities, with one flag for each."""

    name: str
    """As the person picks it: "local/small", "openai/gpt-6-luna"."""
    window: int
    """The tokens that a request and its reply can hold together."""
    local: bool = False
    """It runs on the person's own hardware, so it costs nothing and nothing leaves for a cloud."""
    vision: bool = False
    """It can see pictures."""
    native_tools: bool = True
    """It makes tool calls itself. If not, `models.constrained` gets them from it as JSON."""
    weak: bool = False
    """It gets the short prompt, few tools and simple plans, and its word is trusted less."""
    dearer_above: int | None = None
    """A request of more tokens than this is billed, as a whole, at a dearer tier."""
    dearer_by: float = 1
    """How many times as much its input costs then."""
    thinking: Thinking = ""
    """How it is asked to reason, in an API where that differs by model."""
    longest_reply: int | None = None
    """The most tokens that it can write in one reply, if its server says."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


@dataclass(frozen=True, slots=True)
class Request:
    """What is sent to a model. It is always valid as it stands.

    Roles are user, assistant and tool; the first is a user's; no assistant message is empty;
    each call has JSON arguments and exactly one result, right after it; `data` is in `text`.
    """

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: dict[str, Any] | None = None  # the answer must be JSON of this shape
    limit: int | None = None  # most tokens in the answer, where the server can hold to that
    effort: Effort | None = None  # how hard to reason; None leaves it to the model
    examples: int = 0  # how many of the first messages are the same in every conversation
    ahead: bool = False  # an embedded model is only to read it, for a request that is being typed
    report: Report | None = field(default=None, compare=False)  # hears of a slow prompt's progress
    rehearser: Rehearser | None = field(default=None, compare=False)  # for `models.constrained`


@dataclass(frozen=True, slots=True)
class Text:
    """A piece of the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A piece of the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class WasReasoning:
    """The text so far has turned out to be reasoning."""


@dataclass(frozen=True, slots=True)
class Finish:
    """The last part of a reply."""

    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    replay: dict[str, Any] | None = None
    cut: bool = False  # the reply ran into the model's length limit


Part = Text | Reasoning | WasReasoning | Finish


class Model(Protocol):
    """A language model that is ready for requests."""

    @property
    def info(self) -> ModelInfo: ...

    def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        """One try at a reply. It ends with a `Finish`, or raises `Problem` or `Overflow`."""
