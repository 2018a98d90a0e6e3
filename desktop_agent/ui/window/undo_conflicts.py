"""Asking what Undo should do about files that changed since."""

from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core.text import counted
from desktop_agent.core.undo import Conflicts, Undone
from desktop_agent.ui.background import show_dialog
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    dialog_layout,
    fit_dialog,
)
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList, SimpleRow

_SKIP, _FORCE = 2, 3  # beyond the results that QDialog has of its own


async def undo_with_conflicts(
    parent: QWidget, attempt: Callable[[Conflicts], Awaitable[Undone]]
) -> Undone | None:
    """Undo, asking about any conflicts. None if the person cancelled."""
    undone = await attempt("ask")
    if not undone.conflicts:
        return undone
    if undone.refused:
        answers = (("Cancel", 0, "quiet"), ("Revert these too", _FORCE, "danger"))
        question = ConflictsDialog(
            parent,
            f"Undo has a conflict in {_files(undone)}",
            "Nothing has been changed yet.",
            undone,
            (*answers, ("Leave these, undo the rest", _SKIP, "primary")),
        )
        answer = await show_dialog(question)
        if answer not in (_SKIP, _FORCE):
            return None
        agreed = set(undone.conflicts) if answer == _SKIP else set()
        undone = await attempt("skip" if answer == _SKIP else "force")
        if set(undone.conflicts) <= agreed:
            return undone
    title = f"{_files(undone)} could not be put back"
    rest = "Everything else was undone." if undone.changes else "Nothing was changed."
    await show_dialog(ConflictsDialog(parent, title, rest, undone, (("Close", 0, "primary"),)))
    return undone


class ConflictsDialog(QDialog):
    """Lists the conflicts. Each answer is a button's text, result and kind; the last has focus."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        subtitle: str,
        undone: Undone,
        answers: tuple[tuple[str, int, str], ...],
    ) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        reasons: dict[str, list[SimpleRow]] = {}
        for path, why in undone.conflicts:
            reasons.setdefault(why, [SimpleRow(why, heading=True)]).append(
                SimpleRow(path, icon="file-text")
            )
        self.files = SimpleList("Files, under the reason for each")
        self.files.setProperty("boxed", True)
        self.files.fill([row for rows in reasons.values() for row in rows])
        head = dialog_header(
            IconTile("undo", "warning"), Text(title, "title"), Text(subtitle, "muted")
        )
        buttons = [Button(text, partial(self.done, result), kind) for text, result, kind in answers]
        self.setLayout(dialog_layout(head, self.files, None, *buttons))
        buttons[-1].setFocus()
        fit_dialog(self, 620, 170 + HEIGHT * min(self.files.count(), 10))


def _files(undone: Undone) -> str:
    return counted(len(undone.conflicts), "file")
