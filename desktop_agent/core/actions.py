"""What a tool is about to do, what the person says to it, and what came of it."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Seen, new_id
from desktop_agent.core.operations import FileOperation
from desktop_agent.core.undo import Recording
from desktop_agent.core.variables import Variable, inherited_notice
from desktop_agent.core.workspace import Change, Explanation

APPROVE_OR_REJECT = ("Approve", "Reject")
# The variables of a clean environment: they find programs, set the language, or keep output plain.
_CLEAN = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG(UAGE)?|LC_[A-Z]+|TERM|NO_COLOR|XDG_CONFIG_HOME"
    r"|(GIT_|MAN)?PAGER|GIT_OPTIONAL_LOCKS"
)
_DIGEST = re.compile(r" \([0-9a-f]{8,}\)\Z")


class Effect(StrEnum):
    """The rows of the trust table in docs/internals/trust.md."""

    READ = "read"  # in the workspace or memory; also tasks
    AGENT = "agent"  # sets another agent to work, whose own actions pass the gate
    PRIVATE = "private"  # reading elsewhere, keeping a note
    EDIT = "edit"
    COMMAND = "command"
    EXTERNAL = "external"  # the network, or anything else that Undo cannot reach
    SENSITIVE = "sensitive"  # mail, a new plugin, an Undo: only a person present can approve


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
    seen: Seen | None = None
    shows: tuple[Path, ...] = ()  # secrets files that were approved, so are not masked in it
    lost_folder: bool = False  # a command ended in a folder where the next cannot start
    unfinished: bool = False  # it went into the background unbidden, and may yet fail
    retry: "Action | None" = None  # another way to do what has failed, which the gate rules on


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    folder: Path
    explanation: Explanation
    then: Path  # the folder that it is expected to end in
    variables: tuple[Variable, ...] = ()  # that earlier commands left for it

    @property
    def inherited(self) -> str:
        """A sentence that its approval must show: approving lets these out of the sandbox."""
        return inherited_notice(self.variables)


@dataclass(frozen=True, slots=True)
class Grant:
    """How the gate lets an action run."""

    command: str = ""  # as approved, which may be the person's edit
    confined: bool = False
    protect: tuple[Path, ...] = ()  # what a confined command may not write
    read_only: bool = False  # it is confined so that it can write nothing, and needs no record
    folder: Path | None = None  # where the command was shown to start
    comment: str = ""  # the person's, for the model
    recording: Recording | None = None  # of its step, if it can change files
    notice: str = ""  # the gate's, for the model
    cleanup: AsyncExitStack | None = None  # for what must not outlive the request
    network: tuple[Path, ...] = ()  # it is confined to these folders, and has the network
    restated: "Action | None" = None  # what was approved, where a skip has changed the step

    def passes_on(self, variable: str) -> bool:
        """Whether the command gets this one of the person's environment variables."""
        return not self.read_only or bool(_CLEAN.fullmatch(variable))


@dataclass(frozen=True, slots=True)
class Action:
    """A tool call, described and ready. Nothing has happened until `run` is called."""

    effect: Effect
    title: str
    run: Callable[[Grant], Awaitable[Result]] = field(repr=False)
    detail: str = ""
    diff: str = ""
    picture: bytes = field(default=b"", repr=False)  # a PNG or JPEG that its approval shows
    command: Command | None = None
    writes: tuple[Path, ...] = ()  # every file that it changes, where that is known
    changes: tuple[Change, ...] = ()  # exactly what it will do to files, where that is known
    operations: tuple[FileOperation, ...] = field(default=(), repr=False)  # which make those
    reads: tuple[Path, ...] = ()  # what a read shows the model; the folders that a rule searches
    full_access: bool = False  # the model wants the command to run outside the sandbox
    caution: str = ""  # why it must ask even when steps are approved
    scope: str = ""  # the site or tool that "always allow" would cover
    site: str = ""  # that it acts on, which only leave for one request covers
    on_page: bool = False  # its approval shows the browser's page
    secret: bool = False  # it touches a file that holds keys or passwords
    free: bool = False  # it costs no step, though it is no read
    records_itself: bool = False  # it tells its grant's recording how to learn of its changes
    refusal: str = ""  # the call does not fit, and all that it does is to tell the model this
    undo_note: str = ""  # what its approval says about Undo, if it knows best
    answers: tuple[str, str] = APPROVE_OR_REJECT  # a question has its own words for yes and no
    # Explains another text in another folder, for when the person edits the command. It blocks.
    describe: Callable[[str, Path], Command] | None = field(default=None, repr=False)
    # Describes it again after other earlier steps than it came with; None if it then does not fit.
    restate: "Callable[[Sequence[Action]], Awaitable[Action | None]] | None" = field(
        default=None, repr=False
    )

    @property
    def is_step(self) -> bool:
        """Whether it is an edit or a command, of which plans are made."""
        return self.effect in (Effect.EDIT, Effect.COMMAND)

    @property
    def is_question(self) -> bool:
        return self.answers != APPROVE_OR_REJECT

    @property
    def may_show_files(self) -> bool:
        """Whether its result could hold a file's content."""
        if self.command:
            return self.command.explanation.may_show_files
        return self.secret or not (self.effect is Effect.EDIT and self.writes)

    @property
    def folders(self) -> tuple[Path, ...]:
        """The folders that it is shown to work in."""
        own = (self.command.folder, self.command.then) if self.command else ()
        return (*own, *dict.fromkeys(path.parent for path in self.writes))


@dataclass(frozen=True, slots=True)
class Permission:
    """A standing permission in one workspace."""

    workspace: str
    kind: str  # "command", "rule", "read-only", "scope"; or "site", for one request
    value: str = ""

    @property
    def label(self) -> str:
        """The value, less the digest that ties a scope to one definition of its server."""
        return _DIGEST.sub("", self.value) if self.kind == "scope" else self.value


@dataclass(frozen=True, slots=True)
class Approval:
    """A question to the person: one action, or a plan of edits and commands.

    `actions` are as the person has edited them. `proposed` has the command of each as it came, or
    "" for a step that is no command.
    """

    actions: tuple[Action, ...]
    offers: tuple[Permission, ...] = ()  # what "always allow" can mean here
    note: str = ""
    id: str = field(default_factory=new_id)
    proposed: tuple[str, ...] = ()
    skipped: frozenset[int] = frozenset()  # places in `actions`
    unfit: frozenset[int] = frozenset()  # those that cannot be done without a skipped step
    comment: str = ""
    explained: bool = True  # False from an edit until the explanations and folders have followed
    repeated: bool = False  # it was approved, but on a preview that no longer held
    job_folders: tuple[Path, ...] = ()  # where "finish the job" would work; none if not on offer
    network_folders: tuple[Path, ...] = ()  # the same, for finishing it with the network
    new_folders: tuple[Path, ...] = ()  # that the answer can add to the conversation

    def runs(self, at: int) -> bool:
        """Whether approving would run this action. An emptied command counts as skipped."""
        command = self.actions[at].command
        left_out = at in self.skipped or at in self.unfit
        return not left_out and not (command and not command.text.strip())

    @property
    def running(self) -> tuple[Action, ...]:
        """The actions that approving would run."""
        return tuple(action for at, action in enumerate(self.actions) if self.runs(at))

    @property
    def steps(self) -> tuple[Command | Action, ...]:
        """The commands and edits that approving would run, in their order."""
        return tuple(action.command or action for action in self.running if action.is_step)

    @property
    def commands(self) -> tuple[Command, ...]:
        """The commands that approving would run."""
        return tuple(action.command for action in self.running if action.command)

    @property
    def altered(self) -> bool:
        texts = (action.command.text if action.command else "" for action in self.actions)
        edited = any(now != was for now, was in zip(texts, self.proposed, strict=False))
        return edited or bool(self.skipped or self.unfit)

    def with_step(self, at: int, text: str | None, skipped: bool | None) -> "Approval":
        """This, with one step edited, skipped or included again. None changes nothing."""
        if not (0 <= at < len(self.actions) and self.actions[at].is_step):
            raise Problem(f"This approval has no step {at + 1}.")
        actions, left_out, command = list(self.actions), self.skipped, self.actions[at].command
        if text is not None and not command:
            raise Problem(f"Step {at + 1} is no command, so it can be skipped but not edited.")
        if text is not None and command and text != command.text:
            unexplained = replace(command, text=text, explanation=Explanation())
            actions[at] = replace(actions[at], command=unexplained)
        if skipped is not None:
            left_out = left_out | {at} if skipped else left_out - {at}
        changed = replace(self, actions=tuple(actions), skipped=left_out)
        return self if changed == self else replace(changed, explained=False)

    @property
    def can_finish(self) -> bool:
        """Whether "finish the job" is an answer. Its folders are those of the plan as it came."""
        return bool(self.job_folders) and not self.altered

    @property
    def can_allow_network(self) -> bool:
        return bool(self.network_folders) and not self.altered

    @property
    def personal(self) -> bool:
        """Only a person present can approve it, never `--yes`."""
        return any(action.secret or action.effect is Effect.SENSITIVE for action in self.actions)


@dataclass(frozen=True, slots=True)
class UndoNote:
    """What an approval says about Undo. It is empty where there is nothing to take back."""

    text: str = ""
    certain: bool = False  # Undo can take back all of it; only then is the note green


@dataclass(frozen=True, slots=True)
class Decision:
    approved: bool
    comment: str = ""  # goes to the model, in place of the approval's own
    always: Permission | None = None
    finish: bool = False  # the rest of the request may run confined in `Approval.job_folders`
    network: bool = False  # the same with the network, and the plan itself runs confined too
    folders: bool = False  # `Approval.new_folders` are added to the conversation


@dataclass(frozen=True, slots=True)
class Question:
    """Something that an agent asks the person. Any text answers it."""

    text: str
    choices: tuple[str, ...] = ()
    asker: str = ""  # the task or agent, unless it is the one that the person talks to
    id: str = field(default_factory=new_id)
    secret: bool = False  # it is the app's, for a password: hide the typing; no model hears it
    plan: tuple[int, ...] = ()  # the tasks of a goal that it shows; its first choice runs them
    server: str = ""  # the MCP server that it is for: the answer goes there, not to the model
