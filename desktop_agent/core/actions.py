"""What a tool is about to do, what the person says to it, and what came of it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from desktop_agent.core.messages import new_id
from desktop_agent.core.workspace import Explanation

_DIGEST = re.compile(r" \([0-9a-f]{8,}\)\Z")


class Effect(StrEnum):
    """The rows of the trust table in docs/trust.md."""

    READ = "read"  # in the workspace or memory; also tasks
    AGENT = "agent"  # sets another agent to work, whose own actions pass the gate
    PRIVATE = "private"  # reading elsewhere, keeping a note
    EDIT = "edit"
    COMMAND = "command"
    EXTERNAL = "external"  # the network, or anything else that Undo cannot reach
    SENSITIVE = "sensitive"  # mail, installing a plugin: only a person present can approve


@dataclass(frozen=True, slots=True)
class Result:
    text: str = ""  # for the model
    ok: bool = True
    status: str = ""  # a few words on the card
    output: str | None = None  # for the person, where that differs from `text`
    media: tuple[str, ...] = ()
    images: tuple[str, ...] = ()  # paths of pictures for the model
    data: Any = None  # JSON that the model gets after the text
    tasks: tuple[str, ...] = ()  # titles of new tasks


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    folder: Path
    explanation: Explanation
    then: Path  # the folder that it is expected to end in


@dataclass(frozen=True, slots=True)
class Grant:
    """How the gate lets an action run."""

    command: str = ""  # as approved, which may be the person's edit
    confined: bool = False
    protect: tuple[Path, ...] = ()  # what a confined command may not write
    read_only: bool = False  # it is confined so that it can write nothing, and needs no checkpoint


@dataclass(frozen=True, slots=True)
class Action:
    """A tool call, described and ready. Nothing has happened until `run` is called."""

    effect: Effect
    title: str
    run: Callable[[Grant], Awaitable[Result]] = field(repr=False)
    detail: str = ""
    diff: str = ""
    command: Command | None = None
    writes: tuple[Path, ...] = ()  # every file that it changes, where that is known
    caution: str = ""  # why it must ask even when steps are approved
    scope: str = ""  # the site or tool that "always allow" would cover
    secret: bool = False  # it touches a file that holds keys or passwords
    free: bool = False  # it costs no step


@dataclass(frozen=True, slots=True)
class Permission:
    """A standing permission in one workspace."""

    workspace: str
    kind: str  # "command", "read-only" or "scope"
    value: str = ""

    @property
    def label(self) -> str:
        """The value, less the digest that ties a scope to one definition of its server."""
        return _DIGEST.sub("", self.value) if self.kind == "scope" else self.value


@dataclass(frozen=True, slots=True)
class Approval:
    """A question to the person: one action, or a plan of commands."""

    actions: tuple[Action, ...]
    offers: tuple[Permission, ...] = ()  # what "always allow" can mean here
    note: str = ""
    id: str = field(default_factory=new_id)

    @property
    def personal(self) -> bool:
        """Only a person present can approve it, never `--yes`."""
        return any(action.secret or action.effect is Effect.SENSITIVE for action in self.actions)


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    comment: str = ""  # goes to the model
    commands: tuple[str | None, ...] | None = None  # the plan as edited; None skips a command
    always: Permission | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """Something that an agent asks the person. Any text answers it."""

    text: str
    choices: tuple[str, ...] = ()
    asker: str = ""  # the task or agent, unless it is the one that the person talks to
    id: str = field(default_factory=new_id)
