"""Stores the files that are uploaded through the web page or Telegram."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterable
from pathlib import Path

from desktop_agent.app.chat import Chat
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.system.paths import private_folder

LARGEST = 100_000_000  # bytes


def check_size(size: int) -> None:
    if size > LARGEST:
        raise Problem(f"An upload can have {LARGEST // 10**6} MB.")


async def keep(folder: Path, name: str, chunks: AsyncIterable[bytes]) -> Path:
    """Store it in a folder of its own, so that it keeps its name and replaces nothing."""
    path = folder / new_id() / _plain(name)
    await asyncio.to_thread(private_folder, path.parent)
    try:
        with await asyncio.to_thread(path.open, "wb") as file:
            async for chunk in chunks:
                check_size(file.tell() + len(chunk))
                await asyncio.to_thread(file.write, chunk)
    except BaseException:
        await discard(path)
        raise
    return path


async def remember(chat: Chat, folder: Path, name: str, chunks: AsyncIterable[bytes]) -> Path:
    path = await keep(folder, name, chunks)
    try:
        await chat.remember(str(path))
    except BaseException:
        await discard(path)
        raise
    return path


async def discard(path: Path) -> None:
    await asyncio.to_thread(shutil.rmtree, path.parent)


def _plain(name: str) -> str:
    """A name with no folder in it, that every file system takes."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1])
    return name.encode(errors="ignore")[-200:].decode(errors="ignore").rstrip(". ") or "upload"
