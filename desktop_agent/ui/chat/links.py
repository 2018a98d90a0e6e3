"""Opens links and files. It asks first before anything that could run a program."""

import asyncio
import os
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from desktop_agent.app import citations
from desktop_agent.core.documents import format_of
from desktop_agent.core.errors import Problem
from desktop_agent.core.message_links import linked_message
from desktop_agent.core.text import clip, visible
from desktop_agent.documents.sources import is_address
from desktop_agent.memory.files import Location
from desktop_agent.system.platform import host
from desktop_agent.ui import file_manager
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.text_viewer import TextViewer

# What the system shows and does not run.
_DOCUMENTS = frozenset(
    (
        *(".txt", ".md", ".log", ".csv", ".tsv", ".json", ".pdf", ".docx", ".xlsx", ".pptx"),
        *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".wav", ".mp3", ".ogg", ".flac", ".mp4"),
        *(".odt", ".ods", ".odp", ".epub", ".zip", ".bmp", ".tif", ".tiff", ".avif", ".heic"),
        *(".ics", ".eml"),
    )
)


def open_link(session: Session, parent: QWidget, link: str) -> None:
    """Open a link in a reply: a web page, an earlier message, a file, or another address."""
    if cited := linked_message(link):
        session.open(*cited)
        return

    async def follow() -> None:
        if location := await citations.locate(session.chat, link):
            view_source(session, parent, location)
        elif (name := citations.file_name(link)) and QUrl(link).scheme() != "file":
            raise citations.not_found(name)
        else:
            await _open(parent, QUrl(link), safe=False)

    session.start(_open_page(session, parent, link) if is_address(link) else follow())


def view_source(session: Session, parent: QWidget, location: Location) -> None:
    """Show a source as it is now, at a place: as pages or sheets where it has those, or as text."""
    path = Path(location.source)

    async def read() -> None:
        document = await session.app.read_document(location.source)
        offset = await asyncio.to_thread(citations.offset_of, document.text, location)
        viewer = TextViewer(parent, document.name, document.text, document.unread)
        viewer.add_button("Open in its app", lambda: open_file(session, viewer, path))
        viewer.show()
        if location != Location(location.source):
            viewer.go_to(offset)

    if is_address(location.source):
        open_link(session, parent, location.source)
    elif format_of(location.source):
        from desktop_agent.ui.viewer.dialog import Viewer

        viewer = Viewer(session, parent, location)
        viewer.add_button("Show the text", lambda: session.start(read()))
        viewer.add_button(
            "Show in folder", lambda: session.start(show_in_folder(session, viewer, path))
        )
        viewer.add_button("Open in its app", lambda: open_file(session, viewer, path))
        viewer.show()
    else:
        session.start(read())


async def show_in_folder(session: Session, parent: QWidget, path: Path) -> None:
    """Open the folder of a file, with the file selected where the system can do that."""
    if not await asyncio.to_thread(path.exists):
        raise Problem(f"{path} does not exist.")
    if not await file_manager.reveal(path):
        open_file(session, parent, path.parent)


def open_file(session: Session, parent: QWidget, path: Path) -> None:
    """Open a file or folder with the system's default app."""
    real = Path(os.path.realpath(path))
    if not real.exists():
        session.show_error(Problem(f"{path} does not exist."))
        return
    if real.is_dir():
        safe = not real.suffix  # on macOS a program is a folder with a suffix
    else:
        executable = host.files.is_executable(real)
        safe = real.suffix.lower() in _DOCUMENTS and not executable
    session.start(_open(parent, QUrl.fromLocalFile(real), safe=safe))


async def _open_page(session: Session, parent: QWidget, address: str) -> None:
    await _open(parent, QUrl(await session.chat.shell.reachable(address)), safe=True)


async def _open(parent: QWidget, url: QUrl, *, safe: bool) -> None:
    from desktop_agent.ui.widgets.confirm import confirm

    shown = visible(clip(url.toLocalFile() or url.toString(), 600))
    warning = "Opening it may start a program on this computer."
    if not (safe or await confirm(parent, "Open this?", warning, "Open", shown)):
        return
    if not QDesktopServices.openUrl(url):
        raise Problem(f"This computer has no app that opens {shown}.")
