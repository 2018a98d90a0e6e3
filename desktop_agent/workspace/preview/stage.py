"""Where a trial runs: the interface between the runner and each kind of sandbox."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from desktop_agent.core.workspace import Explanation
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform.sandbox import Rules
from desktop_agent.workspace.preview.limits import Limits
from desktop_agent.workspace.preview.mirror import Mirror
from desktop_agent.workspace.preview.scripts import Step, control_files

Cause = Literal[
    "hidden", "secret", "large", "unreadable", "fixed", "owner", "system", "real", "unwatched"
]
_GAPS: dict[Cause, str] = {
    "hidden": "The plan looks for {}, which is hidden from the preview.",
    "secret": "The preview could not read {}, which is secret.",
    "large": "The preview could not read {}, which is large.",
    "unreadable": "The preview could not read {}.",
    "fixed": "The preview cannot try a change to {}.",
    "owner": "The preview cannot try what depends on the owner or group of {}.",
    "system": "The preview cannot see {}.",
    "real": "The preview ran in a copy, and cannot follow the plan to {}.",
    "unwatched": "The preview ran in a copy, and cannot tell if {} needs more than that.",
}


class CannotWatch(Exception):
    """A stage cannot stop a program at its calls, since something else does, as under WSL."""


class Gap(NamedTuple):
    """Something that the plan asked for, and got otherwise than the real run will."""

    cause: Cause
    subject: str  # a path, or some words

    @property
    def sentence(self) -> str:
        return _GAPS[self.cause].format(self.subject)


@dataclass(frozen=True, slots=True)
class Plan:
    """What is to be tried."""

    steps: Sequence[Step]
    folder: Path  # in which it starts
    root: Path  # from which the explanations name paths
    workspace: Sequence[Path]
    explanations: Sequence[Explanation]
    rules: Rules  # of a confined command in that workspace
    limits: Limits

    @property
    def commands(self) -> list[str]:
        return [step for step in self.steps if isinstance(step, str)]


@dataclass(frozen=True, slots=True)
class Observed:
    """What a stage knows once its plan has ended."""

    mirror: Mirror
    gap: Gap | None
    lacked_network: bool = False
    programs: tuple[str, ...] = ()
    beyond: tuple[str, ...] = ()


class Stage(ABC):
    """A sandbox with a mirror of the real files, for one trial."""

    scratch: str  # a folder of the trial's own; what is written there is not listed
    prefix = ""  # what the trial's paths have before the real ones, if it runs in a copy
    prologue = ""  # lines of bash before the plan
    epilogue = ""  # and after it, which add to its report

    def __init__(self, plan: Plan, in_time: Callable[[], bool]) -> None:
        self.plan = plan
        self.in_time = in_time
        self.held = ExitStack()  # keeps the mirror, which outlives the trial's processes
        self.output = -1  # a descriptor

    @property
    def control(self) -> str:
        """The folder that holds the steps and their output."""
        return f"{self.scratch}/.trial"

    @abstractmethod
    def start(self, script: str, folder: str) -> subprocess.Popen[bytes]:
        """Run a bash script, which gets the folder as its argument."""

    @abstractmethod
    def used(self) -> tuple[int, int]:
        """The bytes and the files that the trial takes."""

    def end(self) -> None:  # noqa: B027
        """Called once the processes have been killed, also if none started."""

    @abstractmethod
    def observed(self, report: Sequence[str]) -> Observed | None:
        """None if the sandbox never got ready. `report` has the lines that the script printed."""

    def _write_steps(self, top: str = "") -> None:
        """Fill the control folder, which the app finds below `top`."""
        (control := Path(top + self.control)).mkdir()
        for name, content in control_files(self.plan.steps, self.control, self.prefix):
            (control / name).write_bytes(content)
        self.output = self._hold(f"{control}/output", os.O_RDONLY | os.O_CREAT)

    def _hold(self, path: str, flags: int) -> int:
        descriptor = os.open(path, flags, 0o600)
        self.held.callback(os.close, descriptor)
        return descriptor


def launch(argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a stage's sandbox, in a process group of its own."""
    return subprocess.Popen(
        argv,
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=command_environment(),
        start_new_session=True,
        **options,
    )
