"""Which of a command's shell variables are kept, and which later commands get them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.actions import Command, Grant
from desktop_agent.core.masks import Mask
from desktop_agent.core.text import well_formed
from desktop_agent.core.variables import OUTER_PATH, Variable, VariableChanges
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from desktop_agent.system.secret_values import is_secret_variable

LONGEST = 2000  # characters of a value, which an approval shows in full
MOST = 100
SHOWING = frozenset({"env", "printenv"})  # programs that list variables
_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_OF_THE_SHELL = re.compile(
    r"_|__\w+|_OLD_VIRTUAL_\w+|(OLD)?PWD|PS\d|S?RANDOM|(EPOCH)?SECONDS|EPOCHREALTIME|LINENO|SHLVL"
    r"|BASH(PID|OPTS|_(?!ENV$)\w+)|SHELLOPTS|HISTCMD|OPT(ARG|IND)|REPLY|COLUMNS|LINES"
)
# With these, a command would not mean what its explanation says.
NEVER_KEPT = re.compile(r"HOME|IFS|CDPATH|BASH_ENV|ENV|(GLOB|EXEC)IGNORE|POSIXLY_CORRECT|TMPDIR")
_SETS = re.compile(r"(?:^|[\s;&|(])(?:\w+\+?=|(?:source|export|unset|eval|deactivate)\b|\. )")
_SETS_THE_LOCALE = re.compile(r"TZ|LANG(UAGE)?|LC_\w+")
_FIND_PROGRAMS = {"which", "whereis", "type", "command"}


def for_command(kept: Iterable[Variable], text: str) -> tuple[Variable, ...]:
    """Those that can matter to a command: what is exported, and what its text names."""
    return tuple(variable for variable in kept if variable.exported or _names(text, variable))


def for_preview(commands: Sequence[Command]) -> list[str]:
    """The texts to try for a plan. The first sets the variables that the plan starts with."""
    needed = dict.fromkeys(variable for command in commands for variable in command.variables)
    lines = f"{host.shell.restoring(list(needed))}\n" * bool(needed)
    return [lines * (not at) + command.text for at, command in enumerate(commands)]


def depends_on_them(command: Command, earlier: Sequence[Command]) -> bool:
    """Whether a read-only command could give another answer in a clean environment. Blocking.

    The `earlier` commands of its plan have yet to run.
    """
    if any(_SETS.search(each.text) and not each.explanation.read_only for each in earlier):
        return True
    programs = set(command.explanation.programs)
    named = set(re.findall(r"\w+" if programs & SHOWING else r"\$\{?#?(\w+)", command.text))
    if not all(
        map(Grant(read_only=True).passes_on, named & command_environment().keys() - {"PWD"})
    ):
        return True
    for variable in command.variables:
        name = variable.name
        if programs & SHOWING or name in named:
            return True
        if name.partition("_")[0].lower() in programs or _SETS_THE_LOCALE.fullmatch(name):
            return True
        if name == "PATH":
            added = (variable.value or "").replace(OUTER_PATH, "")
            if programs & _FIND_PROGRAMS or any(host.find_program(p, added) for p in programs):
                return True
    return False


def updated(
    kept: Sequence[Variable],
    command: Command,
    changes: VariableChanges,
    mask: Mask,
    *,
    confined: bool,
) -> tuple[tuple[Variable, ...], list[str]]:
    """What is kept after a command, and the names that could not be.

    The changes are the command's own word, and may be forged.
    """
    given = command.variables
    start, end = ({variable.name: variable for variable in part} for part in changes)
    before = {variable.name: variable for variable in given}
    # One that was unset is no news to a command that never had it.
    now = {v.name: v for v in kept if v not in given or (v.value is None and v.name not in end)}
    gone = (Variable(name, None) for name, v in start.items() if v.exported and name not in end)
    left_out = []
    if "PATH" in start and "PATH" in end:
        end["PATH"] = _relative_to(start["PATH"], end["PATH"])
    for variable in (*end.values(), *gone):
        name = variable.name
        if _OF_THE_SHELL.fullmatch(name) or not _NAME.fullmatch(name):
            continue
        now.pop(name, None)
        if name in before and replace(before[name], confined=False) == variable:
            now[name] = before[name]
        elif _can_be_kept(variable, command.text, mask) and len(now) < MOST:
            now[name] = replace(variable, confined=confined)
        else:
            left_out.append(name)
    return tuple(sorted(now.values(), key=lambda variable: variable.name)), sorted(left_out)


def active_environment(kept: Iterable[Variable]) -> Path | None:
    """The Python environment that a command has activated."""
    return next((Path(v.value) for v in kept if v.name == "VIRTUAL_ENV" and v.value), None)


def _relative_to(outer: Variable, path: Variable) -> Variable:
    """PATH as what was added to it, since the rest differs in a sandbox and after a restart."""
    if not (outer.value and path.value):
        return path
    folders = path.value.replace(outer.value, OUTER_PATH, 1).split(os.pathsep)
    return replace(path, value=os.pathsep.join(dict.fromkeys(folders)))


def _can_be_kept(variable: Variable, text: str, mask: Mask) -> bool:
    """What is kept is stored in the history, so it is no secret that the history lacks."""
    name, value = variable.name, variable.value or ""
    if len(value) > LONGEST or well_formed(value) != value or NEVER_KEPT.fullmatch(name):
        return False
    return value in text or (mask(value) == value and not is_secret_variable(name, value))


def _names(text: str, variable: Variable) -> bool:
    flags = 0 if host.shell.is_posix else re.IGNORECASE
    return bool(re.search(rf"(?<![\w./-]){variable.name}\b", text, flags))
