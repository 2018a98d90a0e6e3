"""The progress bar for what a turn is waiting for: a download, a file, or the next try."""

import math
import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from desktop_agent.core import events
from desktop_agent.core.protocols import Progress
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import ElidedLabel, column, label, plain_tooltip, row


class ActivityBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.words = ElidedLabel(role="muted")
        self.amount = label(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._due = 0.0
        self._countdown = QTimer(self, interval=250)
        self._countdown.timeout.connect(self._tick)
        self.setLayout(column(row(self.words, self.amount), self._bar, margins=(6, 0, 6, 2)))
        session.follow(lambda: self._show(session.chat.progress))
        session.chat_event.connect(self._on_event)

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.Working(progress):
                self._show(progress)
            case events.Retrying(cause, seconds):
                self._show(Progress(cause))
                self._bar.hide()
                self._due = time.monotonic() + seconds
                self._countdown.start()
                self._tick()
            case events.Done() | events.TextDelta() | events.ReasoningDelta() | events.Output():
                if self._due:
                    self._show(None)

    def _show(self, progress: Progress | None) -> None:
        self._countdown.stop()
        self._due = 0
        self.setVisible(progress is not None)
        if progress:
            share = progress.done / progress.total if progress.total else 0
            self.words.setText(progress.text)
            self.words.setToolTip(plain_tooltip(progress.text))
            self.amount.setText(f"{share:.0%}" if progress.total else "")
            self._bar.setRange(0, 1000 if progress.total else 0)
            self._bar.setValue(round(share * 1000))
            self._bar.show()

    def _tick(self) -> None:
        if (left := math.ceil(self._due - time.monotonic())) > 0:
            self.amount.setText(f"Trying again in {left} s")
        else:
            self._show(None)
