"""The header's button that names the conversation's project, with the menu of all projects."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QMenu, QPushButton

from desktop_agent.core.text import visible
from desktop_agent.storage.projects import Project
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import escape_mnemonic, plain_tooltip
from desktop_agent.ui.widgets.icons import icon

ABOUT = "Folders, pinned files and instructions that new conversations start from"


class ProjectButton(QPushButton):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setProperty("kind", "quiet")
        self.setAccessibleName("Project")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoDefault(True)  # so that Enter presses it while it has the focus
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.setMenu(self._menu)
        session.follow(self._refresh, "project", "settings")

    def make_from_conversation(self) -> None:
        """Propose a project with the conversation's folders and the files in its memory."""
        chat, app = self._session.chat, self._session.app
        files = (e.source for e in chat.memory.entries if e.kind != "page" and e.state != "missing")
        lasting = tuple(file for file in files if not Path(file).is_relative_to(app.home))
        now = self._session.project
        name = "" if now else chat.conversation.workspace.root.name
        draft = Project(name, chat.state.folders, lasting, now.instructions if now else "")
        self._edit(draft).accepted.connect(lambda: chat.set_project(draft.id))

    def _edit(self, project: Project) -> QDialog:
        from desktop_agent.ui.projects.dialog import ProjectDialog

        dialog = ProjectDialog(self._session.app, project, self.window())
        dialog.open()
        return dialog

    def _refresh(self) -> None:
        project = self._session.project
        name = visible(project.name) if project else "Project"
        short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 130)
        self.setText(escape_mnemonic(f" {short}"))
        self.setIcon(icon("briefcase", "accent" if project else "muted"))
        told = f"In the project “{name}”. New conversations start there too." if project else ABOUT
        self.setToolTip(plain_tooltip(told))
        self.setAccessibleDescription(told)

    def _fill_menu(self) -> None:
        menu, session, now = self._menu, self._session, self._session.project
        menu.clear()
        for project in session.app.projects.all():
            words = escape_mnemonic(f"New conversation in {visible(project.name)}")
            glyph = icon("briefcase", "accent" if project == now else "muted")
            menu.addAction(glyph, words, partial(session.new_in, project))
        if now:
            leave = partial(session.new_in, None)
            menu.addAction(icon("square-pen", "muted"), "New conversation in no project", leave)
        menu.addSeparator()
        if now:
            menu.addAction(icon("pencil", "muted"), "Edit this project…", partial(self._edit, now))
        make = self.make_from_conversation
        menu.addAction(icon("plus", "muted"), "Make a project from this conversation…", make)
        manage = partial(session.settings_wanted.emit, "projects")
        menu.addAction(icon("settings", "muted"), "All projects…", manage)
