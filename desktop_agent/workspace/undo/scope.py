"""Which paths are recorded: all but devices, caches and the app's own."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

_SYSTEM = ("/dev", "/proc", "/sys", "/var/cache", "/var/lock", "/run/lock")
_IN_HOME = (".cache", ".npm/_cacache", ".npm/_logs", ".cargo/registry", ".gradle/caches", ".ccache")
_BYTECODE = re.compile(r"[/\\]__pycache__[/\\]([^/\\]*\.pyc(\.\d+)?[/\\])?\Z")  # with its drafts


def caches() -> list[str]:
    """The real folders that are not recorded outside the workspace."""
    own = (platformdirs.user_cache_dir(), *(str(Path.home() / name) for name in _IN_HOME))
    return [os.path.realpath(folder) for folder in (*own, *_SYSTEM)]


def recorded(app_home: Path, workspace: Iterable[str]) -> Callable[[str], bool]:
    """A test for paths. Within the workspace even a cache is recorded."""
    skipped, inside = _prefixes(caches()), _prefixes(workspace)
    own = _prefixes([str(app_home)])

    def records(path: str) -> bool:
        path += os.sep
        if path.startswith(own):
            return False
        is_bytecode = "__pycache__" in path and _BYTECODE.search(path)
        return path.startswith(inside) or not (path.startswith(skipped) or is_bytecode)

    return records


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)
