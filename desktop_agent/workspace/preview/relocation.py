"""What a trial in a copy needs because its files are not at their real paths."""

import os
import re
from collections.abc import Iterable
from glob import glob
from itertools import chain
from pathlib import Path

from desktop_agent.system.paths import is_secret
from desktop_agent.system.platform.sandbox import within
from desktop_agent.workspace.preview.caches import trial_variables
from desktop_agent.workspace.preview.mirror import Mirror
from desktop_agent.workspace.preview.stage import Gap, Plan
from desktop_agent.workspace.preview.visibility import TEMPORARY, Visibility, only_programs

_LARGEST_SEARCHED = 1_000_000
_ABSOLUTE = re.compile(r"""(?<![\w.~}*?)\]/])/[^\s'"`;:&|<>(){}$,#%]+""")
_BOOKKEEPING = re.compile(r"/\.git/|/site-packages/|/pyvenv\.cfg$")
_OWN = re.compile(r"/proc/|/dev/(?!shm)")
_COUNTS_FOLDERS = re.compile(
    r"""(\s-[dF] ?|--delimiter=|FS ?= ?|[^r]split\()\\?['"]?(/|os\.sep)|\.parts\b|strip-comp"""
)


class Copy:
    """A folder with the mirror and a scratch folder. `~` and `$PWD` lead into the mirror."""

    def __init__(self, folder: str, plan: Plan) -> None:
        self.folder = folder
        self._plan = plan
        self.root, self.scratch = f"{folder}/root", f"{folder}/scratch"
        self._home = os.path.realpath(Path.home())

    @property
    def variables(self) -> dict[str, str]:
        return trial_variables(self.scratch, self.root) | {"HOME": self.root + self._home}

    def make(self) -> None:
        """Make the folders that a trial has from its start."""
        os.makedirs(self.scratch)
        for path in (TEMPORARY, self._home, *self._plan.workspace):
            os.makedirs(f"{self.root}{path}", exist_ok=True)

    def mirror(self, root: int, *, clones: bool = False) -> Mirror:
        """Given a descriptor of its `root`."""
        plan, devices = self._plan, {os.fstat(root).st_dev}
        secrets = only_programs(plan.rules, plan.workspace).hide
        visibility = Visibility(plan.workspace, plan.rules.home, secrets)
        return Mirror(root, devices, visibility, relink=self._relink, clones=clones)

    def _relink(self, text: str) -> str:
        """A link to another of the person's folders leads to that folder's copy."""
        return self.root + text if text[0] == "/" and not is_shared(self._plan, text) else text


class Usage:
    """The bytes and the files that a folder's file system has gained, from whatever program."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._first = os.statvfs(folder)

    def __call__(self) -> tuple[int, int]:
        now, first = os.statvfs(self._folder), self._first
        files = (now.f_files - now.f_ffree) - (first.f_files - first.f_ffree)  # APFS moves both
        return (first.f_bfree - now.f_bfree) * now.f_frsize, files

    @property
    def free(self) -> int:
        return self._first.f_bavail * self._first.f_frsize


def relocation_gap(plan: Plan, read: Iterable[str]) -> Gap | None:
    """Whether a plan may have gone otherwise for what its paths were, without opening them.

    A real path in a command, or in a file that it has `read`, is not equal to the copy's.
    """
    places = (Path.home(), Path.home().resolve(), *plan.workspace)
    starts = tuple({str(place) for place in places})
    for text in chain(plan.commands, map(text_of, read)):
        if any(start in text for start in starts):
            named = (path for path in real_paths(plan, text) if path.startswith(starts))
            if path := next(named, ""):
                return Gap("real", path)
    if any(map(_COUNTS_FOLDERS.search, plan.commands)):
        return Gap("system", "your files at their real depth")
    return None


def real_paths(plan: Plan, text: str) -> Iterable[str]:
    """The absolute paths in a text, but for those that a trial shares."""
    for found in _ABSOLUTE.finditer(text):
        if not is_shared(plan, path := found[0]) and glob(f"/{path.split('/')[1]}"):
            yield path


def is_shared(plan: Plan, path: str) -> bool:
    """Whether a trial has the real thing at this path, as it has programs and devices."""
    named = [Path(os.path.normpath(path))]
    programs = within((*plan.rules.reveal, *plan.rules.read), named)
    return not within(plan.workspace, named) and bool(programs or _OWN.match(path))


def text_of(path: str) -> str:
    """Nothing for a binary file, a secret, or one in which git or Python notes where it lies."""
    if _BOOKKEEPING.search(path) or is_secret(Path(path)):
        return ""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            start = file.read(4096)
            return "" if b"\0" in start else os.fsdecode(start + file.read(_LARGEST_SEARCHED))
    except OSError:
        return ""
