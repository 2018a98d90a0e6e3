"""Fills a mirror before its trial, with what the plan's text says that it will need."""

import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from desktop_agent.core.operations import Copy, Move
from desktop_agent.system.platform import host
from desktop_agent.system.platform.sandbox import outermost, within
from desktop_agent.workspace.preview.basis import names_in, status
from desktop_agent.workspace.preview.mirror import Entry, Mirror, reopened
from desktop_agent.workspace.preview.relocation import text_of
from desktop_agent.workspace.preview.stage import Gap, Plan
from desktop_agent.workspace.preview.visibility import TEMPORARY

MOST_FILES = 10_000
_LARGEST_COPIED, _MOST_COPIED = 1_000_000, 64_000_000  # bytes, where there are no clones
_LARGEST_SCRIPT = 100_000
_OPEN_ENDED = re.compile(r"[^/]*[*?[{$…].*", re.DOTALL)


class Prefill:
    """Copies whole the named paths and the workspace, and lists the folders on the way to them.

    Any other folder is listed if a command or its script has its name, or else left empty.
    """

    def __init__(self, plan: Plan, mirror: Mirror, in_time: Callable[[], bool]) -> None:
        self.mirror = mirror
        self.gap: Gap | None = None  # the first thing that the plan may need, and the copy lacks
        self._entries: list[Entry] = []  # of plain files
        self._links: list[str] = []
        self._in_time = in_time
        programs = [path for path in plan.rules.read if not within(plan.workspace, [path])]
        named = [path for path in _named(plan) if not within(programs, [path])]
        runs = any(facts.opaque for facts in plan.explanations)
        scripts = (text_of(str(path)) for path in named if runs and _is_small_file(str(path)))
        self._text = "\n".join((*plan.commands, *scripts))
        roots = [*outermost(named), plan.folder, *plan.workspace]
        self._named, self._whole = _prefixes(named), _prefixes(roots)
        home = Path(mirror.visibility.home)
        self._ways = {str(way) for path in (*roots, home) for way in (path, *path.parents)}
        self._files, self._bytes = 0, 0

    def fill(self) -> None:
        """Shallow folders come first, and those on the way to a root before any other."""
        pending = deque(["/"])
        while pending:
            path = pending.popleft()
            try:
                for inner in self._fill_folder(path):
                    (pending.appendleft if inner in self._ways else pending.append)(inner)
            except OSError:
                self._note(Gap("unreadable", path))

    def note_writes(self) -> None:
        """Tell the mirror what a trial did that nobody watched."""
        pending = [reopened(self.mirror.root)]
        while pending:
            place = pending.pop()
            with self._opened(place) as (folder, entry):
                for name in names_in(place):
                    found = status(inner := f"{place}/{name}")
                    if entry and name not in entry.known and not self._arrived(folder, entry, name):
                        continue
                    if found and stat.S_ISDIR(found.st_mode):
                        pending += [inner] * os.access(inner, os.R_OK | os.X_OK)
                    elif found and stat.S_ISREG(found.st_mode):
                        _note_write(self.mirror.entry(found), found)

    def named_files(self, *, any_other: bool) -> list[Entry]:
        """The files at the paths that the plan names. Through a link it may reach any other."""
        if any_other or any(f"{link}/".startswith(self._named) for link in self._links):
            return self._entries
        return [entry for entry in self._entries if f"{entry.path}/".startswith(self._named)]

    def _fill_folder(self, path: str) -> Iterator[str]:
        """Gives the folders in it that are to be filled in turn."""
        whole, home = self._is_whole(path), self.mirror.visibility.home
        with self._opened(reopened(self.mirror.root) + path) as (folder, entry):
            if not entry:
                return
            if entry.real and host.files.is_placeholder(entry.real):
                self._note(Gap("unreadable", path))
                return
            if whole or path not in self._ways or f"{path}/".startswith(f"{home}/"):
                self._files += len(names_in(path))
                if self._files > MOST_FILES or not self._in_time():
                    self._note(Gap("large", path))
                    return
                if entry.real and not os.access(path, os.R_OK):
                    self._note(Gap("unreadable", path))
                self.mirror.fetch_all(folder, entry, self._in_time)
            ways = {os.path.basename(way) for way in self._ways if os.path.dirname(way) == path}
            closed = [name for name in ways if name and not self._fetch(folder, entry, name)]
            for name in (*closed, *(entry.withheld or ())):
                if whole or name in closed or self._is_mentioned(name):
                    self._note(Gap("hidden", os.path.join(path, name)))
            for name in sorted(entry.known):
                inner = os.path.join(path, name)
                wanted = whole or inner in self._ways or self._is_mentioned(name)
                if (wanted or path not in self._ways) and self._fill(folder, name) and wanted:
                    yield inner

    def _fetch(self, folder: int, entry: Entry, name: str) -> bool:
        """False also for another spelling of a name, on a drive that ignores case."""
        is_listed = entry.withheld is not None
        if is_listed and name not in entry.known and status(os.path.join(entry.path, name)):
            return False
        return self.mirror.fetch(folder, entry, name)

    def _fill(self, folder: int, name: str) -> bool:
        """Give a file its content, if that is cheap. True for a folder."""
        try:
            found = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            return False
        if not (entry := self.mirror.entry(found)) or not (real := entry.real):
            return stat.S_ISDIR(found.st_mode)
        self.mirror.basis.saw(entry.path, real)
        if real.st_uid != os.getuid() and self._is_whole(entry.path):
            self._note(Gap("owner", entry.path))
        if stat.S_ISLNK(real.st_mode):
            self._links.append(entry.path)
            target = os.path.realpath(entry.path)
            direct = os.path.join(os.path.dirname(entry.path), os.readlink(entry.path))
            is_copied = self._is_whole(target) and os.path.normpath(direct) == target
            if not is_copied and (self._is_whole(entry.path) or self._is_mentioned(name)):
                self._note(Gap("real", target))
        elif stat.S_ISREG(real.st_mode):
            self._entries.append(entry)
            self._fill_file(folder, name, entry, real)
            entry.copied = os.lstat(name, dir_fd=folder).st_ctime_ns
        elif not stat.S_ISDIR(real.st_mode):
            self._note(Gap("unreadable", entry.path))
        return stat.S_ISDIR(real.st_mode)

    def _fill_file(self, folder: int, name: str, entry: Entry, real: os.stat_result) -> None:
        if not (entry.blank and real.st_size):
            entry.blank = False
            return
        cheap = real.st_size <= min(_LARGEST_COPIED, _MOST_COPIED - self._bytes)
        cheap &= not host.files.is_placeholder(real)
        if not cheap or entry.is_secret or not os.access(entry.path, os.R_OK):
            return
        self._bytes += real.st_size
        file = host.files.hold(name, folder)
        try:
            self.mirror.fill(file, entry)
        finally:
            os.close(file)

    def _arrived(self, folder: int, entry: Entry, name: str) -> bool:
        """Take note of a name that was never fetched. False if it is to be left out."""
        path = os.path.join(entry.path, name)
        if path == TEMPORARY or self.mirror.visibility.hides(path):
            if path != TEMPORARY:
                self._note(Gap("hidden", path))
            return False
        if (real := status(path)) and not TEMPORARY.startswith(f"{path}/"):
            self._note(Gap("unwatched", path))
        if real and stat.S_ISDIR(real.st_mode):  # so that what it really holds is not missed
            self.mirror.fetch(folder, entry, name)
        else:
            entry.known.add(name)
        return True

    @contextmanager
    def _opened(self, place: str) -> Iterator[tuple[int, Entry | None]]:
        folder = os.open(place, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield folder, self.mirror.entry(os.fstat(folder))
        finally:
            os.close(folder)

    def _is_whole(self, path: str) -> bool:
        return f"{path}/".startswith(self._whole)

    def _is_mentioned(self, name: str) -> bool:
        word = rf"(?<![\w.]){re.escape(name)}(?![\w.])"
        return name in self._text and bool(re.search(word, self._text))

    def _note(self, gap: Gap) -> None:
        self.gap = self.gap or gap


def _is_small_file(path: str) -> bool:
    if not (found := status(path)) or host.files.is_placeholder(found):
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size < _LARGEST_SCRIPT


def _prefixes(paths: Iterable[Path]) -> tuple[str, ...]:
    return tuple(f"{str(path).rstrip('/')}/" for path in paths)


def _note_write(entry: Entry | None, found: os.stat_result) -> None:
    """A move sets a file's ctime too, so that counts only where comparing costs little."""
    if entry and (real := entry.real):
        same = (found.st_size, found.st_mtime_ns) == (real.st_size, real.st_mtime_ns)
        is_small = not entry.blank and found.st_size <= _LARGEST_COPIED
        entry.written = not same or (is_small and found.st_ctime_ns != entry.copied)


def _named(plan: Plan) -> Iterator[Path]:
    """The paths that the plan names. A pattern stands for the folder that it searches."""
    for facts in plan.explanations:
        for name in (*facts.reads, *facts.writes, *facts.deletes, *facts.outside):
            path = os.path.join(plan.root, _OPEN_ENDED.sub("", name, 1))
            yield Path(os.path.normpath(path))
    for step in plan.steps:
        for operation in () if isinstance(step, str) else step:
            yield operation.path
            if isinstance(operation, Move | Copy):
                yield operation.source
