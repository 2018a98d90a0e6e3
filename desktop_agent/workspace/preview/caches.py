"""A trial's own caches, which are empty, and whether its plan was after what the real ones hold."""

import os
from pathlib import Path

from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.preview.visibility import TEMPORARY


def trial_variables(scratch: str, prefix: str = "") -> dict[str, str]:
    return {
        "TMPDIR": prefix + TEMPORARY,
        "XDG_CACHE_HOME": f"{scratch}/.cache",
        "npm_config_cache": f"{scratch}/.npm",  # where it writes a log of every run
        # The mirror's inodes are not those in git's index, so git would read every file again.
        "GIT_CONFIG_PARAMETERS": "'core.checkstat=minimal'",
    }


class Caches:
    """A plan may make a cache's folders and add files. It may not meet what is really there."""

    def __init__(self, scratch: str) -> None:
        own = command_environment().get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self._real = {
            f"{scratch}/.cache": str(own),
            f"{scratch}/.npm/_cacache": f"{Path.home()}/.npm/_cacache",
        }
        self._sought: set[str] = set()  # real folders that the trial lacked
        self._made: set[str] = set()
        self._met = ""

    def saw(self, kind: str, path: str, *, missing: bool) -> None:
        """Hear of a call of some kind on a path that stands for no real file."""
        top = next((top for top in self._real if f"{path}/".startswith(f"{top}/")), "")
        if not top or not os.path.lexists(real := self._real[top] + path.removeprefix(top)):
            return
        if kind in ("list", "remove", "rename") or not os.path.isdir(real):
            self._met = self._met or real
        elif missing:
            (self._made if kind == "make" else self._sought).add(real)

    def missed(self) -> str:
        """Something in a real cache that the real run would find, or ""."""
        return self._met or min(self._sought - self._made, default="")
