"""The panel that lists the files which an approval would change."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from desktop_agent.app.approvals.outcome import Outcome
from desktop_agent.app.approvals.wording import FINDING_OUT, REMADE
from desktop_agent.core.workspace import Change
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.chat.document_diff import document_blocks
from desktop_agent.ui.chat.document_view import DocumentView
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.change_rows import change_row
from desktop_agent.ui.widgets.dialog_parts import Banner, Text
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList

_ROWS_ABOVE_A_DIFF = 4
_LEAST_HEIGHT, _MOST_HEIGHT = 240, 400


class PreviewPanel(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._changes: Sequence[Change] = ()
        self._outcome: Outcome | None = None
        self._has_details = False
        self.remade = Banner()
        self.summary = Text(role="muted")
        self.incomplete = Banner()
        self.files = SimpleList("Files that would change")
        self.diff = DiffPages()
        self.document = DocumentView()
        self._empty = Text(role="muted")
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.files.currentRowChanged.connect(self._row_chosen)
        self.files.setMinimumHeight(HEIGHT + 4)
        self.diff.setMinimumHeight(40)

        parts = (self._empty, self.files, self.diff, self.document)
        layout = column(
            self.summary, self.remade, self.incomplete, *parts, margins=(12, 10, 12, 10)
        )
        for part in parts:
            layout.setStretchFactor(part, 1)
        layout.addStretch()  # for the room that is left while all of those are hidden
        self.setLayout(layout)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # so that no box that grants gets it first

    def show_outcome(self, outcome: Outcome, *, remade: bool = False) -> None:
        if outcome is self._outcome:
            return
        self._outcome = outcome
        self.remade.show_text(REMADE * remade, "info")
        self.summary.show_text(outcome.counts)
        self.incomplete.show_text(outcome.doubt)
        self.show_changes(outcome.changes)
        if not outcome.known:
            self._empty.show_text(FINDING_OUT)

    def show_changes(self, changes: Sequence[Change], root: str = "") -> None:
        """`root` is the folder in which their paths start, unless that is said elsewhere."""
        paths = [[change.path for change in each] for each in (self._changes, changes)]
        chosen = self.files.currentRow() if paths[0] == paths[1] else -1
        self._changes = changes
        self._empty.show_text("")
        self.files.fill([change_row(change, root) for change in changes])
        first = next(
            (at for at, c in enumerate(changes) if c.diff or c.versions or c.document), None
        )
        self.files.setVisible(bool(changes))
        self._has_details = first is not None
        self.diff.hide()
        self.document.hide()
        rows = min(len(changes), _ROWS_ABOVE_A_DIFF + 0.5)
        self.files.setMaximumHeight(100_000 if first is None else int(HEIGHT * rows) + 4)
        if first is not None:
            self.files.setCurrentRow(first := first if chosen < 0 else chosen)
            self._row_chosen(first)
            if chosen < 0:
                self.files.scrollToTop()

    @property
    def has_news(self) -> bool:
        """False once it is sure that nothing but caches would change, which the title then says."""
        outcome = self._outcome
        lasting = any(change.group != "temporary" for change in self._changes)
        return not outcome or not outcome.known or lasting or bool(outcome.doubt)

    def wanted_height(self) -> int:
        lines = max((change.diff.count("\n") for change in self._changes[:100]), default=0)
        wanted = 70 + HEIGHT * len(self._changes) + 18 * lines
        if documents := [change for change in self._changes if change.document]:
            guessed = max(sum(b.height for b in document_blocks(change)) for change in documents)
            wanted = 60 + HEIGHT * min(len(self._changes), 5)
            wanted += max(guessed, self.document.wanted_height())
            return max(_LEAST_HEIGHT, min(wanted, _MOST_HEIGHT + 120))
        return max(_LEAST_HEIGHT, min(wanted, _MOST_HEIGHT))

    def _row_chosen(self, row: int) -> None:
        if 0 <= row < len(self._changes) and self._has_details:
            self._show_change(self._changes[row])

    def _show_change(self, change: Change) -> None:
        self.diff.setVisible(not self.document.show_change(change))
        self.diff.set_diff(change.diff or "\\ No text to compare.")
