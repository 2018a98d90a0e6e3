"""The `Desktop` of macOS, through the system's own `osascript` and `screencapture`."""

import asyncio
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import Desktop, Program, Shortcut

_FRONT = """ObjC.import("AppKit");
const app = $.NSWorkspace.sharedWorkspace.frontmostApplication;
[app.processIdentifier, app.localizedName.js].join(" ")"""
_TERMINALS = {"Terminal", "iTerm2", "Alacritty", "kitty", "Ghostty", "WezTerm", "Warp", "Hyper"}
_ALLOW = "Allow it in System Settings > Privacy & Security >"


class MacDesktop(Desktop):
    takes_screenshots = True

    async def front(self) -> Program | None:
        process, _, name = (await _script(_FRONT) or "").strip().partition(" ")
        return Program(int(process), name, name in _TERMINALS) if process.isdigit() else None

    async def activate(self, window: int) -> None:
        """A program is named by its process here."""
        app = f"$.NSRunningApplication.runningApplicationWithProcessIdentifier({window})"
        await _script(f'ObjC.import("AppKit"); {app}.activateWithOptions(2)')

    async def press(self, shortcut: Shortcut, program: Program) -> None:
        key = "c" if shortcut is Shortcut.COPY else "v"
        script = f'Application("System Events").keystroke("{key}", {{using: "command down"}})'
        if await _script(script) is None:
            raise Problem(f"macOS did not let the app type. {_ALLOW} Accessibility.")

    async def screenshot(self, *, choose: bool) -> bytes | None:
        with TemporaryDirectory() as folder:
            path = Path(folder, "screen.png")
            await _run("/usr/sbin/screencapture", "-x", "-i" if choose else "-m", str(path))
            try:
                return await asyncio.to_thread(path.read_bytes)
            except FileNotFoundError:
                if choose:
                    return None
                raise Problem(f"macOS gave no screenshot. {_ALLOW} Screen Recording.") from None


async def _script(source: str) -> str | None:
    return await _run("/usr/bin/osascript", "-l", "JavaScript", "-e", source)


async def _run(*command: str) -> str | None:
    """What a program prints, or None if it fails."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return None if process.returncode else output.decode(errors="replace")
