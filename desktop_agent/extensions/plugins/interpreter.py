"""The Python that a plugin runs in, and the packages that uv installs for it."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.extensions.plugins.store import Plugin
from desktop_agent.system.environment import command_environment
from desktop_agent.system.interpreter import python_command
from desktop_agent.system.paths import private_folder

INSTALL_SECONDS = 600

_CHILD = "desktop_agent.extensions.plugins.child"
_OURS = ("pydantic>=2", "docstring-parser")  # what `@tool` needs
# Of a Python installation. Not all of its folder, which can be a project, or ~/.local.
_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")
# The plugin's packages come first, and ours last.
_START = (
    "import runpy, sys; own, *ours = sys.argv[1:]; sys.path += ours\n"
    "if own: import site; sys.path.insert(0, own); site.addsitedir(own)\n"
    f"runpy.run_module({_CHILD!r}, run_name='__main__')"
)


class Interpreter:
    """Finds the Python for a plugin, and installs its packages.

    A frozen build holds only the modules that the app uses, so there uv fetches a whole Python.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._frozen = getattr(sys, "frozen", False)
        self._installing = asyncio.Lock()

    async def command(self, plugin: Plugin) -> tuple[list[str], list[Path]]:
        """How to start a plugin's process, and the folders that it has to see."""
        if plugin.author == "shipped":
            return python_command(_CHILD), []
        await self.install(plugin)
        return await asyncio.to_thread(self._command, await self._interpreter(), plugin.packages)

    async def install(self, plugin: Plugin) -> None:
        """Install what the person has approved. Wheels only, so that installing runs no code."""
        target = plugin.packages
        if not target or await asyncio.to_thread(target.exists):
            return
        python = await self._interpreter()
        wanted = (*plugin.outline.manifest.dependencies, *(_OURS if self._frozen else ()))
        draft = await asyncio.to_thread(lambda: mkdtemp(dir=private_folder(target.parent)))
        try:
            # The sandbox shows the packages read-only, so they are compiled now or at each start.
            options = ("--only-binary", ":all:", "--compile-bytecode", "--link-mode", "copy")
            await self._uv("pip", "install", "-p", python, "--target", draft, *options, *wanted)
            with suppress(OSError):  # another conversation was quicker
                await asyncio.to_thread(os.rename, draft, target)
        finally:
            await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)

    def _command(self, python: str, packages: Path | None) -> tuple[list[str], list[Path]]:
        package = Path(__file__).parents[2]
        prefixes = {Path(python).resolve().parent.parent}
        ours, visible = [package.parent], [package, *([packages] if packages else [])]
        if not self._frozen:
            pydantic = find_spec("pydantic")
            assert pydantic and pydantic.origin
            ours.append(Path(pydantic.origin).parent.parent)
            visible.append(ours[-1])
            prefixes |= {Path(sys.prefix), Path(sys.base_prefix)}
        parts = (prefix / part for prefix in sorted(prefixes) for part in _PARTS)
        visible += filter(Path.exists, parts)
        argv = [python, "-I", "-B", "-X", "utf8", "-c", _START, str(packages or "")]
        return [*argv, *map(str, ours)], visible

    async def _interpreter(self) -> str:
        if not self._frozen:
            return sys.executable
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        find = ("python", "find", "--system", "--no-project", "--resolve-links", version)
        async with self._installing:
            try:
                return await self._uv(*find)
            except Problem:
                await self._uv("python", "install", "--no-bin", "--no-registry", version)
                return await self._uv(*find)

    async def _uv(self, *arguments: str) -> str:
        program, env = await asyncio.to_thread(self._find_uv)
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=self._folder,  # where no project's configuration applies
            env=env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            said, errors = await asyncio.wait_for(process.communicate(), INSTALL_SECONDS)
        except TimeoutError:
            raise Problem(
                "Installing the plugin's packages took too long.", fix=Fix.RETRY
            ) from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()
        if process.returncode:
            cause = " ".join(errors.decode(errors="replace").split())[-500:].rstrip(".")
            raise Problem(f"The plugin's packages could not be installed: {cause}.")
        return os.fsdecode(said).strip()

    def _find_uv(self) -> tuple[str, dict[str, str]]:
        from uv import find_uv_bin

        env = command_environment() | {
            "UV_CACHE_DIR": str(private_folder(self._folder) / ".cache"),
            "UV_PYTHON_INSTALL_DIR": str(self._folder / ".python"),
        }
        return find_uv_bin(), env
