"""Which changed files are shown as cards, and what such a card says."""

import os
from collections.abc import Sequence

from desktop_agent.app import change_wording, document_wording
from desktop_agent.core.documents import Edit, PictureEdit
from desktop_agent.core.workspace import Change

FOLDED_ROWS = 5
MOST_CARDS = 4  # of more files, each is a row that unfolds to its card
SHOWN_EDITS = 4
SEE_ALL = "See all that changed"
UNCERTAIN = "This change may be someone else's"
# Finished work that is not compared by meaning. Source code stays a row with its diff.
_HANDED_OVER = frozenset(
    (".csv", ".tsv", ".html", ".md", ".svg", ".zip", ".odt", ".ods", ".odp", ".rtf", ".epub")
) | {".ics", ".eml"}


def has_card(change: Change) -> bool:
    if change.kind == "deleted" or change.undone or change.folder or change.group:
        return False
    suffix = os.path.splitext(change.path)[1].lower()
    return change.is_document or (change.kind == "created" and suffix in _HANDED_OVER)


def facts(change: Change) -> str:
    """The line under a file's name."""
    mark, kind = change_wording.words(change).mark, document_wording.kind(change.path)
    return " · ".join(filter(None, (mark, kind, document_wording.headline(change))))


def first_edits(edits: Sequence[Edit], most: int) -> list[Edit]:
    """So many edits in words, and one in pictures."""
    pictures: list[Edit] = [edit for edit in edits if isinstance(edit, PictureEdit)]
    return [edit for edit in edits if not isinstance(edit, PictureEdit)][:most] + pictures[:1]
