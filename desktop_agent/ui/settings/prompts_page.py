"""The settings page that lists the saved prompts, and the dialog that edits one."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.app.saved_prompts import INPUT
from desktop_agent.ui.settings.list_page import Entry, ListPage
from desktop_agent.ui.widgets.dialog_parts import fit_dialog, line_edit
from desktop_agent.ui.widgets.forms import FormDialog, TextArea, labelled

EXAMPLE = f"For example: Translate this into German, and keep its tone: {INPUT}"
FILLING = f"What you type after the name goes where {INPUT} stands, or else at the end."


class PromptsPage(ListPage):
    glyph, noun = "message-square", "prompt"
    nothing = "Save what you often ask, and send it by its name."
    loss = "What you have written in it will be lost."

    def __init__(self, app: App) -> None:
        self._app = app
        super().__init__("Prompts", "To send one, type / and its name in the message box.")

    def entries(self) -> Iterator[Entry]:
        for name, text in self._app.prompts.all().items():
            editor = partial(PromptDialog, self._app, self, name, text)
            yield Entry(f"/{name}", text, editor, partial(self._app.prompts.delete, name))

    def creator(self) -> "PromptDialog":
        return PromptDialog(self._app, self)


class PromptDialog(FormDialog):
    """Edits the prompt with this name; with none, makes a new one."""

    def __init__(self, app: App, parent: QWidget, name: str = "", text: str = "") -> None:
        super().__init__(parent, "Edit the prompt" if name else "New prompt")
        self._app, self._name = app, name
        self.name = line_edit("Name", "translate")
        self.name.setText(name)
        self.text = TextArea("Prompt", text, EXAMPLE)
        self.fill(
            "message-square",
            "Type / and its name to send it.",
            labelled("Name", self.name),
            written := labelled("Prompt", self.text, about=FILLING),
        )
        written.setStretch(1, 1)
        (self.text if name else self.name).setFocus()
        fit_dialog(self, 600, 460)

    async def save(self) -> None:
        await self._app.extensions.refresh()  # whose names it must not take
        self._app.prompts.save(self.name.text(), self.text.toPlainText(), self._name)
