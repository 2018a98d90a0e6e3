"""The line in the message box that shows a dictation: its level, its progress or its failure."""

from collections import deque

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from desktop_agent.core.text import clip
from desktop_agent.ui.chat.text import format_duration
from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.voice.playback import Playback
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import button, icon_button, label, row, set_style_property

STEP = 5  # pixels from one bar of the meter to the next


class LevelMeter(QWidget):
    """Bars for the last few seconds of loudness, newest at the right."""

    def __init__(self) -> None:
        super().__init__()
        self.levels: deque[float] = deque(maxlen=160)
        self.setAccessibleName("Microphone level")
        self.setMinimumSize(40, 22)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.color("accent"))
            for age in range(self.width() // STEP):
                heard = age < len(self.levels)
                height = max(3, 22 * self.levels[-1 - age] ** 2) if heard else 3
                painter.setOpacity(1 if heard else 0.25)
                left, top = self.width() - (age + 1) * STEP, (self.height() - height) / 2
                painter.drawRoundedRect(QRectF(left, top, 3, height), 1.5, 1.5)


class DictationBar(QFrame):
    def __init__(self, session: Session, talk: PushToTalk, playback: Playback) -> None:
        super().__init__()
        self.setObjectName("voice")
        self._talk = talk
        self._playback = playback
        self._announced = ""
        self.words = label()
        self.words.setMinimumWidth(60)
        self.meter = LevelMeter()
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._amount = label(role="muted")
        self._retry = button("Retry", talk.retry)
        self._retry.setToolTip("Recognise the recording that was kept")
        self._settings = button("Voice settings", lambda: session.settings_wanted.emit("voice"))
        self._cancel = icon_button("x", "Discard the recording", talk.cancel, "Esc")
        parts = (self.words, self.meter, self._bar, self._amount, self._retry, self._settings)
        self._row = row(*parts, self._cancel, spacing=10, margins=(12, 4, 4, 4))
        self._row.setStretchFactor(self.meter, 1)
        self._row.setStretchFactor(self._bar, 1)
        self.setLayout(self._row)
        talk.level.connect(self._on_level)

    def refresh(self) -> None:
        talk, failed = self._talk, self._talk.state == "failed"
        download = talk.download or (self._playback.download if talk.state == "idle" else None)
        share = download.done / download.total if download else 0
        self.setVisible(talk.state != "idle" or bool(download))
        set_style_property(self, "failed", failed)
        words = self._sentence()
        self.words.setText(f"{download.text} {share:.0%}" if download else words)
        self.words.setWordWrap(failed)
        self._row.setStretchFactor(self.words, int(failed))
        self.meter.setVisible(talk.listening)
        if not talk.listening:
            self.meter.levels.clear()
        self._bar.setVisible(not (talk.listening or failed))
        self._bar.setRange(0, 1000 if download else 0)
        self._bar.setValue(round(share * 1000))
        self._amount.setText(format_duration(talk.seconds))
        self._amount.setVisible(talk.state != "idle" and not failed)
        self._retry.setVisible(failed and talk.seconds > 0)
        self._settings.setVisible(failed)
        self._cancel.setVisible(talk.state != "idle")
        if words and words != self._announced and not talk.listening:  # it would be recorded
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, words))
        self._announced = words

    def _sentence(self) -> str:
        match self._talk.state:
            case "opening":
                return "Opening the microphone…"
            case "recording":
                return (
                    "Listening. Let go to finish" if self._talk.held else "Listening. Tap to finish"
                )
            case "writing":
                return "Writing it down…"
            case "failed":
                return clip(str(self._talk.problem), 400)
            case _:
                return ""

    def _on_level(self, level: float) -> None:
        self.meter.levels.append(level)
        self.meter.update()
        self._amount.setText(format_duration(self._talk.seconds))
