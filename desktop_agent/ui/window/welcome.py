"""The page for the first start, with three ways to get a model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from desktop_agent.app.app import App
from desktop_agent.app.model_choices import title_of
from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import PRESETS, Preset
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.model_download import ModelDownload
from desktop_agent.ui.settings.server_form import ServerForm
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    IconTile,
    Text,
    apply_dialog_style,
    card,
    panel,
    replace_widgets,
    scroll_area,
    separator,
    stretch_row,
)
from desktop_agent.ui.widgets.forms import Dropdown

WIDTH = 680


class WelcomePage(QWidget):
    chosen = Signal(str)

    def __init__(self, app: App, parent: QWidget | None = None, *more: QWidget) -> None:
        """`more` stands between the greeting and the models."""
        super().__init__(parent)
        apply_dialog_style(self)
        self._app = app
        self._searched = False
        self.downloads = [ModelDownload(app.models, entry) for entry in app.models.entries()]
        for download in self.downloads:
            download.use.connect(self._choose)
            download.installed.connect(self._installed)
            download.failed.connect(self._offer_another)
        self.downloads[0].highlight(True)
        embedded = _head("cpu", "Run a model in the app", "Private and free. No account needed.")

        self.search = Text("Looking for one that is running…", "muted")
        self.again = Button("Look again", self._find_servers, "quiet", "refresh")
        self.again.setEnabled(False)
        self._problem = Banner()
        self._found = column()
        local = _head("server", "Use a server on this computer", self.search, self.again)

        self.form = ServerForm(app, (preset for preset in PRESETS.values() if preset.needs_key))
        self.form.connected.connect(self._connected)
        self._cloud_models = column()
        cloud = _head("key", "Use an API key", "The strongest models, billed by their provider.")

        greeting = Text("Welcome to Desktop Agent", "display")
        promise = "See what will happen, approve it, undo it. First, choose a model."
        page = panel(
            column(
                column(greeting, Text(promise, "muted"), spacing=4, margins=(2, 0, 0, 6)),
                *more,
                card(
                    embedded, *(p for download in self.downloads for p in (separator(), download))
                ),
                card(local, self._found, self._problem),
                card(cloud, self.form, self._cloud_models),
                spacing=10,
            )
        )
        page.setMaximumWidth(WIDTH)
        across = row(None, page, None, spacing=0)
        across.setStretch(1, 1000)
        down = column(None, across, None, spacing=0, margins=(20, 16, 20, 16))
        self.setLayout(column(scroll_area(down, "Welcome")))

    def showEvent(self, event: QShowEvent) -> None:
        if not self._searched:
            self._find_servers()

    def _choose(self, name: str) -> None:
        for download in self.downloads:
            download.pause()
        self.chosen.emit(name)

    def _installed(self, name: str) -> None:
        if self.isVisible():  # else the person has chosen another meanwhile
            self._choose(name)

    def _offer_another(self, failed: str) -> None:
        other = next(download for download in self.downloads if download.entry.name != failed)
        for download in self.downloads:
            download.highlight(download is other)
        other.button.setFocus()

    def _find_servers(self) -> None:
        self._searched = True
        self.again.setEnabled(False)
        self.search.show_text("Looking for one that is running…")
        spawn(self, self._discover(), self._failed)

    async def _discover(self) -> None:
        found = await self._app.models.discover()
        kinds = [preset.title for preset in PRESETS.values() if preset.local]
        none = f"No running {', '.join(kinds[:-1])} or {kinds[-1]} was found."
        running = f"Found {' and '.join(preset.title for preset, _ in found)} running."
        self.search.show_text(running if found else none)
        self.again.setEnabled(True)
        choices = (ServerModelRow(p.name, names, partial(self._use_local, p)) for p, names in found)
        replace_widgets(self._found, *choices)

    def _use_local(self, preset: Preset, name: str) -> None:
        async def use() -> None:
            await self._app.connect(preset.name, preset.address)
            self._choose(name)

        self._problem.show_text("")
        spawn(self, use(), self._failed)

    def _failed(self, problem: Problem) -> None:
        self.again.setEnabled(True)
        self._problem.show_text(str(problem), "danger")

    def _connected(self, provider: str, names: list[str]) -> None:
        if names:
            choice = ServerModelRow(provider, names, self._choose)
            replace_widgets(self._cloud_models, choice)
            choice.show()
            choice.button.setFocus()
        else:
            replace_widgets(
                self._cloud_models, Banner(f"{title_of(provider)} lists no chat models.")
            )


class ServerModelRow(QFrame):
    """One of a server's models, and the button that starts with it."""

    def __init__(self, provider: str, names: list[str], use: Callable[[str], None]) -> None:
        super().__init__()
        titles = {name: name.removeprefix(f"{provider}/") for name in names}
        models = self.models = Dropdown(f"Model of {title_of(provider)}", titles, names[0])
        self.button = Button("Start", lambda: use(models.value), "primary")
        self.button.setAccessibleName(f"Start with {title_of(provider)}")
        title = Text(title_of(provider), "strong", wrap=False)
        self.setLayout(stretch_row(title, models, self.button))


def _head(picture: str, title: str, about: str | Text, *after: QWidget) -> QLayout:
    line = Text(about, "muted") if isinstance(about, str) else about
    words = column(Text(title, "heading"), line, spacing=1)
    return stretch_row(IconTile(picture, side=36), words, *after)
