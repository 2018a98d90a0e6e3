"""Which files a rule takes, and where it sends each. All of it blocks."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, get_args

from desktop_agent.core.errors import Problem
from desktop_agent.system.globs import Glob, is_glob
from desktop_agent.system.lookalikes import existing_path
from desktop_agent.workspace.bulk.kinds import Kind, is_folder, kind_of, split_name, why_left_alone
from desktop_agent.workspace.planned import PlannedFiles

Verb = Literal["move", "copy", "delete"]
MOST_FILES = 50_000

_FIELD = re.compile(r"\{(\w+)(?::0?(\d)d?)?\}")
_FOLDER_FIELDS = {
    "kind": "|".join(get_args(Kind)),
    "year": r"\d{4}",
    "month": r"\d\d",
    "day": r"\d\d",
}
_NAMES_A_FILE = re.compile(r"\{(name|stem|n|\d)(:\w+)?\}|\.(\{ext\}|\d?[A-Za-z]\w{0,4})\Z")


@dataclass(frozen=True)
class Rule:
    # A filter that was made up must not be dropped, leaving a rule that takes everything.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    action: Verb
    path: str
    to: str | None = None
    kind: Kind | None = None
    before: date | None = None
    since: date | None = None


class Match(NamedTuple):
    path: str
    status: os.stat_result
    stars: tuple[str, ...] = ()  # what each `*` of the pattern stands for


def check(rule: Rule) -> None:
    """Refuse a rule that is wrong whatever is on the disk."""
    to = rule.to or ""
    if not rule.path.strip() or re.search("[\0\ud800-\udfff]", rule.path + to):
        raise Problem("That is not the name of a file.")
    if bool(rule.to) == (rule.action == "delete"):
        raise Problem(f"To {rule.action}, {'leave out' if rule.to else 'give'} `to`.")
    if "*" in to:
        raise Problem("`to` takes no *. Write {1} for what the first * of `path` matched.")
    known = {*_FOLDER_FIELDS, "name", "stem", "ext", "n"}
    known |= {
        str(star + 1) for star in range(len(re.findall(r"\*+", rule.path.replace("**/", ""))))
    }
    for field in _FIELD.finditer(to):
        if field[1] not in known and field[0] not in rule.path:
            raise Problem(f"`to` cannot hold {field[0]}, only {{{'} {'.join(sorted(known))}}}.")


class Selection:
    """A rule, with its paths taken from the folder `root`."""

    def __init__(self, rule: Rule, root: Path, files: PlannedFiles) -> None:
        self.rule, to = rule, rule.to or ""
        self._files = files
        named = root / os.path.expanduser(rule.path)
        self.base, pattern = existing_path(named), list[str]()
        while not files.lexists(self.base) and is_glob(self.base.as_posix()):
            if not any(map(is_glob, self.base.parts[len(_nearest(self.base).parts) :])):
                break  # the brackets belong to the name of a folder that is there
            pattern.insert(0, self.base.name)
            self.base = existing_path(self.base.parent)
        filtered = rule.kind or rule.before or rule.since
        if not pattern and (filtered or "{kind}" in to) and files.isdir(self.base):
            pattern = ["*"]
        self.pattern = "/".join(pattern)
        self._to = root / os.path.expanduser(to)
        self.into_folder = to.endswith(("/", os.sep)) or bool(
            (pattern or _FIELD.search(self._to.name)) and not _NAMES_A_FILE.search(self._to.name)
        )

    def sorts_into(self) -> str:
        """A regular expression for the real folders that it may send files to."""
        folder = self._to if self.into_folder else self._to.parent
        pieces = re.split(r"\{(kind|year|month|day)\}", os.path.realpath(folder))
        return "".join(
            f"(?:{_FOLDER_FIELDS[piece]})" if at % 2 else re.escape(piece)
            for at, piece in enumerate(pieces)
        )

    def matches(
        self, base: str, closed: Callable[[str], object], leave: Callable[[str, str], None]
    ) -> Iterator[Match]:
        """The files below the real folder `base` that fit, outside the `closed` folders.

        `leave` is told of each path that is left alone, and of what it is.
        """
        glob, parts = Glob(self.pattern), self.pattern.split("/")
        levels = [Glob(part) for part in parts]
        deep = next((at for at, part in enumerate(parts) if "**" in part), None)
        waiting, looked = [(base, "", 0)], 0
        while waiting:
            folder, prefix, depth = waiting.pop()
            names = set(self._files.listdir(folder))
            if (looked := looked + len(names)) > 10 * MOST_FILES:
                raise Problem(f"{self.rule.path} covers too many files. Name a folder further in.")
            below = []
            for name in sorted(names, key=in_natural_order):
                stars = glob.match(prefix + name)
                leads_on = (deep is not None and depth >= deep) or (
                    depth < len(parts) - 1 and levels[depth].match(name) is not None
                )
                if stars is None and not leads_on:
                    continue
                try:
                    status = self._files.lstat(path := os.path.join(folder, name))
                except FileNotFoundError:
                    continue
                if not is_folder(status) and (stars is None or not self.admits(path, status)):
                    continue
                if why := why_left_alone(path, status, names):
                    leave(path, why)
                elif not is_folder(status):
                    yield Match(path, status, stars or ())
                elif leads_on and not closed(path) and self._files.access(path, os.R_OK | os.X_OK):
                    below.append((path, f"{prefix}{name}/", depth + 1))
                else:
                    leave(path, "folder")
            waiting += reversed(below)

    def admits(self, path: str, status: os.stat_result) -> bool:
        """Whether a file is of the rule's kind and dates."""
        rule = self.rule
        return (
            rule.kind in (None, kind_of(path))
            and not (rule.before and day_of(status) >= rule.before)
            and not (rule.since and day_of(status) < rule.since)
        )

    def target(self, match: Match, number: int) -> str:
        """`to`, filled in for the rule's file of this number."""
        name, day = os.path.basename(match.path), day_of(match.status)
        stem, extension = split_name(name)
        values = {str(at): star for at, star in enumerate(match.stars, 1)} | {
            "name": name,
            "stem": stem,
            "ext": extension[1:],
            "n": str(number),
            "kind": kind_of(name),
            "year": f"{day.year:04}",
            "month": f"{day.month:02}",
            "day": f"{day.day:02}",
        }
        to = str(self._to) if extension else str(self._to).replace(".{ext}", "")
        # A name from the disk must not lead out of the folder that the rule names.
        safe = {key: "_" if value in (".", "..") else value for key, value in values.items()}
        return _FIELD.sub(lambda field: safe.get(field[1], field[0]).zfill(int(field[2] or 0)), to)


def _nearest(path: Path) -> Path:
    return next(filter(os.path.lexists, path.parents), path)


def day_of(status: os.stat_result) -> date:
    return date.fromtimestamp(max(status.st_mtime, 0))


def in_natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()), name
