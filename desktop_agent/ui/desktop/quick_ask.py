"""A small window above all others, whose message begins a new conversation."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCursor, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame

from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import theme
from desktop_agent.ui.widgets.basic import ElidedLabel, IconLabel, column, label, row
from desktop_agent.ui.widgets.icons import app_icon
from desktop_agent.ui.window.main_window import NAME

WIDTH = 620


class QuickAsk(QFrame):
    """The quick-ask window. Esc hides it, and keeps what was typed."""

    sent = Signal()

    def __init__(self, session: Session) -> None:
        flags = Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint
        super().__init__(None, Qt.WindowType.Dialog | flags)
        self.setObjectName("quick")
        self.setWindowTitle(f"Quick ask – {NAME}")
        self.setWindowIcon(app_icon())
        self._session = session
        self.editor = Editor(lambda _: False, lambda _: False)
        self.editor.setFont(theme.ui_font(16))
        self.editor.setPlaceholderText("Ask anything")
        self.editor.submitted.connect(self._send)
        self.editor.textChanged.connect(self._fit, Qt.ConnectionType.QueuedConnection)
        self._model = ElidedLabel(role="hint")
        top = row(column(IconLabel("app", size=28), None), self.editor, spacing=10)
        hints = row(self._model, label("Enter sends    Esc closes", "hint"), margins=(45, 0, 0, 0))
        self.setLayout(column(top, hints, margins=(16, 16, 16, 12)))
        self.setFixedWidth(WIDTH)

    def toggle(self) -> None:
        if self.isActiveWindow():
            self.hide()
            return
        model = self._session.next_model
        self._model.setText(f"New conversation with {model}" if model else "New conversation")
        self._fit()
        room = (QApplication.screenAt(QCursor.pos()) or self.screen()).availableGeometry()
        self.move(room.center().x() - WIDTH // 2, room.top() + room.height() // 4)
        self.show()
        self.raise_()
        self.activateWindow()
        self.editor.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.hide()

    def _fit(self) -> None:
        self.resize(WIDTH, self.sizeHint().height())

    def _send(self) -> None:
        if self.editor.text.strip():
            self.hide()
            self.sent.emit()
            with self._session.showing_errors():
                self._session.ask(self.editor.text)
                self.editor.clear()
