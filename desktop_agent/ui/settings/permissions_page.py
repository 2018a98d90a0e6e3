"""Standing permissions, and whether this system has a sandbox."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.actions import Permission
from desktop_agent.core.text import headline
from desktop_agent.ui.approval.command_text import Source
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.page import Page, group, listed
from desktop_agent.ui.widgets import dialog_parts
from desktop_agent.ui.widgets.basic import column
from desktop_agent.ui.widgets.dialog_parts import Button, Notice, Text

CONFINED = (
    "This system has a sandbox. What runs without asking can write only to the workspace, "
    "has no network and cannot read your secrets."
)
UNCONFINED = "approved steps run with all your rights, as you chose under Commands"
NONE = "Nothing yet. Tick “Always allow” when you approve something, and it appears here."


class PermissionsPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._trust = app.services.trust
        self._settings = app.settings
        self.sandbox = Notice("Checking for a sandbox…", "info")
        self._list = column()
        allowed = group("Always allowed", "Each holds in one workspace.", self._list)
        self.fill("Permissions", self.sandbox, allowed)
        self._refill()
        spawn(self, self._probe())

    async def _probe(self) -> None:
        if why := await self._trust.why_no_sandbox():
            so = UNCONFINED if self._settings.now.unconfined else "commands ask first"
            self.sandbox.say(f"This system has no sandbox, so {so}. {why}")
        else:
            self.sandbox.say(CONFINED, "success")

    def _refill(self) -> None:
        lines = [self._line(permission) for permission in self._trust.permissions]
        dialog_parts.refill(self._list, listed(*lines or [Text(NONE, "muted")]))

    def _line(self, permission: Permission) -> QWidget:
        kinds = {"command": "This exact command", "read-only": "Read-only commands"}
        title = kinds.get(permission.kind, permission.label)
        place = Text(f"In {dialog_parts.short_path(Path(permission.workspace))}", "muted")
        revoke = Button("Revoke", partial(self._revoke, permission))
        revoke.setAccessibleName(f"Revoke {headline(permission.label or title)}")
        words = column(Text(title, "strong"), place, spacing=2)
        line = column(dialog_parts.labelled(None, words, revoke))
        if permission.kind == "command":
            line.addWidget(Source(permission.value, "Command", "bash"))
        return dialog_parts.panel(line)

    def _revoke(self, permission: Permission) -> None:
        self._trust.revoke(permission)
        self._refill()
