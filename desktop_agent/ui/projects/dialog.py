"""The dialog that makes or edits one project."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.app.app import App
from desktop_agent.core.text import headline, visible
from desktop_agent.storage.projects import LONGEST_NAME, Project
from desktop_agent.ui.background import spawn
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.basic import ElidedLabel, IconLabel, column, icon_button, row
from desktop_agent.ui.widgets.dialog_parts import (
    Button,
    Text,
    fit_dialog,
    line_edit,
    panel,
    replace_widgets,
    short_path,
)
from desktop_agent.ui.widgets.forms import FormDialog, TextArea, labelled

FOLDERS = "The agent reads all in them without asking, except keys and passwords."
PINNED = "They go with every request, as they are then."
EXAMPLE = "For example: Amounts are in euros. Name new files by year and month."


class ProjectDialog(FormDialog):
    def __init__(self, app: App, project: Project, parent: QWidget) -> None:
        new = not app.projects.with_id(project.id)
        super().__init__(parent, "New project" if new else "Edit the project")
        self._app, self._project = app, project
        self.name = line_edit("Name", "Tax return")
        self.name.setMaxLength(LONGEST_NAME)
        self.name.setText(project.name)
        self.name.selectAll()
        self.instructions = TextArea("Instructions", project.instructions, EXAMPLE)
        self.folders = PathList("Folders", FOLDERS, "folder", project.folders)
        self.folders.offer("Add a folder…", self._choose_folder)
        self.pinned = PathList("Pinned files", PINNED, "pin", project.pinned)
        self.pinned.offer("Pin files…", self._choose_files)
        self.fill(
            "briefcase",
            "Each new conversation in it starts with these.",
            labelled("Name", self.name),
            self.folders,
            self.pinned,
            written := labelled("Instructions", self.instructions),
        )
        written.setStretch(1, 1)
        self.name.setFocus()
        fit_dialog(self, 640, 640)

    async def save(self) -> None:
        edited = replace(
            self._project,
            name=self.name.text(),
            folders=self.folders.paths,
            pinned=self.pinned.paths,
            instructions=self.instructions.toPlainText(),
        )
        self._app.projects.save(await asyncio.to_thread(self._app.projects.checked, edited))

    @property
    def _start(self) -> Path:
        return Path(self.folders.paths[0]) if self.folders.paths else Path.home()

    async def _choose_folder(self) -> list[str]:
        return await file_dialogs.choose_folder(self, "Choose a folder to work in", self._start)

    async def _choose_files(self) -> list[str]:
        return await file_dialogs.choose_files(self, "Pin files", self._start)


class PathList(QWidget):
    """A titled list of paths, each with a button that takes it out."""

    def __init__(self, title: str, about: str, glyph: str, paths: Iterable[str]) -> None:
        super().__init__()
        self.paths: tuple[str, ...] = ()
        self._glyph = glyph
        self._lines = column(spacing=0)
        self._head = row(column(Text(title, "strong"), Text(about, "hint"), spacing=2))
        self._head.setStretch(0, 1)
        self.setLayout(column(self._head, self._lines, spacing=4))
        self.add(paths)

    def offer(self, words: str, choose: Callable[[], Awaitable[list[str]]]) -> None:
        async def add() -> None:
            self.add(await choose())

        self._head.addWidget(button := Button(words, lambda: spawn(self, add()), picture="plus"))
        self.setFocusProxy(button)

    def add(self, paths: Iterable[str]) -> None:
        self._show((*self.paths, *paths))

    def _remove(self, path: str) -> None:
        self.setFocus()
        self._show(other for other in self.paths if other != path)

    def _show(self, paths: Iterable[str]) -> None:
        self.paths = tuple(dict.fromkeys(paths))
        replace_widgets(self._lines, *map(self._line, self.paths))

    def _line(self, source: str) -> QWidget:
        path = Path(source)
        name = headline(path.name or source, 48)
        where = ElidedLabel(visible(short_path(path.parent)), "muted")
        remove = icon_button("x", f"Remove {name}", partial(self._remove, source))
        return panel(row(IconLabel(self._glyph), Text(name, wrap=False), where, remove, spacing=8))
