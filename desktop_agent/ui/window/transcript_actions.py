"""Carries out what the buttons in the transcript ask for."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.core.errors import Problem
from desktop_agent.memory.files import Location
from desktop_agent.ui.changes.undoing import Undoing
from desktop_agent.ui.chat import links
from desktop_agent.ui.session import Session
from desktop_agent.ui.voice.playback import Playback
from desktop_agent.ui.widgets import file_dialogs


def perform(
    session: Session,
    playback: Playback,
    undoing: Undoing,
    parent: QWidget,
    action: str,
    message: str,
    text: str,
) -> None:
    chat = session.chat
    with session.showing_errors():
        match action:
            case "retry":
                chat.retry(message)
            case "edit":
                chat.timeline.edit(message)
            case "rewind":
                undoing.rewind(message)
            case "undo" | "redo":
                undoing.click(message, text, redo=action == "redo")
            case "changes":
                session.changes_wanted.emit(text)
            case "run":
                chat.run(text)
            case "fix":
                chat.explain_and_fix(message)
            case "media":
                links.open_file(session, parent, Path(text))
            case "view":
                links.view_source(session, parent, Location(text))
            case "reveal":
                session.start(links.show_in_folder(session, parent, Path(text)))
            case "save":
                session.start(_save_copy(parent, Path(text), chat.conversation.workspace.root))
            case "speak":
                playback.read(text)
            case "play":
                playback.play(text)
            case "exchange":
                from desktop_agent.ui.chat.transcript_dialog import TranscriptDialog

                TranscriptDialog(session.app, text, parent.window()).open()
            case "input" if not chat.shell.answer(text):
                raise Problem("No command is waiting for an answer.")


async def _save_copy(parent: QWidget, path: Path, folder: Path) -> None:
    for copy in await file_dialogs.choose_save_path(parent, "Save a copy", folder / path.name):
        with suppress(shutil.SameFileError):
            await asyncio.to_thread(shutil.copyfile, path, copy)
