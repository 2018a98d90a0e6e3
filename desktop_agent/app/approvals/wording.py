"""The words of an approval and of a change. Every front end takes them from here."""

from collections.abc import Sequence
from pathlib import Path

from desktop_agent.core.actions import Action, Approval, Command, Effect, Permission
from desktop_agent.core.messages import Message
from desktop_agent.core.text import counted, diff_counts, visible
from desktop_agent.core.workspace import Change, Explanation, Preview

LISTED_CHANGES = 40
PREVIEWED_AGAIN = "Files have changed, so it was tried again."


def plan_title(commands: int) -> str:
    return f"Run these {commands} commands?" if commands > 1 else "Run this command?"


def plan_subtitle(commands: int, dangers: int) -> str:
    said = [f"Take care: {counted(dangers, 'danger')} found."] if dangers else []
    said += ["They run in order, and halt at the first failure."] if commands > 1 else []
    return " ".join(said) or "It runs exactly as shown, with your own rights."


def subtitle(action: Action) -> str:
    """The line under the title of an action that is no command."""
    if action.effect is Effect.EDIT and action.diff:
        added, removed = diff_counts(action.diff)
        return f"{counted(added, 'line')} added, {removed:,} removed. Nothing is saved yet."
    if action.is_question:
        return "The step is paused until you answer."
    return "Nothing happens until you approve."


def caution(action: Action) -> str:
    return action.caution or ("This may hold keys or passwords." if action.secret else "")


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


def detail(action: Action) -> str:
    """An action's own words, and then the changes that it will make."""
    listed = "\n".join(changes(action.changes))
    return "\n\n".join(filter(None, (visible(action.detail), listed)))


def action(action: Action) -> str:
    body = command(action.command) if action.command else visible(action.diff) or detail(action)
    warning = f"Caution: {caution(action)}" if caution(action) else ""
    return "\n".join(filter(None, (visible(action.title), body.rstrip("\n"), warning)))


def always(offer: Permission) -> str:
    """The label of a standing permission that is on offer."""
    covers = {"command": "this exact command", "read-only": "read-only commands"}
    return f"Always allow {covers.get(offer.kind, visible(offer.label))}"


def heading(approval: Approval) -> str:
    """What stands above the actions of an approval."""
    first, *more = approval.actions
    if first.is_question:
        return "Your decision is needed"
    return f"Approve these {len(approval.actions)} steps?" if more else "Approve this?"


def finish(approval: Approval) -> str:
    """The label of the answer that lets the rest of the request run unasked."""
    return f"{'Run' if approval.actions[0].command else 'Approve'}, and finish the job"


def finish_terms(approval: Approval) -> str:
    """What that answer allows; nothing where it is not on offer."""
    if not approval.job_folders:
        return ""
    *others, last = map(_folder, approval.job_folders)
    folders = f"{', '.join(others)} and {last}" if others else last
    return (
        f"“Finish the job” lets the rest of this request run without asking, only in {folders}, "
        f"offline and with Undo. The model can then read {'these folders' if others else 'it'}."
    )


def _folder(path: Path) -> str:
    home = Path.home()
    return visible(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def changes(changes: Sequence[Change], total: int = 0, *, diffs: bool = False) -> list[str]:
    lines = []
    for change in changes[:LISTED_CHANGES]:
        source = f"{change.moved_from} -> " if change.moved_from else ""
        notes = " (edited)" * change.edited + " (undone)" * change.undone
        notes += " (may be someone else's)" * change.uncertain
        name = f"{source}{change.path}{'/' * change.folder}"
        if change.group:
            where = f"{name}, " if change.path else ""
            lines.append(f"{change.label} ({where}{counted(change.count, 'change')}){notes}")
        else:
            lines.append(f"{change.kind:8} {name}{notes}")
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
