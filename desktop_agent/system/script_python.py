"""The app's own Python environment, in which scripts find its sets of libraries."""

import asyncio
import hashlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from desktop_agent.system.libraries import SHIPPED, Libraries, libraries_home
from desktop_agent.system.platform import host
from desktop_agent.system.uv import Uv, python_folders

_STARTUP = "_desktop_agent_startup"
_NAME = re.compile(r"python-[0-9a-f]{10}")


async def script_python(sets: Sequence[Libraries], startup: Path) -> Path:
    """A Python that finds those of these sets that are installed, and then the system's packages.

    `startup` is a package that stands alone. Its `install()` is called before every script.
    """
    uv = Uv(await asyncio.to_thread(libraries_home), "Python")
    base = await uv.python()
    files = await asyncio.to_thread(_site_files, sets, startup)
    digest = hashlib.sha256(repr((base, sys.version, files)).encode()).hexdigest()[:10]
    folder = uv.folder / f"python-{digest}"
    if not await asyncio.to_thread(folder.is_dir):
        await uv.make_environment(folder, files)
    return _program(folder)


def is_script_python(program: str) -> bool:
    folder = Path(program).parent.parent
    return bool(_NAME.fullmatch(folder.name)) and (
        Path(program) == _program(libraries_home() / folder.name)
    )


def script_folders() -> list[Path]:
    """What a sandbox must show for that Python to start. Blocking."""
    if not (home := libraries_home()).is_dir():
        return []
    programs = (_program(folder).resolve() for folder in home.glob("python-*"))
    bases = (program.parent.parent for program in programs if program.is_file())
    return [home, SHIPPED.resolve(), *python_folders(*bases)]


def _program(folder: Path) -> Path:
    return folder / host.shell.venv_programs / f"python{host.shell.program_suffix}"


def _site_files(sets: Sequence[Libraries], startup: Path) -> dict[str, str]:
    folders = [os.path.realpath(libraries.folder()) for libraries in sets]
    # As code, since Python reads the plain lines of this file in the locale's encoding.
    line = f"import sys; sys.path += {folders!a}; import {_STARTUP}; {_STARTUP}.install()\n"
    modules = sorted(startup.glob("*.py"))
    return {"desktop-agent.pth": line} | {
        f"{_STARTUP}/{module.name}": module.read_text("utf-8") for module in modules
    }
