"""The form that connects a model server."""

import os
from collections.abc import Iterable

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from desktop_agent.app.app import App
from desktop_agent.app.model_choices import title_of
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.models.presets import PRESETS, Preset, default_preset, host_of
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, line_edit, scroll_into_view
from desktop_agent.ui.widgets.forms import Dropdown

OTHER = Preset("", "Another server", "")
WAITING = "Checking… If your keyring asks to be unlocked, that is to keep the key in it."


def _preset_of(provider: str) -> Preset:
    return default_preset(provider) if provider in PRESETS else OTHER


def open_options(parent: QWidget, app: App, provider: str, address: str) -> None:
    from desktop_agent.ui.settings.server_options import ServerOptionsDialog  # seldom needed

    ServerOptionsDialog(parent, app, title_of(provider), address).open()


def describe_key_storage(app: App, provider: str) -> str:
    """A sentence on where a provider's key is kept, or "" if it has none."""
    address, preset = app.models.address(provider), _preset_of(provider)
    if address in app.settings.now.keyed:
        return "The key is kept in your system's keyring."
    if app.keys.has(address):
        return "The keyring is missing or locked, so the key is held only until you quit."
    if address == preset.address and os.environ.get(preset.key_variable):
        return f"The key comes from {preset.key_variable}."
    return ""


class ServerForm(QWidget):
    connected = Signal(str, list)  # the provider, and its models

    def __init__(self, app: App, presets: Iterable[Preset]) -> None:
        super().__init__()
        self._app = app
        self._tried = ("", "")  # the last provider and address that were valid
        titles = {preset.name: preset.title for preset in (*presets, OTHER)}
        self.provider = Dropdown("Provider", titles, next(iter(titles)))
        self.provider.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.address = line_edit("Address", f"Address, such as {PRESETS['llamacpp'].address}")
        self.key = line_edit("API key")
        self.key.setEchoMode(QLineEdit.EchoMode.Password)
        self.button = Button("Connect", self._submit)
        self.key_page = Button("Get a key", self._open_key_page, "quiet", "external-link")
        # A server may need a header before it answers at all, so a failure offers them.
        self.options = Button(
            "Headers and other options…", self._open_options, "quiet", "sliders-horizontal"
        )
        self.status = Banner()
        line = row(self.provider, self.key, self.key_page, self.button)
        self.setLayout(column(line, self.address, self.status, row(self.options, None)))
        self.setTabOrder(self.key, self.address)
        self.provider.currentIndexChanged.connect(self._switch)
        self.address.returnPressed.connect(self.button.click)
        self.key.returnPressed.connect(self.button.click)
        self._switch()

    @property
    def _preset(self) -> Preset:
        return _preset_of(self.provider.value)

    def _switch(self) -> None:
        preset = self._preset
        self.address.setText(preset.address)
        moved = preset != PRESETS.get(preset.name)  # then the person must see where a key goes
        self.address.setVisible(moved or not preset.needs_key)
        self.key.setPlaceholderText(
            "Paste your key" if preset.needs_key else "Key, if it needs one"
        )
        self.key_page.setVisible(bool(preset.key_page))
        self.status.show_text("")
        self.options.hide()

    def _open_options(self) -> None:
        open_options(self, self._app, *self._tried)

    def _open_key_page(self) -> None:
        QDesktopServices.openUrl(QUrl(self._preset.key_page))

    def _submit(self) -> None:
        if self.button.hasFocus():  # or it goes on to the message box, where no key belongs
            self.key.setFocus()
        self.button.setEnabled(False)
        self.status.show_text(WAITING if self.key.text() else "Checking…", "info")
        spawn(self, self._connect(self._preset, self.address.text().strip(), self.key.text()))

    async def _connect(self, preset: Preset, address: str, key: str) -> None:
        self.options.hide()
        try:
            host = host_of(address := address.rstrip("/") or preset.address)
            provider = preset.name or host
            if (
                preset.needs_key
                and not key.strip()
                and not describe_key_storage(self._app, provider)
            ):
                raise Problem(f"Paste your {preset.title} key first.")
            self._tried = provider, address
            models = await self._app.connect(provider, address, key)
        except Exception as error:
            self.status.show_text(str(as_problem(error)), "danger")
            self.options.setVisible(self._tried[1] == address)
        else:
            self.key.setText("")  # unlike clear(), this leaves nothing for Ctrl+Z to bring back
            held = (
                key.strip()
                and self._app.models.address(provider) not in self._app.settings.now.keyed
            )
            said = f"Connected to {title_of(provider)}. {describe_key_storage(self._app, provider)}"
            self.status.show_text(said.strip(), "warning" if held else "success")
            self.connected.emit(provider, models)
        self.button.setEnabled(True)
        scroll_into_view(self.status)
