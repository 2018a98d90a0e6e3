"""Keeps the message box and the conversation's stored draft the same."""

from PySide6.QtCore import QObject, Signal

from desktop_agent.ui.composer.editor import Editor
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import Debounce

LONG = 20_000  # characters; laying out much more than this would stall the window
SEPARATOR = "\n\n"


class Draft(QObject):
    """The draft is what was typed, followed by any long paste, which is kept out of the editor."""

    changed = Signal()

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(editor)
        self.pasted = ""
        self._session = session
        self._editor = editor
        self._chat = session.chat
        self._stored = ""
        self._soon = Debounce(self, 300, self.save)
        editor.textChanged.connect(self._edited)
        session.switched.connect(self._switched)
        session.changed.connect(self._changed)

    @property
    def text(self) -> str:
        return f"{self._editor.text}{SEPARATOR}{self.pasted}" if self.pasted else self._editor.text

    def hold(self, text: str) -> bool:
        """Keep a paste out of the editor if it is too long. Returns whether it was kept."""
        if long := len(text) > LONG:
            self.pasted = SEPARATOR.join(filter(None, (self.pasted, text)))
            self._edited()
        return long

    def drop_paste(self) -> None:
        self.pasted = ""
        self._edited()

    def clear(self) -> None:
        self._show("")
        self.save()

    def save(self) -> None:
        self._soon.stop()
        self._stored = self.text
        self._chat.box.set_draft(self._stored)

    def _edited(self) -> None:
        if not self.pasted:
            self.save()
        else:
            self._soon.ensure_started()
        self.changed.emit()

    def _switched(self) -> None:
        if self._soon.isActive():
            self.save()
        self._chat = self._session.chat
        self._show(self._chat.state.draft)

    def _changed(self, part: str) -> None:
        if part == "draft" and self._chat.state.draft != self._stored:
            self._show(self._chat.state.draft)
            self._editor.setFocus()

    def _show(self, text: str) -> None:
        typed, self.pasted = split(text)
        self._editor.set_text(typed)


def split(text: str) -> tuple[str, str]:
    if len(text) <= LONG:
        return text, ""
    separator = text.find(SEPARATOR, 0, LONG)
    return ("", text) if separator < 0 else (text[:separator], text[separator + len(SEPARATOR) :])
