"""One writer at a time for a conversation, across all processes that share a home."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.conversation import Conversation, branch_to
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Working
from desktop_agent.core.messages import new_id
from desktop_agent.core.protocols import Progress
from desktop_agent.storage.history import History

if TYPE_CHECKING:
    from filelock import BaseFileLock

WAITING = Progress("Waiting for another window or program that is working in this conversation")


class WriterLock:
    """A lock on one conversation. Whoever takes it first loads what other processes have written.

    Within a process it can be held many times over. `reloaded` is called after such a load.
    """

    def __init__(
        self, conversation: Conversation, history: History, path: Path, reloaded: Callable[[], None]
    ) -> None:
        self._conversation = conversation
        self._history = history
        self._path = path
        self._reloaded = reloaded
        self._file: BaseFileLock | None = None
        self._holders = 0
        self._writing = False  # it has the lock, and is up to date
        self._changing = asyncio.Lock()
        self._releasing: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Hold it, in the order of asking. Raises `Problem` if the conversation is deleted."""
        self._holders += 1
        try:
            async with self._changing:
                if not self._writing:
                    await self._acquire()
            yield
        finally:
            self._holders -= 1
            if not self._holders:  # in a task, so that a cancelled holder still saves first
                self._releasing = asyncio.create_task(self._release())
                await self.wait_for_release()

    async def wait_for_release(self) -> None:
        if self._releasing:
            await asyncio.shield(self._releasing)

    async def refresh(self) -> bool:
        """Load what other processes have written. False if one of them is still at work."""
        if self._holders:
            return True
        async with self._changing:
            if self._holders or not await self._is_stale():
                return True
            if not self._try_lock():
                return False
            try:
                await self._reload()
                await self._save()  # loading stores it again, which must not land on a later turn
            finally:
                self._unlock()
            return True

    async def _acquire(self) -> None:
        await self._stored_revision()  # first, since its thread imports the lock's library
        if not self._try_lock():
            self._conversation.emit(Working(WAITING))
            try:
                while not self._try_lock():  # noqa: ASYNC110 (another process cannot wake us)
                    await asyncio.sleep(0.05)
            finally:
                self._conversation.emit(Working(None))
        if (stored := await self._stored_revision()) is None:
            raise Problem("That conversation no longer exists.")
        if stored not in ("", self._conversation.state.revision):
            await self._reload()
        self._conversation.state.revision = new_id()  # at both ends, in case of a crash between
        self._writing = True

    async def _release(self) -> None:
        if self._holders:  # the last of them releases it
            return
        async with self._changing:  # whoever comes during the save takes the lock anew
            try:
                if self._writing:
                    self._conversation.state.revision = new_id()
                    await self._save()
            finally:
                self._writing = False
                self._unlock()

    async def _save(self) -> None:
        with suppress(Problem):  # it is reported, kept and tried again
            await self._conversation.save()

    async def _is_stale(self) -> bool:
        return await self._stored_revision() not in (None, "", self._conversation.state.revision)

    async def _stored_revision(self) -> str | None:
        with suppress(Problem):  # what could not be saved is newer than what is stored
            await self._conversation.save()
            return await self._history.revision(self._conversation.id)
        return ""

    async def _reload(self) -> None:
        conversation = self._conversation
        state = await self._history.state(conversation.id)
        messages = branch_to(await self._history.messages(conversation.id), state.head)
        conversation.update(state.select(lambda field: not field.unsent))
        if messages != conversation.messages:
            conversation.branch(messages)
        self._reloaded()

    def _try_lock(self) -> bool:
        from filelock import FileLock, Timeout

        self._file = self._file or FileLock(self._path, thread_local=False)
        try:
            if not self._file.is_locked:
                self._file.acquire(blocking=False)
        except Timeout:
            return False
        except OSError:  # a home that cannot be written has no second writer either
            pass
        return True

    def _unlock(self) -> None:
        if self._file:
            self._file.release()
