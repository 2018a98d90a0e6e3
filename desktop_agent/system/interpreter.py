"""The command that starts one of the app's modules as a child process."""

import sys


def python_command(module: str) -> list[str]:
    """Run one of our modules; -P keeps files in the current folder from posing as libraries.

    A frozen build is its own `sys.executable`, and takes these arguments too: packaging/start.py.
    """
    return [sys.executable, "-P", "-m", module]
