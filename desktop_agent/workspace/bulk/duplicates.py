"""Finds files with the same content. It blocks."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from desktop_agent.workspace.bulk.kinds import is_folder
from desktop_agent.workspace.bulk.rules import Match


def identical(matches: Iterable[Match]) -> list[list[Match]]:
    """Each group of files with the same bytes. Its first is the likeliest original."""
    files = (match for match in matches if match.status.st_size and not is_folder(match.status))
    by_size = _groups(files, lambda match: match.status.st_size)
    return [sorted(same, key=_plainness) for group in by_size for same in _groups(group, _digest)]


def copies_among(some: Sequence[Match], every: Iterable[Match]) -> list[Match]:
    """Those of some files whose original is another of every file."""
    sizes = {match.status.st_size for match in some}
    groups = identical(match for match in every if match.status.st_size in sizes)
    copies = {match.path for _, *rest in groups for match in rest}
    return [match for match in some if match.path in copies]


def _groups(matches: Iterable[Match], key: Callable[[Match], Hashable]) -> list[list[Match]]:
    groups = defaultdict(list)
    for match in matches:
        groups[key(match)].append(match)
    return [group for group in groups.values() if len(group) > 1]


def _digest(match: Match) -> str:
    try:
        with open(match.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # what cannot be read is like nothing else
        return match.path


def _plainness(match: Match) -> tuple[int, float]:
    """A copy's name has grown, by "(1)" or "Copy of"."""
    return len(os.path.basename(match.path)), match.status.st_mtime
