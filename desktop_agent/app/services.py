"""The services that all conversations share."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import asdict, fields
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from desktop_agent.core.actions import Permission
from desktop_agent.core.errors import Problem
from desktop_agent.core.ports import Report
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.registry import Extensions
from desktop_agent.memory.library import Library
from desktop_agent.models.registry import Models
from desktop_agent.speech.options import READS, Options
from desktop_agent.speech.service import Speech
from desktop_agent.storage.database import Database
from desktop_agent.storage.history import History
from desktop_agent.storage.keys import Keys
from desktop_agent.storage.profiles import Profiles
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.storage.spending import Spending
from desktop_agent.system.paths import private_folder
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.system.tokens import Tokens
from desktop_agent.system.worker import Worker
from desktop_agent.workspace.checkpoints import Checkpoints

if TYPE_CHECKING:
    from openai import AsyncOpenAI

log = logging.getLogger("desktop_agent")


class Services:
    """Cheap to make: each service does its slow work on first use."""

    def __init__(
        self,
        home: Path,
        report: Callable[[Problem], None],
        busy: Callable[[Workspace], bool],
        overrides: dict[str, Any],
        log_file: Path | None,
        extensions: Callable[["Services"], Extensions],
    ) -> None:
        self.home = private_folder(home)
        self.settings = SettingsFile(home / "settings.json", report, overrides)
        self._database = Database(home / "history.db", report)
        self.history = History(self._database)
        self.spending = Spending(self._database)
        self.profiles = Profiles(self.settings)
        self.keys = Keys(self.settings)
        self.models = Models(home, self.keys, lambda: self.settings.now.servers)
        self.tokens = Tokens()
        self.pictures = Worker("picture reader", idle=20)
        self.library = Library(home / "cache")
        self.speech = Speech(home / "models" / "speech", self._speech_options, self._openai)
        self.library.plug(sorted(READS), self._transcript)
        self.sandbox = Sandbox(home)
        self.checkpoints = Checkpoints(home / "checkpoints", busy=busy)
        self.trust = Trust(self.settings, self.sandbox)
        self.extensions = extensions(self)

        # Our own logger alone: the libraries' debug output would hold request headers.
        self._log = RotatingFileHandler(
            log_file or home / "desktop-agent.log", "a", 2_000_000, 1, "utf-8", True
        )
        self._log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        log.addHandler(self._log)
        self.settings.listeners.append(self._set_log_level)
        self._set_log_level()

    async def picture(self, path: Path) -> str:
        """The path of a copy that is fit for a model."""
        function = "desktop_agent.memory.pictures:prepare"
        return str(await self.pictures.call(function, path, private_folder(self.home / "media")))

    async def close(self) -> None:
        try:
            await self._database.close()
        finally:
            await asyncio.gather(
                self.models.close(),
                self.library.close(),
                self.tokens.close(),
                self.pictures.close(),
                self.speech.close(),
                self.extensions.close(),
            )
            log.removeHandler(self._log)
            self._log.close()

    def _speech_options(self) -> Options:
        return Options(*(getattr(self.settings.now, field.name) for field in fields(Options)))

    async def _openai(self) -> "AsyncOpenAI":
        return (await self.models.openai()).client

    async def _transcript(self, path: Path, report: Report | None) -> str:
        """Always local: a model can have a file read, but cannot have it sent away unasked."""
        return await self.speech.transcribe(path, report or (lambda _: None), local=True)

    def _set_log_level(self) -> None:
        log.setLevel(self.settings.now.log_level.upper())


class Trust:
    """Standing permissions, and whether this system can confine a command."""

    def __init__(self, settings: SettingsFile, sandbox: Sandbox) -> None:
        self._settings = settings
        self._sandbox = sandbox

    @property
    def permissions(self) -> list[Permission]:
        return [
            Permission(saved.get("workspace", ""), saved.get("kind", ""), saved.get("value", ""))
            for saved in self._settings.fresh().permissions
        ]

    @property
    def unconfined(self) -> bool:
        return self._settings.now.unconfined

    def allow(self, permission: Permission) -> None:
        self._save([*self.permissions, permission])

    def revoke(self, permission: Permission) -> None:
        self._save([other for other in self.permissions if other != permission])

    async def why_no_sandbox(self) -> str:
        """A sentence, or nothing if there is one."""
        return await asyncio.to_thread(self._sandbox.probe)

    async def sandboxed(self) -> bool:
        return not await self.why_no_sandbox()

    def _save(self, permissions: list[Permission]) -> None:
        self._settings.change(permissions=[asdict(p) for p in dict.fromkeys(permissions)])
