"""The row of an embedded model: download, pause, resume, use or remove it."""

import asyncio

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from desktop_agent.core.errors import as_problem
from desktop_agent.core.protocols import Progress
from desktop_agent.core.text import size_text
from desktop_agent.models.registry import Models
from desktop_agent.models.runtime.catalogue import CatalogueEntry
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets.basic import column, row, set_style_property
from desktop_agent.ui.widgets.dialog_parts import Banner, Button, Text, stretch_row


class ModelDownload(QWidget):
    use = Signal(str)
    installed = Signal(str)
    failed = Signal(str)

    def __init__(self, models: Models, entry: CatalogueEntry, *, removable: bool = False) -> None:
        super().__init__()
        self.entry = entry
        self._models = models
        self._removable = removable
        self._highlighted = False
        self._download: asyncio.Task[None] | None = None
        self._begun = entry.path.parent.exists()
        self.button = Button("", self.press)
        self.remove = Button("Remove", self._remove, "quiet", "trash")
        self.remove.setAccessibleName(f"Remove {entry.title}")
        self.problem = Banner()
        self.status = Text(role="muted")
        self._bar = QProgressBar(textVisible=False, maximum=1000)
        self._bar.setAccessibleName(f"Download of {entry.title}")
        badge = Text("Recommended" * (entry.name == "local/recommended"), "badge", wrap=False)
        name = row(Text(entry.title[:60], "strong", wrap=False), badge, None)
        words = column(name, Text(entry.description, "muted"), spacing=2)
        line = stretch_row(None, words, self.remove, self.button)
        self.setLayout(column(line, self._bar, self.status, self.problem))
        self.refresh()

    def highlight(self, highlighted: bool) -> None:
        """Make its button the primary one."""
        self._highlighted = highlighted
        self.refresh()

    def press(self) -> None:
        if self._download:
            self.pause()
        elif self.entry.installed:
            self.use.emit(self.entry.name)
        else:
            self.start()

    def start(self) -> None:
        if not (self._download or self.entry.installed):
            self._begun = True
            self.problem.show_text("")
            self._download = spawn(self, self._install())
            self._report(Progress("Starting the download"))
            self.refresh()

    def pause(self) -> None:
        if self._download:
            self._download.cancel()
            self._download = None
            self.status.show_text("Paused. What has arrived is kept.")
            self.refresh()

    def refresh(self) -> None:
        size = f" {size_text(self.entry.size)}" if self.entry.size else ""
        fetch = "Resume" if self._begun else f"Download{size}"
        text = "Cancel" if self._download else "Use" if self.entry.installed else fetch
        self.button.setText(text)
        set_style_property(
            self.button, "kind", "primary" if self._highlighted and not self._download else ""
        )
        self.button.setAccessibleName(f"{text}: {self.entry.title}")
        self.remove.setVisible(self._removable and self._begun and not self._download)
        self._bar.setVisible(bool(self._download))

    async def _install(self) -> None:
        try:
            await self._models.install(self.entry.name, self._report)
        except Exception as error:
            self._begun = self._bar.value() > 0
            self.problem.show_text(str(as_problem(error)), "danger")
        self._download = None
        self.status.show_text("")
        self.refresh()
        (self.installed if self.entry.installed else self.failed).emit(self.entry.name)

    def _report(self, progress: Progress) -> None:
        share = progress.done / progress.total if progress.total else 0
        self._bar.setValue(round(1000 * share))
        self.status.show_text(
            f"{progress.text}: {share:.0%}" if progress.total else f"{progress.text}…"
        )

    def _remove(self) -> None:
        async def remove() -> None:
            await self._models.remove(self.entry.name)
            self._begun = False
            self.status.show_text("")
            self.refresh()

        spawn(self, remove(), lambda problem: self.problem.show_text(str(problem), "danger"))
