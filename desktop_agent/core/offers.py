"""The standing permissions that an approval can offer, and the commands that a rule covers."""

import re
import shlex
from collections.abc import Sequence
from itertools import product

from desktop_agent.core.actions import Action, Command, Effect, Permission
from desktop_agent.core.workspace import Workspace

# One command and its words: no pipe, list, redirection, substitution, variable or comment.
_SIMPLE = re.compile(r"""(?:[\w \t@%+=:,./~*?\[\]-]|'[^']*'|"[^"$`\\]*")++""")
_NAME = re.compile(r"\w[\w.:-]*")
# Programs that build or test a project, and how many more words say what they are to do.
_RUNNERS = {
    r"pytest|tox|nox|make|ninja|ctest|mypy|tsc|eslint|prettier|jest|vitest": 0,
    r"(python[\d.]* -m|(npm|pnpm|yarn|bun|uv|poetry) run|bundle exec)": 1,
    r"git|npm|pnpm|yarn|bun|cargo|go|ruff|dotnet|mvn|gradlew?": 1,
}
_RUNS_ANYTHING = re.compile(r"python[\d.]*|node|(ba|z)?sh|env|run|exec|dlx|x")


def standing_offers(
    actions: Sequence[Action], workspace: Workspace, sandboxed: bool
) -> tuple[Permission, ...]:
    """The standing permissions that would let these actions run unasked."""
    root, first = str(workspace.root), actions[0]
    if first.effect is Effect.EXTERNAL and (first.site or first.scope):
        kinds = {"site": first.site, "scope": first.scope}
        return tuple(Permission(root, kind, value) for kind, value in kinds.items() if value)
    commands = [action.command for action in actions if action.command and not action.caution]
    if len(commands) < len(actions) or not all(
        command.explanation.confinable and (sandboxed or _safe_without_sandbox(command))
        for command in commands
    ):
        return ()
    found = [Permission(root, "command", commands[0].text)] if len(commands) == 1 else []
    rules = set(map(_rule, commands))
    if all(command.explanation.read_only for command in commands):
        found.append(Permission(root, "read-only"))
    elif len(rules) == 1 and (rule := rules.pop()):
        found.append(Permission(root, "rule", rule))
    return tuple(found)


def _rule(command: Command) -> str:
    """The rule that covers this command, such as `pytest *`; nothing if none may."""
    if command.explanation.dangers or not _SIMPLE.fullmatch(command.text.strip()):
        return ""
    words = shlex.split(command.text)
    if not words or not re.fullmatch(r"[\w./-]+", words[0]):  # which no assignment is
        return ""
    plain = [words[0].rpartition("/")[2], *words[1:]]
    for (runner, more), count in product(_RUNNERS.items(), (1, 2)):
        if re.fullmatch(runner, shlex.join(plain[:count])):
            named = words[count : count + more]
            fit = [w for w in named if _NAME.fullmatch(w) and not _RUNS_ANYTHING.fullmatch(w)]
            return " ".join((*words[:count], *named, "*")) if len(fit) == more else ""
    return ""


def _safe_without_sandbox(command: Command) -> bool:
    """Whether it only reads. git may not: a repository's configuration can make it run anything."""
    return command.explanation.read_only and "git" not in command.explanation.programs
