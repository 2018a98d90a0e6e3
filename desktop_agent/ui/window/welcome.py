"""The first start: one page with three ways to a model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QLayout, QWidget

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import PRESETS, Preset
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.model_download import Offer
from desktop_agent.ui.settings.server_form import ServerForm, title_of
from desktop_agent.ui.widgets import dialog_parts
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import Button, Emblem, Notice, Text
from desktop_agent.ui.widgets.forms import Choice

WIDTH = 680


class Welcome(QWidget):
    chosen = Signal(str)

    def __init__(self, app: App, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        dialog_parts.dress(self)
        self._app = app
        self._looked = False
        self.offers = [Offer(app.services.models, entry) for entry in app.services.models.entries()]
        for offer in self.offers:
            offer.use.connect(self._choose)
            offer.installed.connect(self._installed)
            offer.failed.connect(self._offer_another)
        self.offers[0].urge(True)
        embedded = _head("cpu", "Run a model in the app", "Private and free. No account needed.")

        self.search = Text("Looking for one that is running…", "muted")
        self.again = Button("Look again", self._look, "quiet", "refresh")
        self.again.setEnabled(False)
        self._problem = Notice()
        self._found = column()
        local = _head("server", "Use a server on this computer", self.search, self.again)

        self.form = ServerForm(app, (preset for preset in PRESETS.values() if preset.needs_key))
        self.form.connected.connect(self._connected)
        self._keyed = column()
        keyed = _head("key", "Use an API key", "The strongest models, billed by their provider.")

        greeting = Text("Welcome to Desktop Agent", "display")
        promise = "See what a command will do, approve it, undo it. First, choose a model."
        page = dialog_parts.panel(
            column(
                column(greeting, Text(promise, "muted"), spacing=4, margins=(2, 0, 0, 6)),
                dialog_parts.card(
                    embedded, *(p for offer in self.offers for p in (dialog_parts.rule(), offer))
                ),
                dialog_parts.card(local, self._found, self._problem),
                dialog_parts.card(keyed, self.form, self._keyed),
                spacing=10,
            )
        )
        page.setMaximumWidth(WIDTH)
        across = row(None, page, None, spacing=0)
        across.setStretch(1, 1000)
        down = column(None, across, None, spacing=0, margins=(20, 16, 20, 16))
        self.setLayout(column(dialog_parts.scrolled(down, "Welcome")))

    def showEvent(self, event: QShowEvent) -> None:
        if not self._looked:
            self._look()

    def _choose(self, name: str) -> None:
        for offer in self.offers:
            offer.pause()
        self.chosen.emit(name)

    def _installed(self, name: str) -> None:
        if self.isVisible():  # else the person has chosen another meanwhile
            self._choose(name)

    def _offer_another(self, failed: str) -> None:
        other = next(offer for offer in self.offers if offer.entry.name != failed)
        for offer in self.offers:
            offer.urge(offer is other)
        other.button.setFocus()

    def _look(self) -> None:
        self._looked = True
        self.again.setEnabled(False)
        self.search.say("Looking for one that is running…")
        spawn(self, self._discover(), self._failed)

    async def _discover(self) -> None:
        found = await self._app.services.models.discover()
        kinds = [preset.title for preset in PRESETS.values() if preset.local]
        none = f"No running {', '.join(kinds[:-1])} or {kinds[-1]} was found."
        running = f"Found {' and '.join(preset.title for preset, _ in found)} running."
        self.search.say(running if found else none)
        self.again.setEnabled(True)
        choices = (Start(p.name, names, partial(self._use_local, p)) for p, names in found)
        dialog_parts.refill(self._found, *choices)

    def _use_local(self, preset: Preset, name: str) -> None:
        async def use() -> None:
            await self._app.connect(preset.name, preset.address)
            self._choose(name)

        self._problem.say("")
        spawn(self, use(), self._failed)

    def _failed(self, problem: Problem) -> None:
        self.again.setEnabled(True)
        self._problem.say(str(problem), "danger")

    def _connected(self, provider: str, names: list[str]) -> None:
        if names:
            choice = Start(provider, names, self._choose)
            dialog_parts.refill(self._keyed, choice)
            choice.show()
            choice.button.setFocus()
        else:
            dialog_parts.refill(self._keyed, Notice(f"{title_of(provider)} lists no chat models."))


class Start(QFrame):
    """One of a server's models, and the button that starts with it."""

    def __init__(self, provider: str, names: list[str], use: Callable[[str], None]) -> None:
        super().__init__()
        titles = {name: name.removeprefix(f"{provider}/") for name in names}
        models = self.models = Choice(f"Model of {title_of(provider)}", titles, names[0])
        self.button = Button("Start", lambda: use(models.value), "primary")
        self.button.setAccessibleName(f"Start with {title_of(provider)}")
        title = Text(title_of(provider), "strong", wrap=False)
        self.setLayout(dialog_parts.labelled(title, models, self.button))


def _head(picture: str, title: str, about: str | Text, *after: QWidget) -> QLayout:
    line = Text(about, "muted") if isinstance(about, str) else about
    words = column(Text(title, "heading"), line, spacing=1)
    return dialog_parts.labelled(Emblem(picture, side=36), words, *after)
