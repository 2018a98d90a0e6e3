"""The base of the dialogs that the agent opens, perhaps while the person is typing."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QGuiApplication, QWindow
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.app.chat import Chat
from desktop_agent.core.events import ApprovalClosed, Event
from desktop_agent.ui.widgets.dialog_parts import apply_dialog_style


class AgentPrompt(QDialog):
    """A dialog that closes itself when the request with this `id` ends. Show it with `open`."""

    def __init__(self, chat: Chat, id: str, parent: QWidget | None) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self._chat = chat
        self._closing_event = ApprovalClosed(id)
        self._unblocked: QWindow | None = None
        self._unsubscribe = chat.conversation.subscribe(self._on_event)

    def open(self) -> None:
        """Show the dialog, but block the window behind only once the dialog has the keyboard.

        Qt would block it at once, and drop the keys that the system still sends there.
        """
        super().open()
        behind = self.windowHandle().transientParent()
        if behind and behind is QGuiApplication.focusWindow():
            self._unblocked = behind
            self._set_blocked_window(None)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self._unblocked:
            self._set_blocked_window(self._unblocked)
            self._unblocked = None
        super().changeEvent(event)

    def done(self, result: int) -> None:
        unsubscribe, self._unsubscribe = self._unsubscribe, lambda: None
        unsubscribe()
        super().done(result)

    def _set_blocked_window(self, window: QWindow | None) -> None:
        assert self._unblocked
        self.windowHandle().setTransientParent(window)  # type: ignore[arg-type]
        # This is the one call on which Qt works out anew whether a window is blocked.
        self._unblocked.setTransientParent(self._unblocked.transientParent())

    def _on_event(self, event: Event) -> None:
        if event == self._closing_event:
            self.done(QDialog.DialogCode.Rejected)
