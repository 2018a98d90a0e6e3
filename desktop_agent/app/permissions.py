"""Standing permissions, and whether this system can confine a command."""

import asyncio
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.core.actions import Permission
from desktop_agent.core.resources import resource
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.system.environment import command_environment
from desktop_agent.system.paths import app_home, is_secret, runs_later
from desktop_agent.system.platform.sandbox import outermost

if TYPE_CHECKING:
    from desktop_agent.system.sandbox import Sandbox

_PROGRAMS_DATA = ("library", "appdata", "snap")  # at the top of a home, as good as hidden


class Permissions:
    """The gate's view of the settings. `sandbox` blocks, and makes it at its first use."""

    def __init__(self, settings: SettingsFile, sandbox: "Callable[[], Sandbox]") -> None:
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

    @property
    def ask_read_only(self) -> bool:
        return self._settings.now.ask_read_only

    def allow(self, permission: Permission) -> None:
        self._save([*self.permissions, permission])

    def revoke(self, permission: Permission) -> None:
        self._save([other for other in self.permissions if other != permission])

    async def why_no_sandbox(self) -> str:
        """A sentence, or nothing if there is one."""
        return await asyncio.to_thread(lambda: self._sandbox().probe())

    async def sandboxed(self) -> bool:
        return not await self.why_no_sandbox()

    async def can_confine_network(self) -> bool:
        return not await asyncio.to_thread(lambda: self._sandbox().why_no_network())

    async def lendable(self, places: Collection[Path]) -> tuple[Path, ...] | None:
        return await asyncio.to_thread(_lendable, places) if places else ()

    def _save(self, permissions: list[Permission]) -> None:
        self._settings.change(permissions=[asdict(p) for p in dict.fromkeys(permissions)])


def _lendable(places: Collection[Path]) -> tuple[Path, ...] | None:
    """The folders of these places, if all are the person's ordinary ones. Blocks."""
    nearest = (next(filter(os.path.isdir, (place, *place.parents)), place) for place in places)
    folders = outermost(folder.resolve() for folder in nearest)
    home, own = Path.home().resolve(), app_home()
    # What lies in these is run later, unconfined.
    code = (sys.prefix, str(resource("")), *command_environment()["PATH"].split(os.pathsep))
    guarded = (own, *(Path(path).resolve() for path in code))

    def ordinary(folder: Path) -> bool:
        if home not in folder.parents or is_secret(folder) or runs_later(folder):
            return False
        top = folder.relative_to(home).parts[0].lower()
        hidden = top.startswith(".") or top in _PROGRAMS_DATA or folder.is_relative_to(own)
        return not hidden and not any(path.is_relative_to(folder) for path in guarded)

    return folders if all(map(ordinary, folders)) else None
