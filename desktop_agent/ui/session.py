"""The view-model that the window's parts share: which conversation is on screen."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.app.window_folders import WindowFolders
from desktop_agent.core.errors import Fix, Problem, as_problem
from desktop_agent.core.events import (
    ApprovalClosed,
    ApprovalNeeded,
    Done,
    Event,
    Failed,
    QuestionAsked,
    Started,
    StateChanged,
    TasksChanged,
)
from desktop_agent.core.model import DEFAULT_EFFORT
from desktop_agent.storage.projects import Project
from desktop_agent.ui.background import cancel_all, spawn

T = TypeVar("T")

UNTITLED = "New conversation"


@dataclass(frozen=True, slots=True)
class Notice:
    """A message to show above the message box, with buttons for the next step."""

    sentence: str
    buttons: tuple[tuple[str, Callable[[], object]], ...] = ()
    tone: Literal["danger", "info"] = "danger"
    lasting: bool = False  # it stays when a turn starts or the conversation changes
    seconds: int = 0  # until it is dismissed automatically; 0 is never


class Session(QObject):
    """Holds the conversation on screen, and turns its events into Qt signals."""

    switched = Signal()
    chat_event = Signal(object)  # an event of the conversation on screen
    any_chat_event = Signal(object, object)  # any conversation that has been shown, and its event
    changed = Signal(str)  # a part of its state or the app's; also "tasks" and "turn"
    notice_posted = Signal(object)
    notice_withdrawn = Signal(object)
    scroll_wanted = Signal(str)  # the id of a message to scroll to
    request_wanted = Signal(str)  # the id of a request whose card to scroll to
    changes_wanted = Signal(str)  # the Changes view, at the request with this id if there is one
    schedules_wanted = Signal()  # the Scheduled view
    settings_wanted = Signal(str)  # the page
    screenshot_wanted = Signal()  # for the message box
    right_sidebar_wanted = Signal()  # the sidebar with memory and tasks

    def __init__(self, app: App, chat: Chat, folders: WindowFolders, model: str = "") -> None:
        """New conversations begin in `folders`, and with `model` until another is chosen."""
        super().__init__()
        self.app = app
        self.chat = chat
        self.unread: set[str] = set()  # conversations whose turn ended out of sight
        self._folders = folders
        self._model = model
        self._followed = WeakKeyDictionary[Chat, tuple[Path, ...]]()  # each with its folders
        self._opening: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None

    @property
    def next_model(self) -> str:
        """The model that a new conversation would use."""
        return self._model or self.app.settings.now.model or self.chat.model

    @property
    def project(self) -> Project | None:
        """That of the conversation on screen."""
        return self.app.projects.with_id(self.chat.state.project)

    def begin(self) -> None:
        """Show the first conversation. Call it once, when the window's parts are connected."""
        self._show(self.chat)
        self.app.subscribe(self._on_app_event)

    async def end(self) -> None:
        """Block all signals and cancel all tasks, so that the app can close."""
        self.blockSignals(True)
        await cancel_all()

    def follow(self, refresh: Callable[[], object], *parts: str) -> None:
        """Call `refresh` for each conversation that is shown, and when one of `parts` changes."""
        self.switched.connect(refresh)
        self.changed.connect(lambda part: part in parts and refresh())

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a coroutine in the background, and show its error if it fails."""
        task = spawn(self, work, self.show_error)
        if self.signalsBlocked():
            task.cancel()
        return task

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Catch a `Problem` or `OSError`, and show it as a notice."""
        try:
            yield
        except (Problem, OSError) as error:
            self.show_error(as_problem(error))

    def show_error(self, problem: Problem) -> None:
        self.notice_posted.emit(Notice(str(problem), self._fix_buttons(problem.fix)))

    def inform(self, sentence: str, *, seconds: int) -> None:
        self.notice_posted.emit(Notice(sentence, tone="info", seconds=seconds))

    def new(self) -> None:
        """Show a new conversation, in the project of the one on screen if that can be used."""
        try:
            self.show(self._new_in(self.project))
        except (Problem, OSError) as error:
            if self.project:
                self.new_in(None)
            self.show_error(as_problem(error))

    def new_in(self, project: Project | None) -> None:
        with self.showing_errors():
            self.show(self._new_in(project))

    def new_chat(self) -> Chat:
        """A new conversation in no project, which is not yet on screen."""
        return self._folders.new_chat(self.next_model)

    def fork(self, message: str) -> None:
        with self.showing_errors():
            self.show(self.app.fork(self.chat, message))

    def show(self, chat: Chat) -> None:
        if self._opening:
            self._opening.cancel()
        self._show(chat)

    def open(self, id: str, message: str = "") -> asyncio.Task[None]:
        async def load() -> None:
            if id != self.chat.id:
                self._show(await self.app.open_chat(id))
            if message:
                if all(message != shown.id for shown in self.chat.conversation.messages):
                    await self.chat.timeline.switch(message)
                self.scroll_wanted.emit(message)

        if self._opening:
            self._opening.cancel()
        self._opening = self.start(load())
        return self._opening

    def open_request(self, conversation: str, request: str) -> None:
        """Open a conversation at a request's card, on whichever branch that is."""

        async def load() -> None:
            await self.open(conversation)
            chat = self.chat
            if chat.id == conversation and all(card.id != request for card in chat.requests):
                if any(message.id == request for message in await chat.timeline.all_messages()):
                    await self.open(conversation, request)
                await chat.refresh_cards()
            self.request_wanted.emit(request)

        self.start(load())

    def stop(self) -> None:
        self.chat.stop()

    def choose_model(self, name: str) -> None:
        self._model = ""
        self.chat.set_model(name)
        self.app.settings.change(model=name)
        self.start(self.chat.warm())

    def choose_effort(self, effort: str) -> None:
        self.chat.set_effort(effort or DEFAULT_EFFORT)
        self.app.settings.change(effort=effort)

    def set_folders(self, folders: Iterable[Path]) -> None:
        with self.showing_errors():
            self.chat.set_folders(folders)

    def remember(self, sources: Iterable[str]) -> None:
        async def remember(chat: Chat, source: str) -> None:
            from desktop_agent.app import meaning

            await chat.remember(source)
            if offer := meaning.offer(chat):
                buttons = (("Turn on", lambda: meaning.turn_on(chat)),)
                self.notice_posted.emit(Notice(offer, buttons, "info", lasting=True))

        self.right_sidebar_wanted.emit()
        for source in sources:
            self.start(remember(self.chat, source))

    def release(self, chat: Chat) -> None:
        """Let the app unload a conversation that is no longer on screen."""

        async def release() -> None:
            # A failure is not stored, so its conversation stays until the person has seen it.
            if chat is not self.chat and not (chat.failure and chat.id in self.unread):
                await self.app.release(chat)

        self.start(release())

    def _new_in(self, project: Project | None) -> Chat:
        return self.app.new_project_chat(project, self.next_model) if project else self.new_chat()

    def _show(self, chat: Chat) -> None:
        before, self.chat = self.chat, chat
        if chat not in self._followed:
            self._followed[chat] = chat.conversation.workspace.folders
            chat.conversation.subscribe(lambda event: self._on_chat_event(chat, event))
        if self._watching:
            self._watching.cancel()
        self._watching = self.start(chat.memory.watch())
        self.unread.discard(chat.id)
        self.switched.emit()
        if chat.failure:
            self._failed(chat.failure)
        self.release(before)

    def _on_chat_event(self, chat: Chat, event: Event) -> None:
        self.any_chat_event.emit(chat, event)
        # What is granted within a project is not for the conversations outside it.
        if event == StateChanged("folders") and not chat.state.project:
            before, self._followed[chat] = self._followed[chat], chat.conversation.workspace.folders
            with self.showing_errors():
                self._folders.note_change(before, self._followed[chat])
        if chat is self.chat:
            self.chat_event.emit(event)
            if isinstance(event, StateChanged):
                self.changed.emit(event.part)
            elif isinstance(event, TasksChanged):
                self.changed.emit("tasks")
            elif isinstance(event, Started | Done):
                self.changed.emit("turn")
            elif isinstance(event, Failed):
                self._failed(event)
        elif isinstance(event, Done):
            self.unread.add(chat.id)
            self.release(chat)
        if isinstance(event, ApprovalNeeded | QuestionAsked | ApprovalClosed):
            self.changed.emit("conversations")

    def _on_app_event(self, event: Event) -> None:
        if isinstance(event, StateChanged):
            self.changed.emit(event.part)
        elif isinstance(event, Failed):
            self.notice_posted.emit(
                Notice(event.sentence, self._fix_buttons(event.fix), lasting=True)
            )

    def _failed(self, failure: Failed) -> None:
        buttons = self._fix_buttons(failure.fix)
        last = self.chat.conversation.messages[-1:]
        if failure.fix is Fix.CONTINUE:
            buttons += (("Continue", self.chat.resume),)
        # A message that failed before it was sent is back in the box, with nothing to retry.
        elif last and (last[0].role in ("user", "tool") or last[0].state != "done"):
            buttons += (("Try again", self.chat.retry),)
        self.notice_posted.emit(Notice(failure.sentence, buttons))

    def _fix_buttons(self, fix: Fix | None) -> tuple[tuple[str, Callable[[], object]], ...]:
        words = {Fix.SETTINGS: "Open settings", Fix.MODEL: "Choose a model"}
        if fix is None or fix not in words:
            return ()
        return ((words[fix], lambda: self.settings_wanted.emit("models")),)
