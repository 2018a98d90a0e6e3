"""Reading and copying the files of a skill, in the Agent Skills format."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import well_formed
from desktop_agent.system.paths import is_secret, is_secret_name
from desktop_agent.system.text import decode

MAIN = "SKILL.md"
LARGEST_TEXT = 2_000_000  # bytes
LARGEST_SKILL = 100_000_000
MOST_FILES = 5000

_FRONT = re.compile(r"\s*---[ \t]*\r?\n(.{0,20000}?)^---[ \t]*\r?$", re.S | re.M)
_ENTRY = re.compile(r"^[\"']?(name|description|metadata)[\"']?:(.*(?:\n(?:[ \t].*|\r)?$)*)", re.M)
_NAME = re.compile(r"[^\W_][\w-]{0,63}")


@dataclass(frozen=True, slots=True)
class Skill:
    folder: Path
    description: str = ""
    declared_name: str = ""
    version: str = ""
    fault: str = ""


def load(folder: Path) -> Skill:
    try:
        front = _front_matter(read(folder, MAIN))
    except Problem as problem:
        return Skill(folder, fault=str(problem))
    if not (description := _line(front, "description")):
        return Skill(folder, fault=f"{MAIN} has no description.")
    version = _line(front.get("metadata"), "version")
    return Skill(folder, description[:1024], _line(front, "name"), version[:40])


def body(folder: Path) -> str:
    text = read(folder, MAIN)
    return (text[match.end() :] if (match := _FRONT.match(text)) else text).strip()


def read(folder: Path, name: str) -> str:
    """The text of a file that lies in the folder, also once links are followed."""
    root = Path(os.path.realpath(folder))
    path = root if "\0" in name else Path(os.path.realpath(root / name))
    if not path.is_relative_to(root) or is_secret(path.relative_to(root)):
        raise Problem(f"{name} lies outside the skill, or may hold keys.")
    try:
        if not path.is_file():
            raise Problem(f"{folder.name} has no file {name}.")
        if path.stat().st_size > LARGEST_TEXT:
            raise Problem(f"{name} is larger than {LARGEST_TEXT:,} bytes.")
        return decode(path.read_bytes(), name).text
    except OSError as error:
        raise as_problem(error) from None


def files(folder: Path) -> Iterator[Path]:
    """A skill's files as relative paths, less secrets and links that lead out of it."""
    root = folder.resolve()
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(n for n in folders if n != ".git" and not is_secret_name(n))
        for path in (Path(parent, name) for name in sorted(names)):
            real = Path(os.path.realpath(path))
            if (
                real.is_relative_to(root)
                and real.is_file()
                and not is_secret(real.relative_to(root))
            ):
                yield path.relative_to(root)


def install(source: Path, store: Path) -> str:
    """Copy a skill, whole or not at all, and return its name."""
    source = (source.parent if source.name == MAIN else source).expanduser().resolve()
    if (skill := load(source)).fault:
        raise Problem(skill.fault)
    if not _NAME.fullmatch(name := skill.declared_name or source.name):
        raise Problem("A skill's name must be at most 64 letters, digits and hyphens.")
    if os.path.lexists(store / name):
        raise Problem(f"There is a skill named {name} already: delete it first.")
    paths = list(islice(files(source), MOST_FILES + 1))
    if len(paths) > MOST_FILES or sum((source / p).stat().st_size for p in paths) > LARGEST_SKILL:
        raise Problem(f"A skill may hold {MOST_FILES:,} files and {LARGEST_SKILL // 10**6} MB.")
    store.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=store, prefix=".") as draft:
        for path in paths:
            (target := Path(draft, name, path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / path, target)
        Path(draft, name).rename(store / name)
    return name


def _front_matter(text: str) -> dict[str, Any]:
    """Parse the entries that are used, one by one: many published skills have bad YAML."""
    if not (match := _FRONT.match(text)):
        raise Problem(f"{MAIN} must start with a name and a description between lines of ---.")
    return {key: _value(key, value) for key, value in _ENTRY.findall(match[1])}


def _value(key: str, text: str) -> Any:
    import yaml

    bare = key == "description" and not text.lstrip().startswith(tuple("\"'|>"))
    try:  # a bare description is prose, in which ": " and " #" mean nothing
        return text if bare else yaml.load(f"{key}:{text}", yaml.BaseLoader)[key]
    except (yaml.YAMLError, RecursionError, TypeError):
        return text


def _line(table: object, key: str) -> str:
    value = table.get(key) if isinstance(table, dict) else None
    return well_formed(" ".join(value.split())) if isinstance(value, str) else ""
