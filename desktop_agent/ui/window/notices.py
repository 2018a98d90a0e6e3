"""Banners above the message box: an error or a notice, with buttons for the next step."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from desktop_agent.core.events import Event, Started
from desktop_agent.core.text import clip
from desktop_agent.ui.session import Notice, Session
from desktop_agent.ui.widgets.basic import (
    IconLabel,
    button,
    column,
    discard,
    frame,
    icon_button,
    label,
    row,
)

MOST = 3


class Notices(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._banners: dict[Notice, QFrame] = {}
        self._column = column()
        self.setLayout(self._column)
        self.hide()
        session.notice_posted.connect(self._add)
        session.notice_withdrawn.connect(self._remove)
        session.switched.connect(self._clear)
        session.chat_event.connect(self._on_event)

    @property
    def sentences(self) -> list[str]:
        return [notice.sentence for notice in self._banners]

    def _add(self, notice: Notice) -> None:
        self._remove(notice)
        if len(self._banners) == MOST:
            self._remove(next(iter(self._banners)))
        sentence = label(clip(notice.sentence, 600), wrap=True)
        sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        sentence.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        glyph = (
            IconLabel("triangle-alert", "danger") if notice.tone == "danger" else IconLabel("info")
        )
        buttons = [button(words, partial(self._use, notice, act)) for words, act in notice.buttons]
        dismiss = icon_button("x", "Dismiss", partial(self._remove, notice))
        layout = row(glyph, sentence, *buttons, dismiss, spacing=8, margins=(12, 7, 6, 7))
        layout.setStretch(1, 1)
        banner = self._banners[notice] = frame("notice", layout)
        banner.setProperty("tone", notice.tone)
        self._column.addWidget(banner)
        self.show()
        if notice.seconds:
            QTimer.singleShot(notice.seconds * 1000, banner, partial(self._remove, notice))
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, notice.sentence))

    def _use(self, notice: Notice, act: Callable[[], object]) -> None:
        # "Try again" has to be there still when the person is back from the settings.
        if len(notice.buttons) == 1:
            self._remove(notice)
        with self._session.showing_errors():
            act()

    def _remove(self, notice: Notice) -> None:
        if banner := self._banners.pop(notice, None):
            discard(banner)
        self.setVisible(bool(self._banners))

    def _clear(self) -> None:
        for notice in [notice for notice in self._banners if not notice.lasting]:
            self._remove(notice)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Started):
            self._clear()
