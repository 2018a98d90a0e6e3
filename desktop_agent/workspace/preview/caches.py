"""Notices a plan that is after what the real caches hold, since a trial's own are empty."""

import os
from pathlib import Path

from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.preview.calls import Call
from desktop_agent.workspace.preview.sandbox import CACHE, NPM_CACHE


class Caches:
    """A plan may make a cache's folders and add files. It may not meet what is really there."""

    def __init__(self) -> None:
        own = command_environment().get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self._real = {CACHE: str(own), f"{NPM_CACHE}/_cacache": f"{Path.home()}/.npm/_cacache"}
        self._sought: set[str] = set()  # real folders that the trial lacked
        self._made: set[str] = set()
        self._met = ""

    def saw(self, call: Call, path: str, *, missing: bool) -> None:
        """Hear of a call on a path that stands for no real file."""
        top = next((top for top in self._real if f"{path}/".startswith(f"{top}/")), "")
        if not top or not os.path.lexists(real := self._real[top] + path.removeprefix(top)):
            return
        if call.kind in ("list", "remove", "rename") or not os.path.isdir(real):
            self._met = self._met or real
        elif missing:
            (self._made if call.kind == "make" else self._sought).add(real)

    def missed(self) -> str:
        """Something in a real cache that the real run would find, or ""."""
        return self._met or min(self._sought - self._made, default="")
