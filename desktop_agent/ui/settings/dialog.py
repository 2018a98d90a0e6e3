"""The settings: a list of pages, each built when it is first shown."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QScrollArea, QStackedWidget, QWidget

from desktop_agent.app.app import App
from desktop_agent.storage.settings import ABOUT
from desktop_agent.ui.settings.agents_page import AgentsPage
from desktop_agent.ui.settings.browser_page import BrowserPage
from desktop_agent.ui.settings.extensions_page import ExtensionsPage
from desktop_agent.ui.settings.model_download import ModelDownload
from desktop_agent.ui.settings.models_page import ModelsPage
from desktop_agent.ui.settings.page import Page
from desktop_agent.ui.settings.permissions_page import PermissionsPage
from desktop_agent.ui.settings.projects_page import ProjectsPage
from desktop_agent.ui.settings.prompts_page import PromptsPage
from desktop_agent.ui.settings.section_page import SectionPage
from desktop_agent.ui.settings.undo_page import UndoPage
from desktop_agent.ui.settings.usage_page import UsagePage
from desktop_agent.ui.settings.voice_page import VoicePage
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Button, apply_dialog_style, fit_dialog, panel
from desktop_agent.ui.widgets.dimmer import Dimmer
from desktop_agent.ui.widgets.focus import order_tab_stops
from desktop_agent.ui.widgets.simple_list import SimpleList, SimpleRow


class PageEntry(NamedTuple):
    icon: str = "sliders-horizontal"
    build: Callable[[App], Page] | None = None  # else it is made from the section of its title


# To add a page, add a line. A section of the settings that has no line is listed last.
PAGES = {
    "General": PageEntry(),
    "Desktop": PageEntry("panel-left"),
    "Models": PageEntry("cpu", ModelsPage),
    "Agents": PageEntry("bot", AgentsPage),
    "Projects": PageEntry("briefcase", ProjectsPage),
    "Prompts": PageEntry("message-square", PromptsPage),
    "Goals": PageEntry("target"),
    "Memory": PageEntry("file-text"),
    "Voice": PageEntry("mic", VoicePage),
    "Extensions": PageEntry("puzzle", ExtensionsPage),
    "Commands": PageEntry("terminal"),
    "Browser": PageEntry("globe", BrowserPage),
    "Permissions": PageEntry("shield-check", PermissionsPage),
    "Undo": PageEntry("undo", UndoPage),
    "Usage": PageEntry("clock", UsagePage),
}


class SettingsDialog(QDialog):
    """Opens at `page`, a title in lower case. `chosen` names a model to use, as it closes."""

    chosen = Signal(str)

    def __init__(self, app: App, parent: QWidget | None = None, page: str = "") -> None:
        super().__init__(parent)
        apply_dialog_style(self)
        self.setWindowTitle("Settings")
        self._app = app
        self._built: dict[str, Page] = {}
        self.stack = QStackedWidget()
        titles = list(dict.fromkeys([*PAGES, *(about.section for about in ABOUT.values())]))
        self.list = SimpleList("Pages")
        self.list.fill(
            [SimpleRow(title, icon=PAGES.get(title, PageEntry()).icon) for title in titles]
        )
        self.list.currentRowChanged.connect(lambda number: self._show(titles[number]))
        close = self._close = Button("Done", self.accept)
        side = panel(column(self.list, close, margins=(10, 16, 10, 14)), "side")
        side.setFixedWidth(176)
        close.setFixedWidth(155)
        self.setLayout(row(side, self.stack, spacing=0))
        self.list.setCurrentRow(next((n for n, t in enumerate(titles) if t.lower() == page), 0))
        Dimmer(self)
        fit_dialog(self, 880, 660)

    def focusNextPrevChild(self, next: bool) -> bool:
        order_tab_stops(self.list, self.stack, self._close)
        moved, page = super().focusNextPrevChild(next), self.focusWidget()
        if isinstance(page, QScrollArea) and not page.verticalScrollBar().maximum():
            return super().focusNextPrevChild(next)  # the keys would have nothing to do there
        return moved

    def done(self, result: int) -> None:
        self.list.setFocus()  # a field applies what was typed as the focus leaves it
        for download in self.findChildren(ModelDownload):
            download.pause()
        super().done(result)

    def _show(self, title: str) -> None:
        if title not in self._built:
            build = PAGES.get(title, PageEntry()).build or partial(SectionPage, section=title)
            self._built[title] = build(self._app)
            self._built[title].chosen.connect(self._use)
            self.stack.addWidget(self._built[title])
        self.stack.setCurrentWidget(self._built[title])

    def _use(self, model: str) -> None:
        self._app.settings.change(model=model)
        self.chosen.emit(model)
        self.accept()
