"""The talk key, and Esc while there is a recording or playback to stop."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.voice.playback import Playback

TALK = "Ctrl+Space; F4"  # some systems keep the first for themselves
_HELD = (Qt.Key.Key_Space, Qt.Key.Key_F4)
# On X11 a repeat is a release and a press, which Qt fails to pair when the machine is busy.
_REPEAT_MS = 30


class VoiceKeys(QObject):
    def __init__(
        self, session: Session, talk: PushToTalk, playback: Playback, widget: QWidget
    ) -> None:
        """Bind the keys for the whole window of `widget`."""
        super().__init__(widget)
        self._session = session
        self._talk = talk
        self._playback = playback
        self._widget = widget
        self._up = QTimer(self, singleShot=True, interval=_REPEAT_MS)
        self._up.timeout.connect(self._release)
        key = QShortcut(widget)
        key.setAutoRepeat(False)
        key.setKeys(QKeySequence.listFromString(TALK))
        key.activated.connect(self._press)
        self._escape = QShortcut(widget)
        self._escape.setEnabled(False)
        self._escape.setKeys(QKeySequence.listFromString("Esc; Ctrl+Esc"))
        self._escape.activated.connect(self._end)
        talk.changed.connect(self._claim_escape)
        playback.changed.connect(self._claim_escape)
        session.follow(self._claim_escape, "turn")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Watch for the talk key's release. It is installed only while that key is down."""
        if event.type() == QEvent.Type.FocusOut:
            watched.removeEventFilter(self)
            self._talk.focus_lost()
        elif isinstance(event, QKeyEvent) and event.key() in _HELD:
            if event.type() == QEvent.Type.KeyPress:
                self._up.stop()
            elif event.type() == QEvent.Type.KeyRelease and not event.isAutoRepeat():
                self._up.start()
            return True  # with Ctrl let go first, the repeats would type spaces
        return False

    def _press(self) -> None:
        if self._up.isActive():
            self._up.stop()
        else:
            self._widget.window().windowHandle().installEventFilter(self)
            self._talk.press()

    def _release(self) -> None:
        self._widget.window().windowHandle().removeEventFilter(self)
        self._talk.release()

    def _claim_escape(self) -> None:
        # While the agent works, Esc is Stop, which silences too.
        sounding = bool(self._playback.playing) and not self._session.chat.busy
        self._escape.setEnabled(sounding or self._talk.listening or self._talk.state == "writing")

    def _end(self) -> None:
        if self._talk.listening or self._talk.state == "writing":
            self._talk.cancel()
        else:
            self._playback.silence()
