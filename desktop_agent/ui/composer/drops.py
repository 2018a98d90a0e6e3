"""Files, folders, links and pictures that are dropped or pasted."""

import asyncio
import os
from tempfile import TemporaryDirectory

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QFrame, QWidget

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.documents.sources import is_address
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.basic import IconLabel, column, label, row


def add_to_memory(session: Session, data: QMimeData, *, links: bool) -> bool:
    """Add the files or picture in `data` to memory, and web links too if `links` is set.

    Returns False if there was nothing to add.
    """
    sources = [url.toLocalFile() for url in data.urls() if url.isLocalFile()]
    # A spreadsheet offers copied cells as a picture too, and a browser a picture as its address.
    if not sources and data.hasImage() and (data.hasUrls() or not data.hasText()):
        session.start(attach_picture(session.chat, QImage(data.imageData()), "Pasted picture"))
        return True
    if links:
        words = [url.toString() for url in data.urls()] or data.text().split(maxsplit=20)
        if all(map(is_address, words)):
            sources += words
    if sources:
        session.remember(sources)
    return bool(sources)


async def attach_picture(chat: Chat, picture: QImage, name: str) -> None:
    """Have a picture go with the conversation's next message."""
    with TemporaryDirectory() as folder:  # the chat keeps a copy of its own
        path = os.path.join(folder, f"{name}.png")
        if not await asyncio.to_thread(picture.save, path):
            raise Problem("The picture could not be saved.")
        await chat.remember(path)


class DropTarget(QFrame):
    """An overlay that shows during a drag, and takes the drop before any field can."""

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self.setObjectName("drop")
        self._session = session
        parts = (
            IconLabel("download", "accent", 36),
            label("Drop to add to memory", "title"),
            label("Files, folders, pictures and links", "muted"),
        )
        self.setLayout(column(None, *(row(None, part, None) for part in parts), None, spacing=10))
        self.hide()
        window.winId()  # makes the handle
        window.windowHandle().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DragLeave:
            self.hide()
        if not isinstance(event, QDropEvent):
            return False
        data = event.mimeData()
        if not (data.hasUrls() or data.hasImage()):
            return False
        if event.type() == QEvent.Type.Drop:
            self.hide()
            if not add_to_memory(self._session, data, links=True):
                self._session.show_error(
                    Problem("Only files on this computer and web links can be added.")
                )
        else:
            self.setGeometry(self.window().rect())
            self.show()
        # Never a move, after which a file manager would delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        return True
