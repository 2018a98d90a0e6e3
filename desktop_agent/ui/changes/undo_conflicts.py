"""Asking what Undo should do about files that changed since."""

import posixpath
from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.app import undo_wording
from desktop_agent.core.undo import Conflicts, Undone
from desktop_agent.ui.background import show_dialog
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    dialog_layout,
    fit_dialog,
    panel,
)
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList, SimpleRow

_WAYS: dict[int, Conflicts] = {2: "force", 3: "skip"}  # by results that QDialog has not itself
_KINDS = {"force": "", "skip": "primary"}
WIDTH = 620


async def undo_with_conflicts(
    parent: QWidget, attempt: Callable[[Conflicts], Awaitable[Undone]], *, redo: bool = False
) -> Undone | None:
    """Undo or redo, asking about any conflicts. None if the person cancelled."""
    undone, agreed = await attempt("ask"), set[tuple[str, str]]()
    if choices := undo_wording.choices(undone, redo=redo):
        offered = [(choices[way], n, _KINDS[way]) for n, way in _WAYS.items() if way in choices]
        question = ConflictsDialog(parent, undone, (("Cancel", 0, "quiet"), *offered), redo=redo)
        if not (way := _WAYS.get(await show_dialog(question))):
            return None
        agreed = set(undone.conflicts if way == "skip" else ())
        undone = await attempt(way)
    if set(undone.conflicts) - agreed or undone.discarded:
        await show_dialog(ConflictsDialog(parent, undone, (("Close", 0, "primary"),), redo=redo))
    return undone


class ConflictsDialog(QDialog):
    """Lists the files that were not put back. Each answer is a button's text, result and kind."""

    def __init__(
        self,
        parent: QWidget,
        undone: Undone,
        answers: tuple[tuple[str, int, str], ...],
        *,
        redo: bool = False,
    ) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        title = undo_wording.trouble(undone, redo=redo)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        reasons: dict[str, list[SimpleRow]] = {}
        discarded = ((path, undo_wording.DISCARDED) for path in undone.discarded)
        for path, why in (*discarded, *undone.conflicts):
            folder, name = posixpath.split(path)
            reasons.setdefault(why, [SimpleRow(why, heading=True)]).append(
                SimpleRow(name, icon="file-text", detail=undo_wording.path(folder))
            )
        self.files = SimpleList("Files, under the reason for each")
        self.files.setProperty("boxed", True)
        self.files.fill([row for rows in reasons.values() for row in rows])
        asking = len(answers) > 1
        said = (
            "Nothing has been changed yet." if asking else undo_wording.outcome(undone, redo=redo)
        )
        head = dialog_header(
            IconTile("redo" if redo else "undo", "warning"),
            Text(title, "title"),
            Text(said, "muted"),
        )
        forcing = asking and undone.forceable
        note = Banner(undo_wording.forcing(redo=redo) if forcing else "", "info")
        buttons = [Button(text, partial(self.done, result), kind) for text, result, kind in answers]
        body = panel(column(self.files, note, spacing=10))
        self.setLayout(dialog_layout(head, body, None, *buttons))
        # Enter never takes back the person's own work.
        (buttons[-1] if answers[-1][2] == "primary" else buttons[0]).setFocus()
        fit_dialog(self, WIDTH, 170 + 46 * forcing + HEIGHT * min(self.files.count(), 10))
