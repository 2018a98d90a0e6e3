"""The dialog with the details and earlier versions of one plugin, MCP server or skill."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import clip, headline, visible
from desktop_agent.extensions.registry import Extensions
from desktop_agent.extensions.source import Extension
from desktop_agent.ui.approval.details import facts_table, titled_text
from desktop_agent.ui.approval.review_area import ReviewArea
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.confirm import confirm
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    dialog_header,
    dialog_layout,
    fit_dialog,
    panel,
    replace_widgets,
    set_visible,
)
from desktop_agent.ui.widgets.focus import order_tab_stops
from desktop_agent.ui.widgets.forms import Dropdown

ICONS = {"plugin": "puzzle", "server": "server", "skill": "sparkles"}
_LOST = {
    "plugin": "Its file, earlier versions, settings and secrets will be deleted.",
    "server": "Its entry, its secrets and any sign-in will be deleted.",
    "skill": "The app's copy of its folder will be deleted.",
}


class ExtensionDialog(QDialog):
    def __init__(self, extensions: Extensions, extension: Extension, parent: QWidget) -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        name = headline(extension.name)
        self.setWindowTitle(visible(name))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._extensions, self._extension = extensions, extension
        self._problem = Banner(clip(extension.error, 4_000), "danger")
        self._versions, self._code = column(), column()
        known = {
            "State": extension.state.capitalize(),
            "Source": extension.origin,
            "Version": extension.version,
            "Access": "; ".join(extension.access),
            "Tools": ", ".join(extension.tools),
        }
        parts = [self._problem, facts_table(known)]
        if extension.kind == "plugin":
            self._source = extensions.plugins.plugin(extension.name).source
            self._show_code(self._source)
            parts.append(panel(column(self._versions, self._code, spacing=0)))
            spawn(self, self._list_versions(), self._failed)
        review_area = ReviewArea(parts)
        review_area.setAccessibleName(f"About {visible(name)}")
        about = Text(headline(extension.description, 300), "muted")
        head = dialog_header(IconTile(ICONS[extension.kind]), Text(name, "title"), about)
        delete = Button("Delete…", lambda: spawn(self, self._delete(), self._failed), "danger")
        set_visible(delete, extension.removable)
        leave = Button("Sign out", lambda: spawn(self, self._sign_out(), self._failed))
        set_visible(leave, extension.signed_in)
        close = Button("Close", self.reject)
        self.setLayout(dialog_layout(head, review_area, delete, leave, None, close))
        review_area.setFocus()
        fit_dialog(self, 760, min(review_area.height_at(720) + 170, 720))

    def focusNextPrevChild(self, next: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(next)

    def _show_code(self, source: str) -> None:
        replace_widgets(self._code, titled_text(f"{self._extension.name}.py", source.rstrip("\n")))

    async def _list_versions(self) -> None:
        versions = await self._extensions.plugins.versions(self._extension.name)
        if not (others := {v.digest: v for v in versions if v.source != self._source}):
            return
        titles = {
            digest: f"Version {v.version or digest[:7]}, approved "
            f"{datetime.fromtimestamp(v.approved):%d %b %Y, %H:%M}"
            for digest, v in others.items()
        }
        choice = Dropdown("Version to show", {"": "The present version"} | titles)
        restore = Button("Restore this version", partial(self._restore, choice), picture="undo")
        restore.setEnabled(False)

        def show() -> None:
            restore.setEnabled(bool(choice.value))
            self._show_code(others[choice.value].source if choice.value else self._source)

        choice.currentIndexChanged.connect(show)
        replace_widgets(self._versions, panel(row(choice, restore, margins=(0, 0, 0, 8))))

    def _restore(self, choice: Dropdown) -> None:
        async def restore() -> None:
            await self._extensions.plugins.restore(self._extension.name, choice.value)
            self.accept()

        spawn(self, restore(), self._failed)

    async def _sign_out(self) -> None:
        await self._extensions.servers.sign_out(self._extension.name)
        self.accept()

    async def _delete(self) -> None:
        extension = self._extension
        question = f"Delete the {extension.kind} “{self.windowTitle()}”?"
        if await confirm(self, question, _LOST[extension.kind], "Delete"):
            await self._extensions.delete(extension)
            self.accept()

    def _failed(self, problem: Problem) -> None:
        self._problem.show_text(str(problem), "danger")
