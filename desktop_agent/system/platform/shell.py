"""The syntax of the two shells that commands run in."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence

from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource
from desktop_agent.core.variables import OUTER_PATH, Variable

# A virtual environment's own function of this name ended with the shell that activated it.
_DEACTIVATE = (
    'deactivate() { PATH=${PATH//"$VIRTUAL_ENV/bin:"}; unset VIRTUAL_ENV VIRTUAL_ENV_PROMPT; }'
)
_DEACTIVATE_IN_POWERSHELL = (
    'function deactivate { $env:PATH = $env:PATH.Replace("$env:VIRTUAL_ENV\\Scripts;", ""); '
    "$env:VIRTUAL_ENV = $env:VIRTUAL_ENV_PROMPT = $null }"
)


class ShellSyntax(ABC):
    """What it takes to write a command for one shell."""

    name: str
    is_posix: bool
    python: str  # the usual name of the interpreter
    venv_programs: str  # the folder of a virtual environment that holds its programs
    program_suffix: str

    @property
    def description(self) -> str:
        """What a model must know to write for it."""
        return self.name

    @abstractmethod
    def quote(self, text: str) -> str:
        """The text as one literal word."""

    @abstractmethod
    def call(self, quoted_path: str) -> str:
        """The start of a command that runs the program at this path."""

    @abstractmethod
    def chain(self, first: str, second: str) -> str:
        """One command after the other, if the first succeeds."""

    @abstractmethod
    def with_input(self, command: str, text: str, marker: str) -> str:
        """The command with `text` as its input. `marker` labels the text, if that is needed."""

    @abstractmethod
    def restoring(self, variables: Sequence[Variable]) -> str:
        """A script that sets these variables."""


class Bash(ShellSyntax):
    name = "bash"
    is_posix = True
    python = "python3"
    venv_programs = "bin"
    program_suffix = ""

    def quote(self, text: str) -> str:
        return shlex.quote(text)

    def call(self, quoted_path: str) -> str:
        return quoted_path

    def chain(self, first: str, second: str) -> str:
        return f"{first} && {second}"

    def with_input(self, command: str, text: str, marker: str) -> str:
        while marker in text:
            marker += "_"
        return f"{command} <<'{marker}'\n{text.rstrip()}\n{marker}"

    def restoring(self, variables: Sequence[Variable]) -> str:
        lines = []
        for variable in variables:
            name, export = variable.name, "export " * variable.exported
            value = '"$PATH"'.join(map(self.quote, (variable.value or "").split(OUTER_PATH)))
            lines.append(f"unset {name}" if variable.value is None else f"{export}{name}={value}")
            lines += [_DEACTIVATE] * (name == "VIRTUAL_ENV")
        return "\n".join(lines)


class PowerShell(ShellSyntax):
    name = "PowerShell"
    is_posix = False
    python = "python"
    venv_programs = "Scripts"
    program_suffix = ".exe"

    def __init__(self, program: str | None) -> None:
        self.program = program  # None where it is not installed

    @property
    def description(self) -> str:
        if os.path.basename(self.program or "").lower() == "powershell.exe":
            return "Windows PowerShell 5.1, which has no && or ||: write `a; if ($?) { b }`"
        return "PowerShell 7"

    def running(self, script: str) -> list[str]:
        """The arguments that run one of the scripts in resources/powershell."""
        if not self.program:
            raise Problem("Commands need PowerShell, which is not installed.")
        text = resource(f"powershell/{script}.ps1").read_text("utf-8")
        # That is the policy of version 7. Under 5.1's own, npm and a venv's activate are refused.
        policy = ["-ExecutionPolicy", "RemoteSigned"]
        return [self.program, "-NoLogo", "-NoProfile", *policy, "-Command", text]

    def quote(self, text: str) -> str:
        # A typographic quote ends a string too.
        return "'" + "".join(c * 2 if c in "'‘’‚‛" else c for c in text) + "'"

    def call(self, quoted_path: str) -> str:
        return f"& {quoted_path}"

    def chain(self, first: str, second: str) -> str:
        return f"{first}; if ($?) {{ {second} }} else {{ exit 1 }}"  # 5.1 has no &&

    def with_input(self, command: str, text: str, marker: str) -> str:
        return f"{self.quote(text)} | {command}"

    def restoring(self, variables: Sequence[Variable]) -> str:
        lines = []
        for variable in variables:
            value = " + $env:PATH + ".join(
                map(self.quote, (variable.value or "").split(OUTER_PATH))
            )
            lines.append(f"$env:{variable.name} = {'$null' if variable.value is None else value}")
            lines += [_DEACTIVATE_IN_POWERSHELL] * (variable.name == "VIRTUAL_ENV")
        return "\n".join(lines)
