"""The microphone button."""

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtWidgets import QToolButton

from desktop_agent.ui.voice.dictation import PushToTalk
from desktop_agent.ui.widgets.basic import set_style_property
from desktop_agent.ui.widgets.icons import icon


class MicrophoneButton(QToolButton):
    def __init__(self, talk: PushToTalk) -> None:
        super().__init__()
        self.setObjectName("microphone")
        self._talk = talk
        self.setFixedSize(32, 32)
        self.setIconSize(QSize(17, 17))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip("Hold to talk, or tap to start and stop (Ctrl+Space)")
        self.pressed.connect(talk.press)
        self.released.connect(talk.release)
        talk.changed.connect(self._refresh)
        self._refresh()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Enter:
            self._talk.warm()
        elif event.type() == QEvent.Type.WindowDeactivate and self.isDown():
            self._talk.focus_lost()
            self.setDown(False)
        return super().event(event)

    def _refresh(self) -> None:
        listening = self._talk.listening
        self.setAccessibleName("Finish talking" if listening else "Talk")
        self.setIcon(icon("mic", "on_accent" if listening else "muted"))
        set_style_property(self, "kind", "primary" if listening else None)
