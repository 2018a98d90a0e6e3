"""The button and menu that add files, a folder or a web page to memory."""

from collections.abc import Awaitable
from pathlib import Path

from PySide6.QtWidgets import QMenu, QToolButton

from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import file_dialogs
from desktop_agent.ui.widgets.icons import icon


class AddToMemoryButton(QToolButton):
    def __init__(self, session: Session, glyph: str) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self._session = session
        self.setIcon(icon(glyph, "muted"))
        self.setAccessibleName("Add to memory")
        self.setToolTip("Add files, a folder or a web page to memory")
        menu = QMenu(self)
        menu.addAction(icon("file-text", "muted"), "Files…\tCtrl+O", self.files)
        menu.addAction(icon("folder", "muted"), "Folder…", self._folder)
        menu.addAction(icon("globe", "muted"), "Web page…", self._page)
        menu.addAction(
            icon("monitor", "muted"), "Screenshot…\tCtrl+Shift+X", session.screenshot_wanted.emit
        )
        self.setMenu(menu)

    def files(self) -> None:
        self._add(file_dialogs.choose_files(self, "Add files to memory", self._start))

    def _folder(self) -> None:
        self._add(file_dialogs.choose_folder(self, "Add a folder to memory", self._start))

    def _page(self) -> None:
        from desktop_agent.ui.widgets.confirm import ask_for_addresses

        self._add(ask_for_addresses(self))

    @property
    def _start(self) -> Path:
        root = self._session.chat.conversation.workspace.root
        return root if root.is_dir() else Path.home()

    def _add(self, choice: Awaitable[list[str]]) -> None:
        async def add() -> None:
            if sources := await choice:
                self._session.remember(sources)

        self._session.start(add())
