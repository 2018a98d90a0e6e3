"""The app as a front end sees it: its conversations, servers and notices."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.app.agents.overrides import Overrides
from desktop_agent.app.chat import Chat
from desktop_agent.app.deleting import delete_conversation
from desktop_agent.app.server_options import save_options
from desktop_agent.app.services import Services
from desktop_agent.app.undo import Undo
from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Done, Event, Failed, Started, StateChanged
from desktop_agent.core.messages import new_id
from desktop_agent.core.state import ConversationState
from desktop_agent.memory.entry import pinned_entries
from desktop_agent.models.options import ServerOptions
from desktop_agent.storage.history import Found, Note
from desktop_agent.storage.listing import Listed
from desktop_agent.storage.projects import Project
from desktop_agent.storage.spending import Spent
from desktop_agent.system.paths import app_home, default_workspace

if TYPE_CHECKING:
    from desktop_agent.app.schedules.scheduler import Scheduler
    from desktop_agent.documents.pages import Pages
    from desktop_agent.extensions.registry import Extensions
    from desktop_agent.memory.records import Document
    from desktop_agent.models.registry import Models
    from desktop_agent.speech.service import Speech

log = logging.getLogger(__name__)

FOLLOW_EVERY = 1.0  # seconds between looks at what other processes have written
LONGEST_ABOUT_ME = 4000  # characters


class App:
    """The operations of a front end that belong to no one conversation.

    Its events are `Failed`, and `StateChanged` for conversations, notes, settings, schedules and
    extensions. `attended` says that a person can answer a command's prompt.
    `settings` hold for this process alone.
    """

    def __init__(
        self,
        home: Path | None = None,
        *,
        attended: bool = True,
        settings: dict[str, Any] | None = None,
        log_file: Path | None = None,
    ) -> None:
        self.chats: dict[str, Chat] = {}  # those that are open
        self._attended = attended
        self._listeners: list[Callable[[Event], None]] = []
        self._unheard: list[Event] = []
        self._following: asyncio.Task[None] | None = None
        self.services = Services(
            home or app_home(),
            self.report,
            self._job_changed,
            lambda: self._emit(StateChanged("extensions")),
            _builtin_commands,
            settings or {},
            log_file,
        )
        self.home = self.services.home
        self.settings = self.services.settings
        self.profiles = self.services.profiles
        self.projects = self.services.projects
        self.prompts = self.services.prompts
        self.permissions = self.services.permissions
        self.keys = self.services.keys
        self.undo = Undo(self.services.changes, self._refresh_cards, self.services.compared)
        self._refreshing: set[asyncio.Task[None]] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self.settings.listeners.append(lambda: self._emit(StateChanged("settings")))
        self.services.library.meaning.listeners.append(lambda: self._emit(StateChanged("meaning")))

    @property
    def models(self) -> "Models":
        return self.services.models

    @property
    def speech(self) -> "Speech":
        return self.services.speech

    @property
    def extensions(self) -> "Extensions":
        return self.services.extensions

    @property
    def meaning_status(self) -> str:
        """What search by meaning is busy with, if anything."""
        return self.services.library.meaning.status

    @cached_property
    def scheduler(self) -> "Scheduler":
        """It runs nothing until a front end starts it."""
        from desktop_agent.app.schedules.scheduler import Scheduler

        return Scheduler(self, lambda: self._emit(StateChanged("schedules")), self.report)

    def subscribe(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Call `listener` with each event. The first also hears the failures so far."""
        self._listeners.append(listener)
        while self._unheard:
            listener(self._unheard.pop(0))
        return lambda: self._listeners.remove(listener)

    def offer_screen(self, capture: Callable[[bool], Awaitable[bytes]]) -> None:
        """Let agents ask for a screenshot, which `capture` takes."""
        self.services.screen = capture

    def report(self, problem: Problem) -> None:
        log.warning("%s", problem)
        self._emit(Failed(str(problem), problem.fix))

    def new_chat(
        self, workspace: Path | None = None, model: str = "", overrides: Overrides | None = None
    ) -> Chat:
        """A new conversation; with no workspace, in that of a program started from the desktop."""
        if workspace is None:
            workspace = default_workspace(self.services.home, None)
        folder = self.checked_folder(workspace)
        state = ConversationState(folders=(str(folder),), model=model or self.settings.now.model)
        return self.start_chat(state, overrides)

    def new_project_chat(self, project: Project, model: str = "") -> Chat:
        """A new conversation with a project's folders, pinned files and instructions."""
        self.projects.check_usable(project)
        state = ConversationState(
            project=project.id,
            folders=project.folders,
            memory=pinned_entries(project.pinned),
            model=model or self.settings.now.model,
        )
        return self.start_chat(state)

    def start_chat(self, state: ConversationState, overrides: Overrides | None = None) -> Chat:
        return self._opened(Conversation(new_id(), self.services.history, state), overrides)

    def checked_folder(self, folder: Path) -> Path:
        return self.services.checked_folder(folder)

    async def open_chat(self, id: str, overrides: Overrides | None = None) -> Chat:
        if id in self.services.history.deleting:
            raise Problem("That conversation no longer exists.")
        if id in self.chats:
            return self.chats[id]
        conversation = await self.stored_conversation(id)
        self._follow_others()
        chat = self.chats.get(id) or self._opened(conversation, overrides)
        await chat.refresh_cards()
        return chat

    async def stored_conversation(self, id: str) -> Conversation:
        """A conversation as it is stored now, such as that of a task, for reading."""
        with suppress(Problem):  # it is reported when Undo is needed
            await self.services.changes.migrate()
        if not (conversation := await self.services.history.conversation(id)):
            raise Problem("That conversation no longer exists.")
        return conversation

    def fork(self, chat: Chat, message: str) -> Chat:
        """A new conversation that goes on from this message. Undo stays with the old one."""
        messages, title = chat.conversation.messages, f"{chat.state.title} (fork)".strip()
        state = ConversationState(title=title, **chat.state.select(lambda field: field.forked))
        conversation = Conversation(new_id(), self.services.history, state)
        conversation.replace(
            replace(m, card=m.card and replace(m.card, checkpoints=()))
            for m in messages[: [m.id for m in messages].index(message) + 1]
        )
        self._emit(StateChanged("conversations"))
        return self._opened(conversation, chat.overrides)

    async def release(self, chat: Chat) -> None:
        """Free a conversation that is no longer shown, unless something of it is still going on."""
        if chat.idle and self.chats.get(chat.id) is chat:
            await self._close_chat(self.chats.pop(chat.id))

    def set_deleting(self, id: str, deleting: bool) -> None:
        """Say whether a conversation is about to be deleted. No model can find one that is."""
        history = self.services.history
        history.deleting = history.deleting | {id} if deleting else history.deleting - {id}

    async def delete_chat(self, id: str) -> None:
        if chat := self.chats.pop(id, None):
            await self._close_chat(chat)
        try:
            await delete_conversation(self.services, id, self.uploads(id))
        finally:
            self._emit(StateChanged("conversations"))
            self._emit(StateChanged("changes"))

    def uploads(self, conversation: str) -> Path:
        """The folder for files that came from another device, and go when the conversation does."""
        return self.services.home / "uploads" / conversation

    async def connect(self, provider: str, address: str = "", key: str = "") -> list[str]:
        """Try a server, save it if it answers, and return its models."""
        provider, key = provider.strip(), key.strip()
        address = address.strip().rstrip("/") or self.services.models.address(provider)
        models = await self.services.models.check(provider, address, key or None)
        if key and (held := await self.services.keys.save(address, key)):
            self.report(Problem(held))
        self.settings.change(servers=self.settings.fresh().servers | {provider: address})
        self.services.models.forget()
        return models

    async def set_server_options(self, address: str, options: ServerOptions) -> None:
        """Set the temperature, extra fields and headers that go to an address."""
        if held := await save_options(self.services, address, options):
            self.report(Problem(held))

    async def disconnect(self, provider: str) -> None:
        """Forget a server, with its key and options."""
        servers = dict(self.settings.fresh().servers)
        if (address := servers.pop(provider, None)) and address not in servers.values():
            await self.services.keys.delete(address)
            await self.set_server_options(address, ServerOptions())
        self.settings.change(servers=servers)
        self.services.models.forget()

    async def conversations(self) -> list[Listed]:
        return await self.services.history.conversations()

    async def search(self, text: str) -> list[Found]:
        return await self.services.history.search(text)

    async def recently_typed(self) -> list[str]:
        return await self.services.history.typed()

    async def spending(self) -> list[Spent]:
        return await self.services.spending.months()

    @property
    def pages(self) -> "Pages":
        return self.services.pages

    async def read_document(self, source: str) -> "Document":
        return await self.services.library.read(source)

    async def read_details(self, path: Path) -> tuple[str, str]:
        """A file's text with its formulas and tracked changes, and what is unread."""
        return await self.services.library.read_details(path)

    def give_password(self, source: str, password: str) -> None:
        """Let a locked document be read, until the app closes."""
        self.services.library.passwords[source] = password

    async def notes(self) -> list[Note]:
        return await self.services.history.notes()

    async def save_note(self, text: str, number: int | None = None) -> None:
        """Add a note of the person's, or give the one with this number a new text."""
        history = self.services.history
        note = await history.checked_note(text, new=number is None)
        await (history.add_note(note) if number is None else history.change_note(number, note))
        self._emit(StateChanged("notes"))

    def set_about_me(self, text: str) -> None:
        if len(text := text.strip()) > LONGEST_ABOUT_ME:
            raise Problem(f"This has {len(text):,} characters, and can have {LONGEST_ABOUT_ME:,}.")
        self.settings.change(about_me=text)

    async def delete_note(self, number: int) -> None:
        await self.services.history.delete_note(number)
        self._emit(StateChanged("notes"))

    async def clear_browser(self) -> None:
        """Sign the browser out of every site."""
        await self.services.browser.clear()

    async def close(self) -> None:
        """Stop everything and save. Raises `Problem` if something could not be saved."""
        if "scheduler" in vars(self):  # first, so that its runs are put down, not stopped
            await self.scheduler.close()
        chats, self.chats = list(self.chats.values()), {}
        try:
            if self._following:
                self._following.cancel()
                await asyncio.wait([self._following])
            await asyncio.gather(*(chat.close() for chat in chats), *self._closing)
        finally:
            await self.services.close()

    async def _close_chat(self, chat: Chat) -> None:
        """It goes on if the caller is cancelled, and `close` waits for it."""
        self._closing.add(task := asyncio.create_task(chat.close()))
        task.add_done_callback(self._closing.discard)
        await asyncio.shield(task)

    async def _refresh_cards(self) -> None:
        await asyncio.gather(*(chat.refresh_cards() for chat in self.chats.values()))
        self._emit(StateChanged("changes"))

    def _job_changed(self, conversation: str) -> None:
        self._refreshing.add(task := asyncio.create_task(self._refresh_cards()))
        task.add_done_callback(self._refreshing.discard)

    def _follow_others(self) -> None:
        """From now on, keep the open conversations up to date with other processes."""

        async def follow() -> None:
            seen = recorded = 0
            while True:
                await asyncio.sleep(FOLLOW_EVERY)
                if recorded != (recorded := self.services.changes.last_written()):
                    await self._refresh_cards()
                if (saved := self.services.history.last_saved()) != seen:
                    with suppress(Problem):  # the next turn reports it
                        current = [await chat.lock.refresh() for chat in list(self.chats.values())]
                        seen = saved if all(current) else seen
                    for chat in list(self.chats.values()):  # a writer may have been killed
                        await chat.refresh_cards()

        self._following = self._following or asyncio.create_task(follow())

    def _opened(self, conversation: Conversation, overrides: Overrides | None = None) -> Chat:
        chat = self.chats[conversation.id] = Chat(
            conversation,
            self.services,
            overrides or Overrides(),
            self.undo,
            _builtin_commands,
            attended=self._attended,
        )
        conversation.subscribe(self._on_event)
        return chat

    def _on_event(self, event: Event) -> None:
        part = event.part if isinstance(event, StateChanged) else ""
        if isinstance(event, Done) and self.chats:
            self._follow_others()
        if part in ("title", "pinned") or isinstance(event, Started | Done):
            self._emit(StateChanged("conversations"))
        elif part == "notes":
            self._emit(event)

    def _emit(self, event: Event) -> None:
        if not self._listeners and isinstance(event, Failed):
            self._unheard.append(event)
        for listener in tuple(self._listeners):
            listener(event)


def _builtin_commands() -> Sequence[ChatCommand]:
    from desktop_agent.app.chat_commands import COMMANDS

    return COMMANDS
