"""Which paths are recorded: all but devices, caches and the app's own."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

_SYSTEM = ("/dev", "/proc", "/sys", "/var/cache", "/var/lock", "/run/lock")
_IN_HOME = (".cache", ".npm/_cacache", ".npm/_logs", ".cargo/registry", ".gradle/caches", ".ccache")
_BYTECODE = f"{os.sep}__pycache__{os.sep}"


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
        return path.startswith(inside) or not (path.startswith(skipped) or _BYTECODE in path)

    return records


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)
