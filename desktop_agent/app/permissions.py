"""Standing permissions, and whether this system can confine a command."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict

from desktop_agent.core.actions import Permission
from desktop_agent.storage.settings_file import SettingsFile


class Permissions:
    """The gate's view of the settings. `probe` blocks, and says why there is no sandbox."""

    def __init__(self, settings: SettingsFile, probe: Callable[[], str]) -> None:
        self._settings = settings
        self._probe = probe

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
        return await asyncio.to_thread(self._probe)

    async def sandboxed(self) -> bool:
        return not await self.why_no_sandbox()

    def _save(self, permissions: list[Permission]) -> None:
        self._settings.change(permissions=[asdict(p) for p in dict.fromkeys(permissions)])
