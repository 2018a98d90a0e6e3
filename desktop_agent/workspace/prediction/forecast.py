"""The files as a plan is expected to leave them. Only names and sizes are read from the disk."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from desktop_agent.core.operations import Copy, Delete, Move, Write
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.platform import host
from desktop_agent.workspace.planned import PlannedFiles
from desktop_agent.workspace.preview.basis import Basis, names_in, status

LONGEST = 5.0  # seconds of work, for following a plan and again for listing its changes


class TooMuch(Exception):
    """The plan takes too long to follow."""


class Unknown(Exception):
    """A part of a command cannot be followed. The argument names it."""


class Fails(Exception):
    """A part of a command would fail. The argument says why."""


class Forecast(PlannedFiles):
    """Paths are absolute, as `resolve` gives them."""

    def __init__(self, workspace: Workspace, basis: Basis) -> None:
        super().__init__()
        self.workspace = workspace
        self.gap = ""  # a sentence on the first part that could not be followed
        self.failure = ""  # and on the first that would fail
        self.adjusted: set[str] = set()  # real paths whose permissions change
        self._basis = basis
        self._spellings: dict[str, dict[str, str]] = {}  # by folder, the names in lower case
        self.start_clock()

    def start_clock(self) -> None:
        self._deadline = time.thread_time() + LONGEST

    def check_clock(self) -> None:
        if time.thread_time() > self._deadline:
            raise TooMuch

    def doubt(self, sentence: str) -> None:
        self.gap = self.gap or sentence

    def name(self, path: str) -> str:
        # `Workspace.name` gives the same, ten times slower.
        inside = path.removeprefix(f"{self.workspace.root}{os.sep}")
        return inside.replace(os.sep, "/") if inside != path else self.workspace.name(Path(path))

    def resolve(self, folder: str, text: str, *, follow: bool = False) -> str:
        """The path that a text names. A link at its end is followed only with `follow`."""
        self.check_clock()
        if os.path.isabs(text) or os.path.splitdrive(text)[0]:
            whole = Path(folder, text)
            if host.files.is_remote(whole) and not self.workspace.holds(whole):
                raise Unknown(text)  # a look at it would connect to that computer
            path, *names = whole.parts
        else:
            path, names = folder, list(Path(text).parts)
        for at, name in enumerate(names, 1):
            if name == "..":
                path = os.path.dirname(path)
                continue
            path = os.path.join(path, self._spelled(path, name))
            if (follow or at < len(names)) and self.is_link(path):
                path = os.path.realpath(self.origin(path))
        return path

    def origin(self, path: str) -> str:
        """Where what will be at this path is now; "" for something new."""
        node = self.find(path)
        return node.real if node else ""

    def status(self, path: str) -> os.stat_result | None:
        """As `os.lstat`, or None if nothing will be there."""
        if real := self.origin(path):
            self._basis.saw(real, found := status(real))
            return found
        with suppress(OSError):
            return self.lstat(path)
        return None

    def is_link(self, path: str) -> bool:
        return bool((found := self.status(path)) and host.files.is_link(found))

    def is_folder(self, path: str) -> bool:
        """Whether it is a folder, and no link to one."""
        found = self.status(path)
        return bool(found and stat.S_ISDIR(found.st_mode) and not host.files.is_link(found))

    def names(self, folder: str) -> list[str]:
        """What will be in a folder, sorted."""
        self.check_clock()
        if not self.isdir(folder):
            return []
        if real := self.origin(folder):
            self._basis.listed(real, names_in(real))
        with suppress(OSError):
            return sorted(self.listdir(folder), key=str.casefold)
        return []

    def below(self, folder: str, enters: Callable[[str], bool] = bool) -> Iterator[str]:
        """All that will lie in a folder, each folder before its content. No link is followed."""
        for name in self.names(folder):
            yield (path := os.path.join(folder, name))
            if self.is_folder(path) and enters(path):
                yield from self.below(path, enters)

    def existing(self, path: str) -> str:
        if not self.status(path):
            raise Fails(f"there is no {self.name(path)}")
        return path

    def make_folder(self, path: str, *, parents: bool) -> None:
        if self.isdir(path):
            return
        if parents and path != os.path.dirname(path):
            self.make_folder(os.path.dirname(path), parents=True)
        if self.status(path):
            raise Fails(f"{self.name(path)} is a file")
        self.folder(self._arrive(path))

    def write(self, path: str) -> None:
        if self.isdir(path):
            raise Fails(f"{self.name(path)} is a folder")
        self.apply(Write(self._arrive(path), None, b""))

    def adjust(self, path: str) -> None:
        if real := self.origin(self.existing(path)):
            self.adjusted.add(real)

    def delete(self, path: str, *, recursive: bool) -> None:
        if self.is_folder(self.existing(path)) and not recursive and self.names(path):
            raise Fails(f"{self.name(path)} is not empty")
        if path == os.path.dirname(path):
            raise Unknown("the deletion of a whole drive")
        self.apply(Delete(Path(path)))

    def move(self, source: str, target: str) -> None:
        """Rename. It replaces a file with a file, or an empty folder with a folder."""
        self._check_pair(source, target)
        if self.is_folder(target) and self.names(target):
            raise Fails(f"{self.name(target)} is not empty")
        self.apply(Move(Path(source), self._arrive(target)))

    def copy(self, source: str, target: str, *, replace: bool = True) -> None:
        """Copy a file, or a folder's content into the folder that is or will be at `target`."""
        self._check_pair(source, target)
        if self.is_folder(target):
            for name in self.names(source):
                self.copy(os.path.join(source, name), self.resolve(target, name), replace=replace)
        elif replace or not self.status(target):
            self.apply(Copy(Path(source), self._arrive(target)))

    def _check_pair(self, source: str, target: str) -> None:
        self.existing(source)
        if os.path.join(target, "").startswith(os.path.join(source, "")):
            raise Fails(f"{self.name(source)} cannot go into or over itself")
        if self.status(target) and self.is_folder(target) != self.is_folder(source):
            raise Fails(f"{self.name(target)} is in the way")

    def _arrive(self, path: str) -> Path:
        """Note a name that is about to be used. Its folder must be there."""
        self.check_clock()
        folder, name = os.path.split(path)
        if not self.isdir(folder):
            raise Fails(f"there is no folder {self.name(folder)}")
        self.status(path)
        if host.files.ignores_case:
            self._spellings_in(folder)[name.lower()] = name
        return Path(path)

    def _spelled(self, folder: str, name: str) -> str:
        """The name as the disk has it, where case is ignored."""
        if not host.files.ignores_case:
            return name
        known = self._spellings_in(folder).get(name.lower(), name)
        return known if known != name and self.lexists(os.path.join(folder, known)) else name

    def _spellings_in(self, folder: str) -> dict[str, str]:
        key = self.origin(folder) or folder
        if key not in self._spellings:
            self._spellings[key] = {name.lower(): name for name in names_in(key)}
        return self._spellings[key]
