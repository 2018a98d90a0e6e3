"""What approving would lead to, in words that need no knowledge of a shell."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from desktop_agent.app import change_lines, change_wording, document_wording
from desktop_agent.app.approvals import wording
from desktop_agent.app.approvals.undo_note import deeds
from desktop_agent.core.actions import Action, Approval, UndoNote
from desktop_agent.core.change_summary import foretell
from desktop_agent.core.text import clip, counted, diff_counts, listed, visible
from desktop_agent.core.workspace import Change, Preview
from desktop_agent.tools.context import OUTSIDE, STARTS_OUTSIDE

Tone = Literal["", "info", "success", "warning", "danger"]

HIDDEN = "It holds invisible characters, which its code spells out as ⟨U+…⟩."
_KINDS = {"deleted": "deleted", "modified": "edited", "moved": "moved", "created": "new"}
_NAMED = 6


class Alert(NamedTuple):
    text: str
    tone: Tone


@dataclass(frozen=True, slots=True)
class Outcome:
    """The head of an approval. All its text is fit to show."""

    title: str
    subtitle: str = ""
    tone: Tone = ""  # "warning" for a loss or a doubt; "danger" for what could do harm
    alerts: tuple[Alert, ...] = ()  # never folded away
    counts: str = ""
    folder: str = ""  # that holds all the changes, as the subtitle names it
    changes: tuple[Change, ...] = ()  # gravest first, with paths that start in `folder`
    doubt: str = ""  # why there may be more
    known: bool = False  # its preview has come
    needs_code: bool = False  # it cannot be judged without its code

    def undo_tone(self, note: UndoNote) -> Tone:
        """Nothing about a dangerous plan is green."""
        return "warning" if not note.certain else "info" if self.tone == "danger" else "success"

    def lines(self) -> list[str]:
        """All but the alerts, as plain text."""
        head = filter(None, (f"{self.title}. {self.subtitle}".strip(), self.counts, self.doubt))
        return [*head, *change_lines.changes(self.changes)]


def has_preview(approval: Approval) -> bool:
    """Whether there are changes to files to find out about, or to list."""
    writes = any(not command.explanation.read_only for command in approval.commands)
    return writes or any(action.is_step and action.changes for action in approval.running)


def outcome(approval: Approval, preview: Preview | None, root: Path) -> Outcome:
    """`preview` is None while it is being made. Its paths start at `root`. Long lists block."""
    found, actions = preview or Preview(), approval.running
    folder, changes = _in_one_folder(found.changes, root)
    if all(change.predicted for change in changes):  # which `doubt` then says once
        changes = [replace(change, predicted=False) for change in changes]
    also = deeds([command.explanation for command in approval.commands], found)
    alerts = tuple(dict.fromkeys(_alerts(approval, found)))
    lasting = [change for change in changes if change.group != "temporary"]
    loses = any(c.kind == "deleted" or document_wording.warnings(c) for c in lasting)
    tone: Tone = "warning" if loses or also or found.may_be_more else ""
    if any(alert.tone == "danger" for alert in alerts):
        tone = "danger"
    told = [f"In {'your home folder' if folder == '~' else folder}."] * bool(lasting and folder)
    if lasting or preview is None:
        told += [f"It {'also ' * bool(lasting)}{listed(also, 3)}."] if also else []
    unexplained = preview is not None and (bool(found.may_be_more or also) or not lasting)
    return Outcome(
        visible(_title(approval, preview, also)),
        visible(" ".join((*told, wording.waiting(approval)))),
        tone,
        alerts,
        visible(_counts(changes, actions, complete=not found.may_be_more)),
        folder if lasting else "",
        tuple(map(_without_losses, change_wording.gravest_first(changes))),
        wording.with_tilde(wording.doubt(found)),
        known=preview is not None,
        needs_code=tone == "danger" or unexplained or not has_preview(approval),
    )


def _title(approval: Approval, preview: Preview | None, also: Sequence[str]) -> str:
    if not (actions := approval.running):
        return "Nothing is left to do"
    if len(actions) == 1 and not (only := actions[0]).command:
        named = only.changes[0].path if len(only.changes) == 1 else ""
        return clip(wording.with_tilde(only.title.replace(named, posixpath.basename(named))), 200)
    if preview and any(change.group != "temporary" for change in preview.changes):
        return foretell(preview.changes) + ", and maybe more" * preview.may_be_more
    noun = "command" if len(approval.commands) == len(actions) else "step"
    what = (
        f"a {noun} that" if len(actions) == 1 else f"a plan of {counted(len(actions), noun)} that"
    )
    if all(action.command and action.command.explanation.read_only for action in actions):
        return f"Run {what} only reads"
    if preview is None:
        return f"Run {counted(len(actions), noun)}" if len(actions) > 1 else f"Run a {noun}"
    if also:
        return f"Run {what} {listed(also, 3)}"
    return f"Run {what} {'may change files' if preview.incomplete else 'changes no files'}"


def _alerts(approval: Approval, preview: Preview) -> Iterator[Alert]:
    """What must be seen even by someone who never opens the code; the gravest first."""
    facts = [command.explanation for command in approval.commands]
    grave = [f"Danger: {danger}" for fact in facts for danger in fact.dangers]
    grave += ["Danger: it acts as administrator."] * any(fact.privilege for fact in facts)
    if secrets := [name for fact in facts for name in fact.secrets]:
        grave.append(f"It uses {_names(secrets)}, which may hold keys or passwords.")
    grave += [wording.caution(a) for a in approval.running if a.secret and not a.command]
    for text in grave:
        yield Alert(wording.with_tilde(text), "danger")
    for change in preview.changes:
        yield from (Alert(text, "warning") for text in document_wording.warnings(change))
    named = [name for fact in facts for name in fact.reads if name in fact.outside]
    if read := [name for name in preview.read_elsewhere or named if name not in secrets]:
        yield Alert(f"It reads {_names(read)}, which the model could then see.", "warning")
    for action in approval.running:
        said = [action.caution] if action.command or not action.secret else []
        if approval.new_folders and action.caution in (OUTSIDE, STARTS_OUTSIDE):
            said = []  # it is one of the person's ordinary folders, and the head names it
        if command := action.command:
            hides = not command.explanation.dangers and visible(command.text) != command.text
            said += (command.inherited, HIDDEN * hides)
        yield from (Alert(visible(text), "warning") for text in said if text)


def _without_losses(change: Change) -> Change:
    """The alerts have told what its document loses."""
    if not (diff := change.document) or not (diff.edits or diff.broken):
        return change  # its losses are all that there is to show
    return replace(change, document=replace(diff, losses=(), broken=False))


def _names(paths: Sequence[str]) -> str:
    """Several files of one folder go by their names, with that folder after them."""
    shown = [wording.with_tilde(path) for path in dict.fromkeys(paths)]
    folder, *others = {posixpath.dirname(path) for path in shown}
    if len(shown) == 1 or others or not folder:
        return listed(shown, 3)
    return f"{listed([posixpath.basename(path) for path in shown], 3)} in {folder}"


def _counts(changes: Sequence[Change], actions: Sequence[Action], *, complete: bool) -> str:
    """What the title does not say: the lines of an edit, where files go, or how many of each."""
    if len(actions) == 1 and actions[0].diff:
        added, removed = diff_counts(actions[0].diff)
        return f"{counted(added, 'line')} added, {removed:,} removed"
    files = [c for c in changes if not (c.group or c.folder or c.mode_only)]
    kinds = Counter[str](change.kind for change in files)
    parts = [f"{kinds[kind]:,} {word}" for kind, word in _KINDS.items() if kinds[kind]]
    targets = Counter(posixpath.dirname(change.path) for change in files)
    sources = {posixpath.dirname(change.moved_from) for change in files}
    if kinds.keys() == {"moved"} and len(targets) > 1 and sources.isdisjoint(targets):
        parts = [f"{count:,} into {name}" for name, count in targets.most_common(_NAMED)]
        parts += [counted(len(targets) - _NAMED, "more folder")] * (len(targets) > _NAMED)
    return ("" if complete else "At least ") + " · ".join(parts) if len(files) > 1 else ""


def _in_one_folder(changes: Sequence[Change], root: Path) -> tuple[str, list[Change]]:
    """The innermost folder that holds all the changes, and the changes with paths from there."""

    def whole(name: str) -> str:
        return name and (name if Path(name[:3]).anchor else posixpath.join(root.as_posix(), name))

    names = (n for c in changes if c.group != "temporary" for n in (c.path, c.moved_from) if n)
    start = posixpath.commonprefix([f"{posixpath.dirname(whole(name))}/" for name in names])
    start = start[: start.rfind("/") + 1] if start.count("/") > 1 else ""
    if Path(start) in Path.home().parents:  # ~ says more than a path from there would
        start = ""

    def short(name: str) -> str:
        return whole(name).removeprefix(start)

    moved = [replace(c, path=short(c.path), moved_from=short(c.moved_from)) for c in changes]
    return wording.with_tilde(start.rstrip("/")), moved
