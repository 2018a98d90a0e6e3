"""The words for how a document changes. Every front end takes them from here."""

import re
from collections.abc import Sequence
from itertools import pairwise

from desktop_agent.core import text
from desktop_agent.core.documents import (
    CellEdit,
    Edit,
    Loss,
    PartEdit,
    Span,
    Table,
    TextEdit,
    format_of,
)
from desktop_agent.core.text import clip, counted, listed, visible
from desktop_agent.core.workspace import Change

LISTED_EDITS = 12
COMPARING = "Comparing…"
BEFORE, AFTER = "Before", "After"
_KINDS = {
    "tracked": "Tracked change",
    "accepted": "Tracked change accepted",
    "rejected": "Tracked change rejected",
    "comment": "Comment",
    "format": "Formatting changed",
    "link": "Link changed",
}
_FORMATS = {
    "word": "Word document",
    "workbook": "Workbook",
    "slides": "Slides",
    "pdf": "PDF",
    "picture": "Picture",
}
SIMPLIFIED = "Simplified: it may look different in its own app."


def kind(path: str) -> str:
    """What sort of file this is."""
    return _FORMATS.get(format_of(path) or "") or f"{path.rpartition('.')[2][:8].upper()} file"


def headline(change: Change) -> str:
    """The gist, such as "30 → 45 days"; nothing while it is not known."""
    if not (diff := change.document) or diff.problem:
        return ""
    if diff.holds:
        return ", ".join(counted(count, noun) for noun, count in diff.holds)
    told = [e for e in diff.edits if isinstance(e, TextEdit | CellEdit | PartEdit)]
    if not told:
        return ""
    more = len(told) + diff.more - 1
    return visible(text.headline(_gist(told[0]), 70)) + f", and {more:,} more" * bool(more)


def warnings(change: Change) -> list[str]:
    """A sentence on all that the document loses, if it loses anything."""
    if change.document and change.document.broken:
        return [visible(change.document.problem)]
    if not (change.document and change.document.losses):
        return []
    name = change.path.rpartition("/")[2]
    return [visible(f"{name} loses {listed([*map(_loss, change.document.losses)])}.")]


def note(change: Change) -> str:
    """What to say where there are no edits to show."""
    if not (diff := change.document):
        return COMPARING if change.is_document else ""
    if diff.problem:
        return "Not compared." if diff.broken else f"Not compared. {visible(diff.problem)}"
    return (
        ""
        if diff.edits or diff.losses
        else "Its text and values are the same. Its formatting may differ."
    )


def lines(change: Change, most: int = LISTED_EDITS) -> list[str]:
    """All of it in words, for a front end that has only text."""
    if not (diff := change.document):
        return []
    told = [said for edit in diff.edits if (said := line(edit))]
    more = max(len(told) - most, 0) + diff.more
    return [
        *(f"Warning: {warning}" for warning in warnings(change)),
        *filter(None, (note(change), headline(change) if diff.holds else "")),
        *told[:most],
        *[rest(more)] * bool(more),
    ]


def rest(count: int) -> str:
    return f"and {counted(count, 'more change')}"


def line(edit: Edit) -> str:
    body = _marked(spans(edit)) + (f" ({said})" if (said := formulas(edit)) else "")
    wordless = not body and not isinstance(edit, PartEdit | Table)
    return "" if wordless else " ".join(": ".join(filter(None, (caption(edit), body))).split())


def caption(edit: Edit) -> str:
    """Where an edit is, and of what kind."""
    match edit:
        case TextEdit():
            what = _KINDS.get(edit.kind, "" if edit.verb == "changed" else edit.verb.capitalize())
            what += f" by {edit.author}" * bool(edit.author)
            what += f" on “{text.headline(edit.about)}”" * bool(edit.about)
            parts = [edit.place, what]
        case CellEdit():
            parts = [f"{edit.sheet} {edit.cell}", edit.label, "recalculated" * edit.follows]
        case PartEdit():
            parts = [edit.place, _part(edit)]
        case Table():
            parts = [edit.sheet, f"{counted(edit.height, 'row')}, {counted(edit.width, 'column')}"]
        case _:
            parts = [edit.place]
    return visible(" · ".join(filter(None, parts)))


def spans(edit: Edit) -> list[Span]:
    """What an edit says under its caption."""
    found: Sequence[Span] = ()
    match edit:
        case TextEdit():
            found = edit.spans
        case CellEdit():
            old, new = edit.old or edit.old_formula, edit.new or edit.new_formula
            found = Span(old or "empty", "removed"), Span(new or "empty", "added")
            found = [Span(new)] if old == new else found
        case PartEdit(verb="added" | "removed" as mark):
            found = [Span(edit.detail, mark)]
        case PartEdit():
            found = [Span(("" if edit.verb == "changed" else "was ") + edit.detail)]
        case Table():
            pass
        case _ if edit.old_size or edit.new_size:
            sizes = ["{:,} × {:,} pixels".format(*s) for s in (edit.old_size, edit.new_size) if s]
            found = [Span(" → ".join(dict.fromkeys(sizes)))]
    plain = [Span(visible(" ".join(f"|{s.text}|".split())[1:-1]), s.mark) for s in found if s.text]
    return [
        each
        for span, following in pairwise([*plain, Span("")])
        for each in (span, Span(" → "))[: 1 + ((span.mark, following.mark) == ("removed", "added"))]
    ]


def formulas(edit: Edit) -> str:
    """How the formula behind a cell's value changes, if it does."""
    if not (isinstance(edit, CellEdit) and (edit.old_formula or edit.new_formula)):
        return ""
    old, new = (clip(formula, 300) for formula in (edit.old_formula, edit.new_formula))
    return visible(f"{old} → {new or 'no formula'}" if old else new)


def _loss(loss: Loss) -> str:
    names = ", ".join(loss.names) + ", …" * (loss.count > len(loss.names))
    return counted(loss.count, loss.noun) + f" ({names})" * bool(loss.names)


def _marked(parts: Sequence[Span]) -> str:
    """Spans as plain text: "within [30 → 45] days", "pay [+ promptly]"."""
    if all(span.mark or span.text == " → " for span in parts):
        return "".join(span.text for span in parts)
    signs = {"removed": "[− {}]", "added": "[+ {}]", "": "{}"}
    said, rest = "", list(parts)
    while rest:
        if rest[0].mark and rest[1:2] == [Span(" → ")]:
            said, rest = f"{said}[{rest[0].text} → {rest[2].text}]", rest[3:]
        else:
            said, rest = said + signs[rest[0].mark].format(rest[0].text), rest[1:]
    return said


def _part(edit: PartEdit) -> str:
    named = f"{edit.noun}{'s' * (edit.count > 1)} {edit.name}"
    said = f"{named if edit.name else counted(edit.count, edit.noun)} {edit.verb}"
    return said[0].upper() + said[1:]


def _gist(edit: TextEdit | CellEdit | PartEdit) -> str:
    if isinstance(edit, PartEdit):
        return _part(edit)
    if isinstance(edit, CellEdit):
        return f"{edit.cell}: {_marked(spans(edit))}"
    parts = spans(edit)
    if Span(" → ") not in parts:
        span = next((span for span in parts if span.mark and span.text.strip()), None)
        if not span or edit.kind not in ("text", "tracked"):
            return _KINDS.get(edit.kind, f"Text {edit.verb}")
        return f"“{text.headline(span.text.strip(), 40)}” {span.mark}"
    at = parts.index(Span(" → "))
    old, new = parts[at - 1].text, parts[at + 1].text
    unit = re.match(r"\s?\S+", "".join(span.text for span in parts[at + 2 : at + 3]))
    return f"{old} → {new}{unit[0] if unit and new[-1].isdigit() else ''}".rstrip(".,; ")
