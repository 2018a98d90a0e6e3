"""The `Host` of Linux."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from desktop_agent.system.platform.posix import host

if TYPE_CHECKING:
    from desktop_agent.core.journal import Journal
    from desktop_agent.system.platform.base import Freezer
    from desktop_agent.system.platform.desktop import Desktop
    from desktop_agent.system.platform.files import Files
    from desktop_agent.system.platform.sandbox import SandboxBackend
    from desktop_agent.system.platform.watcher import FolderWatcher

assert sys.platform == "linux"

_LISTEN = "0A"  # the state in /proc/net/tcp


class Linux(host.Posix):
    can_fork = True
    can_preview = True
    has_global_keys = True
    is_freedesktop = True
    _supervisor = "desktop_agent.system.platform.linux.supervisor"

    @cached_property
    def files(self) -> Files:
        from desktop_agent.system.platform.linux.files import LinuxFiles

        return LinuxFiles()

    @cached_property
    def sandbox(self) -> SandboxBackend:
        from desktop_agent.system.platform.linux import bubblewrap

        if bubblewrap.starts():
            return bubblewrap
        from desktop_agent.system.platform.linux.landlock import backend

        return bubblewrap if backend.missing() else backend

    def has_screen(self, env: dict[str, str]) -> bool:
        return bool(env.get("DISPLAY") or env.get("WAYLAND_DISPLAY"))

    def why_no_journal(self) -> str:
        from desktop_agent.system.platform.linux.journal.listener import obstacle

        return obstacle()

    def journal(self, writable: Sequence[Path] | None = None) -> Journal:
        from desktop_agent.system.platform.linux.journal.listener import SeccompJournal

        guarded = writable is not None and not self.sandbox.HIDES_BY_MOUNTS
        return SeccompJournal(writable, guarded=guarded)

    def gains_privilege(self, program: str) -> bool:
        from desktop_agent.system.platform.linux.journal.decoder import gains_privilege

        return gains_privilege(os.path.realpath(program))

    def with_app_opener(
        self,
        env: dict[str, str],
        shims: Path,
        for_person: Callable[[dict[str, str]], dict[str, str]],
    ) -> dict[str, str]:
        from desktop_agent.system.platform.linux.opener.server import with_opener

        return with_opener(env, shims, for_person)

    def desktop(self, toolkit: str, folder: Path) -> Desktop:
        if os.environ.get("WAYLAND_DISPLAY"):  # even through Xwayland, which sees only its own
            from desktop_agent.system.platform.linux.desktop.wayland import Wayland

            return Wayland(folder)
        if toolkit == "xcb":
            from desktop_agent.system.platform.linux.desktop.x11 import X11

            return X11()
        return super().desktop(toolkit, folder)

    async def notify(self, title: str, text: str, clicked: Callable[[], object]) -> None:
        from desktop_agent.system.platform.linux.desktop.notifications import notify

        await notify(title, text, clicked)

    def freezer(self, sandbox: int, writable: Sequence[Path]) -> Freezer | None:
        from desktop_agent.system.platform.linux.freezer import PtraceFreezer

        return PtraceFreezer(sandbox, writable) if self.sandbox.HIDES_BY_MOUNTS else None

    def folder_watcher(self) -> FolderWatcher | None:
        try:
            from desktop_agent.system.platform.linux.inotify import Inotify

            return Inotify()
        except OSError:  # the kernel has no inotify, or the person has no instance left
            return None

    def listening_sockets(self, pid: int) -> set[tuple[str, int]]:
        # psutil looks only in our own network namespace, and a sandbox has another.
        process = Path(f"/proc/{pid}")
        opened = {os.readlink(link) for link in (process / "fd").iterdir()}
        if not any(name.startswith("socket:") for name in opened):
            return set()
        tables = (table.read_text().splitlines()[1:] for table in process.glob("net/tcp*"))
        return {
            (row[9], int(row[1].rpartition(":")[2], 16))
            for table in tables
            for row in map(str.split, table)
            if row[3] == _LISTEN and f"socket:[{row[9]}]" in opened
        }

    def limit_memory(self, size: int) -> None:
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))
