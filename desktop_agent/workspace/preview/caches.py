"""Notices a plan that is after what the real cache holds, since a trial's own is empty."""

import os
from pathlib import Path

from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.preview.sandbox import CACHE


class Caches:
    """A program that only uses a cache makes it when it is missing. One that clears it does not."""

    def __init__(self) -> None:
        self._sought: set[str] = set()  # names at the top of the cache; "" is the cache itself
        self._made: set[str] = set()

    def saw_missing(self, path: str, *, makes: bool) -> None:
        """Hear of a call on a path that the trial does not have."""
        if f"{path}/".startswith(f"{CACHE}/"):
            name = path[len(CACHE) + 1 :].partition("/")[0]
            (self._made if makes else self._sought).add(name)

    def missed(self) -> str:
        """A real cache that the plan looked for and did not make, or ""."""
        real = command_environment().get("XDG_CACHE_HOME") or Path.home() / ".cache"
        paths = (os.path.join(real, name) for name in sorted(self._sought - self._made))
        return next(filter(os.path.lexists, paths), "")
