"""Coding tools. Each is a command, so that it is explained, previewed and undone like any other."""

import asyncio
from pathlib import Path
from typing import Literal

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.tools import tool
from desktop_agent.documents.making import patches
from desktop_agent.documents.making.libraries import CHARTS, FOR_SCRIPTS, needed_by
from desktop_agent.system.environment import command_environment
from desktop_agent.system.libraries import libraries_home
from desktop_agent.system.platform import host
from desktop_agent.system.script_python import script_python
from desktop_agent.tools.context import ToolContext
from desktop_agent.tools.shell import propose
from desktop_agent.workspace.variables import active_environment


@tool(effect=Effect.COMMAND, family="code")
async def run_python(
    context: ToolContext, code: str, reason: str = "", full_access: bool = False
) -> Action:
    """Run Python code, and get what it prints. Unless the workspace has its own environment, it can
    import openpyxl, docx, pptx, pypdf, PIL, matplotlib and pandas. Saving a document keeps all that
    you did not touch, and calculates formulas. Use relative paths or Path.home(), which any preview
    can follow.

    Args:
        full_access: It needs the network or other folders, so the user must approve.
    """
    python = _program(context, "python", "") or await _python_for(context, code)
    script = host.shell.with_input(f"{python} -", code, "PYTHON")
    return await propose(context, script, reason or "Run Python code", full_access=full_access)


@tool(effect=Effect.COMMAND, family="code")
async def run_test(
    context: ToolContext, test: str, framework: Literal["pytest", "unittest"] = "pytest"
) -> Action:
    """Run one test.

    Args:
        test: Like tests/test_a.py::test_b for pytest, or tests.test_a.Case.test_b for unittest.
    """
    python = _program(context, "python", host.shell.python)
    quiet = " -q" if framework == "pytest" else ""
    return await propose(context, f"{python} -m {framework}{quiet} {_operand(test)}", "Run a test")


@tool(effect=Effect.COMMAND, family="code")
async def format_file(context: ToolContext, path: str) -> Action:
    """Format a file: Python with ruff, anything else with prettier."""
    real = await context.resolve(path)
    if real.suffix in (".py", ".pyi", ".ipynb"):
        formatter = f"{_program(context, 'ruff', 'ruff')} format --no-cache"
    else:
        formatter = f"{_program(context, 'prettier', 'prettier')} --write"
    return await propose(context, f"{formatter} {_from_here(context, real)}", f"Format {real.name}")


@tool(effect=Effect.COMMAND, family="code")
async def git_diff(context: ToolContext, path: str = "", staged: bool = False) -> Action:
    """Show the changes that are not committed."""
    only = f" -- {_from_here(context, await context.resolve(path))}" if path else ""
    return await propose(context, f"git diff{' --staged' * staged}{only}", "Show the changes")


@tool(effect=Effect.COMMAND, family="code")
async def git_commit(context: ToolContext, message: str, paths: list[str]) -> Action:
    """Commit these files and no others; with no paths, what is staged."""
    names = " ".join([_from_here(context, await context.resolve(path)) for path in paths])
    commit = f"git commit -m {host.shell.quote(message)}"
    script = commit
    if names:
        script = host.shell.chain(f"git add -- {names}", f"{commit} -- {names}")
    return await propose(context, script, "Commit")


async def _python_for(context: ToolContext, code: str) -> str:
    """The person's Python, unless there is none or the script needs the app's libraries."""
    if active_environment(context.conversation.state.variables):
        return "python"
    needed = await asyncio.to_thread(needed_by, code)
    if not needed and await asyncio.to_thread(_has_python):
        return host.shell.python
    with context.reporting() as report:
        for libraries in needed:
            await libraries.provide(report)
        if CHARTS in needed and not await asyncio.to_thread(_has_font_list):
            await context.maker().make("chart_picture:list_fonts", (), [CHARTS], report)
        python = await script_python(FOR_SCRIPTS, Path(patches.__file__).parent)
    return host.shell.call(host.shell.quote(str(python)))


def _has_font_list() -> bool:
    return any((libraries_home() / patches.FONT_LIST).glob("fontlist*"))


def _has_python() -> bool:
    return bool(host.find_program(host.shell.python, command_environment()["PATH"]))


def _program(context: ToolContext, name: str, otherwise: str) -> str:
    """The active environment's copy of a program, or else the workspace's own, if there is one."""
    scripts, suffix = host.shell.venv_programs, host.shell.program_suffix
    environments = (active_environment(context.conversation.state.variables), ".venv", "venv")
    for folder in (*(f"{each}/{scripts}" for each in environments if each), "node_modules/.bin"):
        if (path := context.workspace.root / folder / f"{name}{suffix}").exists():
            return host.shell.call(_from_here(context, path))
    return otherwise


def _from_here(context: ToolContext, path: Path) -> str:
    at_root = context.folder == context.workspace.root and not context.earlier
    return _operand(context.workspace.name(path) if at_root else str(path))


def _operand(text: str) -> str:
    """Quoted, and never taken for a flag."""
    return host.shell.quote(f"./{text}" if text.startswith("-") else text)
