"""The dialogs that add an MCP server, configure a plugin, and approve a plugin."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLayout, QLineEdit, QWidget

from desktop_agent.core.actions import Action, Grant
from desktop_agent.core.errors import Problem
from desktop_agent.extensions.plugins.manifest import Setting
from desktop_agent.extensions.registry import Extensions
from desktop_agent.ui.approval.details import detail_widgets
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets import file_dialogs, theme
from desktop_agent.ui.widgets.basic import row
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, fit_dialog, line_edit, set_visible
from desktop_agent.ui.widgets.forms import FormDialog, TextArea, labelled

EXAMPLE = """https://mcp.example.org/mcp

or

{
  "mcpServers": {
    "time": {"command": "uvx", "args": ["mcp-server-time"]}
  }
}"""
RIGHTS = (
    "A server with a command starts now, and runs with your own rights. Add only those that you "
    "trust. Keys in the JSON go into your keyring."
)
ShowWarning = Callable[[str], None]  # told if a secret is held only until quit


class ServerDialog(FormDialog):
    def __init__(self, extensions: Extensions, warn: ShowWarning, parent: QWidget) -> None:
        super().__init__(parent, "Add MCP servers", "Add")
        self._servers, self._warn = extensions.servers, warn
        self.json = TextArea("Address or JSON of the servers", placeholder=EXAMPLE)
        self.json.setFont(theme.mono_font(12))
        pick = Button("Import a file…", lambda: spawn(self, self._import()), picture="folder-open")
        about = "Paste a server's address or its JSON, or import another app's file."
        self.fill("server", about, self.json, Banner(RIGHTS), extra=[pick])
        self.json.setFocus()
        fit_dialog(self, 660, 460)

    async def save(self) -> None:
        await self._add(partial(self._servers.add, self.json.toPlainText()))

    async def _import(self) -> None:
        for path in await file_dialogs.choose_file(self, "Import MCP servers"):
            self.accept_after(self._add(partial(self._servers.add_file, Path(path))))

    async def _add(self, add: Callable[[], Awaitable[str]]) -> None:
        self.problem.show_text("Starting the servers, to learn their tools…", "info")
        self._warn(await add())


class PluginSettingsDialog(FormDialog):
    def __init__(
        self, extensions: Extensions, name: str, warn: ShowWarning, parent: QWidget
    ) -> None:
        super().__init__(parent, f"Set up {name}")
        self._plugins, self._warn = extensions.plugins, warn
        self._plugin = plugin = self._plugins.plugin(name)
        self._declared = plugin.outline.manifest.settings
        self._forgotten: set[str] = set()
        self.fields: dict[str, QLineEdit] = {}
        self.fill("puzzle", plugin.outline.description, *map(self._field, self._declared), None)
        next(iter(self.fields.values())).setFocus()
        fit_dialog(self, 540, 180 + 68 * len(self.fields))

    def _field(self, setting: Setting) -> QLayout:
        hint = setting.default or "Optional" * (not setting.required)
        edit = self.fields[setting.name] = line_edit(setting.label, hint)
        edit.returnPressed.connect(self.save_button.click)
        if not setting.secret:
            edit.setText(self._plugin.settings.get(setting.name, ""))
            return labelled(setting.label, edit)

        def forget() -> None:
            self._forgotten.add(setting.name)
            edit.setPlaceholderText(hint)
            edit.setFocus()
            button.hide()

        edit.setEchoMode(QLineEdit.EchoMode.Password)
        button = Button("Forget", forget, "quiet", "trash")
        if saved := setting.name in self._plugin.settings:
            edit.setPlaceholderText("Saved. Type to replace it.")
        set_visible(button, saved)
        return labelled(
            setting.label, row(edit, button), about="Kept in your keyring, never shown."
        )

    async def save(self) -> None:
        values = dict.fromkeys(self._forgotten, "")
        for setting in self._declared:
            text = self.fields[setting.name].text()
            if text or not setting.secret:  # a secret that is left empty stays as it is
                values[setting.name] = text if setting.secret else text.strip()
        self._warn(await self._plugins.configure(self._plugin.name, values))
        if unset := self._plugins.plugin(self._plugin.name).unset:
            raise Problem(f"Saved, but it stays off until it has: {', '.join(unset)}.")


class PluginReviewDialog(FormDialog):
    """Shows a plugin's code. `action` installs exactly the content that is shown."""

    def __init__(self, action: Action, parent: QWidget) -> None:
        super().__init__(parent, action.title, "Approve")
        self._action = action
        review_area = ReviewArea([Banner(action.caution), *detail_widgets(action.detail)])
        self.fill("shield", "It does not run until you approve this exact code.", review_area)
        review_area.setFocus()
        fit_dialog(self, 760, min(review_area.height_at(720) + 170, 760))

    async def save(self) -> None:
        self.problem.show_text("Installing…", "info")
        await self._action.run(Grant())
