"""The dependencies that pyproject.toml leaves out where they have no wheel."""

import sys
from importlib.util import find_spec

from desktop_agent.core.errors import Fix, Problem


def require_package(module: str, feature: str, fix: Fix | None = None) -> None:
    """Refuse a feature whose package is not installed, and say how to get it. Blocking."""
    if not find_spec(module):
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        raise Problem(
            f"{feature} needs {module}, which this installation on Python {version} lacks. "
            "Install Desktop Agent with Python 3.13 to get it.",
            fix=fix,
        )
