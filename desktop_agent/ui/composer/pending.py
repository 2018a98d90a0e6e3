"""The list of queued messages and a long paste, above the typed text."""

from desktop_agent.core.state import QueuedMessage
from desktop_agent.core.text import headline
from desktop_agent.ui.composer.draft import Draft
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import Row, RowAction
from desktop_agent.ui.widgets.basic import Debounce
from desktop_agent.ui.widgets.text_viewer import TextViewer

_REMOVE = (RowAction("delete", "Remove", "x"),)
_NOW = RowAction("now", "Send before the next action", "arrow-up")
_LATER = RowAction("later", "Send when the agent has finished", "clock")


class PendingList(ActionList):
    def __init__(self, session: Session, draft: Draft) -> None:
        super().__init__("Waiting to be sent", max_rows=4)
        self.setObjectName("waiting")
        self._session = session
        self._draft = draft
        self.triggered.connect(self._use)
        # A message passes through the queue even when it is sent at once, which must not flicker.
        self._soon = Debounce(self, 60, self._refresh)
        session.follow(self._soon.start, "queue")
        draft.changed.connect(self._soon.ensure_started)
        self.hide()

    def _refresh(self) -> None:
        chat = self._session.chat
        rows = [_row(queued, queued in chat.steering) for queued in chat.state.queue]
        if pasted := self._draft.pasted:
            size = f"{len(pasted):,} characters"
            rows.append(
                Row(self._draft, "Pasted text", glyph="file-text", aside=size, actions=_REMOVE)
            )
        self.show_rows(rows)

    def _use(self, action: str, key: QueuedMessage | Draft) -> None:
        chat = self._session.chat
        match action, key:
            case "delete", QueuedMessage() as queued:
                chat.box.dequeue(queued)
            case "now" | "later", QueuedMessage() as queued:
                chat.box.reschedule(queued, later=action == "later")
            case "delete", Draft():
                self._draft.drop_paste()
            case "open", QueuedMessage(text):
                TextViewer(self, "Queued message", text).show()
            case "open", Draft():
                TextViewer(self, "Pasted text", self._draft.pasted).show()


def _row(queued: QueuedMessage, steers: bool) -> Row:
    row = Row(queued, headline(queued.text, 200), glyph="clock", aside="Afterwards")
    if steers:
        return row._replace(
            glyph="arrow-up", aside="Before the next action", actions=(_LATER, *_REMOVE)
        )
    return row._replace(actions=(_NOW, *_REMOVE) if queued.later else _REMOVE)
