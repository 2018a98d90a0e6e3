"""The settings page for embedded models, servers and their keys."""

import re
from functools import partial

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.app.model_choices import title_of
from desktop_agent.core.errors import Problem
from desktop_agent.models.presets import PRESETS
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.ui.background import spawn
from desktop_agent.ui.settings.auto_models import AutoModels
from desktop_agent.ui.settings.model_download import ModelDownload
from desktop_agent.ui.settings.page import Page, group, list_card
from desktop_agent.ui.settings.server_form import (
    ServerForm,
    describe_key_storage,
    open_options,
)
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.basic import column, row
from desktop_agent.ui.widgets.dialog_parts import (
    Banner,
    Button,
    Text,
    card,
    line_edit,
    panel,
    replace_widgets,
    separator,
    stretch_row,
)

_HUB_PAGE = re.compile(r"https://huggingface\.co/([^/]+/[^/]+)/(?:blob|resolve)/main/([^?]+).*")


class ModelsPage(Page):
    def __init__(self, app: App) -> None:
        super().__init__()
        self._app = app
        self._models = app.models
        self.downloads: dict[str, ModelDownload] = {}
        self._downloads = column(spacing=12)
        for entry in self._models.entries():
            self._download_row(entry)
        self.gguf = line_edit("Another model", "A GGUF file on Hugging Face")
        self.gguf.returnPressed.connect(self._add_from_hub)
        self.gguf_problem = Banner()
        add = Button("Download", self._add_from_hub)
        another = row(self.gguf, add, Button("Open a file…", lambda: spawn(self, self._browse())))

        self._servers = column()
        self._problem = Banner()
        self.form = ServerForm(app, PRESETS.values())
        self.form.connected.connect(self._list_servers)
        self.auto = AutoModels(app)
        self._list_servers()
        self.fill(
            "Models",
            group(
                "Servers and keys",
                "A key goes only to the address that it was saved for, and is never shown again.",
                self._servers,
                self._problem,
                card(self.form),
            ),
            group(
                "In the app",
                "These run on this computer. Closing Settings pauses a download.",
                card(self._downloads, another, self.gguf_problem),
            ),
            group(
                "Auto",
                "Auto gives each task to one of these, by what it needs, the price and past "
                "results. It asks before a conversation on this computer goes to the cloud.",
                self.auto,
            ),
        )

    def _download_row(self, entry: CatalogueEntry) -> ModelDownload:
        if entry.name not in self.downloads:
            download = self.downloads[entry.name] = ModelDownload(
                self._models, entry, removable=True
            )
            download.use.connect(self.chosen)
            self._downloads.addWidget(download)
            self._downloads.addWidget(separator())
        return self.downloads[entry.name]

    def _add_from_hub(self) -> None:
        name = _HUB_PAGE.sub(r"\1/\2", self.gguf.text().strip())
        try:
            entry = self._models.find(f"local/hf:{name}")
        except Problem:
            example = "OWNER/REPOSITORY/FILE.gguf, or paste the address of the file's page"
            self.gguf_problem.show_text(f"Name a GGUF file as {example}.", "danger")
            return
        self.gguf.clear()
        self.gguf_problem.show_text("")
        self._download_row(entry).start()

    async def _browse(self) -> None:
        for path in await file_dialogs.choose_file(
            self, "Choose a model file", "GGUF models (*.gguf)"
        ):
            self.chosen.emit(f"local/{path}")

    def _list_servers(self) -> None:
        lines = [self._server(provider) for provider in self._models.providers()]
        replace_widgets(self._servers, *([list_card(*lines)] if lines else []))
        self.auto.refresh()

    def _server(self, provider: str) -> QWidget:
        title = title_of(provider)
        address = self._models.address(provider)
        about = (address, describe_key_storage(self._app, provider))
        words = column(Text(title, "strong"), *(Text(t, "muted") for t in about), spacing=2)
        options = Button(
            "Options",
            partial(open_options, self, self._app, provider, address),
            "quiet",
            "sliders-horizontal",
        )
        options.setAccessibleName(f"Options for {title}")
        line = stretch_row(None, words, options)
        if provider in self._app.settings.now.servers:
            remove = Button("Remove", partial(self._remove, provider), "quiet", "trash")
            remove.setAccessibleName(f"Remove {title} and its key")
            line.addWidget(remove)
        return panel(line)

    def _remove(self, provider: str) -> None:
        async def remove() -> None:
            await self._app.disconnect(provider)
            self._list_servers()

        self._problem.show_text("")
        self.form.status.show_text("")
        spawn(self, remove(), lambda problem: self._problem.show_text(str(problem), "danger"))
