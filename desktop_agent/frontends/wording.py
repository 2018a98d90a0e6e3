"""Approvals, changes and events as plain text, for the front ends that have nothing else."""

import json
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from re import sub

from desktop_agent.core.actions import Action, Command, Permission
from desktop_agent.core.events import Event
from desktop_agent.core.messages import Message
from desktop_agent.core.text import counted, visible
from desktop_agent.core.workspace import Change, Explanation, Preview

LISTED_CHANGES = 40


def explanation(facts: Explanation) -> list[str]:
    lists = {
        "Reads": facts.reads,
        "Writes": facts.writes,
        "Moves": facts.moves,
        "Deletes": tuple(path for path in facts.deletes if path not in facts.moves),
        "Outside the workspace": facts.outside,
        "Secrets": facts.secrets,
    }
    named = {name: ", ".join(paths) for name, paths in lists.items() if paths}
    flags = {"Uses the network.": facts.network, "Uses privilege.": facts.privilege}
    lines = [
        *facts.summary,
        *(
            f"{name}: {paths}"
            for name, paths in named.items()
            if f"{name} {paths}." not in facts.summary
        ),
        *(sentence for sentence, holds in flags.items() if holds),
        *(["Read-only."] if facts.read_only else []),
        *(f"DANGER: {danger}" for danger in facts.dangers),
    ]
    return [visible(line) for line in lines]


def command(command: Command) -> str:
    text = visible(command.text).replace("\n", "\n  ")
    facts = (f"    {line}" for line in explanation(command.explanation))
    return "\n".join((f"$ {text}", f"    In {visible(str(command.folder))}", *facts))


def action(action: Action) -> str:
    body = command(action.command) if action.command else visible(action.diff or action.detail)
    caution = f"Caution: {action.caution}" if action.caution else ""
    return "\n".join(filter(None, (visible(action.title), body.rstrip("\n"), caution)))


def always(offer: Permission) -> str:
    covers = {"command": "this command", "read-only": "read-only commands"}
    return f"always allow {covers.get(offer.kind, offer.label)}"


def changes(changes: Sequence[Change], total: int = 0, *, diffs: bool = False) -> list[str]:
    lines = []
    for change in changes[:LISTED_CHANGES]:
        source = f"{change.moved_from} -> " if change.moved_from else ""
        doubt = " (may be someone else's)" if change.uncertain else ""
        lines.append(f"{change.kind:8} {source}{change.path}{'/' * change.folder}{doubt}")
        if diffs and change.diff:
            lines.append(change.diff.rstrip("\n"))
    if (more := max(total, len(changes)) - LISTED_CHANGES) > 0:
        lines.append(f"and {counted(more, 'more change')}")
    return [visible(line) for line in lines]


def preview(preview: Preview, *, diffs: bool = False) -> list[str]:
    lines = changes(preview.changes, diffs=diffs)
    if preview.incomplete:
        return [f"The preview is incomplete. {visible(preview.incomplete)}", *lines]
    return ["A trial run changed:", *lines] if lines else ["A trial run changed no files."]


def outcome(message: Message) -> list[str]:
    """How a tool call ended."""
    assert message.card
    card = message.card
    facts = (message.state, card.status, "confined" * card.confined, "undone" * card.undone)
    return [f"[{', '.join(filter(None, facts))}]", *changes(card.changes, card.changed)]


def event_json(event: Event) -> str:
    """One line, whose `type` is the event's name in snake case."""
    name = sub(r"(?<!^)(?=[A-Z])", "_", type(event).__name__).lower()
    return json.dumps({"type": name, **plain(event)}, default=plain_value)


def plain(value: object) -> dict[str, object]:
    assert is_dataclass(value)
    hidden = ("run", "replay")  # a function, and a provider's opaque data
    return {f.name: getattr(value, f.name) for f in fields(value) if f.name not in hidden}


def plain_value(value: object) -> object:
    return str(value) if isinstance(value, Path) else plain(value)
