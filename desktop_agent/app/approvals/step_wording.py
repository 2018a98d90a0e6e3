"""The words of one step of a plan, for front ends that lay out its parts."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from desktop_agent.app.approvals.wording import with_tilde
from desktop_agent.core.actions import Action, Command
from desktop_agent.core.text import clip

MOST_NAMED = 12


class Fact(NamedTuple):
    icon: str
    tone: str
    word: str
    detail: str


def title(action: Action) -> str:
    return with_tilde(clip(action.title, 400)) or "Command"


def state(*, runs: bool, edited: bool) -> str:
    return "Edited" * edited if runs else "Skipped"


def summary(command: Command) -> str:
    return clip(with_tilde(" ".join(command.explanation.summary)), 1_500)


def facts(command: Command) -> list[Fact]:
    """What its text shows that it does; the gravest first."""
    facts = command.explanation
    moves, elsewhere = set(facts.moves), _outermost(facts.outside)
    reads = [path for path in facts.reads if path not in elsewhere]
    rows = (
        ("trash", "danger", "Deletes", _path_list([p for p in facts.deletes if p not in moves])),
        ("key", "danger", "Secrets", _path_list(facts.secrets)),
        ("lock", "danger", "Rights", "Acts as administrator" * facts.privilege),
        ("globe", "warning", "Network", "Can send and receive data" * facts.network),
        ("folder-output", "warning", "Elsewhere", _path_list(elsewhere)),
        ("arrow-right", "muted", "Moves", _path_list(facts.moves)),
        ("pencil", "muted", "Writes", _path_list(facts.writes)),
        ("eye", "muted", "Reads", _path_list(reads)),
        ("shield-check", "success", "Read-only", "Changes nothing" * facts.read_only),
        ("folder", "muted", "Runs in", with_tilde(command.folder.as_posix())),
    )
    return [Fact(*row) for row in rows if row[-1]]


def _path_list(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" if len(paths) > MOST_NAMED else ""
    named = ("the workspace" if p == "." else with_tilde(p) for p in paths[:MOST_NAMED])
    return ", ".join(named) + more


def _outermost(paths: Sequence[str]) -> list[str]:
    """Without those that lie in one of the others."""
    named = set(paths)
    return [path for path in paths if named.isdisjoint(map(str, PurePosixPath(path).parents))]
