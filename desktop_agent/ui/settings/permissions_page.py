"""The settings page for standing permissions and the state of the sandbox."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.actions import Permission
from desktop_agent.core.text import headline
from desktop_agent.system.platform import host
from desktop_agent.ui.approval.command_text import CommandText
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, group, list_card
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    panel,
    replace_widgets,
    short_path,
    stretch_row,
)

CONFINED = (
    "This system has a sandbox. What runs without asking can write only to the workspace, "
    "has no network and cannot read your secrets."
)
UNCONFINED = "approved steps run with all your rights, as you chose under Commands"
NONE = "Nothing yet. Tick “Always allow” when you approve something, and it appears here."


class PermissionsPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._trust = app.permissions
        self._settings = app.settings
        self.sandbox = Banner("Checking for a sandbox…", "info")
        self._list = column()
        allowed = group("Always allowed", "Each holds in one workspace.", self._list)
        self.fill("Permissions", self.sandbox, allowed)
        self._refill()
        spawn(self, self._probe())

    async def _probe(self) -> None:
        if why := await self._trust.why_no_sandbox():
            so = UNCONFINED if self._settings.now.unconfined else "commands ask first"
            self.sandbox.show_text(f"This system has no sandbox, so {so}. {why}")
        else:
            self.sandbox.show_text(CONFINED, "success")

    def _refill(self) -> None:
        lines = [self._line(permission) for permission in self._trust.permissions]
        replace_widgets(self._list, list_card(*lines or [Text(NONE, "muted")]))

    def _line(self, permission: Permission) -> QWidget:
        kinds = {"command": "This exact command", "read-only": "Read-only commands"}
        title = kinds.get(permission.kind, permission.label)
        place = Text(f"In {short_path(Path(permission.workspace))}", "muted")
        revoke = Button("Revoke", partial(self._revoke, permission))
        revoke.setAccessibleName(f"Revoke {headline(permission.label or title)}")
        words = column(Text(title, "strong"), place, spacing=2)
        line = column(stretch_row(None, words, revoke))
        if permission.kind == "command":
            line.addWidget(CommandText(permission.value, "Command", host.shell.name.lower()))
        return panel(line)

    def _revoke(self, permission: Permission) -> None:
        self._trust.revoke(permission)
        self._refill()
