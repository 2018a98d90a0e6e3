"""The dialog for a server's temperature, extra fields and headers."""

import json

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.models.options import ServerOptions
from desktop_agent.ui.widgets.dialog_parts import fit_dialog, line_edit
from desktop_agent.ui.widgets.forms import FormDialog, TextArea, labelled

TEMPERATURE = "From 0, the steadiest, to 2. It is left out for a model that refuses it."
FIELDS = "JSON that is merged into each request for a reply. A null takes a field out."
HEADERS = (
    "One a line. A value that may be a secret goes into your system's keyring, and is never "
    "shown again."
)


class ServerOptionsDialog(FormDialog):
    def __init__(self, parent: QWidget, app: App, title: str, address: str) -> None:
        super().__init__(parent, f"Options for {title}")
        self._app = app
        self._address = address
        # As stored, even if that is not valid, so that it can be mended here.
        stored = app.settings.now.server_options.get(address, {})
        self.temperature = line_edit("Temperature", "The model's own")
        self.temperature.setText(str(stored.get("temperature", "")))
        fields = json.dumps(stored["fields"], ensure_ascii=False) if "fields" in stored else ""
        self.fields = TextArea("Extra fields", fields, '{"top_p": 0.9}')
        lines = (f"{name}: {value}" for name, value in stored.get("headers", {}).items())
        self.headers = TextArea("Headers", "\n".join(lines), "Name: value")
        self.fill(
            "sliders-horizontal",
            f"They go only to {address}.",
            labelled("Temperature", self.temperature, about=TEMPERATURE),
            labelled("Extra fields", self.fields, about=FIELDS),
            labelled("Headers", self.headers, about=HEADERS),
        )
        fit_dialog(self, 560, 590)
        self.temperature.setFocus()

    async def save(self) -> None:
        typed = self.temperature.text(), self.fields.toPlainText(), self.headers.toPlainText()
        await self._app.set_server_options(self._address, ServerOptions.parse(*typed))
