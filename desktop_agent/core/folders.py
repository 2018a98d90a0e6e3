"""Tells whether a folder is still the one that was shown, and not just one of the same name."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem

GONE = "has been moved or deleted"


class FolderChanged(Problem):
    """An action was not run, since it would have been in another folder than it was meant for."""


class PinnedFolders(ExitStack):
    """The identity of some folders, from when each was added until this is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._pinned: dict[Path, os.stat_result] = {}

    async def add(self, folders: Iterable[Path]) -> None:
        """Pin each folder; or, for one that is yet to be made, the nearest above it."""
        if new := set(folders) - self._pinned.keys():
            await asyncio.to_thread(self._pin, new)

    async def renew(self, conversation: Conversation, start: Path | None) -> None:
        """Take the folders as they are now, after a command that may itself have replaced them.

        The folder `start` in which it began stays as pinned, if it also ended there.
        """
        before, here = self._pinned, working_folder(conversation)
        self._pinned = {here: before[here]} if here == start and here in before else {}
        await self.add(before)

    async def check(self, conversation: Conversation) -> None:
        """Raise `FolderChanged` if one of them is no longer where it was."""
        if self._pinned and (change := await asyncio.to_thread(self._change)):
            raise await folder_changed(conversation, change)

    def _pin(self, folders: Iterable[Path]) -> None:
        for wanted in folders:
            folder = next(filter(os.path.isdir, (wanted, *wanted.parents)), wanted)
            if folder not in self._pinned:
                with suppress(OSError):
                    # Linux gives a deleted folder's number to the next new one, unless it is open.
                    if path_only := getattr(os, "O_PATH", 0):
                        self.callback(os.close, os.open(folder, path_only))
                    self._pinned[folder] = folder.stat()

    def _change(self) -> str:
        for folder, pinned in sorted(self._pinned.items()):
            try:
                if not os.path.samestat(folder.stat(), pinned):
                    return f"{folder} has been replaced by another folder of that name."
            except OSError:
                return f"{folder} {GONE}."
        return ""


def working_folder(conversation: Conversation) -> Path:
    """Where the next command starts."""
    return Path(conversation.state.working_folder or conversation.workspace.root)


async def whereabouts(conversation: Conversation) -> str:
    """Tell the model where it is. A working folder that is gone gives way to the workspace."""
    root = conversation.workspace.root
    if not await asyncio.to_thread(os.path.isdir, working_folder(conversation)):
        conversation.state.working_folder = ""
        if not await asyncio.to_thread(os.path.isdir, root):
            return f"There is no workspace at {root} now: ask the user to choose its folder again."
    return f"The working folder is now {working_folder(conversation)}."


async def folder_changed(conversation: Conversation, why: str) -> FolderChanged:
    return FolderChanged(f"Not done: {why} {await whereabouts(conversation)}")
