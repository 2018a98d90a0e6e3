"""The panel that lists the files which a trial run of a plan changed."""

from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from desktop_agent.app import change_wording
from desktop_agent.core.workspace import Change, Preview
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.widgets.basic import IconLabel, column, row
from desktop_agent.ui.widgets.change_rows import change_row
from desktop_agent.ui.widgets.dialog_parts import Banner, Text, panel
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList

_KINDS = {"deleted": "deleted", "modified": "changed", "moved": "moved", "created": "created"}
REMADE = "Files have changed meanwhile, so this preview was made again."


class PreviewPanel(QFrame):
    def __init__(self, root: str = "") -> None:
        """`root` is the folder in which relative paths start."""
        super().__init__()
        self._root = root
        self.remade = Banner()
        self.summary = Text(role="muted")
        self.incomplete = Banner()
        self.files = SimpleList("Files that would change")
        self.diff = DiffPages()
        self._glyph = IconLabel("loader", "faint", 28)
        self._empty = Text(role="muted")
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = row(None, self._glyph, None)
        self._placeholder = panel(column(None, middle, self._empty, None))
        self.files.currentRowChanged.connect(self._show_diff)
        self.files.setMinimumHeight(HEIGHT)
        self.diff.setMinimumHeight(40)

        head = column(Text("What would change", "strong"), self.summary, spacing=2)
        parts = (self._placeholder, self.files, self.diff)
        layout = column(head, self.remade, self.incomplete, *parts, margins=(14, 13, 14, 12))
        for part in parts:
            layout.setStretchFactor(part, 1)
        self.setLayout(layout)
        self.show_loading()

    def show_loading(self) -> None:
        self._list((), "loader", "Trying it on a copy of your files…\nYou need not wait.")
        self.summary.show_text("")
        self.incomplete.show_text("")
        self.remade.show_text("")

    def show_message(self, why: str) -> None:
        self.show_loading()
        self._list((), "circle-check", why)

    def show_preview(self, preview: Preview, *, remade: bool = False) -> None:
        self.remade.show_text(REMADE if remade else "", "info")
        counts = Counter[str](change.kind for change in preview.changes)
        told = " · ".join(f"{counts[k]:,} {word}" for k, word in _KINDS.items() if counts[k])
        if preview.incomplete:
            self.summary.show_text(told and f"At least {told}")
            self.incomplete.show_text(f"Incomplete. {preview.incomplete}")
            self._list(preview.changes, "circle-help", "What it would change is not known.")
        else:
            self.summary.show_text(told)
            self.incomplete.show_text("")
            self._list(preview.changes, "circle-check", "A trial run changed no files.")

    def _list(self, changes: Sequence[Change], picture: str, otherwise: str) -> None:
        rows = [change_row(change, self._root) for change in change_wording.gravest_first(changes)]
        self.files.fill(rows)
        self.files.setVisible(bool(rows))
        self._placeholder.setVisible(not rows)
        self._glyph.change(picture, "faint")
        self._empty.show_text(otherwise)
        first = next((number for number, row in enumerate(rows) if row.value), None)
        self.diff.setVisible(first is not None)
        # A short list leaves its room to the diff.
        self.files.setMaximumHeight(HEIGHT * len(rows) + 4 if first is not None else 100_000)
        if first is not None:
            self.files.setCurrentRow(first)
            self.files.scrollToTop()

    def _show_diff(self) -> None:
        if shown := self.files.current:
            self.diff.set_diff(shown.value or "\\ No text to compare.")
