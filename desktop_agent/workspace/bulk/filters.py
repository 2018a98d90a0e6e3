"""Picks a folder's files by name, kind, age and size. All of it blocks."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from desktop_agent.core.errors import Problem
from desktop_agent.core.mentions import folded
from desktop_agent.system.globs import Glob, is_glob
from desktop_agent.system.paths import app_home, is_secret
from desktop_agent.system.platform import host
from desktop_agent.workspace.bulk.duplicates import copies_among
from desktop_agent.workspace.bulk.kinds import Kind, is_folder, kind_of, why_left_alone
from desktop_agent.workspace.bulk.rules import Match, day_of, in_natural_order

MOST_LOOKED_AT = 300_000
FOLDERS, EMPTY_FOLDERS = "folders", "empty folders"  # in place of a pattern
_KINDS = {kind.lower(): kind for kind in get_args(Kind)} | {
    "photos": "Pictures",
    "images": "Pictures",
    "music": "Audio",
}
_WORD = "doc docx docm"
_PROGRAMS = {"word": _WORD, "doc": _WORD, "excel": "xls xlsx xlsm", "powerpoint": "ppt pptx pptm"}
_TYPE = re.compile(r"([^\W_]+)(?:[-_ ](?:file|document|doc)s?)?")
_NOT_THE_PERSONS = frozenset(("node_modules", "__pycache__"))
_DAY = 24 * 3600


@dataclass(frozen=True)
class Filter:
    """Some files of a folder. `files` and `keep` list patterns, kinds or parts of names."""

    folder: str
    files: str = "*"
    keep: str = ""
    older_than_days: float = 0
    newer_than_days: float = 0
    year: int = 0
    over_mb: float = 0
    duplicates: bool = False  # only further copies of another file
    subfolders: bool = False

    def __str__(self) -> str:
        limits = {
            f"except {self.keep}": self.keep,
            f"older than {self.older_than_days:g} days": self.older_than_days,
            f"from the last {self.newer_than_days:g} days": self.newer_than_days,
            f"from {self.year}": self.year,
            f"over {self.over_mb:g} MB": self.over_mb,
            "duplicates": self.duplicates,
        }
        given = [text for text, value in limits.items() if value]
        return ", ".join(given if given and self.files == "*" else (self.files, *given))

    def matches(self, root: Path, *, projects: bool = False) -> list[Match]:
        """What fits below `root`, which is the real folder. See `entries` for `projects`."""
        if not root.is_dir():
            raise Problem(f"There is no folder {self.folder}.")
        wanted, kept, now = _files(self.files or "*"), _files(self.keep), time.time()
        # To a folder, "docs" or "photos" is a name and no type.
        named, spared = _names(_items(self.files)), _names(_items(self.keep))
        found, every = list[Match](), list[Match]()
        for count, match in enumerate(entries(root, self.subfolders, projects=projects)):
            if count >= MOST_LOOKED_AT:
                raise Problem(f"{self.folder} holds too many files. Name a folder further in.")
            every.append(match)
            name, status = os.path.basename(match.path), match.status
            if self.files == EMPTY_FOLDERS:
                fits = is_folder(status) and _is_empty(match.path)
            elif is_folder(status):  # only a search finds those, and only by name
                fits = projects and (
                    self.files == FOLDERS or (_is_name(self.files) and named(name))
                )
            else:
                fits = self.files != FOLDERS and wanted(name)
            inside = match.path[len(str(root)) :].split(os.sep)
            if fits and not (kept(name) or any(map(spared, inside))) and self._admits(status, now):
                found.append(match)
        return copies_among(found, every) if self.duplicates else found

    def _admits(self, status: os.stat_result, now: float) -> bool:
        days = (now - status.st_mtime) / _DAY
        return not (
            (self.older_than_days and days < self.older_than_days)
            or (self.newer_than_days and days > self.newer_than_days)
            or (self.year and day_of(status).year != self.year)
            or (self.over_mb and status.st_size <= self.over_mb * 1e6)
        )


def entries(root: Path, deep: bool, *, projects: bool = False) -> Iterator[Match]:
    """The files and folders below a real folder, shallow ones first.

    What bulk rules leave alone is left out, but with `projects` not apps and repositories.
    """
    own = str(app_home())
    if root.is_relative_to(own) or is_secret(root):
        raise Problem(f"{root.name} holds secrets or the app's own data.")
    waiting = deque([str(root)])
    while waiting:
        folder, found = waiting.popleft(), {}
        try:
            with host.files.scan(folder) as listing:
                for entry in listing:
                    with suppress(FileNotFoundError):
                        found[entry.name] = entry.stat(follow_symlinks=False)
        except OSError as error:
            if folder == str(root):
                raise Problem(f"{folder} cannot be listed: {error.strerror}.") from None
        for name in sorted(found.keys() - _NOT_THE_PERSONS, key=in_natural_order):
            path, status = os.path.join(folder, name), found[name]
            why = why_left_alone(path, status, found)
            if path != own and (not why or (projects and why == "app or project folder")):
                yield Match(path, status)
                if deep and is_folder(status):
                    waiting.append(path)


def _is_empty(folder: str) -> bool:
    return os.access(folder, os.R_OK) and not os.listdir(folder)


def _is_name(files: str) -> bool:
    return files.lower() not in _KINDS and bool(re.search(r"\w", files)) and "*." not in files


def _files(listed: str) -> Callable[[str], bool]:
    """A test for the files that fit any item, which may also be a kind or a type."""
    items = _items(listed)
    kinds = {_KINDS[each] for each in items if each in _KINDS}
    named = _names(p for each in items if each not in _KINDS for p in _of_type(each) or [each])
    return lambda name: kind_of(name) in kinds or named(name)


def _items(listed: str) -> list[str]:
    found = re.findall(r"(?:\{[^}]*\}|[^,|])+", listed.lower())
    return [each.strip() for each in found if each.strip()]


def _of_type(said: str) -> list[str]:
    """The patterns for a type of file as people say it: "pdfs", "zip files", "word documents"."""
    if not (found := _TYPE.fullmatch(said)):
        return []
    singular = found[1].removesuffix("s")
    names = _PROGRAMS.get(singular, f"{found[1]} {singular}").split()
    # Longer extensions, such as "pages" and "numbers", are more often words of a name.
    return [f"*.{name}" for name in names if len(name) <= 4 and kind_of(f"a.{name}") != "Other"]


def _names(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for the names that fit any pattern. Spaces, dashes and underscores count the same."""

    def plain(text: str) -> str:
        return re.sub(r"(?<!\[.)[-_]", " ", folded(text))

    globs = [Glob(glob) for pattern in patterns for glob in _as_globs(plain(pattern))]
    return lambda name: any(glob.match(plain(name)) is not None for glob in globs)


def _as_globs(pattern: str) -> set[str]:
    """A whole name stands for itself, and any other word for the names that hold it.

    A plural also stands for its singular as a whole word: "notes" fits "note 1", not "notebook".
    """
    if re.fullmatch(r"\.\w+", pattern):
        return {f"*{pattern}"}
    glob = pattern if is_glob(pattern) or os.path.splitext(pattern)[1] else f"*{pattern}*"
    return {glob, re.sub(r"(?<=[^\W\d]{4})s\*", "[!a-z]*", glob)}
