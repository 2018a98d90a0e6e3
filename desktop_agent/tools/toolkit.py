"""What the built-in tools work with, and the rules for the paths that a model names."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.tools import Context, as_result
from desktop_agent.memory.files import Memory
from desktop_agent.memory.library import Library
from desktop_agent.storage.history import History
from desktop_agent.system.paths import is_secret
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.shell import Shell

SECRET = "It may hold keys or passwords."
OUTSIDE = "It lies outside the workspace."


@dataclass(frozen=True, kw_only=True)
class Toolkit(Context):
    home: Path
    shell: Shell
    sandbox: Sandbox
    library: Library
    memory: Memory
    history: History
    attended: bool  # someone can answer a command's prompt

    @property
    def folder(self) -> Path:
        """Where the next command starts."""
        kept = Path(self.conversation.state.get("folder") or self.workspace.root)
        return kept if kept.is_dir() else self.workspace.root

    async def resolve(self, path: str) -> Path:
        """The real path, which is never one of the app's own."""
        if "\0" in path:
            raise Problem("That is not the name of a file.")
        named = self.workspace.root / os.path.expanduser(path)  # noqa: ASYNC240 (no disk)
        real = Path(await asyncio.to_thread(os.path.realpath, named))
        if real.is_relative_to(self.home):
            raise Problem(f"{path} is the app's own data, which tools cannot reach.")
        return real

    def reading(self, path: Path, verb: str, read: Callable[[], Awaitable[object]]) -> Action:
        """An action that shows the model what is at `path`, asking where it must."""
        given = any(entry.source == str(path) for entry in self.memory.entries)
        secret = holds_secrets(path) and not given
        caution = SECRET if secret else ""
        if not (secret or self.workspace.holds(path) or self.memory.covers(path)):
            caution = OUTSIDE
        effect = Effect.PRIVATE if caution else Effect.READ
        title = f"{verb} {self.workspace.name(path)}"
        return Action(effect, title, running(read), str(path), caution=caution, secret=secret)


def holds_secrets(path: Path) -> bool:
    return is_secret(path) or path.is_relative_to("/proc")  # which shows environments


def running(work: Callable[[], Awaitable[object]]) -> Callable[[Grant], Awaitable[Result]]:
    async def run(_: Grant) -> Result:
        return as_result(await work())

    return run
