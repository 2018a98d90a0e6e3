"""Changes to files as JSON for the page: rows, file cards, diffs and compared documents."""

import posixpath
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from desktop_agent.app import change_wording, document_wording, file_cards, undo_wording
from desktop_agent.app.diff_wording import MOST_LINES, diff_lines
from desktop_agent.core.documents import Edit, PictureEdit, Table
from desktop_agent.core.text import counted, diff_counts, visible
from desktop_agent.core.undo import RequestCard, Undone
from desktop_agent.core.workspace import Change

View = dict[str, Any]

MOST_ROWS = 2_000


def request(card: RequestCard, titles: Mapping[str, str]) -> View:
    """A request's card, with its first changes. `titles` are those of steps."""
    steps, root = undo_wording.steps(card), change_wording.root(card)
    undone = card.state == "undone"  # which the card says once, and its rows tell what had happened
    changes = [replace(c, undone=False) for c in card.changes] if undone else card.changes
    made = [change for change in changes if root and not undone and file_cards.has_card(change)]
    carded = made if len(made) <= file_cards.MOST_CARDS else []
    rest = [change for change in change_wording.gravest_first(changes) if change not in carded]
    listed = rest if len(rest) <= file_cards.FOLDED_ROWS + 2 else rest[: file_cards.FOLDED_ROWS]
    total = max(card.changed, len(changes))
    is_cut = total > len(listed) + len(carded)
    return {
        "id": card.id,
        "after": card.after,
        "headline": undo_wording.headline(card),
        "state": undo_wording.state(card.state),
        "directions": undo_wording.directions(card.state) if any(s.changed for s in steps) else {},
        "gaps": undo_wording.gaps(card),
        "rows": [row(change, root, brief=True, exists=not undone) for change in listed],
        "files": [row(change, root, brief=True, exists=True) for change in carded],
        "all": f"See all {counted(total, 'change')}" if is_cut else file_cards.SEE_ALL,
        "steps": [
            {
                "id": step.id,
                "title": visible((titles.get(step.id) or step.origin.label)[:200]),
                "facts": undo_wording.step_facts(step),
                "directions": undo_wording.directions(step.state) if step.changed else {},
            }
            for step in steps
        ],
    }


def restorable(changes: Sequence[Change], root: str) -> View:
    """All the changes of a request, each with the button that takes it back alone."""
    ordered = change_wording.gravest_first(changes)
    view = rows(ordered, root, exists=True)
    for shown, change in zip(view["rows"], ordered, strict=False):
        paths = [name for name in (*change.paths, change.moved_from) if name]
        label, _ = change_wording.restoring(change)
        shown["restore"] = {"label": label, "paths": paths, "redo": change.undone}
    return view


def rows(
    changes: Sequence[Change], root: str = "", total: int = 0, *, exists: bool = False
) -> View:
    shown = changes[:MOST_ROWS]
    more = max(total, len(changes)) - len(shown)
    return {
        "rows": [row(change, root, exists=exists) for change in shown],
        "more": document_wording.rest(more) if more else "",
    }


def row(change: Change, root: str, *, brief: bool = False, exists: bool = False) -> View:
    """`exists` says that the change has been made, so that its file can be fetched."""
    view: View = {
        **change_wording.words(change, root)._asdict(),
        "kind": "quiet" if change.undone or change.group == "temporary" else change.kind,
        "gist": document_wording.headline(change),
        "warnings": document_wording.warnings(change) + [file_cards.UNCERTAIN] * change.uncertain,
    }
    if change.diff:
        view |= {"diff": diff(change.diff), "counts": diff_counts(change.diff)}
    if change.document or (change.versions and not brief):
        view["document"] = _document(change, brief)
    if exists and root and file_cards.has_card(change):
        view["file"] = {
            "link": f"file:{quote(posixpath.join(root, change.path))}",
            "facts": file_cards.facts(change),
            "thumbnail": picture(change.document.thumbnail if change.document else b""),
        }
    return view


def diff(text: str, most: int = MOST_LINES) -> list[tuple[str, str]]:
    """Each line, and the role of its colour."""
    return [(visible(line), color) for line, color in diff_lines(text, most)]


def picture(data: bytes) -> str:
    """An address that holds it. A browser tells the format of a picture by its bytes."""
    return f"data:image/png;base64,{b64encode(data).decode()}" if data else ""


def outcome(undone: Undone, redo: bool) -> View:
    """What came of an Undo or a Redo. It has `lines` if the person must hear of it."""
    return {
        "said": undo_wording.outcome(undone, redo=redo),
        "refused": undone.refused,
        "title": undo_wording.trouble(undone, redo=redo),
        "lines": [*undo_wording.conflicts(undone), *undo_wording.remarks(undone)],
        "forcing": undo_wording.forcing(redo=redo) * undone.forceable,
        "choices": undo_wording.choices(undone, redo=redo),
    }


def _document(change: Change, brief: bool) -> View:
    edits, more = (change.document.edits, change.document.more) if change.document else ((), 0)
    shown: Iterable[Edit] = edits
    if brief:
        shown = file_cards.first_edits(edits, file_cards.SHOWN_EDITS)
        more += len(edits) - len(shown)
    return {
        "note": document_wording.note(change),
        "edits": list(map(_edit, shown)),
        "more": document_wording.rest(more) if more else "",
    }


def _edit(edit: Edit) -> View:
    view: View = {
        "caption": document_wording.caption(edit),
        "spans": document_wording.spans(edit),
        "formulas": document_wording.formulas(edit),
    }
    if isinstance(edit, Table):
        view["table"] = [list(map(visible, cells)) for cells in edit.rows]
    elif isinstance(edit, PictureEdit):
        sides = {document_wording.BEFORE: edit.old_image, document_wording.AFTER: edit.new_image}
        view["pictures"] = [(word, picture(data)) for word, data in sides.items() if data]
    return view
