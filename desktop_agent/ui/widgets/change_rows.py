"""A changed file as a row of a dialog's list."""

from desktop_agent.app import change_wording, document_wording
from desktop_agent.core.workspace import Change
from desktop_agent.ui.widgets.simple_list import SimpleRow

_LOOKS = {
    "deleted": ("trash", "danger"),
    "modified": ("pencil", "warning"),
    "moved": ("arrow-right", "accent"),
    "created": ("plus", "success"),
}


def change_row(change: Change, root: str) -> SimpleRow:
    mark, name, place = change_wording.words(change, root)
    icon, color = _LOOKS[change.kind]
    if change.group:
        icon, color = "git-branch" if change.group == "git" else "folder", "muted"
    if change.undone:
        color = "muted"
    place = " · ".join(filter(None, (document_wording.headline(change), place)))
    return SimpleRow(name, mark, icon, color, change.diff, detail=place)
