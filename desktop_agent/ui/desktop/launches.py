"""Handles later launches of the app, which hand their arguments to the open window."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog

from desktop_agent.app.window_folders import WindowFolders
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.documents.sources import is_address
from desktop_agent.system.instance import LONGEST, LaunchRequest
from desktop_agent.ui.session import Session


async def receive(
    listener: socket.socket, session: Session, handle_signal: Callable[[str], None]
) -> None:
    """Answer launches until cancelled."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ValueError, TypeError, OSError):  # not a launch, or gone
            launch, sentence = LaunchRequest.read(await reader.readline()), ""
            try:
                _open_conversation(session, launch)
                handle_signal(launch.signal)
            except (Problem, OSError) as error:
                sentence = str(as_problem(error))
            writer.write(json.dumps(sentence).encode() + b"\n")

    # Not start_unix_server, which from Python 3.13 unlinks the socket's relative name as it closes.
    with closing(await asyncio.start_server(answer, sock=listener, limit=LONGEST)):
        await asyncio.Future()


def _open_conversation(session: Session, launch: LaunchRequest) -> None:
    """Open a new conversation, just as a first launch with these arguments would."""
    if not (launch.workspace or launch.model or launch.files):
        return
    app, folder = session.app, Path(launch.folder)
    given = folder / Path(launch.workspace).expanduser() if launch.workspace else None
    chat = WindowFolders(app, given, folder).new_chat(launch.model)
    sources = [s if is_address(s) else str(folder / Path(s).expanduser()) for s in launch.files]

    def show() -> None:
        session.show(chat)
        if sources:
            session.remember(sources)

    show_when_free(show)


def show_when_free(show: Callable[[], None]) -> None:
    """Wait for any open dialog: an approval must not seem to be about another conversation."""
    if isinstance(dialog := QApplication.activeModalWidget(), QDialog):
        dialog.finished.connect(show, Qt.ConnectionType.SingleShotConnection)
    else:
        show()
