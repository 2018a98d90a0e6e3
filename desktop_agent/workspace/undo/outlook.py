"""What the record would fail to keep of some changes that are yet to happen. Calls block."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import iglob
from itertools import chain, islice
from pathlib import Path

from desktop_agent.workspace.undo.keeping import Room
from desktop_agent.workspace.undo.scope import caches, recorded
from desktop_agent.workspace.undo.versions import SMALL

_MOST_SIZED = 200_000


def unrecorded(home: Path, folders: Iterable[Path], paths: Iterable[str]) -> list[str]:
    """Those of the real paths that are never recorded. `home` is the app's."""
    records = recorded(home, map(str, folders))
    return [path for path in paths if not records(path)]


def unrecorded_below(home: Path, folders: Iterable[str]) -> list[str]:
    """The caches, and the app's `home`, that lie in one of these folders."""
    tops = set(map(Path, folders))
    found = (Path(path) for path in (*caches(), str(home)) if os.path.lexists(path))
    return [str(path) for path in found if not tops.isdisjoint(path.parents)]


def unreadable(home: Path, written: Iterable[str], deleted: Iterable[str]) -> str:
    """One of these files that can be neither copied nor kept by a hard link, or ""."""
    for path, going in {**dict.fromkeys(deleted, True), **dict.fromkeys(written, False)}.items():
        with suppress(OSError):
            if not os.access(path, os.R_OK) and stat.S_ISREG((found := os.lstat(path)).st_mode):
                own = home.stat()
                facts = (found.st_dev, found.st_uid, found.st_nlink)
                if not (going and facts == (own.st_dev, own.st_uid, 1)):
                    return path
    return ""


def lacks_room(home: Path, written: Iterable[str], deleted: Iterable[str]) -> bool:
    """Whether keeping what is now in these files would crowd the disk."""
    device, size = home.stat().st_dev, 0
    for path, going in {**dict.fromkeys(deleted, True), **dict.fromkeys(written, False)}.items():
        with suppress(OSError):
            found = os.lstat(path)
            linked = (
                going and found.st_size > SMALL and (found.st_dev, found.st_nlink) == (device, 1)
            )
            if stat.S_ISREG(found.st_mode) and not linked:
                size += min(found.st_size, getattr(found, "st_blocks", found.st_size) * 512)
    try:
        Room(home, lambda: None).take(size)
    except OSError:
        return True
    return False


def matches(patterns: Iterable[str]) -> list[str]:
    """What is now at these paths or patterns."""
    tops = (top for one in patterns for top in ([one] if os.path.lexists(one) else iglob(one)))
    return list(islice(tops, _MOST_SIZED))


def files_at(patterns: Iterable[str]) -> Iterator[str]:
    """The files that these paths or patterns stand for, with those in their folders."""
    return islice(chain.from_iterable(map(_files_below, matches(patterns))), _MOST_SIZED)


def _files_below(top: str) -> Iterator[str]:
    yield top
    for folder, _, names in () if os.path.islink(top) else os.walk(top):
        yield from (os.path.join(folder, name) for name in names)
