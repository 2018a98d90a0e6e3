"""Files, folders, links and pictures that are dropped or pasted."""

import asyncio

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFrame, QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.memory.sources import is_address
from desktop_agent.system.paths import private_folder
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets import Glyph, column, label


def take(session: Session, data: QMimeData, *, links: bool) -> bool:
    """Put what `data` names into memory. False if it is just text, as links are unless `links`."""
    sources = [url.toLocalFile() for url in data.urls() if url.isLocalFile()]
    # A spreadsheet offers copied cells as a picture too, and a browser a picture as its address.
    if not sources and data.hasImage() and (data.hasUrls() or not data.hasText()):
        session.start(_remember_picture(session, QImage(data.imageData())))
        return True
    if links:
        words = [url.toString() for url in data.urls()] or data.text().split(maxsplit=20)
        if all(map(is_address, words)):
            sources += words
    if sources:
        session.remember(sources)
    return bool(sources)


async def _remember_picture(session: Session, picture: QImage) -> None:
    chat = session.chat
    path = str(private_folder(session.app.services.home / "media") / f"{new_id()}.png")
    if not await asyncio.to_thread(picture.save, path):
        raise Problem("The picture could not be saved.")
    await chat.remember(path)


class DropSign(QFrame):
    """Covers the window while something is held over it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("drop")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        parts = (
            Glyph("download", "accent", 36),
            label("Drop to add to memory", "title"),
            label("Files, folders, pictures and links", "muted"),
        )
        layout = column(None, *parts, None, spacing=10)
        for part in parts:
            layout.setAlignment(part, Qt.AlignmentFlag.AlignHCenter)
        self.setLayout(layout)
