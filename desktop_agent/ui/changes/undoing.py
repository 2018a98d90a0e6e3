"""Carries out Undo and Redo for the window's buttons and keys."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QWidget

from desktop_agent.app import undo_wording
from desktop_agent.core.undo import Conflicts, Undone
from desktop_agent.ui.session import Notice, Session

Attempt = Callable[[Conflicts], Awaitable[Undone]]

SLOW_SECONDS = 0.3  # after which an Undo that has no card to show it says that it is working
NOTICE_SECONDS = 6


class Undoing(QObject):
    """Knows which requests and steps are being put back, so that their buttons can show it."""

    changed = Signal()

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.working: dict[str, bool] = {}  # by id: whether it is being redone
        self._session = session
        self._parent = parent
        self._next_click = 0.0

    def takes_click(self, target: str) -> bool:
        """False for the second click of a double click, which may find Redo where Undo was."""
        now = time.monotonic()
        if now < self._next_click or target in self.working:
            return False
        self._next_click = now + QApplication.doubleClickInterval() / 1000
        return True

    def click(self, message: str, target: str, *, redo: bool) -> None:
        """Act on a button in the transcript: of a request, a step, or a rewind's `message`."""
        chat = self._session.chat
        attempt: Attempt
        if target == message and chat.conversation.message(message).covers:
            attempt = partial(chat.timeline.undo_card, message, redo=redo)
        elif any(request.id == target for request in chat.requests):
            attempt = partial(chat.undo.revert_request, target, redo=redo)
        else:
            attempt = partial(chat.undo.revert, [target], redo=redo)

        async def run() -> None:
            undone = await self.run(self._parent, attempt, target, redo=redo)
            if undone and not (undone.changes or undone.conflicts):  # else the card shows it
                self._tell(undone, redo=redo)

        if self.takes_click(target):
            self._session.start(run())

    def last(self, *, redo: bool = False) -> None:
        """Undo the last request of the conversation on screen, or reverse its last Undo."""
        chat = self._session.chat
        undo_last = partial(chat.undo.undo_last, chat.id, whole_request=True)
        attempt: Attempt = partial(chat.undo.redo_last, chat.id) if redo else undo_last

        async def run() -> None:
            if undone := await self.run(self._parent, attempt, redo=redo):
                self._tell(undone, redo=redo)

        self._session.start(run())

    def rewind(self, message: str) -> None:
        self._session.start(
            self.run(self._parent, partial(self._session.chat.timeline.rewind, message))
        )

    async def run(
        self, parent: QWidget, attempt: Attempt, target: str = "", *, redo: bool = False
    ) -> Undone | None:
        """Undo or redo, asking about any conflicts. None if the person cancelled."""
        from desktop_agent.ui.changes.undo_conflicts import undo_with_conflicts

        shown = partial(self._on_card, target) if target else self._with_notice
        return await undo_with_conflicts(parent.window(), partial(shown, attempt, redo), redo=redo)

    async def _on_card(self, target: str, attempt: Attempt, redo: bool, way: Conflicts) -> Undone:
        self.working[target] = redo
        self.changed.emit()
        try:
            return await attempt(way)
        finally:
            self.working.pop(target, None)
            self.changed.emit()

    async def _with_notice(self, attempt: Attempt, redo: bool, way: Conflicts) -> Undone:
        notice = Notice(undo_wording.working(redo=redo), tone="info", lasting=True)
        post = partial(self._session.notice_posted.emit, notice)
        later = asyncio.get_running_loop().call_later(SLOW_SECONDS, post)
        try:
            return await attempt(way)
        finally:
            later.cancel()
            self._session.notice_withdrawn.emit(notice)

    def _tell(self, undone: Undone, *, redo: bool) -> None:
        self._session.inform(undo_wording.outcome(undone, redo=redo), seconds=NOTICE_SECONDS)
