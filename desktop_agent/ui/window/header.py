"""Above the conversation: its title, which can be edited, its branches, project and folders."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QMenu

from desktop_agent.core import events
from desktop_agent.ui.chat import links
from desktop_agent.ui.projects.button import ProjectButton
from desktop_agent.ui.session import UNTITLED, Session
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.basic import (
    Debounce,
    ElidedEdit,
    button,
    escape_mnemonic,
    icon_button,
    plain_tooltip,
    row,
)
from desktop_agent.ui.widgets.icons import icon


class Header(QFrame):
    toggled = Signal(str)  # the name of a sidebar
    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("header")
        self._session = session
        self.title = ElidedEdit(placeholderText=UNTITLED, maxLength=200)
        self.title.setObjectName("title")
        self.title.setAccessibleName("Title of the conversation")
        self.title.setToolTip("Rename (F2)")
        self.title.editingFinished.connect(self._renamed)
        self.title.returnPressed.connect(self.finished)
        self.project = ProjectButton(session)
        self.workspace = button("Workspace", lambda: None, "quiet", "folder")
        self._menu = QMenu(self.workspace)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.workspace.setMenu(self._menu)
        self.branches = button("Branches", self.choose_branch, "quiet", "git-branch")
        self.branches.setToolTip("Go to a branch (Ctrl+J)")
        self.branches.hide()
        self._branched = False  # since they were last counted
        # Not at once: showing the messages comes before counting their branches.
        self._count_soon = Debounce(self, 400, lambda: session.start(self._count_branches()))
        more = icon_button("ellipsis", "More actions", lambda: None)
        self.more = QMenu(more)
        more.setMenu(self.more)
        more.setPopupMode(more.ToolButtonPopupMode.InstantPopup)
        left, right = (
            icon_button(glyph, f"Show or hide {words}", partial(self.toggled.emit, side), keys)
            for side, glyph, words, keys in (
                ("left", "panel-left", "conversations", "Ctrl+B"),
                ("right", "panel-right", "memory and tasks", "Ctrl+Shift+B"),
            )
        )
        parts = (left, self.title, self.branches, self.project, self.workspace, more, right)
        self.setLayout(row(*parts, spacing=4, margins=(10, 0, 10, 0)))
        self.setFixedHeight(52)
        session.follow(self._show_title, "title")
        session.follow(self._show_workspace, "folders")
        session.switched.connect(self._switched)
        session.chat_event.connect(self._on_event)

    def rename(self) -> None:
        self.title.setFocus()
        self.title.selectAll()

    def change_workspace(self) -> None:
        self._choose(lambda folder: [folder])

    def choose_branch(self) -> None:
        from desktop_agent.ui.window import branches

        self._session.start(branches.switch(self._session, self.window()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._show_title()
            self.finished.emit()
        else:
            super().keyPressEvent(event)

    @property
    def _folders(self) -> tuple[Path, ...]:
        return self._session.chat.conversation.workspace.folders

    def _switched(self) -> None:
        self.branches.hide()
        if self._session.chat.state.revision or self._session.chat.state.head:
            self._count_soon.start()

    def _on_event(self, event: events.Event) -> None:
        # A new branch exists only once a message is added to it.
        if isinstance(event, events.BranchChanged):
            self._branched = True
            self._count_soon.start()
        elif self._branched and isinstance(event, events.MessageAdded):
            self._branched = False
            self._count_soon.start()

    async def _count_branches(self) -> None:
        chat = self._session.chat
        ends = [message.id for message in await chat.timeline.branches()]
        if chat is self._session.chat:
            head = chat.state.head
            self._branched = bool(ends) and head not in ends
            place, count = (*ends, head).index(head) + 1, len(ends) + self._branched
            self.branches.setText(f" {place} of {count}")
            self.branches.setAccessibleDescription(f"Branch {place} of {count}")
            self.branches.setVisible(count > 1)

    def _renamed(self) -> None:
        if self.title.isModified() and (title := " ".join(self.title.text().split())):
            self._session.chat.rename(title)
        self._show_title()

    def _show_title(self) -> None:
        self.title.setText(self._session.chat.state.title)
        self.title.setCursorPosition(0)

    def _show_workspace(self) -> None:
        root, *more = self._folders
        name = self.fontMetrics().elidedText(
            root.name or str(root), Qt.TextElideMode.ElideMiddle, 150
        )
        self.workspace.setText(escape_mnemonic(f" {name}{f' +{len(more)}' if more else ''}"))
        told = "\n".join(("The agent works in:", *map(str, self._folders)))
        self.workspace.setToolTip(plain_tooltip(told))
        self.workspace.setAccessibleDescription(told)

    def _fill_menu(self) -> None:
        menu, folders = self._menu, self._folders
        menu.clear()
        for folder in folders:
            show = partial(links.open_file, self._session, self, folder)
            menu.addAction(icon("folder-open", "muted"), escape_mnemonic(f"Open {folder}"), show)
        menu.addSeparator()
        menu.addAction(
            icon("folder", "muted"), "Change workspace…\tCtrl+Shift+O", self.change_workspace
        )
        add = partial(self._choose, lambda folder: [*folders, folder])
        menu.addAction(icon("plus", "muted"), "Add a folder…", add)
        for folder in folders[1:]:
            remove = partial(self._session.set_folders, [f for f in folders if f != folder])
            menu.addAction(icon("x", "muted"), escape_mnemonic(f"Remove {folder.name}"), remove)

    def _choose(self, folders: Callable[[Path], list[Path]]) -> None:
        async def choose() -> None:
            for chosen in await file_dialogs.choose_folder(
                self, "Choose a folder to work in", self._folders[0]
            ):
                self._session.set_folders(folders(Path(chosen)))

        self._session.start(choose())
