"""Walks folders, and sums each one up in a digest, so that an unchanged one is not read."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from desktop_agent.system.platform import host


class Root(NamedTuple):
    """A file or folder to scan. Unless it is `deep`, what lies in its subfolders is left out."""

    path: str
    deep: bool = True


class Listing(NamedTuple):
    folder: str
    names: list[str] | None  # None if it cannot be read
    digest: bytes = b""


def walk(root: Root, records: Callable[[str], bool]) -> Iterator[Listing]:
    """The folders of a root, each before those in it. No link is followed."""
    pending = [root.path] if os.path.realpath(root.path) == root.path else []
    while pending:
        folder = pending.pop()
        try:
            yield _list(folder, records, pending if root.deep else [])
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            if os.path.isdir(folder):
                yield Listing(folder, None)


def _list(folder: str, records: Callable[[str], bool], subfolders: list[str]) -> Listing:
    names, digest = [], hashlib.sha256()
    times = host.files.change_times(folder)
    with host.files.scan(folder) as entries:
        for entry in entries:
            try:
                found = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(found.st_mode):
                path = os.path.join(folder, entry.name)
                if host.files.is_link(found) or not records(path):
                    continue
                subfolders.append(path)
            names.append(entry.name)
            changed = times.get(entry.name, found.st_ctime_ns)
            stamp = (found.st_mode, found.st_size, found.st_mtime_ns, changed)
            digest.update(b"%s/%d %d %d %d %d/" % (os.fsencode(entry.name), *stamp, found.st_ino))
    return Listing(folder, names, digest.digest())
