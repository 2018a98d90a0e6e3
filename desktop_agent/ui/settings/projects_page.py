"""The settings page that lists the projects."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.core.text import counted
from desktop_agent.storage.projects import Project
from desktop_agent.ui.projects.dialog import ProjectDialog
from desktop_agent.ui.settings.list_page import Entry, ListPage
from desktop_agent.ui.widgets.dialog_parts import short_path

ABOUT = "To start a conversation in one, choose it under Project, at the top of the window."


class ProjectsPage(ListPage):
    glyph, noun = "briefcase", "project"
    nothing = "A project has the folders, files and instructions for work that you come back to."
    loss = "Its instructions will be lost. Its conversations and your files stay."

    def __init__(self, app: App) -> None:
        self._app = app
        super().__init__("Projects", ABOUT)

    def entries(self) -> Iterator[Entry]:
        for project in self._app.projects.all():
            parts = [short_path(Path(folder)) for folder in project.folders]
            parts += [counted(len(project.pinned), "pinned file")] if project.pinned else []
            editor = partial(ProjectDialog, self._app, project, self)
            delete = partial(self._app.projects.delete, project.id)
            yield Entry(project.name, " · ".join(parts), editor, delete)

    def creator(self) -> ProjectDialog:
        return ProjectDialog(self._app, Project(), self)
