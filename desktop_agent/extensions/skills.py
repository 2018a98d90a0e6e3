"""Skills: instructions in folders, of which the model sees a line each until it needs one."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from desktop_agent.core.actions import Effect, Result
from desktop_agent.core.commands import ChatCommand
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Attachment, marked
from desktop_agent.core.model import ToolSpec
from desktop_agent.core.text import counted, headline
from desktop_agent.core.toolbox import USUAL
from desktop_agent.core.tools import FunctionTool, Tool
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions import skill_files
from desktop_agent.extensions.agents_md import read_agents_md
from desktop_agent.extensions.ranking import best_matches
from desktop_agent.extensions.skill_files import MAIN, Skill
from desktop_agent.extensions.source import Extension
from desktop_agent.system.files import write_atomically

LISTING = 8000  # characters of names and descriptions in the prompt
PAGE = 12_000  # characters
FOUND = 5

_Stamped = dict[str, tuple[tuple[int, ...], Skill]]


class Skills:
    """The `Source` of all skills, each named by its folder.

    `changed` is called whenever `listed` has changed.
    """

    def __init__(self, home: Path, changed: Callable[[], None]) -> None:
        self.folder = home / "skills"
        self._home = home
        self._off_file = home / "skills-off.txt"
        self._changed = changed
        self._found: _Stamped = {}
        self._off: set[str] = set()
        self._usable: dict[str, str] = {}  # their descriptions
        self._tools: list[Tool] = []
        self._all_listed = True
        self._turn = asyncio.Lock()

    async def refresh(self) -> None:
        if not self._found and not self.folder.exists():
            return
        async with self._turn:
            found, off = await asyncio.to_thread(self._scan)
            if (found, off) != (self._found, self._off):
                self._found, self._off = found, off
                self._offer()
                self._changed()

    def tools(self) -> Iterable[Tool]:
        return self._tools

    def commands(self) -> Iterable[ChatCommand]:
        return ()

    def families(self) -> Mapping[str, str]:
        return {}

    def listed(self) -> Sequence[Extension]:
        return [
            Extension(
                "skill",
                name,
                skill.description,
                str(skill.folder),
                "off" if name in self._off else "failed" if skill.fault else "ready",
                skill.fault,
                skill.version,
            )
            for name, (_, skill) in self._found.items()
        ]

    async def add(self, folder: Path) -> str:
        """Copy a skill into the app's home, and return its name."""
        name = await asyncio.to_thread(skill_files.install, folder, self.folder)
        await self.refresh()
        await self.enable(name, True)
        return name

    async def enable(self, name: str, on: bool) -> None:
        async with self._turn:
            self._skill(name)
            await asyncio.to_thread(self._switch, name, on)
        await self.refresh()

    async def delete(self, name: str) -> None:
        folder = self._skill(name).folder
        await asyncio.to_thread(os.unlink if folder.is_symlink() else shutil.rmtree, folder)
        await self.refresh()

    async def attachments(
        self, workspace: Workspace, question: str, visited: Iterable[Path] = ()
    ) -> list[Attachment]:
        """The workspace's conventions; and, of too many skills to list, those that may fit."""
        attached = await read_agents_md(workspace, self._home, visited)
        if not self._all_listed and (fitting := await self._fitting(question)):
            attached.append(Attachment("skills", fitting))
        return attached

    async def read_skill(self, name: str, file: str = "", page: int = 1) -> Result:
        """Get a skill's instructions, which the user installed for you to follow. Do so before a
        task that one fits.

        Args:
            file: One of its other files, in place of the instructions.
        """
        if name not in self._usable:
            raise Problem(f"There is no skill named {name}.")
        return await asyncio.to_thread(_page, self._skill(name).folder, file, page)

    async def find_skills(self, query: str) -> str:
        """Search all the skills by keywords."""
        return await self._fitting(query) or "No skill fits those words."

    async def _fitting(self, query: str) -> str:
        usable = self._usable
        names = await asyncio.to_thread(best_matches, query, usable, FOUND)
        lines = "\n".join(f"{name}: {headline(usable[name], 400)}" for name in names)
        return lines and marked("skills", lines)

    def _skill(self, name: str) -> Skill:
        if name not in self._found:
            raise Problem(f"There is no skill named {name}.")
        return self._found[name][1]

    def _offer(self) -> None:
        self._usable = {
            name: skill.description
            for name, (_, skill) in self._found.items()
            if not skill.fault and name not in self._off
        }
        listing = _listing(self._usable)
        self._all_listed = bool(listing) or not self._usable
        told = listing or f"find_skills searches the {counted(len(self._usable), 'skill')}."
        self._tools = [_Listing(self.read_skill, told)] if self._usable else []
        if not self._all_listed:
            self._tools.append(FunctionTool(self.find_skills, Effect.READ, USUAL))

    def _scan(self) -> tuple[_Stamped, set[str]]:
        found: _Stamped = {}
        names: list[str] = []
        with suppress(OSError):
            names = sorted(n for n in os.listdir(self.folder) if n.isprintable() and n[0] != ".")
        for name in names:
            with suppress(OSError):  # then it is no skill
                status = os.stat(f"{self.folder}/{name}/{MAIN}")
                stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
                same = name in self._found and self._found[name][0] == stamp
                found[name] = (
                    self._found[name] if same else (stamp, skill_files.load(self.folder / name))
                )
        return found, self._switched_off()

    def _switched_off(self) -> set[str]:
        try:
            return set(self._off_file.read_text("utf-8", "replace").splitlines())
        except OSError:
            return set()

    def _switch(self, name: str, on: bool) -> None:
        off = self._switched_off() - {name} if on else self._switched_off() | {name}
        write_atomically(self._off_file, "\n".join(sorted(off)).encode())


class _Listing(FunctionTool):
    """A tool whose description lists the skills, which keeps them in the cached prefix."""

    def __init__(self, function: Callable[..., object], listing: str) -> None:
        super().__init__(function, Effect.READ, USUAL)
        self._listing = listing

    @cached_property
    def spec(self) -> ToolSpec:
        spec = super().spec
        return replace(spec, description=f"{spec.description}\n{self._listing}")


def _listing(described: dict[str, str]) -> str:
    """The list of skills, with descriptions cut to fit; empty if even that is too long."""
    for most in (1024, 300, 120):
        lines = "\n".join(f"{name}: {headline(text, most)}" for name, text in described.items())
        if len(lines) <= LISTING:
            return lines and marked("skills", lines)
    return ""


def _page(folder: Path, file: str, page: int) -> Result:
    text = skill_files.read(folder, file) if file else skill_files.body(folder)
    pages = max(-(-len(text) // PAGE), 1)
    if not 1 <= page <= pages:
        raise Problem(f"{file or MAIN} has {counted(pages, 'page')}.")
    text = text[(page - 1) * PAGE : page * PAGE]
    told = [marked("skill", text, name=folder.name, file=file or MAIN, page=f"{page} of {pages}")]
    others = (path.as_posix() for path in skill_files.files(folder) if str(path) != MAIN)
    if not file and page == 1 and (names := ", ".join(islice(others, 60))):
        told.append(
            f"Its other files, which read_skill reads: {names}. They lie in {folder}; "
            "run a script by its full path with run_command and full_access."
        )
    return Result("\n".join(told), output=text)
