"""What a shell command will do, as far as its text tells. Nothing is run; calls block briefly."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from desktop_agent.core.actions import Command
from desktop_agent.core.workspace import Explanation, Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.explain.findings import UNKNOWN_PART, Findings, TooComplex

LONGEST = 2 << 20  # characters
_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)


def describe(command: str, folder: Path, workspace: Workspace) -> Command:
    """Explain a command, with the folder that it ends in if all of it succeeds."""
    found = _analyse(command, folder, workspace)
    return Command(command, folder, found.explanation(), found.folders[0])


def describe_programs(names: Iterable[str]) -> Explanation:
    """What their names alone say of the programs that a script or a hook started."""
    from desktop_agent.system.apps import APPS
    from desktop_agent.workspace.explain.programs import OPENS_APP
    from desktop_agent.workspace.explain.rules import family_of, rules

    beyond, opaque, privilege = [], [], False
    for name in names:
        rule = rules().get(family_of(name))
        deeds = [rule.beyond, *(case.beyond for case in rule.cases)] if rule else []
        if deed := next(filter(None, deeds), OPENS_APP * (name in APPS)):
            beyond.append(deed.format(program=name))
        if not rule or rule.interprets or rule.runs_code:
            opaque.append(name)
        privilege |= bool(rule and rule.privilege)
    return Explanation(beyond=tuple(beyond), opaque=tuple(opaque), privilege=privilege)


def written_beyond(facts: Explanation, workspace: Workspace) -> list[str]:
    """The paths that a command writes outside the workspace, new files in /tmp included."""
    left = (name for name in facts.writes if name not in facts.deletes)
    return [name for name in left if not workspace.holds(workspace.root / name)]


def _analyse(command: str, folder: Path, workspace: Workspace) -> Findings:
    found = Findings(folder, workspace)
    if hidden := _HIDDEN.search(command):
        found.danger(
            f"Holds a control or direction character (U+{ord(hidden[0]):04X}), "
            "so it may not be what it looks like."
        )
    if len(command) > LONGEST:
        found.danger("It is too long to explain, so it could do anything.")
        found.opaque(UNKNOWN_PART)
        return found
    try:
        _analyser()(command, found)
    except (TooComplex, RecursionError):
        found.danger("It has too many parts to explain them all; the rest could do anything.")
        found.opaque(UNKNOWN_PART)
    return found


def _analyser() -> Callable[[str, Findings], None]:
    if host.shell.is_posix:
        from desktop_agent.workspace.explain.syntax import analyse_script

        return analyse_script
    from desktop_agent.workspace.explain.powershell.script import analyse_powershell

    return analyse_powershell
