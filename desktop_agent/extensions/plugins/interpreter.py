"""The Python that a plugin runs in, and the packages that uv installs for it."""

import asyncio
import sys
from importlib.util import find_spec
from pathlib import Path

from desktop_agent.extensions.plugins.store import Plugin
from desktop_agent.system.interpreter import python_command
from desktop_agent.system.uv import Uv, python_folders

_CHILD = "desktop_agent.extensions.plugins.child"
_OURS = ("pydantic>=2", "docstring-parser")  # what `@tool` needs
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
        self._uv = Uv(folder, "the plugin's packages")
        self._frozen = getattr(sys, "frozen", False)

    async def command(self, plugin: Plugin) -> tuple[list[str], list[Path]]:
        """How to start a plugin's process, and the folders that it has to see."""
        if plugin.author == "shipped":
            return python_command(_CHILD), []
        await self.install(plugin)
        return await asyncio.to_thread(self._command, await self._uv.python(), plugin.packages)

    async def install(self, plugin: Plugin) -> None:
        """Install what the person has approved."""
        target = plugin.packages
        if target and not await asyncio.to_thread(target.exists):
            wanted = (*plugin.outline.manifest.dependencies, *(_OURS if self._frozen else ()))
            await self._uv.install(target, wanted)

    def _command(self, python: str, packages: Path | None) -> tuple[list[str], list[Path]]:
        package = Path(__file__).parents[2]
        prefixes = [Path(python).resolve().parent.parent]
        ours, visible = [package.parent], [package, *([packages] if packages else [])]
        if not self._frozen:
            pydantic = find_spec("pydantic")
            assert pydantic and pydantic.origin
            ours.append(Path(pydantic.origin).parent.parent)
            visible.append(ours[-1])
            prefixes += [Path(sys.prefix), Path(sys.base_prefix)]
        argv = [python, "-I", "-B", "-X", "utf8", "-c", _START, str(packages or "")]
        return [*argv, *map(str, ours)], visible + python_folders(*prefixes)
