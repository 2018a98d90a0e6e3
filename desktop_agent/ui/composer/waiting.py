"""What waits in the message box beside the typed text: queued messages, pictures, a long paste."""

from pathlib import Path

from PySide6.QtCore import QTimer

from desktop_agent.app.chat import Queued
from desktop_agent.core.text import headline
from desktop_agent.ui import links
from desktop_agent.ui.composer.draft import Draft
from desktop_agent.ui.panels.row import Act, Row
from desktop_agent.ui.panels.rows import Rows
from desktop_agent.ui.session import Session
from desktop_agent.ui.viewer import Viewer

_REMOVE = (Act("delete", "Remove", "x"),)


class Waiting(Rows):
    def __init__(self, session: Session, draft: Draft) -> None:
        super().__init__("Waiting to be sent", most=4)
        self.setObjectName("waiting")
        self._session = session
        self._draft = draft
        self.used.connect(self._use)
        # A message passes through the queue even when it is sent at once, which must not flicker.
        self._soon = QTimer(self, singleShot=True, interval=60)
        self._soon.timeout.connect(self._refresh)
        session.follow(self._soon.start, "queue", "images")
        draft.changed.connect(lambda: self._soon.isActive() or self._soon.start())
        self.hide()

    @property
    def _pictures(self) -> list[str]:
        return list(self._session.chat.conversation.state.get("images", ()))

    def _refresh(self) -> None:
        rows = [
            Row(queued, headline(queued.text, 200), glyph="clock", aside="Queued", acts=_REMOVE)
            for queued in self._session.chat.queue
        ]
        rows += [
            Row(path, f"Picture {number}", glyph="image", acts=_REMOVE)
            for number, path in enumerate(self._pictures, 1)
        ]
        if pasted := self._draft.pasted:
            size = f"{len(pasted):,} characters"
            rows.append(
                Row(self._draft, "Pasted text", glyph="file-text", aside=size, acts=_REMOVE)
            )
        self.show_rows(rows)

    def _use(self, act: str, key: Queued | Draft | str) -> None:
        chat = self._session.chat
        match act, key:
            case "delete", Queued() as queued if queued in (queue := chat.queue):
                queue.remove(queued)
                chat.set_queue(queue)
            case "delete", Draft():
                self._draft.drop_paste()
            case "delete", str():
                chat.conversation.set("images", [path for path in self._pictures if path != key])
            case "open", Queued(text):
                Viewer(self, "Queued message", text).show()
            case "open", Draft():
                Viewer(self, "Pasted text", self._draft.pasted).show()
            case "open", str(path):
                links.open_file(self._session, self, Path(path))
