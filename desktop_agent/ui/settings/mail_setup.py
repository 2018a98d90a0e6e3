"""The mail plugin's set-up, which fills in a known provider's servers and says what it needs."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLayout, QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mail import providers
from desktop_agent.extensions.plugins.manifest import Setting
from desktop_agent.extensions.registry import Extensions
from desktop_agent.ui.settings.extension_forms import PluginSettingsDialog, ShowWarning
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, fit_dialog, set_visible

UNKNOWN = "Type your address. For a provider that is not known, its help pages name the servers."


class MailSetupDialog(PluginSettingsDialog):
    def __init__(self, extensions: Extensions, warn: ShowWarning, parent: QWidget) -> None:
        super().__init__(extensions, "mail", warn, parent)
        self._filled_for = providers.by_address(self.fields["address"].text())
        self.fields["address"].textChanged.connect(self._fill_servers)
        self.fields["imap"].textChanged.connect(self._advise)
        self._advise()
        fit_dialog(self, 580, 620)

    async def save(self) -> None:
        provider = self._provider()
        if provider and not provider.imap and not self.fields["imap"].text().strip():
            raise Problem(f"Mail at {provider.name} cannot be set up here, so nothing was saved.")
        await super().save()

    def _field(self, setting: Setting) -> QLayout:
        field = super()._field(setting)
        if setting.name != "address":
            return field
        self._advice, self._open = Banner(), Button("Open its page", self._open_page)
        self._advice.line.addWidget(self._open)
        return column(field, self._advice)

    def _provider(self) -> providers.Provider | None:
        return providers.of_settings({name: edit.text() for name, edit in self.fields.items()})

    def _fill_servers(self, address: str) -> None:
        """What the person has typed themselves stays."""
        before, self._filled_for = self._filled_for, providers.by_address(address)
        for name in ("imap", "smtp"):
            if self.fields[name].text() in ("", getattr(before, name, "")):
                self.fields[name].setText(getattr(self._filled_for, name, ""))
        self._advise()

    def _advise(self) -> None:
        provider = self._provider()
        tone = "warning" if provider and not provider.imap else "info"
        self._advice.show_text(provider.advice if provider else UNKNOWN, tone)
        set_visible(self._open, bool(provider and provider.link))

    def _open_page(self) -> None:
        if provider := self._provider():
            QDesktopServices.openUrl(QUrl(provider.link))
