"""The Changes dialog: the requests that changed files, beside the files of one of them."""

import asyncio
from collections.abc import Sequence
from datetime import date, datetime

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from desktop_agent.app import undo_wording
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.core.undo import RequestCard
from desktop_agent.ui.background import spawn
from desktop_agent.ui.changes.files import RequestFiles
from desktop_agent.ui.changes.request_pane import RequestPane
from desktop_agent.ui.changes.undoing import Undoing
from desktop_agent.ui.session import UNTITLED, Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row
from desktop_agent.ui.widgets.basic import Debounce, IconLabel, column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    Text,
    apply_dialog_style,
    fit_dialog,
    line_edit,
    panel,
)
from desktop_agent.ui.widgets.dimmer import Dimmer
from desktop_agent.ui.widgets.icons import icon

PAGE = 200  # requests that are listed at first, and added by each "Show older"
EMPTY = (
    "No changes yet",
    "When the agent creates, edits, moves or deletes files, each request is listed here, "
    "and you can put back all of it or a single file.",
)


class ChangesDialog(QDialog):
    """Opens at the `request` with this id, or else at the newest."""

    def __init__(
        self, session: Session, undoing: Undoing, parent: QWidget, request: str = ""
    ) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle("Changes")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._files = RequestFiles(session.app.undo)
        self._cards: dict[str, RequestCard] = {}  # newest first
        self._rows: dict[str, Row] = {}
        self._titles: dict[str, str] = {}  # of the conversations
        self._most = PAGE
        self._loading: asyncio.Task[None] | None = None
        self._filtering: asyncio.Task[None] | None = None
        self.filter = line_edit("Filter by file name", "Filter by file name")
        self.filter.setObjectName("search")
        self.filter.addAction(icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.list = ActionList("Requests", TWO_LINES)
        self.list.chosen = request
        self.pane = RequestPane(session, undoing, self._files)
        self._older = Button("Show older", self._show_older, "quiet", "chevron-down")
        self._heading, self._hint = Text(role="heading"), Text(role="muted")
        self._lay_out()
        self._show_placeholder("", "Reading the changes…")

        self.filter.textChanged.connect(Debounce(self, 120, self._filter).ensure_started)
        self.list.triggered.connect(lambda _, key: self._choose(key))
        self.list.selectionModel().currentChanged.connect(self._moved)
        self.pane.conversation_wanted.connect(self._open_conversation)
        session.changed.connect(self._on_changed)
        Dimmer(self)
        fit_dialog(self, 1000, 700)
        self.filter.setFocus()
        self._reload()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and self.filter.hasFocus():
            self.list.setFocus()
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        title = Text("Changes", "title")
        title.setContentsMargins(6, 0, 0, 4)
        close = Button("Done", self.accept)
        self._older.hide()
        foot = row(close, None, self._older)
        side = panel(column(title, self.filter, self.list, foot, margins=(10, 16, 10, 14)), "side")
        side.setMaximumWidth(340)
        for text in (self._heading, self._hint):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        glyph = row(None, IconLabel("clock", "faint", 32), None)
        words = column(None, glyph, self._heading, self._hint, None, margins=(60, 0, 60, 30))
        self._placeholder = panel(words)
        whole = row(side, self._placeholder, self.pane, spacing=0)
        for number, share in enumerate((3, 5, 5)):
            whole.setStretch(number, share)
        self.setLayout(whole)

    def _on_changed(self, part: str) -> None:
        if part in ("changes", "turn"):
            self._reload()

    def _show_older(self) -> None:
        self._most += PAGE
        self._reload()

    def _reload(self) -> None:
        if self._loading:
            self._loading.cancel()
        self._loading = spawn(self, self._load(), self._failed)

    async def _load(self) -> None:
        app = self._session.app
        cards = await app.undo.requests(self._most)
        wanted = self.list.chosen
        while wanted and len(cards) == self._most and all(card.id != wanted for card in cards):
            self._most *= 2
            cards = await app.undo.requests(self._most)
        self._titles = {each.id: each.title or UNTITLED for each in await app.conversations()}
        rows = await asyncio.to_thread(lambda: {card.id: self._row(card) for card in cards})
        self._cards, self._rows = {card.id: card for card in reversed(cards)}, rows
        self._older.setVisible(len(cards) == self._most)
        self._filter()

    def _row(self, card: RequestCard) -> Row:
        facts = (when(card), self._titles.get(card.steps[0].origin.conversation, card.title))
        title = undo_wording.headline(card)
        return Row(
            card.id,
            title,
            " · ".join(filter(None, facts)),
            mark="" if card.state == "done" else "undo",
            state=undo_wording.state(card.state),
            tip=title,
            done=card.state == "undone",
        )

    def _filter(self) -> None:
        if self._filtering:
            self._filtering.cancel()
        self._filtering = spawn(self, self._list_matches(), self._failed)

    async def _list_matches(self) -> None:
        query, cards = self.filter.text().strip(), list(self._cards.values())
        if not query:
            self._show(cards, *EMPTY)
            return
        found = await self._files.known_to_match(cards, query)
        for card in cards:
            if card.id not in found and not self._files.is_read(card):
                self._show([c for c in cards if c.id in found], "", "Looking through the files…")
                if await self._files.matching(card, query):
                    found.add(card.id)
        nothing = f"No changed file has “{headline(query)}” in its name."
        self._show([card for card in cards if card.id in found], "Nothing found", nothing)

    def _show(self, cards: Sequence[RequestCard], *otherwise: str) -> None:
        ids = [card.id for card in cards]
        chosen = self.list.chosen if self.list.chosen in ids else next(iter(ids), "")
        self.list.show_rows([self._rows[id] for id in ids])
        if chosen:
            self._choose(chosen)
        else:
            self._show_placeholder(*otherwise)

    def _show_placeholder(self, heading: str, hint: str) -> None:
        self._heading.show_text(heading)
        self._hint.show_text(hint)
        self.pane.hide()
        self._placeholder.show()

    def _failed(self, problem: Problem) -> None:
        self._show_placeholder("The changes cannot be shown", str(problem))

    def _moved(self) -> None:
        if (current := self.list.current) and current.key != self.list.chosen:
            self._choose(current.key)

    def _choose(self, id: str) -> None:
        if not (card := self._cards.get(id)):
            return
        self.list.chosen = id
        self.list.go_to([row.key for row in self.list.rows].index(id))
        self.list.viewport().update()
        conversation = self._titles.get(card.steps[0].origin.conversation, "")
        self._placeholder.hide()
        self.pane.show()
        self.pane.show_request(card, when(card), conversation, self.filter.text().strip())

    def _open_conversation(self, card: RequestCard) -> None:
        self._session.open_request(card.steps[0].origin.conversation, card.id)
        self.accept()


def when(card: RequestCard) -> str:
    time = datetime.fromtimestamp(card.steps[0].time)
    days = {0: "Today", 1: "Yesterday"}
    return f"{days.get((date.today() - time.date()).days, f'{time.day} {time:%b}')} {time:%H:%M}"
