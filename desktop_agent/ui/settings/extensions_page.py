"""The settings page for plugins, MCP servers and skills."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QScrollArea, QWidget

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Event, StateChanged
from desktop_agent.core.text import headline
from desktop_agent.extensions.source import Extension
from desktop_agent.system.paths import private_folder
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.extension_dialog import ExtensionDialog
from desktop_agent.ui.settings.extension_forms import (
    PluginReviewDialog,
    PluginSettingsDialog,
    ServerDialog,
)
from desktop_agent.ui.settings.mail_setup import MailSetupDialog
from desktop_agent.ui.settings.page import Page
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.basic import column, discard, icon_button, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    panel,
    separator,
    set_visible,
    stretch_row,
)
from desktop_agent.ui.widgets.forms import Switch

Work = Coroutine[Any, Any, None]

_KINDS = {
    "plugin": ("Plugins", "Python files. The agent can write one when no tool fits."),
    "server": ("MCP servers", "Tools from other programs and services."),
    "skill": ("Skills", "Folders with a SKILL.md, read when a task calls for one."),
}
_WAITING = ("needs approval", "needs sign-in", "signing in")
_TONES = {"failed": "danger", "running": "success"} | dict.fromkeys(_WAITING, "warning")
_URGENT = ("failed", *_WAITING)  # these come first
SET_UP, SETTINGS, REVIEW, RETRY = "Set up", "Settings", "Review", "Retry"
_DIRECT = Qt.FindChildOption.FindDirectChildrenOnly
_MAIL = ("mail", "shipped")
SIGN_IN, CANCEL = "Sign in", "Cancel"


class ExtensionsPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._extensions = app.extensions
        self._lines: dict[tuple[str, str], ExtensionRow] = {}
        self._lists = {kind: column(spacing=0) for kind in _KINDS}
        self._empty = {kind: Text("Looking…", "muted") for kind in _KINDS}
        self.status = Banner()
        self.status.setProperty("role", "footer")
        actions = {
            "plugin": self._button("Open the folder", "folder-open", self._open_folder),
            "server": self._button("Add servers…", "plus", self._add_servers),
            "skill": self._button("Add a folder…", "plus", self._add_skill),
        }
        groups = []
        for kind, (title, about) in _KINDS.items():
            head = column(Text(title, "heading"), Text(about, "muted"), spacing=2)
            self._empty[kind].setContentsMargins(0, 14, 0, 14)
            card = panel(column(self._empty[kind], self._lists[kind], spacing=0), "card")
            card.setContentsMargins(16, 0, 14, 0)
            groups.append(column(stretch_row(None, head, actions[kind]), card, spacing=10))
        again = icon_button("refresh", "Look for changes", lambda: self._start(self._refresh()))
        self.fill("Extensions", *groups, action=again)
        if layout := self.layout():  # it stays in view, however far the page is scrolled
            layout.setSpacing(0)
            layout.addWidget(self.status)
        unsubscribe = app.subscribe(self._on_event)
        self.destroyed.connect(lambda *_: unsubscribe())
        self._start(self._refresh())

    def _button(self, text: str, picture: str, work: Callable[[], Work]) -> Button:
        return Button(text, lambda: self._start(work()), picture=picture)

    def _start(self, work: Work) -> None:
        self.status.show_text("")
        spawn(self, work, self._failed)

    def _failed(self, problem: Problem) -> None:
        self.status.show_text(str(problem), "danger")
        self._show()

    def _on_event(self, event: Event) -> None:
        if event == StateChanged("extensions"):
            self._show()

    async def _refresh(self) -> None:
        await self._extensions.refresh()
        self._show()

    def _show(self) -> None:
        """Update the rows in place, so that the focus stays where it is."""
        ordered = sorted(self._extensions.listed(), key=lambda each: each.state not in _URGENT)
        listed = {(each.kind, each.name): each for each in ordered}
        for kind, name in self._lines.keys() - listed.keys():
            self._lists[kind].removeWidget(line := self._lines.pop((kind, name)))
            discard(line)
        for key, extension in listed.items():
            if key not in self._lines:
                line = self._lines[key] = ExtensionRow()
                line.switched.connect(lambda each, on: self._start(self._switch(each, on)))
                line.opened.connect(self._open)
                line.asked.connect(lambda each, step: self._start(self._run_step(each, step)))
                self._lists[extension.kind].addWidget(line)
            self._lines[key].change(extension, self._next_step(extension))
        for kind, empty in self._empty.items():
            lines = [line for key, line in self._lines.items() if key[0] == kind]
            empty.show_text("" if lines else "None yet.")
            for line in lines:
                set_visible(line.rule, line is not lines[0])

    def _next_step(self, extension: Extension) -> str:
        if extension.state == "needs approval":
            return REVIEW
        if extension.kind == "server":
            steps = {"failed": RETRY, "needs sign-in": SIGN_IN, "signing in": CANCEL}
            return steps.get(extension.state, "") if extension.removable else ""
        if extension.kind == "plugin":
            plugin = self._extensions.plugins.plugin(extension.name)
            return SET_UP if plugin.unset else SETTINGS * bool(plugin.outline.manifest.settings)
        return ""

    def _open(self, extension: Extension) -> None:
        ExtensionDialog(self._extensions, extension, self).open()

    async def _switch(self, extension: Extension, on: bool) -> None:
        await self._extensions.enable(extension, on)
        self._show()
        plugins = self._extensions.plugins
        if on and extension.kind == "plugin" and plugins.plugin(extension.name).unset:
            await self._run_step(extension, SET_UP)

    async def _run_step(self, extension: Extension, step: str) -> None:
        if step == REVIEW:
            PluginReviewDialog(await self._extensions.plugins.pending(extension.name), self).open()
        elif step in (SET_UP, SETTINGS) and (extension.name, extension.origin) == _MAIL:
            MailSetupDialog(self._extensions, self.status.show_text, self).open()
        elif step in (SET_UP, SETTINGS):
            PluginSettingsDialog(
                self._extensions, extension.name, self.status.show_text, self
            ).open()
        elif step == SIGN_IN:
            self.status.show_text(await self._extensions.servers.sign_in(extension.name))
        elif step == CANCEL:
            await self._extensions.servers.cancel_sign_in(extension.name)
        else:
            self.status.show_text(f"Starting {headline(extension.name)}…", "info")
            await self._switch(extension, True)
            self.status.show_text("")

    async def _open_folder(self) -> None:
        await self._refresh()
        folder = await asyncio.to_thread(private_folder, self._extensions.plugins.folder)
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(folder)):
            raise Problem(f"This computer has no app that opens {folder}.")

    async def _add_servers(self) -> None:
        await self._refresh()
        dialog = ServerDialog(self._extensions, self.status.show_text, self)
        dialog.accepted.connect(self._show_last_server)
        dialog.open()

    def _show_last_server(self) -> None:
        """A new row may lie below the fold, and have a next step."""
        lines = [line for (kind, _), line in self._lines.items() if kind == "server"]
        if lines and (area := self.findChild(QScrollArea, options=_DIRECT)):
            area.ensureWidgetVisible(lines[-1], 0, 80)

    async def _add_skill(self) -> None:
        for folder in await file_dialogs.choose_folder(
            self, "Choose a skill's folder", Path.home()
        ):
            name = await self._extensions.skills.add(Path(folder))
            self.status.show_text(f"The skill {name} is added.", "success")


class ExtensionRow(QWidget):
    switched = Signal(Extension, bool)
    opened = Signal(Extension)
    asked = Signal(Extension, str)  # for its next step

    def __init__(self) -> None:
        super().__init__()
        self.rule = separator()
        self._name = Text(role="strong", wrap=False)
        self._state = Text(role="badge", wrap=False)
        self._about, self._origin, self._error = Text(), Text(role="hint"), Text(role="hint")
        self._step = Button("", lambda: self.asked.emit(self._extension, self._step.text()))
        self._more = Button("Details", lambda: self.opened.emit(self._extension), "quiet")
        self._link = Button("Copy the link", self._copy_link, "quiet")
        self._link.setToolTip("To paste into a browser on this computer, if none has opened")
        self._switch = Switch("")
        self._switch.clicked.connect(lambda on: self.switched.emit(self._extension, on))
        title = row(self._name, self._state, None)
        words = column(title, self._about, self._origin, self._error, spacing=2)
        buttons = row(self._link, self._step, self._more, self._switch, spacing=4)
        line = stretch_row(None, words, buttons)
        line.setContentsMargins(0, 11, 0, 11)
        self.setLayout(column(self.rule, line, spacing=0))

    def change(self, extension: Extension, step: str) -> None:
        self._extension, name, state = extension, headline(extension.name, 28), extension.state
        self._name.show_text(name)
        self._state.show_text(state.capitalize() if state in _TONES else "")
        set_style_property(self._state, "tone", _TONES.get(state, ""))
        self._about.show_text(headline(extension.description, 160))
        origin = extension.origin
        shown = origin if len(origin) <= 52 else f"…{origin[-50:]}"
        gap = "\n" if len(origin) > 24 else " · "
        self._origin.show_text(gap.join(filter(None, (shown, " · ".join(extension.access)))))
        self._error.show_text(headline(extension.error, 200))
        set_style_property(
            self._error, "tone", {"failed": "danger", "off": ""}.get(state, "warning")
        )
        self._step.setText(step)
        self._step.setAccessibleName(f"{step} {name}")
        set_visible(self._step, bool(step))
        set_visible(self._link, bool(extension.link))
        set_visible(self._more, not extension.link)
        self._more.setAccessibleName(f"Details of {name}")
        self._switch.setAccessibleName(f"Use {name}")
        self._switch.setChecked(state != "off")

    def _copy_link(self) -> None:
        QGuiApplication.clipboard().setText(self._extension.link)
