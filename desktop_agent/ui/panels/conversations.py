"""The left sidebar: every conversation, and a search through them."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit

from desktop_agent.ui.panels.conversation_list import ConversationListModel
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import ONE_LINE, TWO_LINES
from desktop_agent.ui.widgets.basic import (
    ElidedLabel,
    IconLabel,
    button,
    column,
    icon_button,
    label,
    row,
)
from desktop_agent.ui.widgets.icons import icon


class ConversationSidebar(QFrame):
    rename_wanted = Signal()  # for the one on screen
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._session = session
        self.listing = ConversationListModel(session, self)
        self.search = QLineEdit(placeholderText="Search")
        self.search.setObjectName("search")
        self.search.setAccessibleName("Search all conversations")
        self.search.setToolTip("Search all conversations (Ctrl+K)")
        self.search.addAction(icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.list = ActionList("Conversations")
        self._nothing = label(role="muted", wrap=True)
        self._nothing.setContentsMargins(10, 10, 10, 0)
        new = icon_button("square-pen", "New conversation", self.new, "Ctrl+N")
        brand = row(
            IconLabel("app", size=22), ElidedLabel("Desktop Agent", "heading"), new, spacing=8
        )
        brand.setContentsMargins(8, 4, 0, 6)
        settings = button("Settings", lambda: session.settings_wanted.emit(""), "quiet", "settings")
        changes = button("Changes", lambda: session.changes_wanted.emit(""), "quiet", "clock")
        changes.setToolTip("What the agent did to your files (Ctrl+Shift+H)")
        self.scheduled = button(
            "Scheduled", session.schedules_wanted.emit, "quiet", "calendar-clock"
        )
        self.scheduled.setToolTip("Reminders, and work while you are away (Ctrl+Shift+L)")
        for each in (self.scheduled, changes, settings):
            each.setObjectName("destination")
        foot = column(self.scheduled, changes, settings, spacing=0)
        self.setLayout(column(brand, self.search, self._nothing, self.list, foot, margins=(8,) * 4))

        self.search.textChanged.connect(self.listing.search)
        self.list.triggered.connect(self._use)
        self.listing.changed.connect(self._refresh)
        session.switched.connect(self._mark)
        session.changed.connect(self._count_inbox)

    def new(self) -> None:
        self.search.clear()
        self._session.new()
        self.finished.emit()

    def step(self, by: int) -> None:
        keys = [row.key for row in self.list.rows if row.key]
        if keys:
            place = keys.index(self.list.chosen) + by if self.list.chosen in keys else 0
            self._use("open", keys[place % len(keys)])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        first = next((number for number, row in enumerate(self.list.rows) if row.key), None)
        match event.key():
            case Qt.Key.Key_Escape:
                self.search.clear()
                self.finished.emit()
            case Qt.Key.Key_Down if first is not None and self.search.hasFocus():
                self.list.setFocus()
                self.list.go_to(first)
            case Qt.Key.Key_Return | Qt.Key.Key_Enter if first is not None:
                self._use("open", self.list.rows[first].key)
            case _:
                super().keyPressEvent(event)

    def _refresh(self) -> None:
        rows, query = self.listing.rows, self.listing.query
        self.list.row_height = TWO_LINES if query else ONE_LINE
        self.list.show_rows(rows)
        self._nothing.setText("Nothing found." if query else "Your conversations will appear here.")
        self._nothing.setVisible(not rows)
        if not query:
            self._mark()

    def _count_inbox(self, part: str) -> None:
        if part != "schedules":
            return
        count = len(self._session.app.scheduler.outlook.inbox)
        words = f"Scheduled · {count:,} new" if count else "Scheduled"
        self.scheduled.setText(f" {words}")
        self.scheduled.setAccessibleName(words)
        self.scheduled.setIcon(icon("calendar-clock", "accent" if count else "muted"))

    def _mark(self) -> None:
        if not self.listing.query:
            self.list.chosen = self._session.chat.id
            self.list.viewport().update()

    def _use(self, action: str, key: str | tuple[str, str]) -> None:
        id, message = (key, "") if isinstance(key, str) else key
        match action:
            case "open":
                self.list.chosen = key
                self.list.viewport().update()
                self._session.open(id, message)
                self.finished.emit()
            case "rename":
                self._session.open(id).add_done_callback(lambda _: self.rename_wanted.emit())
            case "pin":
                self.listing.toggle_pin(id)
            case "delete":
                self.listing.delete(id)
