"""The completion list for `/` commands and `@` files."""

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame

from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_list import ActionList
from desktop_agent.ui.widgets.action_row import Row
from desktop_agent.ui.widgets.basic import column


class Completion(QFrame):
    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__()
        self._session = session
        self._editor = editor
        self._before = self._typed = ""  # the text before the cursor, and the end of it to replace
        self._lookup: asyncio.Task[None] | None = None
        self.list = ActionList("Completions", max_rows=6)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.triggered.connect(lambda _, choice: self._accept(choice))
        self.setProperty("role", "card")
        self.setLayout(column(self.list, margins=(4,) * 4))
        self.hide()
        editor.cursorPositionChanged.connect(self._update)
        editor.focused.connect(lambda _: self.hide())

    def take_key(self, event: QKeyEvent) -> bool:
        if self.isHidden() or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            return False
        match event.key():
            case Qt.Key.Key_Up | Qt.Key.Key_Down:
                by = 1 if event.key() == Qt.Key.Key_Down else -1
                self._choose((self.list.currentIndex().row() + by) % len(self.list.rows))
            case Qt.Key.Key_Escape:
                self.hide()
            case Qt.Key.Key_Tab:
                return self._accept(self.list.chosen)
            case Qt.Key.Key_Return | Qt.Key.Key_Enter if self.list.chosen != self._typed:
                return self._accept(self.list.chosen)
            case _:
                return False
        return True

    def _update(self) -> None:
        if self._lookup:
            self._lookup.cancel()
        before = self._editor.before_cursor
        if self._editor.hasFocus() and ("@" in before or before.startswith("/")):
            self._lookup = self._session.start(self._show_choices(before))
        else:
            self.hide()

    async def _show_choices(self, before: str) -> None:
        length, choices = await self._session.chat.completions(before)
        self._before, self._typed = before, before[len(before) - length :]
        self.list.show_rows([Row(choice, choice, aside=hint) for choice, hint in choices])
        self.setVisible(bool(choices))
        if choices:
            self._choose(0)

    def _choose(self, number: int) -> None:
        self.list.chosen = self.list.rows[number].key
        self.list.go_to(number)
        self.list.viewport().update()

    def _accept(self, choice: str) -> bool:
        """Insert a choice. Returns False if the text has changed since the list was made."""
        self.hide()
        if current := self._editor.before_cursor == self._before:
            self._editor.replace_before_cursor(self._typed, f"{choice} ")
        return current
