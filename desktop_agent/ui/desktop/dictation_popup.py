"""Dictation into another program, and the small window that shows it."""

import unicodedata
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QCursor, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import clip
from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.voice.dictation_bar import DictationBar
from desktop_agent.ui.voice.playback import Playback
from desktop_agent.ui.widgets.basic import Debounce, button, column, frame, icon_button, label, row

WIDTH = 480

Writer = Callable[[str], Awaitable[None]]


class DictationPopup(QFrame):
    """Shows while the microphone is on, and keeps words that could not be typed.

    `writer` is asked as a recording ends, and gives the function that writes where the person is.
    """

    def __init__(
        self,
        session: Session,
        playback: Playback,
        writer: Callable[[], Coroutine[Any, Any, Writer]],
    ) -> None:
        kind = Qt.WindowType
        flags = kind.FramelessWindowHint | kind.WindowStaysOnTopHint | kind.WindowDoesNotAcceptFocus
        super().__init__(None, kind.Tool | flags | kind.X11BypassWindowManagerHint)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
        self.setObjectName("quick")
        self.setWindowTitle("Dictation")
        self._session = session
        self._find_writer = writer
        self._writer: Awaitable[Writer] | None = None
        self._kept = ""
        self.talk = PushToTalk(session, self, self._tell)
        self._bar = DictationBar(session, self.talk, playback)
        self.sentence, self._words = label(wrap=True), label(role="muted", wrap=True)
        self._copy = button("Copy", self._copy_kept, "primary")
        close = icon_button("x", "Close", self._dismiss)
        line = row(column(self.sentence, self._words), self._copy, close, margins=(8, 4, 2, 4))
        line.setStretch(0, 1)
        self._note = frame("note", line)
        self._fading = Debounce(self, 2500, self._fade)
        self.setLayout(column(self._bar, self._note, spacing=0, margins=(6, 6, 6, 2)))
        self.setFixedWidth(WIDTH)
        self.talk.changed.connect(self._changed)
        self.talk.transcribed.connect(lambda words, _: session.start(self._write(words)))
        self.setFocus()  # on Wayland it gets the keyboard, and the talk key must press no button
        self._tell("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.talk.cancel()

    def _changed(self) -> None:
        if self.talk.listening:
            self._writer = None
        elif self.talk.state == "writing" and not self._writer:
            self._writer = self._session.start(self._find_writer())
        self._refresh()

    async def _write(self, words: str) -> None:
        assert self._writer
        words = " ".join(words.split())  # a line break would send a message, or run a command
        unspaced = unicodedata.east_asian_width(words[-1]) in "WF"
        self.hide()  # on Wayland it has the keyboard
        try:
            await (await self._writer)(words if unspaced else f"{words} ")
        except Problem as problem:
            self._kept = f"{self._kept} {words}".strip()
            self._tell(str(problem))
        else:
            self._refresh()

    def _tell(self, sentence: str) -> None:
        self.sentence.setText(sentence)
        self._fading.start()
        self._refresh()

    def _fade(self) -> None:
        if not self._kept:
            self._dismiss()

    def _dismiss(self) -> None:
        self._kept = ""
        self.sentence.clear()
        self._refresh()

    def _copy_kept(self) -> None:
        QApplication.clipboard().setText(self._kept)
        self._dismiss()

    def _refresh(self) -> None:
        self._bar.refresh()
        self._words.setText(clip(self._kept, 300))
        for part in (self._words, self._copy):
            part.setVisible(bool(self._kept))
        self._note.setVisible(bool(self.sentence.text()))
        if shown := self.talk.state != "idle" or bool(self.sentence.text()):
            room = (QApplication.screenAt(QCursor.pos()) or self.screen()).availableGeometry()
            height = max(self.heightForWidth(WIDTH), self.minimumSizeHint().height())
            self.setGeometry(
                room.center().x() - WIDTH // 2, room.bottom() - height - 48, WIDTH, height
            )
        self.setVisible(shown)
