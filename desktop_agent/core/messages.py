"""What a conversation is made of."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from desktop_agent.core.workspace import Change

# A summary stands in for older messages; a notice is for the person and never reaches a model.
Role = Literal["user", "assistant", "tool", "summary", "notice"]
# Only a live turn is waiting or running; a crash leaves those stopped and interrupted.
State = Literal["waiting", "running", "done", "failed", "rejected", "stopped", "interrupted"]

CHANGES_ON_CARD = 200


def new_id() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON
    cut: bool = False  # the reply ran into the model's length limit within it


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0  # cached tokens included
    output: int = 0
    cached: int = 0
    cost: float | None = None  # US dollars; None is unknown
    seconds: float = 0  # from the first token to the last
    written: int = 0  # input tokens put in the cache, which can cost more
    aside: bool = False  # of questions put to the model apart from the conversation

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        tokens = (self.input + other.input, self.output + other.output, self.cached + other.cached)
        return Usage(*tokens, cost, self.seconds + other.seconds, self.written + other.written)


@dataclass(frozen=True, slots=True)
class Card:
    """What the person sees of a tool call."""

    title: str = ""  # "Edit notes.txt"; for a command, the reason for it
    command: str = ""
    status: str = ""  # "exit 2", "14 lines"
    output: str = ""
    diff: str = ""
    media: tuple[str, ...] = ()  # paths of pictures and recordings
    confined: bool = False
    changes: tuple[Change, ...] = ()  # the first few of `changed`
    changed: int = 0
    checkpoints: tuple[str, ...] = ()  # its steps in the record of changes, oldest first
    undone: bool = False
    partly_undone: bool = False
    exchange: str = ""  # the conversation of the agent that it set to work


@dataclass(frozen=True, slots=True)
class Seen:
    """The characters of a file's text that a call has shown to the model, or written for it."""

    version: str  # a digest of the whole text
    start: int
    end: int
    before: str = ""  # of a write: the version that it changed
    removed: int = 0  # and how many characters it took out at `start`


@dataclass(frozen=True, slots=True)
class Attachment:
    """Data that the model is given besides the messages: a memory file, the tasks, the time."""

    key: str
    text: str  # already marked
    tokens: int | None = None
    gone: str = ""  # what to say once it has gone; with this, a new version replaces the old
    sources: tuple[str, ...] = ()  # the files and notes that it speaks of, which can be forgotten
    event: bool = False  # it is told once, and stays in its place when the rest is told afresh
    version: str = ""  # once told: a digest of the whole, of which `text` may be the changes


@dataclass(frozen=True, slots=True)
class Opening:
    """What is fixed at the start of a prompt, until it starts afresh."""

    basis: str  # the model and the summary that it is for
    facts: dict[str, str]  # as the system prompt gives them, such as the date
    tools: str  # JSON
    budget: int  # tokens for attachments
    room: int  # tokens for messages


@dataclass(frozen=True, slots=True)
class Briefing:
    """What a request added to the prompt besides messages, kept so that later ones repeat it."""

    news: tuple[Attachment, ...] = ()
    opening: Opening | None = None  # if the prompt started afresh here


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str = ""  # of a tool message: the result that the model gets
    id: str = field(default_factory=new_id)
    parent: str | None = None
    created: float = field(default_factory=time.time)
    state: State = "done"
    # User
    data: str = ""  # marked files or output that go to the model with the text
    images: tuple[str, ...] = ()  # paths
    # Assistant
    model: str = ""
    cloud: bool = False  # that model ran on another computer
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    replay: dict[str, Any] | None = None  # opaque, for the provider that sent it alone
    briefing: Briefing | None = None  # of the request that it answers
    # Tool
    call: ToolCall | None = None
    card: Card | None = None
    seen: Seen | None = None
    # Summary, and the card of a rewind
    covers: str = ""  # the last message that it stands in for


def steps_of(messages: Iterable[Message]) -> tuple[str, ...]:
    """The steps in the record of changes that these messages' cards show."""
    return tuple(step for message in messages if message.card for step in message.card.checkpoints)


def marked(tag: str, text: str, **facts: object) -> str:
    """Wrap outside text so that a model takes it as data, and the text cannot end the wrapping."""
    quoted = {name: " ".join(str(value).replace('"', "'").split()) for name, value in facts.items()}
    opening = "".join(f' {name}="{value}"' for name, value in quoted.items())
    body = re.sub(rf"(?i)</(?={tag}\s*>)", r"<\\/", text)
    return f"<{tag}{opening}>\n{body}\n</{tag}>"
