"""One request in the Changes dialog: its Undo, its files, and the diff of one of them."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from desktop_agent.app import change_wording, undo_wording
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, headline
from desktop_agent.core.undo import RequestCard
from desktop_agent.core.workspace import Change
from desktop_agent.ui.approval.diff_pages import DiffPages
from desktop_agent.ui.background import spawn
from desktop_agent.ui.changes.files import RequestFiles, named
from desktop_agent.ui.changes.undoing import Undoing
from desktop_agent.ui.chat.document_view import DocumentView
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import ElidedLabel, column, plain_tooltip, row
from desktop_agent.ui.widgets.change_rows import change_row
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, Text
from desktop_agent.ui.widgets.icons import icon
from desktop_agent.ui.widgets.simple_list import HEIGHT, SimpleList, SimpleRow


class RequestPane(QWidget):
    conversation_wanted = Signal(object)  # that of this request

    def __init__(self, session: Session, undoing: Undoing, files: RequestFiles) -> None:
        super().__init__()
        self._session = session
        self._undoing = undoing
        self._files = files
        self._card: RequestCard | None = None
        self._listed: tuple[object, ...] = ()  # what the list of files was made from
        self._changes: Sequence[Change] = ()
        self._listing: asyncio.Task[None] | None = None
        self._title, self._facts = Text(role="title"), Text(role="muted")
        self._conversation = Button("Open the conversation", self._open, "quiet", "message-square")
        self._buttons = {
            redo: Button(word, partial(self._revert, redo=redo), picture=word.lower())
            for redo, word in ((False, "Undo"), (True, "Redo"))
        }
        self._gaps, self.result = Banner(), Banner()
        self._count = ElidedLabel(role="muted")
        self.files = SimpleList("Files")
        self.files.setProperty("boxed", True)
        self.files.setMinimumHeight(HEIGHT + 12)
        self._file = ElidedLabel(role="muted")
        self._restore = Button("Restore this file", self._restore_file, picture="undo")
        self.diff = DiffPages()
        self.document = DocumentView()
        self._has_details = False

        head = column(self._title, self._facts, spacing=2)
        buttons = row(*self._buttons.values(), None, self._conversation)
        parts = (buttons, self._gaps, self.result, self._count, self.files)
        below = (row(self._file, self._restore), self.diff, self.document)
        layout = column(head, *parts, *below, spacing=10, margins=(20, 18, 20, 14))
        layout.setStretchFactor(self.files, 1)
        layout.setStretchFactor(self.diff, 1)
        layout.setStretchFactor(self.document, 2)
        self.setLayout(layout)
        self.files.currentRowChanged.connect(self._show_file)
        undoing.changed.connect(self._show_buttons)

    def show_request(self, card: RequestCard, when: str, conversation: str, query: str) -> None:
        """`conversation` is its title, if it still exists. Only files that match are listed."""
        if not self._card or self._card.id != card.id:
            self.result.show_text("")
        self._card = card
        self._title.show_text(undo_wording.headline(card))
        facts = (undo_wording.state(card.state), when, f"“{headline(card.title, 100)}”")
        self._facts.show_text(" · ".join(filter(None, facts)))
        self._conversation.setToolTip(plain_tooltip(conversation))
        self._conversation.setVisible(bool(conversation))
        self._gaps.show_text(" ".join(undo_wording.gaps(card)))
        if self._listed != (card.step_ids, query, card.revision):
            same_files = self._listed[:2] == (card.step_ids, query)
            self._listed = (card.step_ids, query, card.revision)
            if self._listing:
                self._listing.cancel()
            whole = len(card.changes) >= card.changed
            if not same_files:
                self.files.setCurrentRow(-1)
            if whole or not same_files:  # else the long list stays until its new marks are read
                self._fill(*_rows(card, named(card.changes, query)))
                self._show_count(card, query, whole=whole)
            if not whole or card.awaits_comparison:
                self._listing = spawn(self, self._list_all(card, query), self._failed)
        self._show_buttons()

    def _open(self) -> None:
        self.conversation_wanted.emit(self._card)

    async def _list_all(self, card: RequestCard, query: str) -> None:
        changes = await self._files.matching(card, query)
        self._fill(*await asyncio.to_thread(_rows, card, changes))
        self._show_count(card, query, whole=True)

    def _show_count(self, card: RequestCard, query: str, *, whole: bool) -> None:
        total = counted(card.changed, "change")
        part = f"{len(self._changes):,} of {total}" if query else total
        self._count.setText(part if whole else f"Reading all {total}…")

    def _fill(self, changes: Sequence[Change], rows: Sequence[SimpleRow]) -> None:
        chosen, scrolled = self._change, self.files.verticalScrollBar().value()
        same = (n for n, c in enumerate(changes) if chosen and _key(c) == _key(chosen))
        self._changes = ()
        self.files.fill(rows)
        self._changes = changes
        self._has_details = any(change.diff or change.is_document for change in changes)
        # A short list leaves its room to the diff.
        most = HEIGHT * min(len(rows), 100) + 12
        self.files.setMaximumHeight(most if self._has_details else 100_000)
        if chosen:
            self.files.doItemsLayout()
            self.files.verticalScrollBar().setValue(scrolled)
        self.files.setCurrentRow(next(same, 0))
        self._show_file()

    @property
    def _change(self) -> Change | None:
        number = self.files.currentRow()
        return self._changes[number] if 0 <= number < len(self._changes) else None

    def _show_file(self) -> None:
        change, shown = self._change, self.files.current
        self._file.setText(shown.text if change and shown else "")
        self._restore.setVisible(bool(change))
        if change:
            self._restore.setText(f" {change_wording.restoring(change)[0]}")
            self._restore.setIcon(icon("redo" if change.undone else "undo", "muted"))
        self.diff.setVisible(not self.document.show_change(change) and self._has_details)
        self.diff.set_diff((change and change.diff) or "\\ No text to compare.")

    def _show_buttons(self) -> None:
        if not (card := self._card):
            return
        ways = undo_wording.directions(card.state) if any(s.changed for s in card.steps) else {}
        offered = {redoes: label for label, redoes in ways.items()}
        if (redo := self._undoing.working.get(card.id)) is not None:
            offered = {redo: undo_wording.working(redo=redo)}
        for direction, button in self._buttons.items():
            button.setText(f" {offered.get(direction, '')}")
            button.setVisible(direction in offered)

    def _restore_file(self) -> None:
        if self._card and (change := self._change):
            root = change_wording.root(self._card)
            names = filter(None, (*change.paths, change.moved_from))
            _, done = change_wording.restoring(change)
            self._revert([Path(root, name) for name in names], done, redo=change.undone)

    def _revert(self, paths: Sequence[Path] = (), done: str = "", *, redo: bool) -> None:
        """`done` is what to say if all of `paths` are put back."""
        if not (card := self._card) or not self._undoing.takes_click(card.id):
            return
        attempt = partial(self._session.app.undo.revert_request, card.id, redo=redo, paths=paths)

        async def run() -> None:
            undone = await self._undoing.run(self, attempt, card.id, redo=redo)
            if undone and isValid(self):
                whole = bool(undone.changes) and not undone.conflicts
                said = done if whole and done else undo_wording.outcome(undone, redo=redo)
                self.result.show_text(said, "success" if whole else "info")

        self.result.show_text("")
        spawn(self, run(), self._failed)

    def _failed(self, problem: Problem) -> None:
        self.result.show_text(str(problem), "danger")


def _key(change: Change) -> tuple[str, ...]:
    return change.kind, change.path, change.label


def _rows(card: RequestCard, changes: Sequence[Change]) -> tuple[list[Change], list[SimpleRow]]:
    ordered, root = change_wording.gravest_first(changes), change_wording.root(card)
    return ordered, [change_row(change, root) for change in ordered]
