"""The services that all conversations share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cached_property, partial
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.app.old_cards import adopt_steps
from desktop_agent.app.permissions import Permissions
from desktop_agent.app.saved_prompts import SavedPrompts
from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Report
from desktop_agent.core.workspace import Change
from desktop_agent.memory.library import Library
from desktop_agent.speech.options import READABLE_SUFFIXES, Options
from desktop_agent.storage.database import Database
from desktop_agent.storage.history import History
from desktop_agent.storage.keys import Keys
from desktop_agent.storage.profiles import Profiles
from desktop_agent.storage.projects import Projects
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.storage.spending import Spending
from desktop_agent.system.paths import QUARANTINE_NOTES, default_workspace, private_folder
from desktop_agent.system.tokens import TokenCounter
from desktop_agent.system.worker import Worker
from desktop_agent.workspace.undo.service import Changes

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from desktop_agent.browser.service import Browser
    from desktop_agent.core.commands import ChatCommand
    from desktop_agent.documents.compare import Comparer
    from desktop_agent.documents.making.maker import Maker
    from desktop_agent.documents.pages import Pages
    from desktop_agent.extensions.registry import Extensions
    from desktop_agent.models.registry import Models
    from desktop_agent.schedules.book import Book
    from desktop_agent.speech.service import Speech
    from desktop_agent.system.sandbox import Sandbox

log = logging.getLogger("desktop_agent")


class Services:
    """The shared services. Those that the first paint can do without are imported on first use.

    `job_changed` gets the conversation whose job has changed files; `changed` hears of extensions.
    """

    def __init__(
        self,
        home: Path,
        report: Callable[[Problem], None],
        job_changed: Callable[[str], None],
        changed: Callable[[], None],
        builtin_commands: "Callable[[], Sequence[ChatCommand]]",
        overrides: dict[str, Any],
        log_file: Path | None,
    ) -> None:
        self.home = private_folder(home)
        self.settings = SettingsFile(home / "settings.json", report, overrides)
        self._database = Database(home / "history.db", report)
        self.history = History(self._database)
        self.spending = Spending(self._database)
        self.profiles = Profiles(self.settings)
        self.projects = Projects(self.settings, self.home, self.checked_folder)
        self.prompts = SavedPrompts(self.settings, self._names_after_slash)
        self.keys = Keys(self.settings)
        self.permissions = Permissions(self.settings, lambda: self.sandbox)
        self.changes = Changes(
            home / "changes", job_changed, adopt=partial(adopt_steps, self.history)
        )
        self.tokens = TokenCounter()
        self.library = Library(home / "cache", models=self.home / "models", render=self._rendered)
        self.library.meaning.on = self.settings.now.search_by_meaning
        self.settings.listeners.append(self._switch_meaning)
        self.library.register_reader(sorted(READABLE_SUFFIXES), self._transcript)
        # Gives a PNG of the screen; with True, of the front window. The window sets it.
        self.screen: Callable[[bool], Awaitable[bytes]] | None = None
        self._pictures = Worker("picture reader", idle=20)
        self._changed = changed
        self._builtin_commands = builtin_commands
        self._report = report

        # Our own logger alone: the libraries' debug output would hold request headers.
        self.log_file = log_file or home / "desktop-agent.log"
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        self._log = RotatingFileHandler(self.log_file, "a", 2_000_000, 1, "utf-8", delay=True)
        self._log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        self._log.handleError = lambda _: None  # type: ignore[method-assign, assignment]
        log.addHandler(self._log)
        self.settings.listeners.append(self._set_log_level)
        self._set_log_level()
        if any((home / QUARANTINE_NOTES).glob("*.json")):
            _disarm_after_crash(home, report)

    @cached_property
    def models(self) -> "Models":
        from desktop_agent.models.registry import Models

        return Models(
            self.home,
            self.keys,
            lambda: self.settings.now.servers,
            lambda: self.settings.now.server_options,
        )

    @cached_property
    def speech(self) -> "Speech":
        from desktop_agent.speech.service import Speech

        return Speech(
            self.home / "models" / "speech",
            self._speech_options,
            self._openai,
            lambda: self.extensions.plugins.device("microphone"),
            lambda: self.extensions.plugins.device("speaker"),
        )

    @cached_property
    def comparer(self) -> "Comparer":
        from desktop_agent.documents.compare import Comparer

        return Comparer()

    @cached_property
    def pages(self) -> "Pages":
        from desktop_agent.documents.pages import Pages

        return Pages(self.library.passwords)

    @cached_property
    def maker(self) -> "Maker":
        from desktop_agent.documents.making.maker import Maker

        return Maker()

    @cached_property
    def browser(self) -> "Browser":
        from desktop_agent.browser.service import Browser

        return Browser(self.home / "browser", lambda: self.settings.now.browser)

    @cached_property
    def sandbox(self) -> "Sandbox":
        from desktop_agent.system.sandbox import Sandbox

        return Sandbox(self.home)

    @cached_property
    def extensions(self) -> "Extensions":
        from desktop_agent.extensions.registry import Extensions
        from desktop_agent.tools.builtin import TOOLS

        taken = [*(tool.name for tool in TOOLS), *(f"/{c.name}" for c in self._builtin_commands())]
        return Extensions(
            self.home,
            self.sandbox,
            self.keys,
            self.changes,
            self.picture,
            self._changed,
            self._report,
            taken,
        )

    @cached_property
    def schedules(self) -> "Book":
        from desktop_agent.schedules.book import Book

        return Book(self.home, self.checked_folder)

    def checked_folder(self, folder: Path) -> Path:
        """The real path of a folder that can be a workspace."""
        folder = folder.expanduser().resolve()
        if folder.is_relative_to(self.home):
            raise Problem(f"{folder} holds the app's own data, so it cannot be a workspace.")
        if not folder.is_dir() and folder != default_workspace(self.home, None):
            raise Problem(f"The workspace {folder} is not a folder.")
        return folder

    def lock_file(self, conversation: str) -> Path:
        return self.home / "locks" / conversation

    async def compared(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """These changes with their documents compared. Nothing loads if there is none."""
        if not any(change.versions for change in changes):
            return tuple(changes)
        return await self.comparer.compared(changes)

    async def picture(self, path: Path) -> str:
        """The path of a copy that is fit for a model."""
        function = "desktop_agent.documents.pictures:prepare"
        return str(await self._pictures.call(function, path, private_folder(self.home / "media")))

    async def _rendered(self, address: str, asked: bool) -> str:
        return await self.browser.render(address, asked)

    async def close(self) -> None:
        names = ("comparer", "pages", "maker", "models", "speech", "browser", "extensions")
        used = filter(None, map(vars(self).get, names))
        try:
            await self._database.close()
        finally:
            await asyncio.gather(
                *(s.close() for s in (*used, self.library, self.tokens, self._pictures))
            )
            await self.changes.close()  # which records what servers write as they exit
            log.removeHandler(self._log)
            with suppress(OSError):  # a log that cannot be written is no reason for a traceback
                self._log.close()

    def _names_after_slash(self) -> list[str]:
        extensions = self.extensions
        commands = (command.name for command in (*self._builtin_commands(), *extensions.commands()))
        skills = (each.name for each in extensions.listed() if each.kind == "skill")
        return [*commands, *skills, *extensions.servers.prompts()]

    def _speech_options(self) -> Options:
        return Options(*(getattr(self.settings.now, field.name) for field in fields(Options)))

    async def _openai(self) -> "AsyncOpenAI":
        client: AsyncOpenAI = (await (await self.models.openai()).sdk()).client
        return client

    async def _transcript(self, path: Path, report: Report | None) -> str:
        """Always local: a model can have a file read, but cannot have it sent away unasked."""
        return await self.speech.transcribe(path, report or (lambda _: None), local=True)

    def _switch_meaning(self) -> None:
        if (on := self.settings.now.search_by_meaning) != self.library.meaning.on:
            self.library.meaning.switch(on)

    def _set_log_level(self) -> None:
        log.setLevel(self.settings.now.log_level.upper())


def _disarm_after_crash(home: Path, report: Callable[[Problem], None]) -> None:
    from desktop_agent.system.sandbox.quarantine import blocked_notice, recover

    if blocked := blocked_notice(map(str, recover(home))):
        report(Problem(f"Desktop Agent ended during an unattended command. {blocked}"))
