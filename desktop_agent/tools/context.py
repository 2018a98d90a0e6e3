"""What the built-in tools work with, and the rules for the paths that a model names."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from desktop_agent.core.actions import Action, Command, Effect, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import GONE, folder_changed, working_folder
from desktop_agent.core.masks import Mask, mask_part
from desktop_agent.core.messages import Message
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.core.text import well_formed
from desktop_agent.core.tools import Context, as_result
from desktop_agent.core.undo import ScanScope
from desktop_agent.memory.files import Memory
from desktop_agent.memory.library import Library
from desktop_agent.models.registry import Models
from desktop_agent.storage.history import History
from desktop_agent.storage.settings import Settings
from desktop_agent.system.lookalikes import existing_path
from desktop_agent.system.paths import is_secret, runs_later
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.planned import PlannedFiles
from desktop_agent.workspace.shell import Shell

if TYPE_CHECKING:
    from desktop_agent.browser.session import BrowserSession
    from desktop_agent.documents.making.maker import Maker
    from desktop_agent.documents.pages import Pages
    from desktop_agent.schedules.book import Book
    from desktop_agent.speech.service import Speech

T = TypeVar("T")

SECRET = "It may hold keys or passwords."
OUTSIDE = "It lies outside the workspace."
STARTS_OUTSIDE = "It starts outside the workspace."
RUNS_LATER = "Other programs run what this file says."


class SubAgents(Protocol):
    """Tasks, other agents and the person. `card` is the message of the call that asks."""

    @property
    def tasks(self) -> Tasks: ...

    def add_task(self, title: str, detail: str = "", after: Sequence[int] = ()) -> Task: ...

    def check_not_running(self, number: int) -> None:
        """Raise `Problem` if an agent is at work on that task."""

    async def ask(self, question: str, choices: Sequence[str]) -> str: ...

    async def run_tasks(self, card: str, first: int) -> Result: ...

    async def delegate(self, card: str, agent: str, title: str, detail: str) -> Result: ...

    async def message(self, card: str, agent: str, text: str) -> Result: ...


class HistoryAccess(Protocol):
    """What the agent may be shown of earlier conversations."""

    def leaves_computer(self) -> bool: ...

    async def permits_local(self, passages: str) -> bool: ...

    async def mask(self, folders: Sequence[str]) -> Mask: ...


@dataclass(frozen=True, kw_only=True)
class ToolContext(Context):
    """What a built-in tool gets."""

    subagents: SubAgents
    home: Path
    shell: Shell
    sandbox: Sandbox
    library: Library
    memory: Memory
    history: History
    history_access: HistoryAccess
    models: Models
    browser: "Callable[[], BrowserSession]"
    speech: "Callable[[], Speech]"
    schedules: "Callable[[], Book]"
    maker: "Callable[[], Maker]"
    pages: "Callable[[], Pages]"
    report: Callable[[Progress | None], None]
    picture: Callable[[Path], Awaitable[str]]  # makes the copy that a model gets
    sees: Callable[[], bool]  # whether the model that is answering can see pictures
    # What gives a PNG of the screen, or with True of the front window. Only the window has one.
    screen: Callable[[], Callable[[bool], Awaitable[bytes]] | None]
    settings: Callable[[], Settings]
    sent: Callable[[], Sequence[Message]]  # in the request that the model is answering
    reverting: Callable[[bool], Awaitable[Action]]  # describes an Undo; with True, a Redo
    # Where to look for these commands' changes if there is no journal; the flag says "confined".
    scan_scope: Callable[[Sequence[Command], bool], Awaitable[ScanScope]]
    attended: bool  # someone can answer a command's prompt

    @property
    def folder(self) -> Path:
        """Where the next command starts."""
        return working_folder(self.conversation)

    def planned_content(self, path: Path) -> bytes | None:
        """A file's bytes once the earlier edits of this call's plan are made. It blocks."""
        return PlannedFiles(self.planned).read(path)

    async def resolve(self, path: str) -> Path:
        """The real path, which is never one of the app's own, nor in a workspace that is gone."""
        if "\0" in path or well_formed(path) != path:
            raise Problem("That is not the name of a file.")
        named = self.workspace.root / os.path.expanduser(path)  # noqa: ASYNC240 (no disk)
        plain = Path(os.path.normpath(named))  # noqa: ASYNC240 (no disk)
        if host.files.is_remote(plain) and not (
            self.workspace.holds(plain) or self.memory.covers(plain)
        ):
            raise Problem(f"{path} is on another computer. The user must first add or attach it.")
        real = Path(await asyncio.to_thread(lambda: os.path.realpath(existing_path(named))))
        if real.is_relative_to(self.home):
            raise Problem(f"{path} is the app's own data, which tools cannot reach.")
        for folder in filter(real.is_relative_to, self.workspace.folders):
            if not await asyncio.to_thread(folder.is_dir):
                raise await folder_changed(self.conversation, f"{folder} {GONE}.")
        return real

    def caution(self, path: Path) -> str:
        """Why reading this must ask, if it must."""
        if holds_secrets(path) and not any(e.source == str(path) for e in self.memory.entries):
            return SECRET
        return "" if self.workspace.holds(path) or self.memory.covers(path) else OUTSIDE

    async def masked_page(self, path: Path, whole: str, page: str, span: tuple[int, int]) -> str:
        """A page that starts with this span of a file's text, masked across the span's ends."""
        if self.caution(path) == SECRET:  # the person was asked
            return page
        start, end = span[0], span[0] + len(page[: span[1] - span[0]].removesuffix("\n"))
        mask = await asyncio.to_thread(self.secrets.current)
        return await asyncio.to_thread(mask_part, mask, whole, start, end) + page[end - start :]

    def reading(self, path: Path, verb: str, read: Callable[[], Awaitable[object]]) -> Action:
        """An action that shows the model what is at `path`, asking where it must."""
        caution = self.caution(path)
        effect = Effect.PRIVATE if caution else Effect.READ
        name = "the workspace" if path == self.workspace.root else self.workspace.name(path)
        title, secret = f"{verb} {name}", caution == SECRET
        action = Action(effect, title, running(read), str(path), caution=caution, secret=secret)
        return replace(action, reads=(path,))

    def refusing(self, path: Path, problem: Problem) -> Action:
        """Why a call does not fit tells of what is at `path`, so that counts as reading it."""
        failure = Result(f"Error: {problem}", ok=False, output=str(problem))
        action = self.reading(path, "Look into", lambda: asyncio.sleep(0, failure))
        return replace(action, refusal=str(problem))

    def write_caution(self, path: Path) -> str:
        """Why changing this must ask even under approved steps, if it must."""
        if holds_secrets(path):
            return SECRET
        if not self.workspace.holds(path):
            return OUTSIDE
        return RUNS_LATER if runs_later(path) else ""

    def writing(self, path: Path, verb: str, write: Callable[[Grant], Awaitable[Result]]) -> Action:
        """An action that changes this one file."""
        caution = self.write_caution(path)
        title, secret = f"{verb} {self.workspace.name(path)}", caution == SECRET
        return Action(Effect.EDIT, title, write, writes=(path,), caution=caution, secret=secret)

    @contextmanager
    def reporting(self) -> Iterator[Report]:
        """Show the person the progress of slow work, until it ends."""
        try:
            yield self.report
        finally:
            self.report(None)


def holds_secrets(path: Path) -> bool:
    return is_secret(path) or path.is_relative_to("/proc")  # which shows environments


def running(work: Callable[[], Awaitable[object]]) -> Callable[[Grant], Awaitable[Result]]:
    async def run(_: Grant) -> Result:
        return as_result(await work())

    return run
