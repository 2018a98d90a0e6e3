"""The words of an approval and of a change. Every front end takes them from here."""

import re
from pathlib import Path

from desktop_agent.app.change_lines import changes
from desktop_agent.core.actions import Action, Approval, Command
from desktop_agent.core.messages import Message
from desktop_agent.core.text import visible
from desktop_agent.core.workspace import Explanation, Preview

PREVIEWED_AGAIN = "Files have changed, so it was tried again."
REMADE = "Files have changed meanwhile, so this preview was made again."
FINDING_OUT = "Finding out what would change…\nYou need not wait."
COMMENT = "Or say what to do instead, then Enter"
FOLD = {False: "Show the code", True: "Hide the code"}  # by whether it is shown


def waiting(approval: Approval) -> str:
    """The line under the title that says what has happened so far."""
    if approval.actions[0].is_question:
        return "The step is paused until you answer."
    return "Nothing happens until you approve."


def steps_heading(approval: Approval) -> str:
    """What stands above the steps of a plan."""
    if len(approval.actions) > 1:
        return f"{len(approval.actions)} steps, in order. If one fails, the rest do not run."
    return "It runs exactly as shown, with your own rights."


def with_tilde(text: str) -> str:
    """The text, fit to show, with ~ for the home at the start of each path."""
    home = re.escape(Path.home().as_posix().rstrip("/"))
    return visible(re.sub(rf"(?<![^\s(]){home}(?=/|[.,)]*(\s|$))", "~", text) if home else text)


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
    inherited = [f"Caution: {command.inherited}"] if command.inherited else []
    return "\n".join((f"$ {text}", f"    In {visible(str(command.folder))}", *facts, *inherited))


def detail(action: Action) -> str:
    """An action's own words, and then its changes, unless the preview lists those."""
    listed = "" if action.is_step else "\n".join(changes(action.changes))
    return "\n\n".join(filter(None, (visible(action.detail), listed)))


def is_prose(action: Action) -> bool:
    """Whether its detail is sentences, and not code or an address to be read letter by letter."""
    return action.on_page or action.is_question or bool(action.changes and not action.command)


def action(action: Action) -> str:
    body = command(action.command) if action.command else visible(action.diff) or detail(action)
    warning = f"Caution: {caution(action)}" if caution(action) else ""
    return "\n".join(filter(None, (visible(action.title), body.rstrip("\n"), warning)))


def heading(approval: Approval) -> str:
    """What stands above the actions of an approval."""
    first, *more = approval.actions
    if first.is_question:
        return "Your decision is needed"
    return f"Approve these {len(approval.actions)} steps?" if more else "Approve this?"


def doubt(preview: Preview) -> str:
    """Why a preview is not the word of a whole trial, if it is not."""
    predicted = [change.predicted for change in preview.changes]
    if not any(predicted):
        parts = ["The preview is incomplete.", preview.incomplete]
    elif all(predicted):
        parts = ["This is a prediction from the command's text.", preview.incomplete]
    else:
        marked = "What is marked “predicted” comes from the command's text."
        parts = ["The preview is incomplete.", preview.incomplete, marked]
    return preview.incomplete and " ".join(filter(None, (*parts, preview.prediction)))


def preview(preview: Preview, *, diffs: bool = False) -> list[str]:
    lines = changes(preview.changes, diffs=diffs)
    if preview.incomplete:
        return [visible(doubt(preview)), *lines]
    return ["A trial run changed:", *lines] if lines else ["A trial run changed no files."]


def outcome(message: Message) -> list[str]:
    """How a tool call ended."""
    assert message.card
    card = message.card
    facts = (message.state, card.status, "confined" * card.confined, "undone" * card.undone)
    return [f"[{', '.join(filter(None, facts))}]", *changes(card.changes, card.changed)]
