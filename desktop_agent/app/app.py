"""The app as a front end sees it: its conversations, servers and notices."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from desktop_agent.app.agents.overrides import Persona
from desktop_agent.app.chat import Chat
from desktop_agent.app.services import Services
from desktop_agent.core.conversation import Conversation, branch_to
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Done, Event, Failed, Started, StateChanged
from desktop_agent.core.messages import new_id
from desktop_agent.core.workspace import Workspace
from desktop_agent.models.presets import PRESETS
from desktop_agent.system.paths import app_home, default_workspace

log = logging.getLogger(__name__)

_LISTED = frozenset({"title", "pinned"})
_FORKED = ("folders", "model", "agent", "memory", "families", "reach")


class App:
    """Its own events are `Failed`, and `StateChanged` for conversations, notes, settings and
    extensions.

    `attended` says that a person can answer a command's prompt. `overrides` are settings that
    hold for this process alone.
    """

    def __init__(
        self,
        home: Path | None = None,
        *,
        attended: bool = True,
        overrides: dict[str, Any] | None = None,
        log_file: Path | None = None,
    ) -> None:
        self.chats: dict[str, Chat] = {}  # those that are open
        self._attended = attended
        self._listeners: list[Callable[[Event], None]] = []
        self._unheard: list[Event] = []
        self.services = Services(
            home or app_home(),
            self.report,
            self._has_jobs,
            lambda: self._emit(StateChanged("extensions")),
            overrides or {},
            log_file,
        )
        self.settings = self.services.settings
        self.settings.listeners.append(lambda: self._emit(StateChanged("settings")))

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """The first listener also hears what went wrong before there was one."""
        self._listeners.append(listener)
        while self._unheard:
            listener(self._unheard.pop(0))
        return lambda: self._listeners.remove(listener)

    def report(self, problem: Problem) -> None:
        log.warning("%s", problem)
        self._emit(Failed(str(problem), problem.fix))

    def new_chat(
        self, workspace: Path | None = None, model: str = "", persona: Persona | None = None
    ) -> Chat:
        """With no workspace, the default for a program that was started from the desktop."""
        if workspace is None:
            workspace = default_workspace(self.services.home, None)
        folder = self.checked_folder(workspace)
        state = {"folders": [str(folder)], "model": model or self.settings.now.model}
        return self._opened(Conversation(new_id(), self.services.history, state), persona)

    def checked_folder(self, folder: Path) -> Path:
        folder = folder.expanduser().resolve()
        if folder.is_relative_to(self.services.home):
            raise Problem(f"{folder} holds the app's own data, so it cannot be a workspace.")
        if not folder.is_dir() and folder != default_workspace(self.services.home, None):
            raise Problem(f"The workspace {folder} is not a folder.")
        return folder

    async def open_chat(self, id: str, persona: Persona | None = None) -> Chat:
        if id in self.chats:
            return self.chats[id]
        history = self.services.history
        state = await history.state(id)
        if "folders" not in state:
            raise Problem("That conversation no longer exists.")
        messages = branch_to(await history.messages(id), state.get("head"))
        return self.chats.get(id) or self._opened(
            Conversation(id, history, state, messages), persona
        )

    def fork(self, chat: Chat, message: str) -> Chat:
        """A new conversation that goes on from this message. Undo stays with the old one."""
        state, messages = chat.conversation.state, chat.conversation.messages
        kept = {part: state[part] for part in _FORKED if part in state}
        kept["title"] = f"{state.get('title', '')} (fork)".strip()
        conversation = Conversation(new_id(), self.services.history, kept)
        conversation.replace(
            replace(m, card=m.card and replace(m.card, checkpoints=()))
            for m in messages[: [m.id for m in messages].index(message) + 1]
        )
        self._emit(StateChanged("conversations"))
        return self._opened(conversation, chat.persona)

    async def release(self, chat: Chat) -> None:
        """Free a conversation that is no longer shown, unless something of it is still going on."""
        if chat.idle and chat.id in self.chats:
            del self.chats[chat.id]
            await chat.close()

    async def delete_chat(self, id: str) -> None:
        if chat := self.chats.pop(id, None):
            await chat.close()
        media = await self.services.history.delete(id)
        await asyncio.to_thread(self._remove_files, id, media)
        self._emit(StateChanged("conversations"))

    def uploads(self, conversation: str) -> Path:
        """For files that came from another device, and go when the conversation does."""
        return self.services.home / "uploads" / conversation

    async def connect(self, provider: str, address: str = "", key: str = "") -> list[str]:
        """Try a server, save it if it answers, and return its models."""
        provider, key = provider.strip(), key.strip()
        preset = PRESETS.get(provider)
        address = address.strip().rstrip("/") or (preset.address if preset else "")
        models = await self.services.models.check(provider, address, key or None)
        if key and (held := await self.services.keys.save(address, key)):
            self.report(Problem(held))
        self.settings.change(servers=self.settings.fresh().servers | {provider: address})
        self.services.models.forget()
        return models

    async def disconnect(self, provider: str) -> None:
        """Forget a server and its key."""
        servers = dict(self.settings.fresh().servers)
        if (address := servers.pop(provider, None)) and address not in servers.values():
            await self.services.keys.delete(address)
        self.settings.change(servers=servers)
        self.services.models.forget()

    async def delete_note(self, number: int) -> None:
        await self.services.history.delete_note(number)
        self._emit(StateChanged("notes"))

    async def close(self) -> None:
        """Stop everything and save. Raises `Problem` if something could not be saved."""
        chats, self.chats = list(self.chats.values()), {}
        await asyncio.gather(*(chat.close() for chat in chats))
        await self.services.close()

    def _remove_files(self, conversation: str, media: set[str]) -> None:
        shutil.rmtree(self.uploads(conversation), ignore_errors=True)
        own = self.services.home / "media"
        for path in map(Path, media):
            if own in path.parents:  # the others are the person's files
                with suppress(OSError):
                    path.unlink()
                    if path.parent != own:
                        path.parent.rmdir()

    def _opened(self, conversation: Conversation, persona: Persona | None = None) -> Chat:
        chat = self.chats[conversation.id] = Chat(
            conversation, self.services, persona or Persona(), attended=self._attended
        )
        conversation.subscribe(self._heard)
        return chat

    def _heard(self, event: Event) -> None:
        part = event.part if isinstance(event, StateChanged) else ""
        if part in _LISTED or isinstance(event, Started | Done):
            self._emit(StateChanged("conversations"))
        elif part == "notes":
            self._emit(event)

    def _emit(self, event: Event) -> None:
        if not self._listeners and isinstance(event, Failed):
            self._unheard.append(event)
        for listener in tuple(self._listeners):
            listener(event)

    def _has_jobs(self, workspace: Workspace) -> bool:
        return any(
            workspace.holds(folder) or folder in workspace.root.parents
            for chat in self.chats.values()
            if chat.shell.jobs
            for folder in chat.conversation.workspace.folders
        )
