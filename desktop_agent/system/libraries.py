"""Sets of pinned libraries that are kept apart from the app's own, and arrive on first use.

A set lives in a folder of its own, so it replaces nothing that the person has installed. It is
for libraries that are heavy, or that share an import name with another.
"""

import asyncio
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

from desktop_agent.core.errors import as_problem
from desktop_agent.core.protocols import Progress, Report
from desktop_agent.core.resources import resource
from desktop_agent.system.paths import app_home, private_folder
from desktop_agent.system.uv import DRAFT, Uv

SHIPPED = Path(sys.prefix, "desktop-agent-libraries")  # the sets that came with the installation

_OUTDATED_SECONDS = 30 * 24 * 3600  # until then an older version of the app may still be running
_STARTED = re.compile(r"Downloading (\S+) \(([\d.]+)MiB\)")
_FINISHED = re.compile(r"Downloaded (\S+)")


def libraries_home() -> Path:
    """Where sets are installed on first use."""
    chosen = os.environ.get("DESKTOP_AGENT_LIBRARIES")
    return Path(chosen).expanduser().resolve() if chosen else app_home() / "libraries"


@dataclass(frozen=True, slots=True)
class Libraries:
    """The packages that resources/libraries/NAME.txt pins. Exactly those are installed."""

    name: str
    title: str  # as in "Installing the chart libraries"

    @property
    def pins(self) -> list[str]:
        return [pin for line in self._lines if (pin := line.partition("#")[0].strip())]

    @property
    def imports(self) -> set[str]:
        """The names by which its packages are imported."""
        lines = (line for line in self._lines if line.startswith("# imports:"))
        return {name for line in lines for name in line.split()[2:]}

    @property
    def _lines(self) -> list[str]:
        return resource(f"libraries/{self.name}.txt").read_text("utf-8").splitlines()

    @property
    def folder_name(self) -> str:
        """It changes with the pins, the version of Python and the processor."""
        facts = [*self.pins, sys.implementation.cache_tag, sysconfig.get_platform()]
        return f"{self.name}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:10]}"

    def folder(self) -> Path:
        """Where it is or will be. It exists only once the set is whole. Blocking."""
        shipped = SHIPPED / self.folder_name
        return shipped if shipped.is_dir() else libraries_home() / self.folder_name

    async def provide(self, report: Report | None = None) -> Path:
        """The folder to put on `sys.path`, installed first if need be."""
        folder = await asyncio.to_thread(self.folder)
        await self.install(folder, report)
        return folder

    async def install(self, folder: Path, report: Report | None = None) -> None:
        """Install it there, unless it is there. One process does, and others wait for it."""
        if await asyncio.to_thread(folder.is_dir):
            return
        from filelock import AsyncFileLock

        progress = _Downloads(f"Installing {self.title}, once", report)
        progress.tell()
        try:
            await asyncio.to_thread(private_folder, folder.parent)
            async with AsyncFileLock(folder.with_name(f".{self.name}.lock")):
                if not await asyncio.to_thread(folder.is_dir):
                    await asyncio.to_thread(self._remove_leftovers, folder.parent)
                    arguments = ("--no-deps", "--no-cache", *self.pins)
                    await Uv(folder.parent, self.title).install(folder, arguments, progress.hear)
        except OSError as error:
            raise as_problem(error) from None

    def _remove_leftovers(self, home: Path) -> None:
        """Delete what an interrupted installation left, and versions that are long replaced."""
        versions = f"{self.name}-{'[0-9a-f]' * 10}"
        limit = time.time() - _OUTDATED_SECONDS
        outdated = [path for path in home.glob(versions) if path.stat().st_mtime < limit]
        for path in (*home.glob(f"{DRAFT}{versions}-*"), *outdated):
            shutil.rmtree(path, ignore_errors=True)


class _Downloads:
    """Turns uv's lines on its larger downloads into `Progress`, in bytes."""

    def __init__(self, text: str, report: Report | None) -> None:
        self._text = text
        self._report = report
        self._sizes: dict[str, int] = {}
        self._done = 0

    def hear(self, line: str) -> None:
        if started := _STARTED.match(line):
            self._sizes[started[1]] = int(float(started[2]) * (1 << 20))
        elif finished := _FINISHED.match(line):
            self._done += self._sizes.get(finished[1], 0)
            self.tell()

    def tell(self) -> None:
        if self._report:
            self._report(Progress(self._text, self._done, sum(self._sizes.values())))
