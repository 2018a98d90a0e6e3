"""What the buttons in the transcript do."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.app.timeline import Conflicts
from desktop_agent.core.errors import Problem
from desktop_agent.ui import links
from desktop_agent.ui.session import Session
from desktop_agent.workspace.checkpoints import Undone

OFFERED = ("retry", "edit", "rewind", "run", "undo", "fix", "input", "media")


def perform(session: Session, parent: QWidget, action: str, message: str, text: str) -> None:
    chat = session.chat
    with session.telling():
        match action:
            case "retry":
                chat.retry(message)
            case "edit":
                chat.timeline.edit(message)
            case "rewind":
                session.start(_go_back(parent, partial(chat.timeline.rewind, message)))
            case "undo":
                session.start(_go_back(parent, partial(chat.timeline.undo, message)))
            case "run":
                chat.run(text)
            case "fix":
                chat.explain_and_fix(message)
            case "media":
                links.open_file(session, parent, Path(text))
            case "input" if not chat.shell.answer(text):
                raise Problem("No command is waiting for an answer.")


async def _go_back(parent: QWidget, attempt: Callable[[Conflicts], Awaitable[Undone]]) -> None:
    from desktop_agent.ui.dialogs.conflicts import resolve

    await resolve(parent.window(), attempt)
