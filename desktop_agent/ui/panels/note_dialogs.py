"""The dialogs in which the person writes a note, or about themselves."""

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.storage.history import Note
from desktop_agent.ui.widgets.dialog_parts import fit_dialog
from desktop_agent.ui.widgets.forms import FormDialog, TextArea

WHO_READS = "Every model gets this in every conversation, a cloud model too."
ABOUT_ME = "Your name, your work, where you live, and how you like to be answered."


class NoteDialog(FormDialog):
    def __init__(self, app: App, parent: QWidget, note: Note | None = None) -> None:
        super().__init__(parent, "Edit the note" if note else "New note")
        self._app, self._note = app, note
        self.text = TextArea("Note", note.text if note else "", "Invoices go into ~/Documents/Tax.")
        self.fill("sticky-note", WHO_READS, self.text)
        self.text.setFocus()
        fit_dialog(self, 560, 300)

    async def save(self) -> None:
        await self._app.save_note(
            self.text.toPlainText(), self._note.number if self._note else None
        )


class AboutMeDialog(FormDialog):
    def __init__(self, app: App, parent: QWidget) -> None:
        super().__init__(parent, "About me")
        self._app = app
        self.text = TextArea("About me", app.settings.fresh().about_me, ABOUT_ME)
        self.fill("user", WHO_READS, self.text)
        self.text.setFocus()
        fit_dialog(self, 560, 420)

    def save(self) -> None:
        self._app.set_about_me(self.text.toPlainText())
