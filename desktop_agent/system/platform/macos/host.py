"""The `Host` of macOS."""

from __future__ import annotations

import sys
from functools import cached_property
from typing import TYPE_CHECKING

from desktop_agent.system.platform.posix import host

if TYPE_CHECKING:
    from pathlib import Path

    from desktop_agent.system.platform.desktop import Desktop
    from desktop_agent.system.platform.files import Files
    from desktop_agent.system.platform.login import LoginItem
    from desktop_agent.system.platform.sandbox import SandboxBackend

assert sys.platform == "darwin"


class MacOS(host.Posix):
    name = "macOS"
    can_preview = True

    @cached_property
    def files(self) -> Files:
        from desktop_agent.system.platform.macos.files import MacFiles

        return MacFiles()

    @property
    def login_item(self) -> LoginItem:
        from desktop_agent.system.platform.macos.launch_agent import LaunchAgent

        return LaunchAgent()

    @property
    def sandbox(self) -> SandboxBackend:
        from desktop_agent.system.platform.macos import seatbelt

        return seatbelt

    def reveal_command(self, path: Path) -> list[str]:
        return ["/usr/bin/open", "-R", str(path)]

    def desktop(self, toolkit: str, folder: Path) -> Desktop:
        from desktop_agent.system.platform.macos.desktop import MacDesktop

        return MacDesktop()

    def install_hint(self, *, apt: str, brew: str, winget: str) -> str:
        return f"With Homebrew: brew install {brew}"
