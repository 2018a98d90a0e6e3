"""Saving the conversation on screen as a file."""

import asyncio
import re
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktop_agent.app import export, saved_agent
from desktop_agent.system.files import write_atomically
from desktop_agent.ui.chat import links
from desktop_agent.ui.session import Notice, Session
from desktop_agent.ui.widgets import file_dialogs

KINDS = {"md": "Markdown", "json": "JSON"}


async def save(session: Session, window: QWidget, suffix: str) -> None:
    chat = session.chat
    title, root = chat.state.title, chat.conversation.workspace.root
    name = " ".join(re.findall(r"[\w-]+", title))[:60] or "Conversation"
    proposed = (root if root.is_dir() else Path.home()) / f"{name}.{suffix}"
    for chosen in await file_dialogs.choose_save_path(
        window, f"Export as {KINDS[suffix]}", proposed
    ):
        path = Path(chosen)
        if suffix == "json":
            await saved_agent.save(chat, path)
        else:
            text = await asyncio.to_thread(export.markdown, chat.conversation.messages, title)
            await asyncio.to_thread(write_atomically, path, text.encode(errors="replace"))
        show = ("Open the folder", partial(links.open_file, session, window, path.parent))
        session.notice_posted.emit(Notice(f"Exported as {path.name}.", (show,), "info", seconds=10))
