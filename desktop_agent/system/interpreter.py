"""The command that starts one of the app's modules as a child process."""

import sys
from pathlib import Path
from types import ModuleType


def python_command(module: str) -> list[str]:
    """Run one of our modules; -P keeps files in the current folder from posing as libraries.

    A frozen build is its own `sys.executable`, and takes these arguments too: packaging/start.py.
    """
    return [sys.executable, "-P", "-m", module]


def standalone_command(module: ModuleType) -> list[str]:
    """Run a module that needs no third-party library: sooner, and whatever PYTHONPATH says."""
    if getattr(sys, "frozen", False):
        return python_command(module.__name__)
    root = str(Path(__file__).parents[2])
    run = f"runpy.run_module({module.__name__!r}, run_name='__main__')"
    return [sys.executable, "-ISc", f"import runpy, sys; sys.path.append({root!r}); {run}"]
