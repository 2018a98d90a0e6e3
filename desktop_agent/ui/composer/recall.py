"""Up and Down in the message box bring back earlier messages."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor

from desktop_agent.ui.composer.draft import LONG
from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.session import Session


class Recall:
    """Walks through what was sent: first in this conversation, and then in the others.

    It starts only from an empty box, and ends once the text is edited, so it replaces no typing.
    """

    def __init__(self, session: Session, editor: Editor) -> None:
        self._session = session
        self._editor = editor
        self._texts = [""]  # the empty box, and then the newest first
        self._at = 0

    @property
    def active(self) -> bool:
        return self._at > 0 and self._editor.text == self._texts[self._at]

    def take_key(self, event: QKeyEvent) -> bool:
        up = event.key() == Qt.Key.Key_Up
        modified = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if modified or not (up or event.key() == Qt.Key.Key_Down):
            return False
        if up and not self._editor.text:
            self._begin()
        elif not self.active or self._can_move_cursor(up):
            return False
        self._go_to(self._at + (1 if up else -1))
        return True

    def _begin(self) -> None:
        messages = self._session.chat.conversation.messages
        self._texts, self._at = [""], 0
        self._add([message.text for message in messages if message.role == "user"])
        self._session.start(self._add_others())

    async def _add_others(self) -> None:
        typed, had_none = await self._session.app.recently_typed(), len(self._texts) == 1
        self._add(typed)
        if had_none and not self._editor.text:
            self._go_to(1)

    def _add(self, oldest_first: list[str]) -> None:
        short = (text for text in reversed(oldest_first) if len(text) <= LONG)
        self._texts = list(dict.fromkeys((*self._texts, *short)))

    def _can_move_cursor(self, up: bool) -> bool:
        moves = QTextCursor.MoveOperation
        return self._editor.textCursor().movePosition(moves.Up if up else moves.Down)

    def _go_to(self, at: int) -> None:
        if at < len(self._texts):
            self._at = at
            self._editor.set_text(self._texts[at])
