"""Runs uv, which installs packages and finds or fetches a whole Python."""

import asyncio
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.system.environment import command_environment
from desktop_agent.system.paths import private_folder
from desktop_agent.system.platform import host

LONGEST_SECONDS = 900
DRAFT = ".draft-"  # starts the name of a folder that is still being filled

_OFFLINE = re.compile(r"Failed to fetch|error sending request|Network connectivity|Request failed")
# Of a Python installation. Not all of its folder, which can be a project, or ~/.local.
_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")

Listener = Callable[[str], None]  # hears each line of uv's progress


def python_folders(*prefixes: Path) -> list[Path]:
    """What a sandbox must show for the Pythons that are installed at these places to start."""
    parts = (prefix / part for prefix in sorted(set(prefixes)) for part in _PARTS)
    return [path for path in parts if path.exists()]


@asynccontextmanager
async def _draft_of(target: Path) -> AsyncIterator[str]:
    """A folder to fill, which then becomes `target` in one step."""
    draft = await asyncio.to_thread(
        lambda: mkdtemp(prefix=f"{DRAFT}{target.name}-", dir=private_folder(target.parent))
    )
    try:
        yield draft
        await asyncio.to_thread(os.chmod, draft, 0o755)  # an installation may have many users
        with suppress(OSError):  # another conversation was quicker
            await asyncio.to_thread(os.rename, draft, target)
    finally:
        await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)


class Uv:
    """Keeps its own files in `folder`. `subject` is what its errors say could not be installed."""

    def __init__(self, folder: Path, subject: str) -> None:
        self.folder = folder
        self._subject = subject
        self._fetching = asyncio.Lock()

    async def python(self) -> str:
        """A whole Python of the app's version. A frozen build is none, so there uv finds one."""
        if not getattr(sys, "frozen", False):
            return sys.executable
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        find = ("python", "find", "--system", "--no-project", "--resolve-links", version)
        async with self._fetching:
            try:
                return await self._run(find)
            except Problem:
                await self._run(("python", "install", "--no-bin", "--no-registry", version))
                return await self._run(find)

    async def install(
        self, target: Path, arguments: Sequence[str], listener: Listener | None = None
    ) -> None:
        """Install into a folder that appears whole or not at all. Wheels only, so no code runs."""
        python = await self.python()
        async with _draft_of(target) as draft:
            # The sandbox shows the packages read-only, so they are compiled now or at each start.
            options = ("--only-binary", ":all:", "--compile-bytecode", "--link-mode", "copy")
            where = ("--python", python, "--target", draft)
            await self._run(("pip", "install", *where, *options, *arguments), listener)

    async def make_environment(self, target: Path, files: Mapping[str, str]) -> None:
        """Make a virtual environment that holds these modules, and sees the system's packages."""
        python = await self.python()

        def fill(draft: str) -> None:
            site = Path(sysconfig.get_path("purelib", "venv", {"base": draft}))
            for name, text in files.items():
                (site / name).parent.mkdir(exist_ok=True)
                (site / name).write_text(text, "utf-8")

        async with _draft_of(target) as draft:
            options = ("--no-project", "--relocatable", "--system-site-packages")
            await self._run(("venv", *options, "--python", python, draft))
            await asyncio.to_thread(fill, draft)

    async def _run(self, arguments: Sequence[str], listener: Listener | None = None) -> str:
        program, env = await asyncio.to_thread(self._find)
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=self.folder,  # where no project's configuration applies
            env=env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            creationflags=host.creation_flags,
        )
        assert process.stderr
        lines = []
        try:
            async with asyncio.timeout(LONGEST_SECONDS):
                async for line in process.stderr:
                    lines.append(line.decode(errors="replace").strip())
                    if listener:
                        listener(lines[-1])
                said, _ = await process.communicate()
        except TimeoutError:
            raise self._failure("it took too long", Fix.RETRY) from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()
        if not process.returncode:
            return os.fsdecode(said).strip()
        cause = " ".join(" ".join(lines).split())
        if _OFFLINE.search(cause):
            raise self._failure("the download failed; check the network and try again", Fix.RETRY)
        raise self._failure(cause[-500:].rstrip("."))

    def _failure(self, cause: str, fix: Fix | None = None) -> Problem:
        subject = self._subject[0].upper() + self._subject[1:]
        return Problem(f"{subject} could not be installed: {cause}.", fix=fix)

    def _find(self) -> tuple[str, dict[str, str]]:
        from uv import find_uv_bin

        own = {
            "UV_CACHE_DIR": str(private_folder(self.folder) / ".cache"),
            "UV_PYTHON_INSTALL_DIR": str(self.folder / ".python"),
        }
        # The system's certificates include those of a company's proxy.
        return find_uv_bin(), {"UV_SYSTEM_CERTS": "true"} | command_environment() | own
