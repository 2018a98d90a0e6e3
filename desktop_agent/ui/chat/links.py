"""Opens links and files. It asks first before anything that could run a program."""

import os
import re
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import clip, visible
from desktop_agent.documents.sources import is_address
from desktop_agent.memory.files import Location
from desktop_agent.system.platform import host
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.text_viewer import TextViewer

# What the system shows and does not run.
_DOCUMENTS = frozenset(
    (
        *(".txt", ".md", ".log", ".csv", ".tsv", ".json", ".pdf", ".docx", ".xlsx", ".pptx"),
        *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".wav", ".mp3", ".ogg", ".flac", ".mp4"),
    )
)


def open_link(session: Session, parent: QWidget, link: str) -> None:
    """Open a link in a reply: a web page, a source in memory, or another kind of address."""
    scheme = QUrl(link).scheme()
    if is_address(link):
        session.start(_open_page(session, parent, link))
    elif scheme not in ("", "memory"):
        session.start(_open(parent, QUrl(link), safe=False))
    elif location := session.chat.memory.locate(link if scheme else f"memory:{link}"):
        view_source(session, parent, location)
    else:
        name = clip(QUrl(link).path() or link, 200)
        session.show_error(Problem(f"That link leads to {name}, which is not in memory."))


def view_source(session: Session, parent: QWidget, location: Location) -> None:
    """Show a source as it is now, at a page or line."""

    async def read() -> None:
        document = await session.app.read_document(location.source)
        viewer = TextViewer(parent, document.name, document.text, document.unread)
        viewer.add_button(
            "Open in its app", lambda: open_file(session, viewer, Path(location.source))
        )
        viewer.show()
        if location.page or location.line:
            viewer.go_to(offset_of(document.text, location))

    if is_address(location.source):
        open_link(session, parent, location.source)
    else:
        session.start(read())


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


def offset_of(text: str, location: Location) -> int:
    if location.page:
        mark = re.search(rf"^\[(?:page|slide) {location.page}\]$", text, re.MULTILINE)
        return mark.start() if mark else 0
    rest = text.split("\n", max((location.line or 1) - 1, 0))[-1]
    return len(text) - len(rest)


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
