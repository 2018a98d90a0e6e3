"""Finds the real files and folders that a request names. It reads no file, and it blocks."""

import os
import time
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import platformdirs

from desktop_agent.core.errors import Problem
from desktop_agent.core.mentions import Mentions, words
from desktop_agent.core.rehearsal import RealPaths
from desktop_agent.core.resources import resource
from desktop_agent.core.workspace import Workspace
from desktop_agent.system.paths import app_home, default_workspace
from desktop_agent.workspace.bulk.filters import entries
from desktop_agent.workspace.bulk.kinds import is_folder, split_name

MOST_LOOKED_AT = 10_000  # below one folder, shallow ones first
LONGEST_LOOK = 0.3  # seconds for one folder, once its first entries have been seen
_FIRST = 500
_MOST_SHOWN, _MOST_NAMED, _MOST_OTHERS = 5, 30, 120
_SPELT, _WHOLE, _PART = 2.0, 1.0, 0.3  # scores: with its extension; all its words; some


class _Entry(NamedTuple):
    path: str
    folder: bool


def named_paths(
    wish: str, workspace: Workspace, attached: Sequence[Path], *, usual_too: bool
) -> RealPaths:
    """Look in the workspace; with `usual_too`, also in Downloads, Documents and the like."""
    mentions, usual = Mentions(wish), _usual_folders()
    roots = [*workspace.folders, *(usual if usual_too else ())]
    found = list(dict.fromkeys(entry for root in roots for entry in _below(root)))
    # "Pictures" in a request is a folder or a kind, and no part of "picture frames.pdf".
    places = {word for names in usual.values() for name in names for word in words(name)}
    rest = Mentions(" ".join(word for word in words(wish) if word not in places))
    scores = {entry: score for entry in found if (score := _score(entry, mentions, rest)) >= _PART}
    for folder in (*usual, *workspace.folders):
        if any(mentions.share(name) == 1 for name in (folder.name, *usual.get(folder, ()))):
            scores[_Entry(str(folder), True)] = _WHOLE
    named = _best_first(scores, workspace)[:_MOST_NAMED]
    near = {*(entry.path for entry in named if entry.folder), str(workspace.root)}
    others = [entry for entry in found if os.path.dirname(entry.path) in near][:_MOST_OTHERS]
    tops = set(map(str, usual))
    others += [e for e in found if e.folder and os.path.dirname(e.path) in tops][:_MOST_OTHERS]

    def written(listed: Sequence[_Entry]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_written(entry, workspace) for entry in listed))

    opened = workspace.root != default_workspace(app_home(), None)
    here = [_Entry(str(workspace.root), True)] * opened
    return RealPaths(
        written([*here, *_without_lone_files(_worth_showing(named, scores), mentions)]),
        written(named),
        written([_Entry(str(path), path.is_dir()) for path in attached]),
        written([_Entry(str(path), True) for path in (*workspace.folders, *usual)]),
        written(others),
    )


def _usual_folders() -> dict[Path, list[str]]:
    """Each that this person has, with its names in many languages."""
    names = tomllib.loads(resource("models/folders.toml").read_text("utf-8"))
    found = {getattr(platformdirs, f"user_{role}_path")().resolve(): names[role] for role in names}
    home = Path.home().resolve()  # which a desktop names for a folder that it lacks
    return {f: n.split(", ") for f, n in found.items() if f.is_dir() and not home.is_relative_to(f)}


def _below(root: Path) -> Iterator[_Entry]:
    deadline = time.monotonic() + LONGEST_LOOK
    with suppress(Problem):
        for at, match in enumerate(islice(entries(root, True, projects=True), MOST_LOOKED_AT)):
            if at > _FIRST and time.monotonic() > deadline:
                return
            if match.path.isprintable():
                yield _Entry(match.path, is_folder(match.status))


def _score(entry: _Entry, mentions: Mentions, for_parts: Mentions) -> float:
    name = os.path.basename(entry.path)
    stem = name if entry.folder else split_name(name)[0]
    if stem != name and mentions.spells(name):
        return _SPELT
    share = mentions.share(stem)
    return for_parts.share(stem) if 0 < share < _WHOLE else share


def _best_first(scores: dict[_Entry, float], workspace: Workspace) -> list[_Entry]:
    """A name counts for more in a folder that is named too, or in the workspace."""
    folders = {entry.path for entry, score in scores.items() if entry.folder and score >= _WHOLE}

    def rank(entry: _Entry) -> tuple[float, int]:
        above = sum(str(parent) in folders for parent in Path(entry.path).parents)
        bonus = 0.2 * above + 0.3 * workspace.holds(Path(entry.path))
        return scores[entry] + bonus, len(os.path.basename(entry.path))

    return sorted(scores, key=rank, reverse=True)


def _worth_showing(named: Sequence[_Entry], scores: dict[_Entry, float]) -> list[_Entry]:
    """Each path takes time to read, and one of many alike would be taken for all of them."""
    spelt = [os.path.basename(entry.path) for entry in named if scores[entry] == _SPELT]
    sure = [
        entry
        for entry in named
        if scores[entry] >= (_SPELT if spelt and not entry.folder else _WHOLE)
        and not any(name.endswith(f" {os.path.basename(entry.path)}") for name in spelt)
    ]
    partly = [entry for entry in named if scores[entry] < _WHOLE and not spelt]
    alike = Counter(os.path.dirname(entry.path) for entry in partly)
    guesses = [
        entry if alike[folder := os.path.dirname(entry.path)] < 3 else _Entry(folder, True)
        for entry in partly
    ]
    has_a_file = any(not entry.folder for entry in sure)
    return [*sure, *guesses[: 1 if has_a_file else 2]][:_MOST_SHOWN]


def _without_lone_files(shown: Sequence[_Entry], mentions: Mentions) -> list[_Entry]:
    """A request about "the PDFs" does not mean the one PDF whose name resembles a word of it."""
    types = [os.path.splitext(entry.path)[1][1:].lower() for entry in shown]
    return [
        entry
        for entry, ending in zip(shown, types, strict=True)
        if entry.folder
        or types.count(ending) > 1
        or mentions.spells(os.path.basename(entry.path))
        or not (ending and any(map(mentions.spells, (f"{ending}s", f"{ending} files"))))
    ]


def _written(entry: _Entry, workspace: Workspace) -> str:
    path, home = Path(entry.path), Path.home().resolve()
    name = workspace.name(path)
    if not path.is_relative_to(workspace.root) and path.is_relative_to(home):
        name = Path("~", path.relative_to(home)).as_posix()
    return name + "/" * entry.folder
