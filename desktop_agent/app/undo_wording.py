"""The words of a request's card, and of what came of an Undo. Every front end takes them from here.

All are plain text, with no character that could hide a part of it.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.app import change_lines
from desktop_agent.core import text
from desktop_agent.core.change_summary import summarise
from desktop_agent.core.text import counted, lower_first, visible
from desktop_agent.core.undo import Conflicts, RequestCard, Step, Undone, UndoState
from desktop_agent.core.workspace import Change

LISTED_PATHS = 20
MOST_IN_DIFF = 2000  # changes
KEPT_FOR = "30 days. Beyond 4 GB the oldest changes go sooner, but never those of the last 7 days."
DISCARDED = "Removed for good, since the disk is full."
CLEARING = (
    "Nothing that the agent has done so far can then be undone or redone, and the files that it "
    "deleted are gone for good. Your files and conversations stay as they are."
)


def path(name: str) -> str:
    """A path as a `Change` has it, with ~ for the home."""
    home = Path(os.path.expanduser("~")).as_posix().rstrip("/")
    return visible(f"~{name[len(home) :]}" if home and f"{name}/".startswith(f"{home}/") else name)


def headline(card: RequestCard) -> str:
    """What a request did, such as "Moved 41 files into 5 folders"."""
    return card.outcome or summary(card.changes, card.changed)


def summary(changes: Sequence[Change], total: int = 0) -> str:
    """Changes in a few words. `total` is their number, if these are only the first of them."""
    return f"Made {counted(total, 'change')}" if total > len(changes) else summarise(changes)


def state(state: UndoState) -> str:
    """The mark on a card or a step; none while it stands."""
    return "" if state == "done" else state.capitalize()


def directions(state: UndoState) -> dict[str, bool]:
    """The labels of the buttons that a card or a step has, each with whether it redoes."""
    if state == "partly undone":
        return {"Undo the rest": False, "Redo": True}
    return {"Redo": True} if state == "undone" else {"Undo": False}


def step(step: Step) -> str:
    """A step as one line."""
    return f"{visible(text.headline(step.origin.label, 100))} ({step_facts(step)})"


def step_facts(step: Step) -> str:
    facts = (counted(step.changed, "change"), "in the background" * step.job, state(step.state))
    return ", ".join(lower_first(fact) for fact in facts if fact)


def working(*, redo: bool = False) -> str:
    return "Redoing…" if redo else "Undoing…"


def steps(card: RequestCard) -> list[Step]:
    """The steps that a card lists: not those that changed only times."""
    return [step for step in card.steps if step.changed or step.gaps]


def gaps(card: RequestCard) -> list[str]:
    """Sentences on what the request changed that Undo cannot take back."""
    return list(dict.fromkeys(visible(gap) for step in card.steps for gap in step.gaps))


def changes(changes: Sequence[Change], total: int = 0, *, diffs: bool = False) -> list[str]:
    """A line for each of the first changes."""
    named = [
        replace(change, path=path(change.path), moved_from=path(change.moved_from))
        for change in changes[: change_lines.LISTED_CHANGES]
    ]
    return change_lines.changes(named, max(total, len(changes)), diffs=diffs)


def diff(all_changes: Sequence[Change]) -> str:
    """A request's one diff: every change, with what it did to the text."""
    size = change_lines.LISTED_CHANGES
    shown = [replace(c, diff=text.diff_body(c.diff)) for c in all_changes[:MOST_IN_DIFF]]
    parts = (changes(shown[at : at + size], diffs=True) for at in range(0, len(shown), size))
    more = len(all_changes) - len(shown)
    rest = [f"and {counted(more, 'more change')}"] if more else []
    return "\n".join((*(line for part in parts for line in part), *rest))


def card(card: RequestCard) -> list[str]:
    """A card as text, without its changes. Steps have the numbers that `/undo` takes."""
    mark, listed = state(card.state), steps(card)
    numbered = [f"{number}. {step(each)}" for number, each in enumerate(listed, 1)]
    first = headline(card) + (f" ({lower_first(mark)})" if mark else "")
    return [first, *documents(card), *(_first(numbered) if len(listed) > 1 else ()), *gaps(card)]


def documents(card: RequestCard) -> list[str]:
    """What a request did to each document that it edited, in words."""
    edited = [c for c in card.changes if c.document and c.kind == "modified" and not c.undone]
    return changes(edited)


def outcome(undone: Undone, *, redo: bool = False) -> str:
    """What came of an Undo or a Redo, in one sentence."""
    verb, past = ("Redid", "redone") if redo else ("Undid", "undone")
    left = counted(len(undone.conflicts), "file")
    if undone.refused or (undone.conflicts and not undone.changes):
        return f"Nothing was {past}: {left} cannot be put back as things stand."
    if not undone.changes:
        return f"No file had to be {past}."
    title = visible(text.headline(undone.title, 100))
    what = f"“{title}”" if title else counted(len(undone.changes), "change")
    return f"{verb} {what}, except for {left}." if undone.conflicts else f"{verb} {what}."


def conflicts(undone: Undone) -> list[str]:
    """A line for each file that was not put back, with the reason."""
    return _first([f"{path(name)}: {visible(why)}" for name, why in undone.conflicts])


def remarks(undone: Undone) -> list[str]:
    """What else the person must know of an Undo that went ahead: discarded files, and gaps."""
    lines = [
        f"{path(name)} was removed for good, since the disk is full." for name in undone.discarded
    ]
    return [*_first(lines), *map(visible, undone.gaps)]


def report(undone: Undone, *, redo: bool = False) -> list[str]:
    """All that came of an Undo or a Redo, for a front end that has only text."""
    said = outcome(undone, redo=redo)
    return [said, *changes(undone.changes), *conflicts(undone), *remarks(undone)]


def choices(undone: Undone, *, redo: bool = False) -> dict[Conflicts, str]:
    """The labels of the ways past a refusal, by their `Conflicts` value: those that help."""
    verb, them = "redo" if redo else "undo", "it" if len(undone.conflicts) == 1 else "them"
    offered: dict[Conflicts, str] = {
        "skip": f"Leave {them}, {verb} the rest" * undone.skippable,
        "force": f"{verb.capitalize()} {them} too" * undone.forceable,
    }
    return {way: label for way, label in offered.items() if label and undone.refused}


def hints(undone: Undone, command: str, *, redo: bool = False) -> list[str]:
    """The same where they are typed. `command` has {} in the place of "skip" or "force"."""
    return [f"{label}: {command.format(way)}" for way, label in choices(undone, redo=redo).items()]


def trouble(undone: Undone, *, redo: bool = False) -> str:
    """A title for the conflicts and discarded files of an Undo or a Redo."""
    if not undone.conflicts:
        return f"{counted(len(undone.discarded), 'file')} could not be kept"
    files = counted(len(undone.conflicts), "file")
    if undone.refused and undone.forceable:
        return f"{'Redo' if redo else 'Undo'} needs your decision on {files}"
    return f"{files} could not be put back"


def forcing(*, redo: bool = False) -> str:
    """What becomes of the newer versions that "force" displaces."""
    done, back = ("redo", "Undo") if redo else ("undo", "Redo")
    return f"If you {done} a file anyway, its present version is kept, and comes back with {back}."


def deleted(title: str, *, had_undo: bool) -> str:
    """Tells that a conversation is deleted."""
    gone = " Its changes to files stay, and can no longer be undone." * had_undo
    return f"Deleted “{visible(text.headline(title))}”.{gone}"


def kept(size: int) -> str:
    """The size of what is kept for Undo."""
    if size < 1_000_000:
        return "Less than 1 MB" if size else "Nothing"
    return text.size_text(size)


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - LISTED_PATHS
    return [*lines[:LISTED_PATHS], f"and {more:,} more"] if more > 0 else lines
